"""The share of wrong labels, read from how disagreement falls as rows get clearer.

Overlap between the classes makes members disagree with labels on vague rows, and ever less on
clearer ones. Wrong labels are as common on clear rows as on any. So the noise rate is the level
at which the disagreement flattens out. Bayes' rule, on a grid, weighs each rate against a family
of curves that overlap alone could give.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, expit, logsumexp, ndtri, softmax, xlogy

_BINS = 16
_RATES = 100
_PRIOR_OF_NO_NOISE = 0.65
_TAIL = 0.025
_CAUTIOUS, _BOLD = 0.1, 0.75
# The upper bound is the best of several on nested rows, which act as about this many tests.
_TESTS = 3
# How far a real curve may lie from the family's, in the arcsine of the root of the disagreement.
_MISFIT = 0.025
# The mean share of the members' mistakes that they make at full confidence.
_BLIND, _BLIND_IF_OVERCONFIDENT = 0.2, 0.5
# How far from the boundary members may tell nothing, in mean distances, and the log prior of any.
_PLATEAUS, _LOG_PRIOR_OF_PLATEAU = (0, 0.6, 1.1), -3


@dataclass(frozen=True)
class RateEstimate:
    """Quantiles of the rate's posterior, and a bound."""

    low: float
    cautious: float
    median: float
    bold: float
    high: float


def read_rate(
    disagrees: np.ndarray,
    groups: np.ndarray | None,
    minority: float,
    n_classes: int,
    is_overconfident: bool,
) -> RateEstimate:
    """The rows come clearest first. ``minority`` is the share outside the most predicted class."""
    edges = np.unique(np.round(len(disagrees) * _fine_at_both_ends(_BINS + 1)).astype(int))
    sizes = np.diff(edges)
    observed = np.add.reduceat(disagrees.astype(float), edges[:-1]) / sizes
    worth = sizes / design_effect(disagrees - np.repeat(observed, sizes), groups)
    chance = 1 - 1 / n_classes
    rates = chance * _fine_at_both_ends(_RATES + 1)[:-1]
    blind_share = _BLIND_IF_OVERCONFIDENT if is_overconfident else _BLIND
    curves, log_prior = _overlap_curves(edges / edges[-1], minority, n_classes, blind_share)
    fit = logsumexp(_log_likelihood(observed, worth, rates, curves, chance) + log_prior, axis=1)
    prior = np.r_[_PRIOR_OF_NO_NOISE, (1 - _PRIOR_OF_NO_NOISE) * np.diff(rates) / rates[-1]]
    below = np.cumsum(softmax(fit + np.log(prior)))
    places = np.searchsorted(below, [_TAIL, _CAUTIOUS, 0.5, _BOLD])
    places[0] = max(places[0] - 1, 0)
    high = min(_upper_bound(observed, worth), chance)
    low, cautious, median, bold = np.minimum(rates[places], high).tolist()
    return RateEstimate(low, cautious, median, bold, high)


def _fine_at_both_ends(n_points: int) -> np.ndarray:
    return (1 - np.cos(np.linspace(0, np.pi, n_points))) / 2


def design_effect(residuals: np.ndarray, groups: np.ndarray | None) -> float:
    """How many rows are worth one independent row."""
    if groups is None or not residuals.any():
        return 1
    return max(np.sum(np.bincount(groups, residuals) ** 2) / np.sum(residuals**2), 1)


def _overlap_curves(
    edges: np.ndarray, minority: float, n_classes: int, blind_share: float
) -> tuple[np.ndarray, np.ndarray]:
    """The members' error in each bin on clean labels, for many tasks, and each task's log prior.

    Scores are normal, and the log odds of an error fall in step with a row's distance from the
    boundary. The prior is against tasks so hard that even their clearest rows are a toss-up.
    """
    normal = ndtri((np.arange(500) + 0.5) / 500)
    distances = np.abs(normal - ndtri(np.clip(minority, 1e-3, 0.5)))
    distance = np.quantile(distances, 1 - (edges[:-1] + edges[1:]) / 2) / distances.mean()
    at_boundary, slope, plateau, blind = (
        axis.reshape(-1, 1)
        for axis in np.meshgrid(
            np.linspace(np.log(n_classes - 1), -0.8, min(n_classes + 1, 7)),
            np.geomspace(0.1, 30, 16),
            _PLATEAUS,
            np.minimum(-blind_share * np.log([5 / 6, 3 / 6, 1 / 6]), 1),
        )
    )
    errors = expit(at_boundary - slope * np.maximum(distance - plateau, 0))
    errors += blind * (errors @ np.diff(edges))[:, None] * (1 - errors / (1 - 1 / n_classes))
    log_prior = 2 * np.log(np.minimum(slope / 0.5, 1)) + np.log(np.minimum(slope / 2, 1))
    log_prior += _LOG_PRIOR_OF_PLATEAU * (plateau > 0) - (np.minimum(at_boundary, 0) / 0.3) ** 2 / 2
    return errors, log_prior.ravel()


def _log_likelihood(
    observed: np.ndarray, worth: np.ndarray, rates: np.ndarray, curves: np.ndarray, chance: float
) -> np.ndarray:
    """Of each rate with each curve. Binomial, but misfit caps what a bin of many rows can say."""
    signal = (1 - rates / chance)[:, None]
    trust = 1 / (1 + 4 * worth * (_MISFIT * signal) ** 2)
    against, along = trust * worth * observed, trust * worth * (1 - observed)
    perfect = xlogy(against, observed) + xlogy(along, 1 - observed)
    # In single precision and in place, since this is most of what inference costs on a small table.
    expected = np.multiply(signal[:, None], curves.T, dtype=np.float32)
    expected += rates[:, None, None].astype(np.float32)
    expected.clip(1e-6, 1 - 1e-6, out=expected)
    fit = against[:, None].astype(np.float32) @ np.log(expected)
    np.log(np.subtract(1, expected, out=expected), out=expected)
    fit += along[:, None].astype(np.float32) @ expected
    return fit[:, 0] + np.sum(np.log(trust) / 2 - perfect, axis=1, keepdims=True)


def _upper_bound(observed: np.ndarray, worth: np.ndarray) -> float:
    """Noise cannot exceed the disagreement on the clearest rows, whatever the curve's shape."""
    against, n_rows = np.cumsum(observed * worth), np.cumsum(worth)
    along = np.maximum(n_rows - against, 1e-9)
    return float(betaincinv(against + 1, along, 1 - _TAIL / _TESTS).min())
