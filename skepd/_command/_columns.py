"""Telling what each column holds: numbers, dates, categories or free text."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from skepd._command._dataset import Dataset
from skepd._command._parsing import clock_readings, date_readings, number_readings
from skepd._command._words import words
from skepd._tables import loose_spelling
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning

Kind = Literal["number", "date", "category", "text"]

_GAPS = r"|[-?.]|#?n/?a|nan|nat|null|none|missing|unknown|[+-]?inf(inity)?|#[a-z/0]+[!?]"
# A column stays one of numbers or dates with a few cells that are neither.
_LEAST_READ = 0.8
_MOST_PHRASES = 50
_CELLS_SAMPLED = 500
_LONGEST_VALUE = 40


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    values: np.ndarray  # floats with NaN for numbers and dates, and otherwise texts


def typed_columns(data: Dataset) -> tuple[list[Column], list[str]]:
    """The columns to learn from, and the names of those that are constant or name the rows."""
    typed = {name: _typed(name, data) for name in data.columns}
    columns = [column for column in typed.values() if column is not None]
    if not columns:
        raise ValueError(
            "No column is left to judge the labels by: the others are ignored, constant, or "
            "different in every row. Add what the labels were based on, such as the text."
        )
    return columns, [name for name, column in typed.items() if column is None]


def _typed(name: str, data: Dataset) -> Column | None:
    codes, distinct = pd.factorize(data.columns[name])
    texts = pd.Series([loose_spelling(cell) for cell in distinct], dtype=object)
    counts = np.bincount(codes) * ~texts.str.fullmatch(_GAPS).to_numpy(dtype=bool)
    if texts.nunique() < 2:
        return None
    if (measured := _measured(name, texts, counts, codes, data)) is not None:
        return None if _counts_the_rows(measured) else measured
    n_words = np.mean([len(words(text)) for text in texts[texts != ""].head(_CELLS_SAMPLED)])
    if n_words >= 2 and texts.nunique() > min(_MOST_PHRASES, len(codes) / 4):
        return Column(name, "text", texts.to_numpy()[codes])
    return (
        None if texts.nunique() == len(codes) else Column(name, "category", texts.to_numpy()[codes])
    )


def _measured(
    name: str, texts: pd.Series, counts: np.ndarray, codes: np.ndarray, data: Dataset
) -> Column | None:
    values = texts[(counts > 0) & (texts.str.len() <= _LONGEST_VALUE)]
    least = _LEAST_READ * counts.sum()
    if values.empty or counts[values.index].sum() < least:
        return None
    kind: Kind
    for kind, read in (
        ("number", lambda: number_readings(values, data.decimal_commas)),
        ("number", lambda: clock_readings(values)),
        ("date", lambda: date_readings(values)),
    ):
        readings = [each[np.isfinite(each)].reindex(texts.index) for each in read()]
        n_read = [counts[each.notna()].sum() for each in readings]
        best, *rivals = (each for each, n in zip(readings, n_read, strict=True) if n == max(n_read))
        is_unread = (best.isna() & (counts > 0)).to_numpy()
        # Among a few codes, such as the stages 1, 2, 3 and REM, a word is one more code.
        if max(n_read) < least or (is_unread.any() and best.nunique() <= 10):
            continue
        if is_unread.any():
            warn(
                f"{name!r} holds {kind}s, so {_first_cell(name, is_unread[codes], data)} counts as "
                f"missing, as do all such cells ({is_unread[codes].sum():,}).",
                ReviewWarning,
            )
        # The model uses only the order of the values.
        if other := [each for each in rivals if not each.rank().equals(best.rank())]:
            differs = (other[0].ne(best) & best.notna()).to_numpy()[codes]
            value = best[codes[differs.argmax()]]
            taken = f"{pd.Timestamp(value, unit='s'):%Y-%m-%d}" if kind == "date" else f"{value:g}"
            warn(
                f"In {name!r}, {_first_cell(name, differs, data)} can be read in two ways, and was "
                f"taken for {taken}. If that is wrong, write the column like 2024-01-31 or 1234.5.",
                ReviewWarning,
            )
        return Column(name, kind, best.to_numpy()[codes])
    return None


def _first_cell(name: str, is_meant: np.ndarray, data: Dataset) -> str:
    row = is_meant.argmax()
    return f"{data.columns[name].iloc[row][:40]!r} on {data.row_word} {data.places.iloc[row]}"


def _counts_the_rows(column: Column) -> bool:
    return column.kind == "number" and bool((np.diff(column.values) == 1).all())
