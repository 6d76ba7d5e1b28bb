"""What an estimator is, and what it is made of."""

from typing import Any

_PASSING_LABELS_ON = ("BaseSearchCV", "CalibratedClassifierCV", "RFE", "BaseThresholdClassifier")


def parts(estimator: Any) -> dict[str, Any]:
    """The estimator and all those inside it, each under the prefix of its parameters."""
    return {"": estimator} | {
        f"{name}__": value
        for name, value in estimator.get_params().items()
        if hasattr(value, "get_params") and not isinstance(value, type)
    }


def last_step(estimator: Any) -> Any:
    """What ends a Pipeline, however nested, or else the estimator itself."""
    while sklearn_family(estimator, "Pipeline"):
        estimator = estimator.steps[-1][1]
    return estimator


def receiver_of_labels(estimator: Any) -> Any:
    """The innermost classifier that gets y as it is. Ensembles number the classes for theirs."""
    estimator = last_step(estimator)
    if sklearn_family(estimator, *_PASSING_LABELS_ON):
        return receiver_of_labels(estimator.estimator)
    return estimator


def is_from(model: Any, package: str) -> bool:
    """Whether the model descends from a class of this package, which need not be installed."""
    return any(kind.__module__.partition(".")[0] == package for kind in type(model).__mro__)


def sklearn_family(model: Any, *names: str) -> Any:
    """The model's scikit-learn ancestor of such a name, or None. Importing it would be slow."""
    ancestors = (kind for kind in type(model).__mro__ if kind.__module__.startswith("sklearn."))
    return next((kind for kind in ancestors if kind.__name__ in names), None)
