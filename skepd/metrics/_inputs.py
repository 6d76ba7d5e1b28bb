"""From the user's labels, answers and predictions to indices into one list of classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skepd._data._checks import check_order
from skepd._data._evidence import Evidence
from skepd._data._given import labelled
from skepd._data._identity import index_for_answers
from skepd._data._labels import (
    encode_column,
    encode_labels,
    encode_with_gaps,
    one_per_row,
    places_among,
    with_more_classes,
)
from skepd._data._probabilities import as_probabilities
from skepd._data._verified import with_answers
from skepd._learners._base import spread_columns
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning
from skepd.metrics._formulas import Metric


def check_test_rows(
    y: Any, verified: Any, groups: Any, marker: Any = np.nan, **indexed: Any
) -> Evidence:
    """A row that has the ``marker`` has no label. The first of ``indexed`` may name the rows."""
    labels, classes = encode_with_gaps(y, None, marker)
    if not len(classes):
        raise ValueError("None of these rows has a label, so there is nothing to score.")
    inputs = {"X": indexed.pop("X")} if "X" in indexed else {}
    inputs |= {"y": y, **indexed, "groups": groups, "verified": verified}
    data, index = labelled(labels, classes), check_order(len(labels), **inputs)
    if verified is not None:
        index = index_for_answers(verified, inputs["X"], y) if "X" in inputs else index
        data = with_answers(data, verified, index, marker)
    if groups is None:
        return data
    data = replace(data, groups=encode_column("groups", groups, len(data))[0])
    if len(np.unique(data.groups[data.has_label])) < 2:  # type: ignore[index]
        raise ValueError(
            "groups names only one group, which shows nothing of how groups differ. Leave it out "
            "for an interval that holds for these rows."
        )
    return data


def check_predictions(
    data: Evidence, metric: Metric, predictions: dict[str, Any], pos_label: Any
) -> tuple[Evidence, list[np.ndarray], Any]:
    """Where the metric is about one class, that becomes class 1 and is returned too."""
    if len(data.classes) == 1 and data.classes.dtype.kind in "biuf" and data.classes[0] in (0, 1):
        data = _with_classes(data, np.array([0, 1], data.classes.dtype), "y")  # as in a subgroup
    if metric.takes_labels:
        named = {name: _labels(name, each, data) for name, each in predictions.items()}
        for name, (_, found) in named.items():
            data = _with_classes(data, found, name)
        encoded = [places_among(data.classes, found)[codes] for codes, found in named.values()]
        if metric.score == "hit":
            if not metric.is_mean:
                _warn_of_classes_from_answers(data)
            return data, encoded, None
        place = positive_class(data.classes, pos_label, 1)
        return (
            against_the_rest(data, place),
            [1 * (each == place) for each in encoded],
            data.classes[place],
        )
    tables = {name: _numbers(name, each, data, metric) for name, each in predictions.items()}
    for name, (_, columns_of) in tables.items():
        data = data if columns_of is None else _with_classes(data, columns_of, name)
    is_binary = any(found is None for _, found in tables.values())
    if not is_binary and (pos_label is None or metric.score == "loss"):
        for name, (_, columns_of) in tables.items():
            _check_has_every_class(name, columns_of, data)
        return data, [_spread(*table, data.classes) for table in tables.values()], None
    place = positive_class(data.classes, pos_label, data.classes[-1])
    columns = [
        values if found is None else _spread(values, found, data.classes)[:, place]
        for values, found in tables.values()
    ]
    both = [np.column_stack([1 - p if metric.score == "loss" else -p, p]) for p in columns]
    return against_the_rest(data, place), both, data.classes[place]


def _warn_of_classes_from_answers(data: Evidence) -> None:
    if len(new := np.setdiff1d(data.answers[data.has_label], data.labels[data.has_label])):
        warn(
            f"Only the answers have the classes {data.classes[new].tolist()}, yet each counts as "
            "much as any other in this score. If they are no true classes, remove those answers.",
            ReviewWarning,
        )


def _check_has_every_class(name: str, columns: Any, data: Evidence) -> None:
    present = data.classes[np.union1d(data.labels[data.has_label], data.answers[data.has_label])]
    if len(missing := present[places_among(columns, present) < 0]):
        raise ValueError(
            f"{name} has no column for the classes {missing[:10].tolist()}, which y or verified "
            "holds. Add one, remove those answers, or score one class with pos_label."
        )


def positive_class(classes: np.ndarray, pos_label: Any, default: Any) -> int:
    listed = classes[:20].tolist()
    if pos_label is None and len(classes) != 2:
        raise ValueError(
            f"The classes are {listed}, and this score is about one against the "
            "rest. Name it with pos_label."
        )
    name = default if pos_label is None else pos_label
    place = places_among(classes, np.array([name], dtype=object))[0]
    if place < 0:
        raise ValueError(f"pos_label={name!r} is none of the classes, {listed}. Name one of them.")
    return int(place)


def against_the_rest(data: Evidence, place: int) -> Evidence:
    verified = data.verified
    if verified is not None:
        verified = np.where(verified < 0, verified, verified == place)
    return replace(data, labels=1 * (data.labels == place), verified=verified, classes=np.arange(2))


def _with_classes(data: Evidence, found: np.ndarray, name: str) -> Evidence:
    is_text = [each.dtype.kind in "OU" for each in (found, data.classes)]
    is_foreign = (places_among(data.classes, found) < 0).all() and len(found) + len(
        data.classes
    ) > 3
    if is_text[0] != is_text[1] or is_foreign:
        raise ValueError(
            f"{name} has classes such as {found.tolist()[0]!r}, but y has "
            f"{data.classes[:10].tolist()}. Give both the same labels."
        )
    return data.with_classes(with_more_classes(data.classes, found, name))


def _labels(name: str, prediction: Any, data: Evidence) -> tuple[np.ndarray, np.ndarray]:
    values = np.asarray(prediction)
    is_table = values.ndim == 2 and values.shape[1] > 1
    if is_table or (values.dtype.kind == "f" and (np.nan_to_num(values) % 1).any()):
        raise ValueError(
            f"{name} holds scores or probabilities, but this metric takes a label for each row. "
            "Pass predict(X), or apply your threshold."
        )
    return encode_labels(prediction, len(data), name)


def _numbers(
    name: str, prediction: Any, data: Evidence, metric: Metric
) -> tuple[np.ndarray, np.ndarray | None]:
    """The scores, and the class of each column. A single score has none."""
    try:
        values = np.asarray(prediction, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{metric.name} takes probabilities, but {name} holds other things than numbers. Pass "
            "predict_proba(X)."
        ) from error
    values = values[:, 0] if values.shape[1:] == (1,) else values
    one_per_row(name, values[:, 0] if values.ndim == 2 else values, len(data))
    if not np.isfinite(values).all():
        raise ValueError(f"{name} has missing or infinite values. Every row needs a prediction.")
    if metric.score == "loss":
        as_probabilities(
            values if values.ndim == 2 else np.column_stack([1 - values, values]), name
        )
    return values, None if values.ndim == 1 else _columns(name, prediction, values.shape[1], data)


def _columns(name: str, prediction: Any, n_columns: int, data: Evidence) -> np.ndarray:
    columns = getattr(prediction, "columns", pd.RangeIndex(n_columns))
    names: list[Any] = list(columns)
    is_counted = names == list(range(n_columns))
    # A model's classes_ may run from 0 too, and need not be the classes of these rows.
    if not is_counted or not (isinstance(columns, pd.RangeIndex) or names == data.classes.tolist()):
        spelled = {str(each): each for each in data.classes.tolist()}  # as in a CSV file's header
        found = pd.Index([spelled.get(each, each) for each in names])
        if found.is_unique and found.isin(data.classes).any():
            return found.to_numpy()
    if is_counted:
        given = data.classes[np.unique(data.labels[data.has_label])]
        for found in (data.classes, given):
            if len(found) == n_columns:
                return found
    raise ValueError(
        f"The {n_columns} columns of {name} do not match the classes, "
        f"{data.classes[:20].tolist()}. Pass pd.DataFrame({name}, columns=model.classes_)."
    )


def _spread(values: np.ndarray, found: Any, classes: np.ndarray) -> np.ndarray:
    return spread_columns(values, places_among(classes, found), len(classes))
