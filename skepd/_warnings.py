"""Warnings that point at the user's line, however deep they arise."""

import inspect
import warnings

# skepd, and what stands between it and a user's call of a Pipeline, a search or a decorator.
_NOT_THE_USER = {"skepd", "sklearn", "imblearn", "joblib", "pandas", "contextlib", "functools"}


def warn(message: str, category: type[Warning]) -> None:
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_back is not None:
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _NOT_THE_USER:
            break
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
