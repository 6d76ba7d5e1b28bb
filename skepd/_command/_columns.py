"""Telling what each column holds, and reading the same column of new rows in the same way."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
import pandas as pd

from skepd._command._parsing import (
    CLOCK,
    COMMA,
    POINT,
    clock_readings,
    date_readings,
    number_readings,
    shows_decimals,
)
from skepd._command._rows import Rows
from skepd._command._words import words
from skepd._tables import loose_spelling
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning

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
    vectors: np.ndarray | None = None  # each row's embedding, all NaN where it has none


def typed_columns(rows: Rows) -> tuple[list[Column], list[str]]:
    """The columns that can be learned from, and the names of the constant or row-naming ones."""
    cells = rows.columns.head(_CELLS_SAMPLED).to_numpy().flat
    shows_commas = rows.decimal_commas and shows_decimals(cells, ",")
    typed = {name: _typed(_Cells(name, rows), shows_commas) for name in rows.columns}
    for name, vectors in rows.embeddings.items():
        varies = (np.fmax.reduce(vectors) > np.fmin.reduce(vectors)).any()
        typed[name] = embedding_column(name, vectors) if varies else None
    typed |= {name: image_column(name, images) for name, images in rows.images.items()}
    columns = [column for column in typed.values() if column is not None]
    return columns, [name for name, column in typed.items() if column is None]


def may_have_commas(rows: Rows, name: str) -> bool:
    """Before its decimals. A workbook has rows and not lines, and its numbers come with points."""
    is_text = rows.row_word == "line" or any("," in cell for cell in rows.columns[name].tolist())
    return rows.decimal_commas and is_text


def embedding_column(name: str, vectors: np.ndarray) -> Column:
    return Column(name, "embedding", vectors, vectors=vectors)


def image_column(name: str, images: list) -> Column:
    return Column(name, "image", np.fromiter(images, object))


def column_as(name: str, rows: Rows, kind: Kind, notation: str, had_misfits: bool) -> Column:
    """A column of cells, whose kind and notation were settled on other rows."""
    cells = _Cells(name, rows)
    if kind in ("category", "text"):
        return Column(name, kind, cells.texts.to_numpy()[cells.codes])
    if notation == CLOCK:
        readings = clock_readings(cells.short)
    else:
        readings = (date_readings if kind == "date" else number_readings)(cells.short, notation)
    best = cells.best(readings)
    is_misfit = cells.misfits(next(iter(best.values())))
    if is_misfit.sum() > had_misfits * max(1, (1 - _LEAST_READ) * len(is_misfit)):
        example = "2024-01-31" if kind == "date" else notation
        raise ValueError(
            f"{name!r} held {kind}s in the audit, but {cells.first(is_misfit)} is not one. Write "
            f"it like {example}, or leave it empty. Cells that do not fit: {is_misfit.sum():,}."
        )
    return cells.column(kind, {notation: best[notation]} if notation in best else best, is_new=True)


class _Cells:
    """A column as its distinct texts, and each row's number among them."""

    def __init__(self, name: str, rows: Rows) -> None:
        self.name, self.rows = name, rows
        self.codes, distinct = pd.factorize(rows.columns[name])
        self.texts = pd.Series([loose_spelling(cell) for cell in distinct.tolist()], dtype=object)
        self.counts = np.bincount(self.codes) * ~self.texts.str.fullmatch(GAPS).to_numpy(bool)

    @cached_property
    def short(self) -> pd.Series:
        """The texts that may be a number or a date."""
        return self.texts[(self.counts > 0) & (self.texts.str.len() <= _LONGEST_VALUE)]

    def best(self, readings: dict[str, pd.Series]) -> dict[str, pd.Series]:
        """Those that read the most cells."""
        whole = {
            key: each.astype(float).reindex(self.texts.index) for key, each in readings.items()
        }
        n_read = {key: self.counts[each.notna()].sum() for key, each in whole.items()}
        if POINT in whole and COMMA in whole:  # a stray 1,5 cannot settle what many a 1.234 means
            is_open = (whole[COMMA].abs() > whole[POINT].abs()).to_numpy()
            if 0 < n_read[COMMA] - n_read[POINT] < self.counts[is_open].sum() / 10:
                n_read[POINT] = n_read[COMMA]
        return {key: each for key, each in whole.items() if n_read[key] == max(n_read.values())}

    def misfits(self, reading: pd.Series) -> np.ndarray:
        return (reading.isna() & (self.counts > 0)).to_numpy()[self.codes]

    def column(self, kind: Kind, readings: dict[str, pd.Series], is_new: bool = False) -> Column:
        """Under the first reading, with a word on the cells that leave it in doubt."""
        (notation, best), *rivals = readings.items()
        if (is_misfit := self.misfits(best)).any():
            warn(
                f"{self.name!r} holds {kind}s, so {self.first(is_misfit)} counts as missing, as do "
                f"all such cells ({is_misfit.sum():,}).",
                ReviewWarning,
            )
        # The model uses only the order of the values, but new ones take places among the old.
        other = [each for _, each in rivals if not each.equals(best)]
        if other := [each for each in other if is_new or not each.rank().equals(best.rank())]:
            differs = (other[0].ne(best) & best.notna()).to_numpy()[self.codes]
            value = best[self.codes[differs.argmax()]]
            taken = f"{pd.Timestamp(value, unit='s'):%Y-%m-%d}" if kind == "date" else f"{value:g}"
            warn(
                f"In {self.name!r}, {self.first(differs)} can be read in two ways, and was taken "
                f"for {taken}. If that is wrong, write the column like 2024-01-31 or 1234.5.",
                ReviewWarning,
            )
        return Column(self.name, kind, best.to_numpy()[self.codes], notation, bool(is_misfit.any()))

    def first(self, is_meant: np.ndarray) -> str:
        row, rows = is_meant.argmax(), self.rows
        cell = rows.columns[self.name].iloc[row]
        return f"{cell[:40]!r} on {rows.row_word} {rows.places.iloc[row]}"


def _typed(cells: _Cells, shows_commas: bool) -> Column | None:
    texts, n_rows, n_distinct = cells.texts, len(cells.codes), cells.texts.nunique()
    if n_distinct < 2:
        return None
    if (measured := _measured(cells, shows_commas)) is not None:
        return measured
    n_words = np.mean([len(words(text)) for text in texts[texts != ""].head(_CELLS_SAMPLED)])
    if n_words >= 2 and n_distinct > min(_MOST_PHRASES, n_rows / 4):
        return Column(cells.name, "text", texts.to_numpy()[cells.codes])
    if n_distinct == n_rows:
        return None
    return Column(cells.name, "category", texts.to_numpy()[cells.codes])


def _measured(cells: _Cells, shows_commas: bool) -> Column | None:
    values, least = cells.short, _LEAST_READ * cells.counts.sum()
    if values.empty or cells.counts[values.index].sum() < least:
        return None
    # With a point in every value, it is more likely that they have three decimals.
    is_comma = may_have_commas(cells.rows, cells.name) and (
        shows_commas or not all("." in text for text in values)
    )
    kind: Kind
    for kind, read in (
        ("number", partial(number_readings, values, COMMA if is_comma else POINT)),
        ("number", partial(clock_readings, values)),
        ("date", partial(date_readings, values)),
    ):
        readings = cells.best(read())
        best = next(iter(readings.values()))
        # Among a few codes, such as the stages 1, 2, 3 and REM, a word is one more code.
        is_codes = cells.misfits(best).any() and best.nunique() <= 10
        if cells.counts[best.notna()].sum() >= least and not is_codes:
            return cells.column(kind, readings)
    return None
