"""Warnings that point at the user's line, and filters that leave no trace."""

import inspect
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, Literal

# skepd, and what stands between it and a user's call of a Pipeline, a search or a decorator.
_NOT_THE_USER = {"skepd", "sklearn", "imblearn", "joblib", "pandas", "contextlib", "functools"}
_NOTES: ContextVar[list[str] | None] = ContextVar("notes", default=None)
_LOCK = threading.RLock()
# The filters that each open block of any thread has to put back, in the order of opening.
_TO_RESTORE: dict[object, list[Any]] = {}


@contextmanager
def keeping_filters() -> Iterator[None]:
    """Put the filters back afterwards, also if other threads do the same meanwhile.

    The blocks of ``warnings.catch_warnings``, which scikit-learn uses too, restore each other's
    changes when they overlap. Here a block that ends early leaves its task to the next one.
    """
    block = object()
    with _LOCK:
        _TO_RESTORE[block] = list(warnings.filters)
    try:
        yield
    finally:
        with _LOCK:
            blocks = list(_TO_RESTORE)
            later, filters = blocks[blocks.index(block) + 1 :], _TO_RESTORE.pop(block)
            if later:
                _TO_RESTORE[later[0]] = filters
            else:
                warnings.filters[:] = filters  # type: ignore[index]


@contextmanager
def filtering(action: Literal["ignore", "error"], **match: Any) -> Iterator[None]:
    """``warnings.filterwarnings`` for the length of the block. Other threads see the filter too."""
    with ExitStack() as stack:
        with _LOCK:
            stack.enter_context(keeping_filters())
            warnings.filterwarnings(action, **match)
        yield


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Keep the messages that are given in the block, even those that the user has filtered."""
    notes: list[str] = []
    token = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(token)


def warn(message: str, category: type[Warning], is_noted: bool = True) -> None:
    """A caveat is not noted, since the audit keeps its code."""
    if is_noted and (notes := _NOTES.get()) is not None:
        notes.append(message)
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_back is not None:
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _NOT_THE_USER:
            break
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
