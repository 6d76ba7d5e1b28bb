"""Checks of single parameters. Each raises a ValueError that names the parameter."""

import math
from collections.abc import Sequence
from numbers import Integral, Real


def is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_count(value: object, least: int = 1) -> bool:
    return is_integer(value) and as_number(value) >= least


def is_one_of(value: object, choices: Sequence[object]) -> bool:
    # An array would be compared entry by entry.
    return not getattr(value, "ndim", 0) and value in choices


def as_number(value: object) -> float:
    """NaN for anything but a number, so that every comparison with it fails."""
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan


def require(name: str, value: object, is_valid: bool, expected: str) -> None:
    if not is_valid:
        raise ValueError(f"{name} must be {expected}; got {value!r}.")


def check_count(name: str, value: object, least: int = 1) -> None:
    require(name, value, is_count(value, least), f"an integer of at least {least}")


def check_positive(name: str, value: object, *, or_zero: bool = False) -> None:
    number = as_number(value)
    is_valid = 0 < number < math.inf or (or_zero and number == 0)
    require(name, value, is_valid, "a number, 0 or more" if or_zero else "a number above 0")


def check_share(name: str, value: object, *, or_zero: bool = False) -> None:
    number = as_number(value)
    bounds = "from 0 to 1" if or_zero else "above 0 and at most 1"
    is_valid = 0 < number <= 1 or (or_zero and number == 0)
    require(name, value, is_valid, f"a share {bounds} (0.2 for 20%)")


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    require(name, value, is_one_of(value, choices), f"one of {list(choices)}")
