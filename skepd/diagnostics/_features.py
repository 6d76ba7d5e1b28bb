"""What a fitted model makes of X, part of the way through."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.validation import check_is_fitted, validate_data

from skepd._classifier import EPDClassifier
from skepd._learners import is_net
from skepd.noise import NoisyLabelClassifier

_ACTIVATIONS: dict[str, Any] = {
    "identity": lambda values: values,
    "logistic": expit,
    "tanh": np.tanh,
    "relu": lambda values: np.maximum(values, 0),
}


def fitted_steps(estimator: Any, name: str = "") -> list[tuple[str, Any]]:
    """The named steps that X passes through in a prediction, with the wrappers taken off."""
    if estimator is None or (isinstance(estimator, str) and estimator == "passthrough"):
        return []
    if isinstance(estimator, Pipeline):
        return [
            inner
            for step_name, step in estimator.steps
            if not hasattr(step, "fit_resample")  # samplers act in fit alone
            for inner in fitted_steps(step, step_name)
        ]
    if isinstance(estimator, FrozenEstimator):
        return fitted_steps(estimator.estimator, name)
    if isinstance(estimator, EPDClassifier | NoisyLabelClassifier):
        check_is_fitted(estimator)
        return fitted_steps(estimator.estimator_, name)
    if hasattr(estimator, "best_estimator_"):
        return fitted_steps(estimator.best_estimator_, name)
    if not hasattr(estimator, "get_params"):
        raise TypeError(
            "estimator must be a fitted scikit-learn or skorch model, or None to use X itself; "
            f"got {type(estimator).__name__}."
        )
    return [(name, estimator)]


def hidden_features(estimator: Any, X: Any, layer: str | None) -> tuple[Any, str]:
    """A numeric matrix with a row for each of X, and words for where it comes from."""
    steps = fitted_steps(estimator)
    names = [name for name, step in steps if name and not hasattr(step, "predict")]
    model = steps[-1][1] if steps else None
    if layer is not None and layer not in names and not is_net(model):
        raise ValueError(
            f"layer={layer!r} names neither a layer of a skorch net nor one of the Pipeline's "
            f"transforming steps, {names}. Leave it out to use the input of the last layer."
        )
    if model is None:
        return _as_matrix(X), "X itself"
    check_is_fitted(model)
    for name, step in steps[:-1]:
        X = step.transform(X)
        if name == layer:
            return _as_matrix(X), f"the output of the step {name!r}"
    kind = type(model).__name__
    if is_net(model):
        from skepd.diagnostics._net_features import layer_features

        return layer_features(model, X, layer)
    if not hasattr(model, "predict"):
        return _as_matrix(model.transform(X)), f"the output of {kind}"
    if isinstance(model, MLPClassifier):
        X = validate_data(model, X, accept_sparse=True, reset=False)
        for weights, bias in zip(model.coefs_[:-1], model.intercepts_, strict=False):
            X = _ACTIVATIONS[model.activation](safe_sparse_dot(X, weights) + bias)
        return X, f"the last hidden layer of {kind}"
    return _as_matrix(X), f"the input of {kind}"


def _as_matrix(X: Any) -> Any:
    try:
        X = check_array(X, accept_sparse="csr", allow_nd=True, ensure_all_finite="allow-nan")
    except (TypeError, ValueError) as error:
        raise ValueError(
            "The features must be a table of numbers. For texts or a window table, pass a fitted "
            "Pipeline or transformer that turns them into numbers as estimator."
        ) from error
    return X if sparse.issparse(X) else X.reshape(len(X), -1)
