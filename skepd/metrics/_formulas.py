"""Each metric as a function of totals of shape (..., 2, classes): counts, and sums of a score."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from skepd._sampling._statistic import Statistic, ones


@dataclass(frozen=True)
class Metric:
    name: str
    # A row's score for a class: whether that is predicted, whether the positive class is, the
    # rank of its probability among the rows, or minus its logarithm.
    score: Literal["hit", "positive", "rank", "loss"]
    formula: Callable[[np.ndarray, np.ndarray], np.ndarray]
    is_mean: bool = False  # over the rows

    @property
    def takes_labels(self) -> bool:
        return self.score in ("hit", "positive")


def _mean_over_classes(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """As in scikit-learn, a class without a row is left out."""
    has_rows = (counts > 1e-6) & ~np.isnan(values)
    return np.where(has_rows, values, 0).sum(axis=-1) / has_rows.sum(axis=-1)


def _balanced_accuracy(counts: np.ndarray, hits: np.ndarray) -> np.ndarray:
    return _mean_over_classes(np.minimum(hits / counts, 1), counts)


def _roc_auc(counts: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Mann and Whitney's U, for each class against the rest."""
    others = counts.sum(axis=-1, keepdims=True) - counts
    areas = (ranks - counts**2 / 2) / (counts * np.where(others > 1e-6, others, np.nan))
    return _mean_over_classes(areas, counts)


METRICS = {
    "accuracy": Metric("accuracy", "hit", lambda n, hits: hits.sum(-1) / n.sum(-1), True),
    "balanced_accuracy": Metric("balanced accuracy", "hit", _balanced_accuracy),
    "precision": Metric("precision", "positive", lambda n, said: said[..., 1] / said.sum(-1)),
    "recall": Metric("recall (sensitivity)", "positive", lambda n, said: said[..., 1] / n[..., 1]),
    "specificity": Metric("specificity", "positive", lambda n, said: 1 - said[..., 0] / n[..., 0]),
    "f1": Metric("F1", "positive", lambda n, said: 2 * said[..., 1] / (n[..., 1] + said.sum(-1))),
    "roc_auc": Metric("AUROC", "rank", _roc_auc),
    "log_loss": Metric("log loss", "loss", lambda n, losses: losses.sum(-1) / n.sum(-1), True),
}


def statistic_of(metric: Metric, predictions: list[np.ndarray], n_classes: int) -> Statistic:
    """Of one prediction, or of the first minus the second."""
    scores = [_scores(metric, prediction, n_classes) for prediction in predictions]

    def formula(totals: np.ndarray) -> np.ndarray:
        # A sum over the classes needs its negative terms, but a ratio has no meaning with them.
        totals = totals if metric.is_mean else totals.clip(0)
        each = [
            metric.formula(totals[..., 0, :], totals[..., at + 1, :]) for at in range(len(scores))
        ]
        return each[0] if len(each) == 1 else each[0] - each[1]

    most = np.inf if metric.score == "loss" else 1.0
    limits = (0.0 if len(scores) == 1 else -most, most)
    return Statistic([ones(*scores[0].shape), *scores], formula, limits, metric.score == "rank")


def _scores(metric: Metric, prediction: np.ndarray, n_classes: int) -> np.ndarray:
    if metric.score == "hit":
        return prediction[:, None] == np.arange(n_classes)
    if metric.score == "positive":
        return np.broadcast_to(prediction[:, None] == 1, (len(prediction), 2))
    if metric.score == "rank":
        return stats.rankdata(prediction, axis=0) - 0.5
    return -np.log(prediction.clip(np.finfo(float).eps))
