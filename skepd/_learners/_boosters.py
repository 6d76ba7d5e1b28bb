"""Boosting's ways of ending at another length: validation sets and divergence."""

from typing import Any

import numpy as np

from skepd._data._evidence import TrainingSet
from skepd._data._labels import log_losses
from skepd._learners._clones import sklearn_family

_VALIDATION_PARAMS = ("X_val", "y_val", "sample_weight_val", "sample_weight_eval_set")
_ROWS_CHECKED = 2000
# A rise in the training loss, in nats, that sampling the rows cannot explain.
_DIVERGENCE = 0.05


def without_validation(fit_params: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in fit_params.items()
        if name not in _VALIDATION_PARAMS and not name.startswith("eval_")
    }


def last_sound_round(model: Any, data: TrainingSet, columns: np.ndarray) -> int | None:
    """The round of least training loss, if the loss blew up after it.

    Without regularisation, a leaf of a rare class can get a huge value once the others fit
    perfectly, which cleaned labels allow.
    """
    if not sklearn_family(model, "HistGradientBoostingClassifier"):
        return None
    sample = data.take(np.random.default_rng(0).permutation(len(data))[:_ROWS_CHECKED])
    labels = np.searchsorted(columns, sample.labels)
    losses = [
        np.average(log_losses(proba, labels), weights=sample.weights)
        for proba in model.staged_predict_proba(sample.X)
    ]
    return int(np.argmin(losses)) + 1 if losses[-1] > min(losses) + _DIVERGENCE else None
