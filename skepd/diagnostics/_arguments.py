"""The arguments that the diagnostics share, checked before any training."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import check_scoring
from sklearn.utils import check_random_state

Scoring = str | Callable[..., float] | None
Seed = int | np.random.RandomState | None


def make_rng(random_state: Seed) -> np.random.Generator:
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31 - 1))


def check_scorer(scoring: Scoring) -> tuple[Callable[..., float], str]:
    """The scorer, and the name that verdicts give it."""
    scoring = "accuracy" if scoring is None else scoring
    if not isinstance(scoring, str) and not callable(scoring):
        raise ValueError(
            f"scoring must be one scorer or its name, such as 'f1_macro'; got {scoring!r}."
        )
    return check_scoring(scoring=scoring), scoring if isinstance(scoring, str) else "score"


def check_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}.")


def check_share(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise ValueError(f"{name} must be above 0 and at most 1 (0.05 for 5%); got {value!r}.")


def encode_column(name: str, values: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index into the sorted distinct values, and those values."""
    if np.shape(values) != (n_rows,):
        got = "None" if values is None else f"shape {np.shape(values)}"
        raise ValueError(f"{name} needs one value for each of the {n_rows} rows; got {got}.")
    # As a Series, since NumPy would turn a NaN in a list of texts into "nan".
    column = pd.Series(values if isinstance(values, list | tuple) else np.asarray(values))
    codes, distinct = pd.factorize(column, sort=True)
    if (codes < 0).any():
        raise ValueError(
            f"{name} is missing for {np.sum(codes < 0)} rows, first at position {codes.argmin()}. "
            "Fill it in, or drop those rows."
        )
    return codes, np.asarray(distinct)


def encode_subjects(groups: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    codes, names = encode_column("groups", groups, n_rows)
    if len(names) < 2:
        raise ValueError(
            f"groups names only one subject, {names.tolist()}, and this needs at least two. "
            "groups should say whose each row is."
        )
    return codes, names
