"""A noise matrix that the user gives."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone


def checked_matrix(matrix: Any, classes: np.ndarray, name: str = "matrix") -> np.ndarray:
    if isinstance(matrix, pd.DataFrame):
        if not set(matrix.index) == set(matrix.columns) == set(classes.tolist()):
            raise ValueError(
                f"The index and the columns of {name} must both be the classes {classes.tolist()}, "
                f"got {matrix.index.tolist()} and {matrix.columns.tolist()}."
            )
        matrix = matrix.reindex(index=classes, columns=classes)
    matrix = np.asarray(matrix, dtype=float)
    if matrix.shape != (len(classes),) * 2:
        raise ValueError(
            f"{name} needs a row and a column for each of the {len(classes)} classes, "
            f"{classes[:10].tolist()}, got shape {matrix.shape}."
        )
    if not (matrix >= 0).all():
        raise ValueError(f"{name} holds probabilities, so no entry may be negative or NaN.")
    sums = matrix.sum(axis=1)
    if not np.allclose(sums, 1, atol=1e-6, rtol=0):
        worst = np.abs(sums - 1).argmax()
        raise ValueError(
            f"Each row of {name} must sum to 1, but that of class {classes.tolist()[worst]!r} sums "
            f"to {sums[worst]:.7g}. Rows are true classes and columns are new labels."
        )
    return matrix / sums[:, None]


def known_matrix(noise_model: Any, classes: np.ndarray, order: Any = None) -> np.ndarray | None:
    """The matrix that the parameter ``noise_model`` gives, or None if it is one of the words.

    ``order`` is that of a bare matrix's classes, if they are not sorted.
    """
    if isinstance(noise_model, str) and noise_model in ("any", "random"):
        return None
    if isinstance(noise_model, BaseEstimator) and hasattr(noise_model, "fit_resample"):
        noise_model = clone(noise_model).fit(classes).matrix_
    elif not isinstance(noise_model, pd.DataFrame):
        values = np.asarray(noise_model, dtype=object)
        if values.ndim != 2 or not all(isinstance(value, Real) for value in values.flat):
            raise ValueError(
                "noise_model must be 'any', 'random', a square noise matrix or a NoiseTransition; "
                f"got {noise_model!r}."
            )
        if order is not None and values.shape == (len(order),) * 2:
            noise_model = pd.DataFrame(values, list(order), list(order))
    matrix = checked_matrix(noise_model, classes, "noise_model")
    if np.linalg.matrix_rank(matrix, tol=1e-6) < len(matrix):
        raise ValueError(
            "Under this noise_model, different mixes of true classes give the same labels, so no "
            "data can tell them apart. Merge the classes that it confuses, or use 'any'."
        )
    return matrix
