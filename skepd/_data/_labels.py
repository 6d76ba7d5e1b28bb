"""The one encoder of labels and other per-row columns, and arithmetic on encoded labels."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from skepd._warnings import warn

# Keeps one confidently contradicted label from dominating the log loss.
_SMALLEST_PROBA = 1e-3


def encode_labels(
    y: Any, n_rows: int | None = None, name: str = "y"
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index into the sorted classes, and those classes."""
    if y is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    values = np.asarray(y)
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise ValueError(
            f"{name} should be a 1d array with one label per row; got shape {values.shape}. "
            "Multi-label targets are not supported; turn one-hot labels into classes with "
            f"{name}.argmax(axis=1)."
        )
    if (is_missing := pd.isna(_keeping_gaps(y))).any():
        raise ValueError(
            f"Input {name} contains NaN: {is_missing.sum()} labels are missing, first at position "
            f"{is_missing.argmax()}. Drop those rows, or label them."
        )
    if values.ndim == 2:
        # scikit-learn's estimator checks look for these words.
        message = "A column-vector y was passed when a 1d array was expected"
        warn(f"{message}. Pass the column itself.", DataConversionWarning)
    values = column_or_1d(values)
    if n_rows is not None:
        one_per_row(name, values, n_rows)
    if not len(values):
        raise ValueError(f"{name} has 0 rows. Pass at least one label.")
    if values.dtype == object:
        values = _of_one_type(values, name)
    if values.dtype.kind not in "biu":
        check_classification_targets(values)
    labels, classes = pd.factorize(values, sort=True)
    is_blank = np.array([isinstance(each, str) and not each.strip() for each in classes])
    if is_blank.any():
        raise ValueError(
            f"{name} has blank labels, first at position {is_blank[labels].argmax()}. Drop those "
            "rows, or label them."
        )
    return labels, np.asarray(classes, dtype=values.dtype)


def encode_as(classes: np.ndarray, y: Any, n_rows: int | None, unknown: str) -> np.ndarray:
    """Each row's index into these classes. ``unknown`` describes a label that is not among them."""
    labels, found = encode_labels(y, n_rows)
    places = places_among(classes, found)
    if (places < 0).any():
        raise ValueError(
            f"y holds labels that {unknown}: {found[places < 0][:5].tolist()}. The known classes "
            f"are {classes[:20].tolist()}. Correct those rows or drop them, or add their class."
        )
    return places[labels]


def places_among(classes: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Where each name stands among the classes, or -1. As in Python, 1, 1.0 and True are equal."""
    places = {name: place for place, name in enumerate(classes.tolist())}
    return np.array([places.get(name, -1) for name in names.tolist()], dtype=np.intp)


def encode_column(name: str, values: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index into the sorted distinct values, and those values."""
    column = pd.Series(one_per_row(name, _keeping_gaps(values), n_rows)).infer_objects()
    codes, distinct = pd.factorize(column, sort=True)
    if (codes < 0).any():
        raise ValueError(
            f"{name} is missing for {np.sum(codes < 0)} rows, first at position {codes.argmin()}. "
            "Fill it in, or drop those rows."
        )
    return codes, np.asarray(distinct)


def one_per_row(name: str, values: Any, n_rows: int) -> np.ndarray:
    array = np.asarray(values)
    if array.shape != (n_rows,):
        found = (
            "is None" if array.ndim == 0 and array.item() is None else f"has shape {array.shape}"
        )
        raise ValueError(
            f"Found inconsistent numbers of samples: there are {n_rows} rows, but {name} {found}. "
            "It needs one value for each row."
        )
    return array


def _keeping_gaps(values: Any) -> np.ndarray:
    """NumPy would turn a NaN in a list of strings into the text "nan"."""
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def _of_one_type(values: np.ndarray, name: str) -> np.ndarray:
    """pandas leaves a column of booleans or integers as objects once its gaps are dropped."""
    kind = pd.api.types.infer_dtype(values)
    if kind in ("boolean", "integer"):
        return values.astype(bool if kind == "boolean" else np.int64)
    if kind != "string":
        raise ValueError(
            f"Unknown label type: {name} holds Python objects ({kind}). Convert it to one type, "
            f"with {name}.astype(str) or {name}.astype(int)."
        )
    return values


def top_class(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's highest-scoring class. A tie goes to the given label, if that is in it."""
    is_top = scores[np.arange(len(labels)), labels] == scores.max(axis=1)
    return np.where(is_top, labels, scores.argmax(axis=1))


def one_hot(labels: np.ndarray, n_classes: int) -> np.ndarray:
    targets = np.zeros((len(labels), n_classes))
    targets[np.arange(len(labels)), labels] = 1
    return targets


def log_losses(proba: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(proba[np.arange(len(labels)), labels], _SMALLEST_PROBA))
