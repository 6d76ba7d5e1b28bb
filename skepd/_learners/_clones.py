"""Seeded clones that keep within their share of the cores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import clone


def seeded_clone(estimator: Any, seed: int, *, keep_own_seeds: bool = False) -> Any:
    model = clone(estimator)
    rng = np.random.default_rng(seed)
    seeds = {
        name: int(rng.integers(2**31 - 1))
        for name, value in sorted(model.get_params().items())
        if name.rpartition("__")[2] == "random_state" and (value is None or not keep_own_seeds)
    }
    return model.set_params(**seeds)


def thread_limits(model: Any, unset: int) -> dict[str, int]:
    """Values of n_jobs that keep the model to the threads which joblib gave this worker.

    ``unset`` is what its library takes n_jobs=None for.
    """
    budget = os.environ.get("OMP_NUM_THREADS", "")
    if not budget.isdigit():
        return {}
    return {
        name: int(budget)
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "n_jobs" and not 0 < (value or unset) <= int(budget)
    }


def is_from(model: Any, package: str) -> bool:
    """Whether the model descends from a class of this package, which need not be installed."""
    return any(kind.__module__.partition(".")[0] == package for kind in type(model).__mro__)


def sklearn_family(model: Any, name: str) -> Any:
    """The model's scikit-learn ancestor of this name, or None. Importing it would be slow."""
    ancestors = (kind for kind in type(model).__mro__ if kind.__module__.startswith("sklearn."))
    return next((kind for kind in ancestors if kind.__name__ == name), None)


@contextmanager
def temporary_params(model: Any, params: dict[str, Any]) -> Iterator[None]:
    own = model.get_params()
    model.set_params(**params)
    yield
    if params:
        model.set_params(**{name: own[name] for name in params})
