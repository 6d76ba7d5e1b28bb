"""What an estimator is, and what it is made of."""

import sys
from copy import copy
from typing import Any

_PASSING_LABELS_ON = ("BaseSearchCV", "CalibratedClassifierCV", "RFE", "BaseThresholdClassifier")


def parts(estimator: Any) -> dict[str, Any]:
    """The estimator and all those inside it, each under the prefix of its parameters."""
    return {"": estimator} | {
        f"{name}__": value
        for name, value in estimator.get_params().items()
        if hasattr(value, "get_params") and not isinstance(value, type)
    }


def pipeline_steps(estimator: Any) -> list[tuple[str, Any]]:
    """A Pipeline's steps, each after the prefix of its parameters. Nothing else has any."""
    is_pipeline = sklearn_family(estimator, "Pipeline")
    return [(f"{name}__", step) for name, step in estimator.steps] if is_pipeline else []


def last_step(estimator: Any) -> Any:
    """What ends a Pipeline, however nested, or else the estimator itself."""
    while steps := pipeline_steps(estimator):
        _, estimator = steps[-1]
    return estimator


def with_last_step(estimator: Any, step: Any) -> Any:
    """A shallow copy, with this step in the place of ``last_step``."""
    if not pipeline_steps(estimator):
        return step
    pipeline, (name, last) = copy(estimator), estimator.steps[-1]
    pipeline.steps = [*estimator.steps[:-1], (name, with_last_step(last, step))]
    return pipeline


def resamples(pipeline: Any) -> bool:
    """An imbalanced-learn sampler makes new rows, which have neither weights nor targets."""
    return any(hasattr(step, "fit_resample") for _, step in pipeline.steps)


def receiver_of_labels(estimator: Any) -> Any:
    """The innermost classifier that gets y as it is. Ensembles number the classes for theirs."""
    estimator = last_step(estimator)
    if sklearn_family(estimator, *_PASSING_LABELS_ON):
        return receiver_of_labels(estimator.estimator)
    return estimator


def is_net(estimator: Any) -> bool:
    # A net can only exist if its owner has imported skorch already.
    skorch = sys.modules.get("skorch")
    return skorch is not None and isinstance(estimator, skorch.NeuralNet)


def is_from(model: Any, package: str) -> bool:
    """Whether the model descends from a class of this package, which need not be installed."""
    return any(kind.__module__.partition(".")[0] == package for kind in type(model).__mro__)


def sklearn_family(model: Any, *names: str) -> Any:
    """The model's scikit-learn ancestor of such a name, or None. Importing it would be slow."""
    ancestors = (kind for kind in type(model).__mro__ if kind.__module__.startswith("sklearn."))
    return next((kind for kind in ancestors if kind.__name__ in names), None)
