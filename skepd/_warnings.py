"""Warnings that point at the user's line, however deep they arise."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# skepd, and what stands between it and a user's call of a Pipeline, a search or a decorator.
_NOT_THE_USER = {"skepd", "sklearn", "imblearn", "joblib", "pandas", "contextlib", "functools"}
_NOTES: ContextVar[list[str] | None] = ContextVar("notes", default=None)


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Keep the messages that are given in the block, even those that the user has filtered."""
    notes: list[str] = []
    token = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(token)


def warn(message: str, category: type[Warning]) -> None:
    if (notes := _NOTES.get()) is not None:
        notes.append(message)
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_back is not None:
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _NOT_THE_USER:
            break
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
