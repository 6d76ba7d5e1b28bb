"""The share of wrong labels, read from how disagreement falls as rows get clearer.

Overlap between the classes makes judges disagree with labels on vague rows, and ever less on
clearer ones. Random errors are as common on clear rows as on any. So their rate is the level at
which the disagreement flattens out. Bayes' rule, on a grid, weighs each rate against a family of
curves that overlap alone could give.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, expit, ndtri, softmax

from skepd._sampling._sample import design_effect

_BINS = 16
_RATES = 100
_PRIOR_OF_NO_NOISE = 0.5
_TAIL, _CAUTIOUS = 0.025, 0.1
# The upper bound is the best of several on nested rows, which act as about this many tests.
_TESTS = 3
# The shares of their mistakes that judges may make at full confidence.
_BLIND_SHARES = (0.03, 0.1, 0.27)


@dataclass(frozen=True)
class RateEstimate:
    """Points of the rate's posterior, and a bound."""

    low: float
    cautious: float
    median: float
    high: float


def read_rate(
    disagrees: np.ndarray, groups: np.ndarray | None, n_classes: int, minority: float
) -> RateEstimate:
    """The rows come clearest first. ``minority`` is the share outside the most predicted class."""
    edges, observed, sizes = _binned(disagrees, groups)
    chance = 1 - 1 / n_classes
    rates = chance * _fine_at_both_ends(_RATES + 1)[:-1]
    curves, log_prior = _overlap_curves(edges, n_classes, minority)
    # In place, since allocating this grid takes longer than filling it.
    expected = (1 - rates / chance)[:, None, None] * curves
    expected += rates[:, None, None]
    binomial = np.log(expected.clip(1e-6, None, out=expected)) @ (sizes * observed)
    binomial += np.log1p(np.negative(expected, out=expected), out=expected) @ (
        sizes * (1 - observed)
    )
    prior = np.r_[_PRIOR_OF_NO_NOISE, (1 - _PRIOR_OF_NO_NOISE) * np.diff(rates) / rates[-1]]
    below = np.cumsum(softmax(binomial + log_prior + np.log(prior)[:, None]).sum(axis=1))
    low, cautious, median = np.searchsorted(below, [_TAIL, _CAUTIOUS, 0.5])
    high = min(_bound_on_bins(observed, sizes), chance)
    low, cautious, median = np.minimum(rates[[max(low - 1, 0), cautious, median]], high).tolist()
    return RateEstimate(low, cautious, median, high)


def upper_bound(disagrees: np.ndarray, groups: np.ndarray | None) -> float:
    """Random noise cannot exceed the disagreement on the clearest rows, whatever the curve."""
    return _bound_on_bins(*_binned(disagrees, groups)[1:])


def _bound_on_bins(observed: np.ndarray, sizes: np.ndarray) -> float:
    against, n_rows = np.cumsum(observed * sizes), np.cumsum(sizes)
    along = np.maximum(n_rows - against, 1e-9)
    return float(betaincinv(against + 1, along, 1 - _TAIL / _TESTS).min())


def _binned(disagrees: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """The bins' edges from 0 to 1, their shares of disagreement, and their effective sizes."""
    edges = np.unique(np.round(len(disagrees) * _fine_at_both_ends(_BINS + 1)).astype(int))
    sizes = np.diff(edges)
    observed = np.add.reduceat(disagrees.astype(float), edges[:-1]) / sizes
    effect = design_effect(disagrees - np.repeat(observed, sizes), groups)
    return edges / edges[-1], observed, sizes / effect


def _fine_at_both_ends(n_points: int) -> np.ndarray:
    return (1 - np.cos(np.linspace(0, np.pi, n_points))) / 2


def _overlap_curves(
    edges: np.ndarray, n_classes: int, minority: float
) -> tuple[np.ndarray, np.ndarray]:
    """The judges' error in each bin on clean labels, for many tasks, and each task's log prior.

    Scores are normal, and the log odds of an error fall in step with a row's distance from the
    boundary. The prior is against tasks so hard that even their clearest rows are a toss-up.
    """
    distances = np.abs(ndtri((np.arange(500) + 0.5) / 500) - ndtri(np.clip(minority, 1e-3, 0.5)))
    distance = np.quantile(distances, 1 - (edges[:-1] + edges[1:]) / 2) / distances.mean()
    odds_at_boundary = np.unique(np.geomspace(1, n_classes - 1, 5))
    at_boundary, slope, blind = (
        axis.reshape(-1, 1)
        for axis in np.meshgrid(np.log(odds_at_boundary), np.geomspace(0.1, 30, 16), _BLIND_SHARES)
    )
    errors = expit(at_boundary - slope * distance)
    errors += blind * (errors @ np.diff(edges))[:, None] * (1 - errors / (1 - 1 / n_classes))
    return errors, (2 * np.log(np.minimum(slope / 0.5, 1)) + np.log(np.minimum(slope / 2, 1)))[:, 0]
