"""The arguments that the diagnostics share, checked before any training."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils import check_random_state

from skepd._data._labels import encode_column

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


def encode_subjects(groups: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    codes, names = encode_column("groups", groups, n_rows)
    if len(names) < 2:
        raise ValueError(
            f"groups names only one subject, {names.tolist()}, and this needs at least two. "
            "groups should say whose each row is."
        )
    return codes, names
