"""A reviewer's answers: matched to their rows, and to the classes."""

from typing import Any

import numpy as np
import pandas as pd

from skepd._data._identity import names_rows_otherwise
from skepd._data._labels import (
    encode_labels,
    is_no_answer,
    one_per_row,
    places_among,
    with_more_classes,
)
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning, RowOrderWarning

UNCHECKED = -1


def check_verified(
    verified: Any, labels: np.ndarray, classes: np.ndarray, index: pd.Index | None, marker: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The answers and the labels as indices into the classes, to which an answer may add one."""
    values = _by_row(verified, len(labels), index)
    is_checked = ~pd.isna(values)
    is_checked[is_checked] = ~is_no_answer(values[is_checked], marker, classes)
    answers = np.full(len(labels), UNCHECKED)
    if not is_checked.any():
        return answers, labels, classes
    codes, found = encode_labels(values[is_checked].tolist(), name="verified")
    if found.dtype == bool and classes.dtype != bool:
        raise ValueError(
            "verified holds True and False, but it takes the reviewer's answer for each checked "
            "row, and None elsewhere. For a mask, use np.where(mask, answers, None)."
        )
    is_new = places_among(classes, found) < 0
    known, classes = classes, with_more_classes(classes, found, "verified")
    if np.mean(is_new[codes]) > 0.5 and is_new.sum() > 1:
        raise ValueError(
            f"Most answers in verified are no class of y, such as {found[is_new].tolist()[0]!r}. "
            f"The classes of y are {known[:20].tolist()}. Use those names, and leave unchecked "
            "rows as None or NaN."
        )
    labels = places_among(classes, known)[labels]
    answers[is_checked] = places_among(classes, found)[codes]
    if is_checked.all() and set(found.tolist()) <= {0, 1} and np.mean(answers != labels) > 0.4:
        warn(
            "verified has a 0 or a 1 for every row, and often differs from y. If it is a mask, "
            "pass np.where(mask, answers, None) instead.",
            ReviewWarning,
        )
    return answers, labels, classes


def _by_row(verified: Any, n_rows: int, index: pd.Index | None) -> np.ndarray:
    if len(getattr(verified, "shape", "")) > 1:
        raise ValueError(
            f"verified has shape {verified.shape}, but takes one answer for each row. Pass the "
            "column of answers. With several tags to a row, fit each tag by itself."
        )
    if isinstance(verified, pd.Series):
        if len(verified) != n_rows:
            verified = _joined(verified.dropna(), n_rows, index)
        elif index is not None and names_rows_otherwise(verified.index, index):
            if not verified.dropna().index.isin(index).all():
                warn(
                    "verified is joined by its index, which also names rows that X lacks. Under "
                    "cross-validation, pass verified.dropna(); to pair it by position, "
                    "verified.to_numpy().",
                    RowOrderWarning,
                )
            verified = _joined(verified.dropna(), n_rows, index)
    return one_per_row("verified", np.asarray(verified, dtype=object), n_rows)


def _joined(answers: pd.Series, n_rows: int, index: pd.Index | None) -> pd.Series:
    if index is None:
        raise ValueError(
            "verified holds only some of the rows, but neither X nor y has an index to join it by. "
            f"If its index counts the rows, pass verified.reindex(range({n_rows}))."
        )
    if not answers.index.is_unique or index[index.isin(answers.index)].has_duplicates:
        raise ValueError(
            "verified is joined by index, but a checked row's name occurs twice, in verified or in "
            "X. Give each row a name of its own, and keep one answer for each."
        )
    # Under cross-validation, the answers for the other folds' rows arrive too.
    if len(answers) and not answers.index.isin(index).any():
        message = (
            f"No name in the index of verified, such as {answers.index.tolist()[0]!r}, is among "
            f"those of the rows, such as {index.tolist()[0]!r}."
        )
        if answers.index.inferred_type != index.inferred_type:
            raise ValueError(f"{message} Give both the same index.")
        warn(f"{message} So this fit has no answers.", ReviewWarning)
    return answers.astype(object).reindex(index)
