"""Numbers as people and spreadsheets write them."""

import math
import re

from skepd._tables._header import loose_spelling

_PLAIN = re.compile(r"[+-]?(?:\d+(?:([.,])\d*)?|([.,])\d+)(?:[eE][+-]?\d+)?")
_GROUPED = {
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_BEFORE_A_POWER = re.compile(r"(?<=\d)(?=[⁰¹²³⁴-⁹])")


def number_spelling(cell: str) -> str:
    """The loose spelling, but with 10³ as 10^3, which is no number, and not as 103."""
    return loose_spelling(cell if cell.isascii() else _BEFORE_A_POWER.sub("^", cell))


def read_number(text: str, decimals: str = ".,", thousands: str = "") -> float:
    """Given the marks that may start the decimals, and that of thousands. NaN if it is no number.

    The digests in keys and audit folders rest on what this reads by default.
    """
    if thousands and thousands in text and _GROUPED[thousands].fullmatch(text):
        text = text.replace(thousands, "")
    if not (match := _PLAIN.fullmatch(text)) or (match[1] or match[2] or "") not in decimals:
        return math.nan
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else math.nan


def may_be_thousands(text: str) -> bool:
    """Whether it reads in two ways, as 1.200 and 1,200 do."""
    return abs(read_number(text, ".", ",") - read_number(text, ",", ".")) > 0
