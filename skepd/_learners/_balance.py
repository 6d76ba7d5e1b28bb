"""Class weights and resampling, which say what a mistake costs and not which label is right."""

import inspect
from collections.abc import Mapping
from typing import Any

from sklearn.base import clone

from skepd._learners._catboost_copies import clonable
from skepd._learners._parts import sklearn_family

_GRIDS = ("param_grid", "param_distributions")
_CRITERION_WEIGHTS = ("weight", "pos_weight")
# Other samplers, such as those that drop outliers, clean the rows and stay.
_BALANCING_SAMPLERS = {"BaseOverSampler", "BaseUnderSampler", "SMOTEENN", "SMOTETomek"}


def with_balance_off(estimator: Any, off_values: dict[str, Any]) -> Any:
    """``off_values`` has the value that turns each parameter off, wherever it is nested."""
    params = estimator.get_params()
    changes: dict[str, Any] = {}
    criteria = []
    for key, value in params.items():
        path, _, name = key.rpartition("__")
        owner = params.get(path, None if path else estimator)
        if value is None:
            continue
        if name == "priors" and sklearn_family(owner, "NearestCentroid"):
            changes[key] = "empirical"  # its word for None
        elif name in off_values and _may_be_unset(owner, name):
            if not isinstance(value, int | float) or value != off_values[name]:
                changes[key] = off_values[name]
        # A sampler that is no step of a Pipeline is part of how its owner learns.
        elif hasattr(owner, "steps") and _balances(value):
            changes[key] = "passthrough"
        elif name == "criterion" and _weights_of(value):
            criteria.append(key)
        elif path.endswith("criterion") and name in _CRITERION_WEIGHTS and hasattr(value, "fill_"):
            changes[key] = value.clone().fill_(1)
    for key, grid in params.items():
        if key.rpartition("__")[2] in _GRIDS:
            changes |= _grid_without_balance(key, grid, params, changes, off_values)
    if not changes and not criteria:
        return estimator
    # A part that is replaced takes its own parameters with it.
    replaced = tuple(f"{key}__" for key in changes)
    changes = {key: value for key, value in changes.items() if not key.startswith(replaced)}
    unweighted = clone(clonable(estimator)).set_params(**changes)
    for key in criteria:
        # skorch refuses a new criterion, but the clone's is a copy.
        for weights in _weights_of(unweighted.get_params()[key]):
            weights.fill_(1)
    return unweighted


def _grid_without_balance(
    key: str, own: Any, params: dict[str, Any], changes: dict[str, Any], off_values: dict[str, Any]
) -> dict[str, Any]:
    """A search would turn the balance on again, or set a parameter of a sampler that is gone."""
    searched = f"{key.removesuffix(key.rpartition('__')[2])}estimator__"
    changed = tuple(f"{name}__" for name in changes)

    def is_kept(name: str) -> bool:
        path, _, leaf = (searched + name).rpartition("__")
        is_weight = leaf in off_values and _may_be_unset(params.get(path), leaf)
        return not is_weight and not f"{searched}{name}__".startswith(changed)

    grids = [own] if isinstance(own, Mapping) else own or []
    if all(is_kept(name) for grid in grids for name in grid):
        return {}
    return {key: [{name: grid[name] for name in grid if is_kept(name)} for grid in grids]}


def _may_be_unset(owner: Any, name: str) -> bool:
    """A user's own class may have a parameter of this name that it cannot do without."""
    if not hasattr(owner, "get_params"):
        return False
    declared = inspect.signature(type(owner)).parameters.get(name)
    return declared is None or declared.default is None or isinstance(declared.default, str)


def _balances(step: Any) -> bool:
    kinds = (kind for kind in type(step).__mro__ if kind.__module__.startswith("imblearn."))
    return any(kind.__name__ in _BALANCING_SAMPLERS for kind in kinds)


def _weights_of(criterion: Any) -> list[Any]:
    if not hasattr(criterion, "named_buffers") or isinstance(criterion, type):
        return []
    return [values for name, values in criterion.named_buffers() if name in _CRITERION_WEIGHTS]
