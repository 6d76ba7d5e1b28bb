"""A figure as a function of totals: for each true class, the sums of its rows' scores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Statistic:
    """``formula`` takes totals of shape (..., scores, classes), and gives NaN where undefined.

    An estimated total may be negative, which the others make up for.
    """

    # Each is (rows, classes): what a row adds to a class, if it is of it. The first is all ones.
    scores: list[np.ndarray]
    formula: Callable[[np.ndarray], np.ndarray]
    limits: tuple[float, float] = (0, 1)
    are_ranks: bool = False  # whether the other scores are ranks, which depend on the other rows

    @np.errstate(divide="ignore", invalid="ignore")
    def __call__(self, totals: np.ndarray) -> np.ndarray:
        return np.clip(self.formula(totals), *self.limits)

    def totals(self, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        rows, n_classes = np.arange(len(labels)), self.scores[0].shape[1]
        return np.array(
            [np.bincount(labels, weights * each[rows, labels], n_classes) for each in self.scores]
        )

    @np.errstate(divide="ignore", invalid="ignore")
    def gradient(self, totals: np.ndarray) -> np.ndarray:
        # A thousandth of a row in each class keeps the denominators from zero.
        totals = totals.clip(0) + 1e-3 * np.array([each.mean(axis=0) for each in self.scores])
        sizes = 1e-6 * totals.ravel() + 1e-7
        steps = np.diag(sizes).reshape(-1, *totals.shape)
        slopes = (self.formula(totals + steps) - self.formula(totals)) / sizes
        return np.nan_to_num(slopes).reshape(totals.shape)


def ones(n_rows: int, n_classes: int) -> np.ndarray:
    return np.broadcast_to(1.0, (n_rows, n_classes))


def share_of_second_class(n_rows: int) -> Statistic:
    return Statistic(
        [ones(n_rows, 2)], lambda totals: totals[..., 0, 1] / totals[..., 0, :].sum(-1)
    )
