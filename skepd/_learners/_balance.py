"""Class weights and resampling, which say what a mistake costs and not which label is right."""

from copy import deepcopy
from typing import Any

from sklearn.base import clone

_CRITERION_WEIGHTS = ("weight", "pos_weight")


def with_balance_off(estimator: Any, off_values: dict[str, Any]) -> Any:
    """``off_values`` has the value that turns each parameter off, wherever it is nested."""
    changes: dict[str, Any] = {}
    for key, value in estimator.get_params().items():
        *owners, name = key.split("__")
        if value is None:
            continue
        if name in off_values:
            changes[key] = off_values[name]
        elif hasattr(value, "fit_resample") and hasattr(value, "sampling_strategy"):
            # A sampler that is no step of a Pipeline is part of how its owner learns.
            owner = estimator.get_params()["__".join(owners)] if owners else estimator
            if hasattr(owner, "steps"):
                changes[key] = "passthrough"
        elif name == "criterion" and any(_has(value, each) for each in _CRITERION_WEIGHTS):
            changes[key] = _unweighted(value)
        elif owners[-1:] == ["criterion"] and name in _CRITERION_WEIGHTS:
            changes[key] = None
    # A part that is replaced takes its own parameters with it.
    replaced = tuple(f"{key}__" for key in changes)
    changes = {key: value for key, value in changes.items() if not key.startswith(replaced)}
    return clone(estimator).set_params(**changes) if changes else estimator


def _has(criterion: Any, name: str) -> bool:
    is_module = hasattr(criterion, "named_buffers") and not isinstance(criterion, type)
    return is_module and name in dict(criterion.named_buffers())


def _unweighted(criterion: Any) -> Any:
    criterion = deepcopy(criterion)
    for name in _CRITERION_WEIGHTS:
        if _has(criterion, name):
            setattr(criterion, name, None)
    return criterion
