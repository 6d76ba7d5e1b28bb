"""Checks of held-out probabilities that were made elsewhere."""

from collections.abc import Iterable, KeysView, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from skepd._data._labels import encode_as, encode_labels, places_among
from skepd._data._parameters import require

# Room for probabilities that were rounded, or stored in half precision.
_SUM_TOLERANCE = 0.025
_STANDARD_ERRORS = 4


def check_probabilities(
    y: Any, proba: Any, classes: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The encoded labels, the sorted classes, and the probabilities with a column for each."""
    values = _as_probabilities(proba)
    labels, found = encode_labels(y, len(values))
    names = _column_names(proba, classes, found)
    if len(found if names is None else names) != values.shape[1]:
        source, listed = ("y", found) if names is None else ("classes", np.asarray(names))
        raise ValueError(
            f"The {values.shape[1]} columns of proba do not match the {len(listed)} classes in "
            f"{source}, {listed[:20].tolist()}. Name the class of each column with classes=, "
            "such as your model's classes_."
        )
    if names is not None:
        places, found = encode_labels(names, name="classes")
        if len(found) < len(places):
            raise ValueError(f"classes names a class twice: {np.asarray(names)[:20].tolist()}.")
        labels = encode_as(found, y, None, "match no column of proba")
        values = values[:, np.argsort(places)]
    _check_column_order(values, labels, found)
    return labels, found, values


def _as_probabilities(proba: Any) -> np.ndarray:
    try:
        values = np.asarray(proba, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "proba must be a dense table of numbers, with a column per class and no other. "
            f"Was it passed after y? It could not be read: {error}"
        ) from error
    if values.ndim != 2 or values.shape[1] < 2:
        raise ValueError(
            f"proba needs a row per label and a column per class; got shape {values.shape}. The "
            "order is audit_proba(y, proba). For two classes, pass np.column_stack([1 - p, p])."
        )
    if (is_missing := np.isnan(values).any(axis=1)).any():
        raise ValueError(
            f"proba is missing (NaN) in {is_missing.sum()} rows, first at position "
            f"{is_missing.argmax()}. Every row needs a held-out prediction."
        )
    if (values < -1e-6).any() or (values > 1 + _SUM_TOLERANCE).any():
        raise ValueError(
            f"proba holds values from {values.min():.3g} to {values.max():.3g}, so these are not "
            "probabilities. For logits or log probabilities, pass "
            "scipy.special.softmax(proba, axis=1); divide percentages by 100."
        )
    sums = values.sum(axis=1, keepdims=True)
    if (is_off := np.abs(sums[:, 0] - 1) > _sum_tolerance(values)).any():
        raise ValueError(
            f"Each row of proba must sum to 1, but {is_off.sum()} do not: the first, at position "
            f"{is_off.argmax()}, sums to {sums[is_off.argmax(), 0]:.3g}. Check that no class's "
            "column is missing, and divide one-against-rest scores by their sum."
        )
    return values.clip(0) / sums


def _sum_tolerance(values: np.ndarray) -> float:
    """Rounding to two decimals adds an error for each column. Six standard deviations of it."""
    if not np.allclose(values, values.round(2), rtol=0, atol=1e-6):
        return _SUM_TOLERANCE
    return max(_SUM_TOLERANCE, 0.06 * (values.shape[1] / 12) ** 0.5)


def _column_names(proba: Any, classes: Any, found: np.ndarray) -> Any:
    """The class of each column, or None where the columns are simply in sorted order."""
    columns = getattr(proba, "columns", None)
    headers = None if columns is None else np.asarray(list(columns), dtype=object)
    # pandas' default names. Reversed columns are a RangeIndex too.
    is_unnamed = isinstance(columns, pd.RangeIndex) and (columns.start, columns.step) == (0, 1)
    if classes is not None:
        is_ordered = isinstance(classes, Iterable) and not isinstance(classes, Mapping | Set | str)
        # A dict's keys are a Set too, but they keep their order.
        is_ordered = is_ordered or isinstance(classes, KeysView)
        require("classes", classes, is_ordered, "a list, in the order of the columns of proba")
        classes = np.asarray(list(classes), dtype=object)
        names = [] if headers is None or is_unnamed else list(headers)
        if set(names) == set(classes) and names != list(classes):
            raise ValueError(
                f"classes is {classes[:20].tolist()}, but the columns of proba name them in "
                "another order. Leave classes out to go by the names."
            )
        return classes.tolist()
    if headers is None or (is_unnamed and len(headers) == len(found)):
        return None
    if (places_among(headers, found) >= 0).all():
        return headers.tolist()
    if is_unnamed:
        return None
    raise ValueError(
        f"The columns of proba, {headers[:20].tolist()}, do not match the classes in y, "
        f"{found[:20].tolist()}. Rename them, or name the class of each with classes=."
    )


def _check_column_order(proba: np.ndarray, labels: np.ndarray, classes: np.ndarray) -> None:
    """Refuse columns that fit the labels far better in another order.

    The order is chosen on one half of the rows and tested on the other, by the recall of each
    class, under which no order is better for a model that has learned nothing.
    """
    n_classes = len(classes)
    halves = np.zeros((2, n_classes, n_classes))
    half = np.random.default_rng(0).integers(2, size=len(labels))
    np.add.at(halves, (half, labels, proba.argmax(axis=1)), 1)
    sizes = np.maximum(halves.sum(axis=2), 1)
    chosen_on, tested_on = halves / sizes[:, :, None]
    own = np.arange(n_classes)
    best = linear_sum_assignment(chosen_on + 1e-6 * np.eye(n_classes), maximize=True)[1]
    moved = own[best != own]
    gained, lost = tested_on[moved, best[moved]], tested_on[moved, moved]
    error = np.sqrt(np.sum((gained + lost) / sizes[1, moved]))
    if np.sum(gained - lost) > _STANDARD_ERRORS * error:
        worst = moved[np.argmax(gained - lost)]
        label, column = classes[[worst, best[worst]]].tolist()
        raise ValueError(
            f"The columns of proba do not seem to match the classes: rows labelled {label!r} "
            f"favour the column taken for {column!r}, and another order fits far better. Name the "
            "class of each column with classes=, such as your model's classes_."
        )
