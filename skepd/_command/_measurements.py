"""Labels that are numbers: whether they are a measurement, and reading and writing them.

The command keeps each as its ``number_text``, so that labels and answers compare as classes do.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skepd._command._console import listed, warn
from skepd._command._parsing import COMMA, POINT, number_readings, shows_decimals, usual_notation
from skepd._tables._numbers import number_spelling, read_number
from skepd.review._cells import tidied
from skepd.review._format import as_text
from skepd.review._values import number_text

CLASSIFICATION, REGRESSION = "classification", "regression"
MOST_CLASSES = 200
# Half stars from 0 to 5 are still classes, and so are whole grades from 0 to 20.
_MOST_GRADES, _MOST_WHOLE_GRADES = 11, 21
_LEAST_READ = 0.8
_CELLS_SAMPLED = 500
_ROWS_SAMPLED, _COLUMNS_SAMPLED = 3_000, 100
_NO_VALUE = r"|[-?.]|#?n/?a|nan|null|none"
_UNIT = r"(?<=\d)(?![eE][-+]?\d|(?:st|nd|rd|th)\b)( ?(?:[^\W\d_]|°).*)$"


@dataclass(frozen=True)
class NumberCells:
    """A column of labels, read as numbers."""

    texts: pd.Series  # by line
    table: pd.DataFrame  # all the file's columns
    layout: dict[str, Any]
    place: str

    @cached_property
    def _unit(self) -> str:
        """What most cells have after their number, as in 71.5 kg. Another unit is no number."""
        return _commonest(self.texts[self.texts.ne("")], _UNIT)

    @cached_property
    def _filled(self) -> pd.Series:
        """The loose spelling of each distinct cell, under that cell."""
        cells = self.texts.unique().tolist()
        loose = pd.Series(tidied(list(map(number_spelling, cells))), cells, dtype=object)
        loose = loose.str.removesuffix(number_spelling(self._unit)).str.rstrip()
        return loose[~loose.str.fullmatch(_NO_VALUE).to_numpy(bool)]

    @cached_property
    def _readings(self) -> dict[str, pd.Series]:
        """Each line's value under the notations that may apply, the likeliest first."""
        cells, usual = self._filled, POINT
        is_delimited = self.layout["format"] == "delimited"
        # Elsewhere a number has a point before its decimals, unless it was typed as text.
        is_text = is_delimited or any("," in cell or cell.count(".") > 1 for cell in cells)
        has_points = any("." in cell for cell in cells)
        if self.layout["decimal_commas"] and (is_delimited or (is_text and not has_points)):
            others = self.table.head(_CELLS_SAMPLED).drop(columns=self.texts.name).to_numpy().flat
            usual = usual_notation(cells, shows_decimals(map(as_text, others), ","))
        counts = self.texts.value_counts()[cells.index].to_numpy()
        found = number_readings(cells, counts, usual, is_wary=not is_delimited)
        found = found if is_text else {POINT: found[POINT]}
        return {notation: self.texts.map(each).astype(float) for notation, each in found.items()}

    @property
    def _values(self) -> pd.Series:
        return next(iter(self._readings.values()))

    @cached_property
    def _misfits(self) -> pd.Series:
        return self.texts[self.texts.isin(self._filled.index) & self._values.isna()]

    @property
    def _are_numbers(self) -> bool:
        n_read = self._values.count()
        return bool(n_read >= _LEAST_READ * (n_read + len(self._misfits)))

    @property
    def n_values(self) -> int:
        """0 for a column of words."""
        return int(self._values.nunique()) * self._are_numbers

    def look_measured(self) -> bool:
        """Numbers that could as well be classes do not."""
        if self.n_values <= _MOST_GRADES:
            return False
        column = self._values.dropna()
        values, counts = np.unique(column, return_counts=True)
        if np.mean(values % 1 > 0) > 0.25 or len(values) > min(MOST_CLASSES, len(column) / 2):
            return True
        is_padded = self._filled.str.match(r"0\d").any()
        # Classes are numbered from 0 or 1. So are counts, but those thin out, and then skip some.
        thins_out = np.median(counts[-len(counts) // 5 :]) < counts.mean() / 10
        is_numbered = values[0] <= 1 and np.mean((values >= 0) & (values <= len(values))) >= 0.9
        is_numbered &= not (thins_out and np.ptp(values) >= len(values))
        # Where a measurement's values recur, they leave few gaps between its quartiles.
        steps = np.diff(np.unique(column[column.between(*column.quantile([0.25, 0.75]))]))
        is_scattered = np.median(counts) >= 5 and len(steps) and steps.mean() > 2 * steps.min()
        if len(values) <= _MOST_WHOLE_GRADES or is_padded or is_scattered:
            return False
        others = self.table.drop(columns=self.texts.name)
        return not is_numbered or _neighbours_are_alike(column, others)

    def labels(self) -> pd.Series:
        """NaN where there is none. It says which cells are in doubt."""
        (values, *rivals), misfits, name = self._readings.values(), self._misfits, self.texts.name
        if not self._are_numbers:
            raise ValueError(
                f"{self.place} {misfits.index[0]}: {name!r} is audited as a measurement, but "
                f"{misfits.iloc[0][:40]!r} is no number. Write such cells ({len(misfits):,}) like "
                "1234.5, or clear them. For classes, audit with --task classification."
            )
        if len(misfits):
            self._warn("Cells that are no number count as blank", misfits)
        if len(bounds := self.texts[self.texts.str.match("[<>≤≥~]") & values.notna()]):
            self._warn("A bound counts as its number", bounds)
        for other in rivals:
            if len(unclear := self.texts[values.notna() & other.ne(values)]):
                taken = number_text(values[unclear.index[0]])
                self._warn(
                    f"Cells can be read in two ways, and {unclear.iloc[0]} was taken for {taken}. "
                    "If that is wrong, write them like 1234.5",
                    unclear,
                )
        spellings = {value: number_text(value) for value in values.dropna().unique()}
        return values.map(spellings).astype(object)

    def _warn(self, fact: str, cells: pd.Series) -> None:
        named = [f"{cell[:40]!r} on {self.layout['row_word']} {at}" for at, cell in cells.items()]
        warn(f"{fact}. In {self.texts.name!r}: {listed(named)}.")

    @property
    def example(self) -> dict[str, int]:
        """A cell that shows how the file mostly stores a number, and its line."""
        is_plain = self.texts[self._values.notna()].str.fullmatch(r"[-+\d.eE]+")
        line = is_plain.eq(is_plain.mean() >= 0.5).idxmax()
        return {self.texts[line]: int(line)}

    def spelled(self, label: str) -> str:
        """With the marks, the unit and the least decimals of the other cells."""
        before, thousands, point, n_decimals, after = self._style
        if "e" in label and self._has_exponents:  # pandas reads a long row of zeros as 0
            return f"{before}{label.replace('.', point)}{after}"
        whole, _, decimals = np.format_float_positional(abs(float(label))).partition(".")
        digits = f"{int(whole):,}".replace(",", thousands)
        decimals = decimals.ljust(n_decimals, "0")
        sign = "-" * (float(label) < 0)
        return f"{sign}{before}{digits}{point * bool(decimals)}{decimals}{after}"

    @cached_property
    def _has_exponents(self) -> bool:
        return bool(self._filled.str.contains(r"\de[-+]?\d").any())

    @cached_property
    def _style(self) -> tuple[str, str, str, int, str]:
        cells = self.texts[self._values.notna()].str.removesuffix(self._unit)
        # Whole numbers do not show a decimal mark, and then only semicolons stand for a comma.
        shows_mark = self.layout.get("separator") == ";" or cells.str.contains("[.,]").any()
        point = "," if next(iter(self._readings)) == COMMA and shows_mark else "."
        thousands = _commonest(cells[self._values.abs() >= 1000], rf"\d([^\d{point}])\d{{3}}")
        n_decimals = cells.drop_duplicates().str.extract(rf"[{point}](\d+)")[0].fillna("").map(len)
        before, after = _commonest(cells, r"([$€£¥]\s?)\S"), _commonest(cells, r"(\s?[$€£¥%])$")
        return before, thousands, point, n_decimals.min(), after + self._unit


def _commonest(cells: pd.Series, pattern: str) -> str:
    """What the pattern's group matches in most cells, or else ""."""
    found = cells.iloc[:: max(len(cells) // _CELLS_SAMPLED, 1)].str.extract(pattern)[0]
    shares = found.fillna("").value_counts(normalize=True)
    return next(iter(shares.index[shares > 0.5]), "")


def _neighbours_are_alike(labels: pd.Series, table: pd.DataFrame) -> bool:
    """As rows of age 40 are like those of 41, while class 40 has nothing to do with class 41."""
    labels = labels.sample(min(len(labels), _ROWS_SAMPLED), random_state=0)
    votes = 0
    for _, cells in table.iloc[:, :_COLUMNS_SAMPLED].loc[labels.index].items():
        ranks = pd.Series([read_number(as_text(cell)) for cell in cells], cells.index).rank()
        by_label = ranks.dropna().groupby(labels)
        means, sizes = by_label.mean().to_numpy(), by_label.size().to_numpy()
        if not _MOST_GRADES < len(means) < sizes.sum() or ranks.nunique() < 2:
            continue
        degrees = len(means) - 1, sizes.sum() - len(means)
        within = ((ranks - by_label.transform("mean")) ** 2).sum() / degrees[1]
        between = sizes @ (means - ranks.mean()) ** 2 / degrees[0]
        steps = np.diff(means) ** 2
        # An id or a time from sorted data follows the classes too, but proves nothing.
        is_order = np.median(steps) >= 2 * within or abs(ranks.corr(ranks.index.to_series())) > 0.9
        if between > within * stats.f.isf(0.001, *degrees) and not is_order:
            votes += 1 if np.mean(steps / (1 / sizes[1:] + 1 / sizes[:-1])) < between / 2 else -1
    return votes > 0
