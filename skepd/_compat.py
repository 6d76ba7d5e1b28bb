"""Old pickles, and each lean on behaviour that another library does not promise."""

import inspect
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from joblib.parallel import get_active_backend
from sklearn.base import BaseEstimator


class StoredEstimator(BaseEstimator):
    """An estimator whose old pickles get the default of each parameter that was added since."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        parameters = inspect.signature(type(self)).parameters.values()
        defaults = {
            each.name: each.default for each in parameters if each.default is not each.empty
        }
        super().__setstate__(defaults | state)


class SharedTuple(tuple[Any, ...]):
    """A value for DataFrame.attrs.

    pandas copies attrs deeply in every operation, which would be slow for a large matrix. It also
    compares them with == in concat and writes them as JSON in to_parquet, which an array breaks.
    """

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


class SamplerWithTransform:
    """Hides transform from imbalanced-learn's Pipeline.

    That refuses a sampler which also transforms, and asks with hasattr alone. So it is told apart
    by the calling frame.
    """

    def __getattribute__(self, name: str) -> Any:
        if name in ("transform", "fit_transform"):
            frame: Any = inspect.currentframe()
            if frame.f_back.f_globals.get("__name__") == "imblearn.pipeline":
                raise AttributeError(name)
        return super().__getattribute__(name)


def dask_client() -> Any:
    """The client behind joblib's Dask backend, or None. joblib has no way to send data once."""
    return getattr(get_active_backend()[0], "client", None)


def is_inside_joblib() -> bool:
    """Whether a joblib worker runs this. joblib would give a nested call threads, not refuse it."""
    return bool(get_active_backend()[0].nesting_level)


def backend_traits() -> tuple[bool, bool]:
    """Whether joblib's workers are threads of this process, and whether it streams results."""
    backend = get_active_backend()[0]
    is_threads = getattr(backend, "uses_threads", False)
    return is_threads, getattr(backend, "supports_return_generator", False)


def keep_freed_memory() -> None:
    """Spare each step the page faults of getting its activations' memory back from the system.

    glibc keeps freed blocks up to the size of the largest that it has seen freed, to 32 MB. This
    block is never touched, so it costs nothing, and other allocators ignore it.
    """
    np.empty(31 * 2**20, dtype=np.uint8)


# The entries of a torch module's __dict__ that torch itself keeps up.
MODULE_REGISTERS = ("training", "_parameters", "_buffers", "_modules")


def has_gradient_hooks(parameter: Any) -> bool:
    """Whether register_hook or its like was called on a tensor. torch has no way to ask."""
    return bool(parameter._backward_hooks or parameter._post_accumulate_grad_hooks)


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise KeyboardInterrupt on leaving the block if Ctrl-C was pressed and caught inside.

    skorch and MLPClassifier both catch it and return a half-trained model.
    """
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    interrupts = []

    def remember(*arguments: Any) -> None:
        try:
            previous(*arguments)
        except KeyboardInterrupt as interrupt:
            interrupts.append(interrupt)
            raise

    signal.signal(signal.SIGINT, remember)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if interrupts:
            raise KeyboardInterrupt from None


def positive_label(scorer: Any) -> Any:
    """The class that a scorer is about, or None. scikit-learn has no public way to ask."""
    is_averaged = getattr(scorer, "_kwargs", {}).get("average", "binary") != "binary"
    return None if is_averaged else getattr(scorer, "_get_pos_label", lambda: None)()


def forget_fit_weights(part: Any) -> None:
    """scikit-learn's forests and bagging keep the weights of their fit, in a private attribute."""
    if isinstance(part, BaseEstimator) and "_sample_weight" in vars(part):
        part._sample_weight = None
