"""A reviewer's answers: matched to their rows, and to the classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skepd._data._batches import ANSWER, batch_answers, carried_draws
from skepd._data._evidence import Evidence
from skepd._data._identity import joined, names_rows_otherwise
from skepd._data._labels import (
    encode_labels,
    is_no_answer,
    one_per_row,
    places_among,
    with_more_classes,
)
from skepd._data._renumbered import check_numbered_alike
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning, RowOrderWarning

UNCHECKED = -1


def with_answers(given: Evidence, verified: Any, index: pd.Index | None, marker: Any) -> Evidence:
    """``verified`` is a column of answers or a table of batches. An answer may add a class."""
    values, draws = answers_by_row(given, verified, index, marker)
    # Categories that include the classes of y show that any further ones are meant.
    dtype = verified[ANSWER].dtype if isinstance(verified, pd.DataFrame) else None
    is_declared = set(given.classes.tolist()) <= set(getattr(dtype, "categories", ()))
    # A batch's given_label has been compared with y, which proves more than the answers can.
    is_compared = isinstance(verified, pd.DataFrame) and "given_label" in verified
    answers, classes = _encoded(values, given, marker, is_declared, is_compared)
    return replace(given.with_classes(classes), verified=answers, draws=draws)


def answers_by_row(
    given: Evidence, verified: Any, index: pd.Index | None, marker: Any
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's answer as it was written, and how the row was drawn."""
    if isinstance(verified, pd.DataFrame):
        return batch_answers(verified, given, index, marker)
    by_row = _by_row(verified, len(given), index)
    values = one_per_row("verified", np.asarray(by_row, dtype=object), len(given))
    return values, carried_draws(verified, by_row) if isinstance(verified, pd.Series) else None


def _encoded(
    values: np.ndarray, given: Evidence, marker: Any, is_declared: bool, is_compared: bool
) -> tuple[np.ndarray, np.ndarray]:
    labels, classes = given.labels, given.classes
    is_checked = ~pd.isna(values)
    is_checked[is_checked] = ~is_no_answer(values[is_checked], marker, classes)
    answers = np.full(len(labels), UNCHECKED)
    if not is_checked.any():
        return answers, classes
    codes, found = encode_labels(values[is_checked].tolist(), name="verified")
    if found.dtype == bool and classes.dtype != bool:
        raise ValueError(
            "verified holds True and False, but it takes the reviewer's answer for each checked "
            "row, and None elsewhere. For a mask, use np.where(mask, answers, None)."
        )
    if not is_compared:
        of_rows = np.where(given.has_label, labels, -1)[is_checked]
        check_numbered_alike("verified", found[codes], of_rows, classes, marker)
    is_new = places_among(classes, found) < 0
    known, classes = classes, with_more_classes(classes, found, "verified")
    # One new class may be what the review was after, unless it fills the gaps, as 0 or "todo" may.
    is_suspect = is_new.sum() > 1 or is_checked.all()
    if np.mean(is_new[codes]) > 0.5 and is_suspect and not is_declared:
        commonest = found.tolist()[np.argmax(np.bincount(codes) * is_new)]
        raise ValueError(
            f"Most answers in verified are no class of y, such as {commonest!r}. "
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
    return answers, classes


def _by_row(verified: Any, n_rows: int, index: pd.Index | None) -> Any:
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
    return verified


def _joined(answers: pd.Series, n_rows: int, index: pd.Index | None) -> pd.Series:
    if index is None:
        raise ValueError(
            "verified holds only some of the rows, but neither X nor y has an index to join it by. "
            f"If its index counts the rows, pass verified.reindex(range({n_rows}))."
        )
    return joined(answers.astype(object), index)
