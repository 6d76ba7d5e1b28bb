"""Checks of single arguments."""

import math
from collections.abc import Sequence
from numbers import Real


def check_positive(name: str, value: object, *, or_zero: bool = False) -> None:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 < number < math.inf or (or_zero and number == 0)):
        bound = "0 or more" if or_zero else "above 0"
        raise ValueError(f"{name} must be a number, {bound}; got {value!r}.")


def check_share(name: str, value: float, *, or_zero: bool) -> None:
    check_positive(name, value, or_zero=or_zero)
    if value > 1:
        raise ValueError(f"{name} must be a share from 0 to 1; got {value!r}.")


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r}.")
