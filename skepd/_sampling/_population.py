"""From an interval for the rows at hand to one for new rows, or new groups, like them."""

import numpy as np
from scipy import stats

from skepd._sampling._estimate import TAIL, Estimator
from skepd._sampling._sample import few_groups_widening

_RAREST = 0.001


def population_interval(found: Estimator, groups: np.ndarray | None) -> tuple[float, float]:
    """The rows are themselves a sample. Its error is added in squares to that of the review."""
    if np.isnan(found.estimate):
        return found.interval
    influence, rows = _influence(found), np.arange(len(found.labels))
    given, answered = influence[rows, found.labels], influence[rows, found.answers]
    variance = max(np.sum(given**2 + found.weights * (answered**2 - given**2)), 0)
    z = stats.norm.ppf(1 - TAIL)
    if groups is not None:
        each, n_groups = given + found.weights * (answered - given), len(np.unique(groups))
        variance += max(np.sum(np.bincount(groups, each) ** 2) - np.sum(each**2), 0)
        z *= few_groups_widening(n_groups) * np.sqrt(n_groups / (n_groups - 1))
    # As in Wilson's interval, the variance is that at each end, and so is not 0 for a score of 1.
    lean = z**2 * _extremes(found, influence).sum() / 2
    sampling = np.sqrt(lean**2 + z**2 * variance) + np.array([-lean, lean])
    margins = np.hypot(np.subtract(found.interval, found.estimate), sampling) * [-1, 1]
    low, high = np.clip(found.estimate + margins, *found.statistic.limits).tolist()
    return low, high


def _extremes(found: Estimator, influence: np.ndarray) -> np.ndarray:
    """The least and the most that a new row may add. It may get a prediction that none here has."""
    _, *scores = found.statistic.scores
    if len(scores) == 1 and scores[0].dtype == bool:
        return np.quantile([found.slopes[0], found.slopes.sum(axis=0)], [0, 1])
    return np.quantile(influence, [_RAREST, 1 - _RAREST])


def _influence(found: Estimator) -> np.ndarray:
    """One more row would also raise the rank of every row above it."""
    influence, statistic = found.influence, found.statistic
    if not statistic.are_ranks:
        return influence
    for ranks, slopes in zip(statistic.scores[1:], found.slopes[1:], strict=True):
        for column in np.flatnonzero(slopes):
            is_given, is_answer = found.labels == column, found.answers == column
            places = np.unique(ranks[:, column], return_inverse=True)[1]
            counts = np.bincount(places, is_given + found.weights * (is_answer * 1.0 - is_given))
            above = counts.sum() - np.cumsum(counts) + counts / 2
            influence = influence + slopes[column] * above[places, None]
    return influence
