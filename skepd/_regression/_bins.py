"""Statistics of the rows that have like predictions."""

import numpy as np
from scipy import stats

from skepd._sampling._sample import design_effect


class Bins:
    """About equally many rows each, and more bins as the rows grow in number."""

    def __init__(self, predicted: np.ndarray) -> None:
        ranked, n_bins = np.sort(predicted), max(int(np.sqrt(len(predicted)) / 3), 1)
        edges = np.unique(ranked[np.arange(n_bins) * len(ranked) // n_bins])
        self.numbers = np.searchsorted(edges, predicted, side="right") - 1
        self.sizes = np.bincount(self.numbers)
        self._ends = np.cumsum(self.sizes)
        self.knots = ranked[self._ends - (self.sizes + 1) // 2]  # each bin's median prediction

    def means(self, values: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
        weights = weights + np.full(len(values), 1e-300)
        return np.bincount(self.numbers, values * weights) / np.bincount(self.numbers, weights)

    def quartiles(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """As (3, bins)."""
        order = np.argsort(values)
        order = order[np.argsort(self.numbers[order].astype(np.uint16), kind="stable")]
        running = np.cumsum(weights[order] + 1e-6)
        ends = running[self._ends - 1]
        wanted = ends - np.outer([0.75, 0.5, 0.25], np.diff(ends, prepend=0))
        return values[order[np.searchsorted(running, wanted)]]


def smoothed(values: np.ndarray) -> np.ndarray:
    """Each bin's value, averaged with its neighbours'."""
    return np.convolve(np.r_[values[0], values, values[-1]], [0.25, 0.5, 0.25], mode="valid")


def rank_correlation(
    y: np.ndarray, predicted: np.ndarray, groups: np.ndarray | None = None
) -> tuple[float, float]:
    """Spearman's, and its standard error under chance."""
    first, second = (stats.rankdata(each) - (len(y) + 1) / 2 for each in (y, predicted))
    products = first * second / (first.std() * second.std() or 1)
    effect = design_effect(products - products.mean(), groups)
    return float(products.mean()), float(np.sqrt(effect / len(y)))
