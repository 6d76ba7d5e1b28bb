"""Copies of CatBoost models, wherever they are nested, that scikit-learn's tools can handle.

CatBoost lists only the parameters that were set, refuses two names for one of them, and takes no
None. So a parameter is removed by setting it to None and cloning.
"""

import sys
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import clone

from skepd._learners._parts import is_from, parts
from skepd._learners._threads import most_threads

LOGGING = ("verbose", "silent", "logging_level", "verbose_eval", "metric_period")
SNAPSHOTS = ("save_snapshot", "snapshot_file", "snapshot_interval")


def clonable(estimator: Any) -> Any:
    """CatBoost's get_params copies a list such as cat_features, which clone takes for a fault."""
    if not _catboosts(estimator):
        return estimator
    estimator = deepcopy(estimator)
    for model in _catboosts(estimator):
        _teach_cloning(model)
    return estimator


def with_catboost_seeded(estimator: Any, rng: np.random.Generator, keep_own_seeds: bool) -> Any:
    """Also keeps it to its share of the cores, and from writing logs that nobody asked for."""
    for model in _catboosts(estimator):
        own = model.get_params()
        if "random_state" not in own and not (keep_own_seeds and "random_seed" in own):
            model.set_params(random_seed=int(rng.integers(2**31 - 1)))
        if own.keys().isdisjoint(("allow_writing_files", "train_dir", *SNAPSHOTS)):
            model.set_params(allow_writing_files=False)
        if most := most_threads(is_set="thread_count" in own):
            model.set_params(thread_count=min(own.get("thread_count", most), most))
    return estimator


def with_catboost_quiet(member: Any) -> Any:
    """A member neither prints nor writes, and cannot resume from another's snapshot."""
    models = _catboosts(member)
    for model in models:
        model.set_params(**dict.fromkeys((*LOGGING, *SNAPSHOTS)))
        model.set_params(verbose=False, allow_writing_files=False)
    return clone(member) if models else member


def _catboosts(estimator: Any) -> list[Any]:
    # A model can only exist if its owner has imported CatBoost already.
    if "catboost" not in sys.modules:
        return []
    return [part for part in parts(estimator).values() if is_from(part, "catboost")]


def _teach_cloning(model: Any) -> Any:
    def copy() -> Any:
        params = {name: value for name, value in model.get_params().items() if value is not None}
        return _teach_cloning(type(model)(**params))

    # CatBoost pickles no attribute of an instance, so a stored model has no trace of this.
    model.__sklearn_clone__ = copy
    return model
