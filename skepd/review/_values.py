"""Labels that are measurements: what a reviewer is shown of them, and the numbers typed back."""

import math
import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from skepd._tables._numbers import may_be_thousands, number_spelling, read_number
from skepd.review._format import as_text, label_digest, parts_of_key

RANGE, CAUSE = ["expected_low", "expected_high"], "likely_cause"
_IS_RIGHT = ("y", "yes", "ok")
_BESIDE_A_NUMBER = re.compile(r"[$€£¥] ?| ?[$€£¥%]$|(?<=\d)[ '](?=\d{3}(?!\d))")


def is_measurement(issues: pd.DataFrame) -> bool:
    """pandas drops ``attrs`` in a merge or a file, and then the columns must tell."""
    return issues.attrs.get("task") == "regression" or set(RANGE) <= set(issues.columns)


def number_text(number: float) -> str:
    """The one spelling of a value, with the 15 digits that a spreadsheet keeps."""
    return as_text(float(f"{number:.15g}"))


def expected_values(issues: pd.DataFrame) -> pd.DataFrame:
    """The range and its mean, without the digits that its width makes meaningless."""
    table = issues.reindex(columns=[*RANGE, "expected_label"]).astype(float)
    width = table[RANGE[1]] - table[RANGE[0]]
    scale = 10 ** (2 - np.floor(np.log10(width.where(width > 0, 1e-4)))).clip(0)
    return table.mul(scale, axis=0).round().div(scale, axis=0) + 0.0  # never -0.0


def causes_in_words(issues: pd.DataFrame) -> list[str]:
    def in_words(factor: float, cause: str) -> str:
        if math.isnan(factor):
            return "a code for missing" * (cause == "code")
        return f"{max(factor, 1 / factor):,.0f} times too {'large' if factor > 1 else 'small'}"

    return list(map(in_words, _factors(issues), _causes(issues)))


def undoes_a_factor(issues: pd.DataFrame) -> np.ndarray:
    """Whether the suggestion has the given value's own digits. Any other is only a guess."""
    given, suggested = (issues[name].to_numpy(float) for name in ("given_label", "suggested_label"))
    return np.isclose(suggested * _factors(issues), given, rtol=1e-6, atol=0)


def _causes(issues: pd.DataFrame) -> list[str]:
    return list(map(as_text, issues.reindex(columns=[CAUSE])[CAUSE].tolist()))


def _factors(issues: pd.DataFrame) -> np.ndarray:
    return np.array([read_number(cause.removeprefix("x")) for cause in _causes(issues)])


@dataclass(frozen=True)
class Scale:
    """What the labels say of an answer such as 1.200 or 1,200. number.js has the same rule."""

    has_thousandths: bool
    limit: float  # far above nearly all labels

    @classmethod
    def of(cls, labels: pd.Series) -> Self:
        sizes = np.abs(labels.dropna().to_numpy(float))
        if not len(sizes):
            return cls(False, 0)
        is_fine = ~np.isclose(sizes, sizes.round(2), rtol=1e-7, atol=0)
        is_whole = np.mean(sizes % 1 == 0) > 0.9  # then 55.000 is hardly 55, however large 55000 is
        limit = max(10 * float(np.quantile(sizes, 0.9)), 1e6 * float(is_whole))
        return cls(bool(is_fine.mean() > 0.1), limit)

    def value_meant(self, cell: str, shown: float | None) -> float:
        """``shown`` is the row's label, if the sheet still has it."""
        text = _BESIDE_A_NUMBER.sub("", number_spelling(cell)).replace("\u2212", "-")
        if text in _IS_RIGHT:
            if shown is None:
                raise ValueError(
                    f"{cell!r} confirms the given_label, but that is missing or was rewritten. "
                    "Type the value itself."
                )
            return shown
        readings = [read_number(text), read_number(text, ".", ","), read_number(text, ",", ".")]
        numbers = [each for each in readings if not math.isnan(each)]
        if not numbers:
            raise ValueError(
                f"{cell!r} is not a number. Type the right value, such as 12.5 or 12,5; y if the "
                "label is right; or ? if you cannot tell."
            )
        # A workbook stores 12.5% as 0.125. Labels up to 1, whose limit is 10, may be such shares.
        if "%" in cell and (self.limit <= 10 or abs(numbers[0]) > self.limit):
            raise ValueError(
                f"{cell!r} may be on another scale than the labels. Write it as they "
                "are, without %."
            )
        if may_be_thousands(text) and numbers[0] != shown:
            whole = max(numbers, key=abs)
            # Sheets show a point, so a comma needs both signs that it starts the decimals.
            if not (any if "." in text else all)([self.has_thousandths, abs(whole) > self.limit]):
                raise ValueError(
                    f"{cell!r} can be read in two ways. Write {as_text(whole)} for the whole "
                    f"number, or {text}0 for the fraction."
                )
        return float(number_text(numbers[0]))


def value_shown(cells: dict[str, str], key: str) -> float | None:
    """A line's given_label as a number, or None unless its key vouches for that."""
    number, digest = read_number(cells.get("given_label", "")), parts_of_key(key)["label"]
    return number if not math.isnan(number) and digest in ("", label_digest(number)) else None
