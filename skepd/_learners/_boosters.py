"""Boosting's ways of ending at another length: validation sets, early stopping, divergence."""

from typing import Any

import numpy as np

from skepd._data._rows import TrainingSet
from skepd._ensemble._epochs import log_losses
from skepd._learners._clones import is_from, sklearn_family

_VALIDATION_PARAMS = ("X_val", "y_val", "sample_weight_val", "sample_weight_eval_set")
_LIGHTGBM_PATIENCE = (
    *("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change"),
)
_ROWS_CHECKED = 2000
# A rise in the training loss, in nats, that sampling the rows cannot explain.
_DIVERGENCE = 0.05


def disable_early_stopping(model: Any, fit_params: dict[str, Any]) -> dict[str, Any]:
    """Make a member train for the length that it is given. Returns the fit parameters to keep."""
    if is_from(model, "xgboost"):
        others = [each for each in model.callbacks or [] if not hasattr(each, "stopping_history")]
        model.set_params(early_stopping_rounds=None, callbacks=others or None)
    elif is_from(model, "lightgbm"):
        model.set_params(**{name: 0 for name in _LIGHTGBM_PATIENCE if name in model.get_params()})
        callbacks = fit_params.get("callbacks") or []
        others = [each for each in callbacks if not hasattr(each, "stopping_rounds")]
        fit_params = fit_params | {"callbacks": others}
    elif not is_from(model, "sklearn") or not hasattr(model, "staged_predict_proba"):
        return fit_params
    return {
        name: value
        for name, value in fit_params.items()
        if name not in _VALIDATION_PARAMS and not name.startswith("eval_")
    }


def with_encoded_eval_set(fit_params: dict[str, Any], classes: np.ndarray) -> dict[str, Any]:
    """XGBoost is given indices for y, so its validation labels have to be indices too."""
    encoded = []
    for X, y in fit_params.get("eval_set") or []:
        if not np.isin(y, classes).all():
            raise ValueError(
                f"The labels in eval_set must be among those that the model trains on, "
                f"{classes.tolist()}. Give them as they are in y."
            )
        encoded.append((X, np.searchsorted(classes, y)))
    return fit_params | {"eval_set": encoded} if encoded else fit_params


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
