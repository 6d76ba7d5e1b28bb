"""A seed for the estimators that draw from NumPy's global generator."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def numpy_seeded(seed: int) -> Iterator[None]:
    """Borrow the generator and put it back. Threads share it, so only the main one does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
