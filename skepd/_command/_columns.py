"""Telling what each column holds, and reading the same column of new rows in the same way."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from skepd._command._console import warn
from skepd._command._parsing import (
    CLOCK,
    COMMA,
    ISO,
    POINT,
    clock_readings,
    date_readings,
    number_readings,
    shows_decimals,
    usual_notation,
)
from skepd._command._rows import Rows
from skepd._command._words import words
from skepd._tables._numbers import number_spelling

Kind = Literal["number", "date", "category", "text", "embedding", "image"]

GAPS = r"|[-?.]|#?n/?a|nan|nat|null|none|missing|unknown|[+-]?inf(inity)?|#[a-z/0]+[!?]"
# A column stays one of numbers or dates with a few cells that are neither.
_LEAST_READ = 0.8
_MOST_PHRASES = 50
_CELLS_SAMPLED = 500
_LONGEST_VALUE = 40


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    # Floats with NaN for numbers and dates, and loosely spelled texts for categories and text.
    # Embeddings and images are as in ``Rows``.
    values: np.ndarray
    notation: str = ""  # of numbers or dates
    has_misfits: bool = False  # cells that are no number or date, and count as missing
    has_percents: bool = False
    vectors: np.ndarray | None = None  # each row's embedding, all NaN where it has none


def typed_columns(rows: Rows) -> tuple[list[Column], list[str]]:
    """The columns that can be learned from, and the names of the constant or row-naming ones."""
    shows_commas = shows_decimal_mark(rows, ",")
    typed = {name: Cells(name, rows).column(shows_commas) for name in rows.columns}
    for name, vectors in rows.embeddings.items():
        varies = (np.fmax.reduce(vectors) > np.fmin.reduce(vectors)).any()
        typed[name] = Column(name, "embedding", vectors, vectors=vectors) if varies else None
    for name, images in rows.images.items():
        typed[name] = Column(name, "image", np.fromiter(images, object))
    return list(filter(None, typed.values())), [name for name in typed if typed[name] is None]


def shows_decimal_mark(rows: Rows, mark: str) -> bool:
    cells = rows.columns.head(_CELLS_SAMPLED).to_numpy().flat
    return (rows.decimal_commas or mark == ".") and shows_decimals(cells, mark)


def is_unseen(columns: list[Column]) -> np.ndarray:
    """The rows that cannot be judged: an image is unreadable, or all there is to see is missing."""
    n_rows = len(columns[0].values)
    is_damaged, is_empty = np.zeros(n_rows, bool), np.ones(n_rows, bool)
    for column in columns:
        if column.vectors is None or column.kind == "text":
            is_empty[:] = False
            continue
        is_gap = np.isnan(column.vectors[:, 0])
        is_empty &= is_gap
        if column.kind == "image":
            is_damaged |= is_gap & np.array([source is not None for source in column.values])
    return is_damaged | is_empty


class Cells:
    """A column as its distinct texts, and each row's number among them."""

    def __init__(self, name: str, rows: Rows) -> None:
        self.name, self.rows = name, rows
        self.codes, distinct = pd.factorize(rows.columns[name])
        self.texts = pd.Series([number_spelling(cell) for cell in distinct.tolist()], dtype=object)
        self.counts = np.bincount(self.codes) * ~self.texts.str.fullmatch(GAPS).to_numpy(bool)
        # The texts that may be a number or a date.
        self.short = self.texts[(self.counts > 0) & (self.texts.str.len() <= _LONGEST_VALUE)]
        self.has_commas = any("," in text for text in self.short)
        # A workbook has rows and not lines, and its numbers come with points.
        self.may_have_commas = rows.decimal_commas and (rows.row_word == "line" or self.has_commas)

    def column(self, shows_commas: bool) -> Column | None:
        """Of the kind that its cells show. ``shows_commas`` is whether the file's cells do."""
        texts, n_rows, n_distinct = self.texts, len(self.codes), self.texts.nunique()
        if n_distinct < 2:
            return None
        least = _LEAST_READ * self.counts.sum()
        if len(self.short) and self.counts[self.short.index].sum() >= least:
            usual = usual_notation(self.short, shows_commas) if self.may_have_commas else POINT
            for notation in usual, CLOCK, ISO:
                readings = self.readings(notation)
                best = next(iter(readings.values()))
                # Among a few codes, such as the stages 1, 2, 3 and REM, a word is one more code.
                is_codes = self._misfits(best).any() and best.nunique() <= 10
                if self.counts[best.notna()].sum() >= least and not is_codes:
                    return self._values("date" if notation == ISO else "number", readings)
        n_words = np.mean([len(words(text)) for text in texts[texts != ""].head(_CELLS_SAMPLED)])
        if n_words >= 2 and n_distinct > min(_MOST_PHRASES, n_rows / 4):
            return self.column_as("text")
        return None if n_distinct == n_rows else self.column_as("category")

    def column_as(self, kind: Kind, notation: str = "", had_misfits: bool = False) -> Column:
        """Of a kind and notation that were settled before, as on other rows."""
        if kind in ("category", "text"):
            return Column(self.name, kind, self.texts.to_numpy()[self.codes])
        readings = self.readings(notation)
        first, best = next(iter(readings.items()))
        is_misfit = self._misfits(best)
        if is_misfit.sum() > had_misfits * max(1, (1 - _LEAST_READ) * len(is_misfit)):
            raise ValueError(
                f"{self.name!r} held {kind}s in the audit, but {self.first(is_misfit)} is not "
                f"one. Write it like {'2024-01-31' if kind == 'date' else notation}, or leave it "
                f"empty. Cells that do not fit: {is_misfit.sum():,}."
            )
        return self._values(kind, {first: best} if first == notation else readings, is_new=True)

    def readings(self, usual: str) -> dict[str, pd.Series]:
        """Under the notations of that kind that read the most cells, the likeliest first."""
        if usual in (POINT, COMMA):
            found = number_readings(self.short, self.counts[self.short.index], usual)
        elif usual == CLOCK:
            found = clock_readings(self.short)
        else:
            found = date_readings(self.short, usual)
        found = {key: each.astype(float).reindex(self.texts.index) for key, each in found.items()}
        n_read = {key: self.counts[each.notna()].sum() for key, each in found.items()}
        return {key: each for key, each in found.items() if n_read[key] == max(n_read.values())}

    def _misfits(self, reading: pd.Series) -> np.ndarray:
        return (reading.isna() & (self.counts > 0)).to_numpy()[self.codes]

    def _values(self, kind: Kind, readings: dict[str, pd.Series], is_new: bool = False) -> Column:
        """Under the first reading, with a word on the cells that leave it in doubt."""
        (notation, best), *rivals = readings.items()
        if (is_misfit := self._misfits(best)).any():
            warn(
                f"{self.name!r} holds {kind}s, so {self.first(is_misfit)} counts as missing, as "
                f"do all such cells ({is_misfit.sum():,})."
            )
        # The model uses only the order of the values, but new ones take places among the old.
        other = [each for _, each in rivals if not each.equals(best)]
        if other := [each for each in other if is_new or not each.rank().equals(best.rank())]:
            differs = (other[0].ne(best) & best.notna()).to_numpy()[self.codes]
            value = best[self.codes[differs.argmax()]]
            taken = f"{pd.Timestamp(value, unit='s'):%Y-%m-%d}" if kind == "date" else f"{value:g}"
            warn(
                f"In {self.name!r}, {self.first(differs)} can be read in two ways, and was taken "
                f"for {taken}. If that is wrong, write the column like 2024-01-31 or 1234.5."
            )
        values, has_percents = best.to_numpy()[self.codes], any("%" in text for text in self.short)
        return Column(self.name, kind, values, notation, bool(is_misfit.any()), has_percents)

    def first(self, is_meant: np.ndarray) -> str:
        row, rows = is_meant.argmax(), self.rows
        cell = rows.columns[self.name].iloc[row]
        return f"{cell[:40]!r} on {rows.row_word} {rows.places.iloc[row]}"
