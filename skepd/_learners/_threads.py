"""Keeps an estimator's own threads to its share of the cores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import joblib

from skepd._compat import is_inside_joblib

_SHARE: ContextVar[int | None] = ContextVar("share of the cores", default=None)
# LightGBM's aliases override its n_jobs.
_THREAD_PARAMS = ("n_jobs", "num_threads", "num_thread", "nthread", "nthreads")


@contextmanager
def sharing_cores(n_jobs: int) -> Iterator[None]:
    """Within it, this thread trains one of ``n_jobs`` models that run at once."""
    token = _SHARE.set(max(joblib.cpu_count() // n_jobs, 1) if n_jobs > 1 else None)
    try:
        # On Dask, an estimator's n_jobs=None would mean all cores, and a forest's sums any order.
        with joblib.parallel_config("threading", n_jobs=1) if n_jobs > 1 else nullcontext():
            yield
    finally:
        _SHARE.reset(token)


def most_threads(is_set: bool) -> int | None:
    """A number that the user has set gives way only to other workers, never to the environment."""
    variable = os.environ.get("OMP_NUM_THREADS", "")
    limit, share = (int(variable) or None) if variable.isdigit() else None, _SHARE.get()
    if not is_set:
        return min(filter(None, (limit, share)), default=None)
    # joblib tells the workers of a search their share through the environment.
    return share or (limit if is_inside_joblib() else None)


def thread_limits(model: Any, unset: int) -> dict[str, int]:
    """``unset`` is what the model's library takes n_jobs=None for."""
    if unset == 1 and most_threads(is_set=True) is None:
        return {}
    limits = {}
    for name, value in model.get_params().items():
        if name.rpartition("__")[2] in _THREAD_PARAMS:
            most = most_threads(is_set=value is not None)
            if most is not None and not 0 < (value or unset) <= most:
                limits[name] = most
    return limits
