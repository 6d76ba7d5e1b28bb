"""Which estimators can be wrapped."""

from collections.abc import Iterable
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from skepd._learners._parts import last_step, parts, sklearn_family
from skepd._warnings import warn
from skepd.exceptions import LeakageWarning

_EXAMPLES = {
    "classifier": "LogisticRegression() or skepd.models.make_net(module)",
    "regressor": "Ridge() or NeuralNetRegressor(module)",
}


def check_classifier(name: str, estimator: Any) -> None:
    check_estimator(name, estimator, "classifier")


def check_estimator(name: str, estimator: Any, kind: str) -> None:
    if isinstance(estimator, type) or not all(hasattr(estimator, m) for m in ("fit", "get_params")):
        raise TypeError(
            f"{name} must be a scikit-learn or skorch {kind} instance, such as "
            f"{_EXAMPLES[kind]}; got {estimator!r}."
        )
    tags = get_tags(estimator)
    if isinstance(last_step(estimator), FrozenEstimator):
        raise ValueError(f"{name} is frozen, but skepd has to train it. Pass the estimator itself.")
    # One that does not say what it is passes for a classifier.
    found = tags.estimator_type or (hasattr(estimator, "predict") and "classifier")
    if found != kind:
        raise ValueError(
            f"{name} must be a {kind}; got {type(estimator).__name__}. EPDClassifier takes a "
            "classifier, and EPDRegressor a regressor: one with scikit-learn's RegressorMixin."
        )
    if tags.input_tags.pairwise:
        raise ValueError(
            f"{name} takes a precomputed kernel or distance matrix, which skepd does not "
            "support. Give it the features, and a kernel or metric by name."
        )
    if sklearn_family(estimator, "MultiOutputClassifier", "ClassifierChain"):
        raise ValueError(
            f"{name} predicts several labels a row, but skepd judges one. Put it on the outside: "
            "MultiOutputClassifier(EPDClassifier(...))."
        )
    if sklearn_family(estimator, "MultiOutputRegressor", "RegressorChain"):
        raise ValueError(
            f"{name} predicts several values a row, but skepd judges one. Put it on the outside: "
            "MultiOutputRegressor(EPDRegressor(...))."
        )
    if name != "final_estimator":
        _check_splitters(name, estimator)
        _warn_of_frozen_models(name, estimator, kind)


def _warn_of_frozen_models(name: str, estimator: Any, kind: str) -> None:
    """One that was trained on other rows is harmless, so it is not refused."""
    for prefix, part in parts(estimator).items():
        if isinstance(part, FrozenEstimator) and get_tags(part).estimator_type == kind:
            warn(
                f"{name}'s {prefix.removesuffix('__')} is a frozen {kind}, which the members "
                "do not train anew. If it has seen these rows, their labels leak into the held-out "
                "predictions, and errors are missed.",
                LeakageWarning,
            )


def _check_splitters(name: str, estimator: Any) -> None:
    for prefix, part in parts(estimator).items():
        cv = getattr(part, "cv", None)
        is_listed = isinstance(cv, Iterable) and not isinstance(cv, str)
        if is_listed or sklearn_family(cv, "PredefinedSplit"):
            raise ValueError(
                f"{name}'s {prefix}cv refers to rows by number, but its copies train on other "
                "rows. Give it a number of folds, or a splitter such as GroupKFold."
            )
