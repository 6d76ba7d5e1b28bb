"""Numbers as people and spreadsheets write them."""

import math
import re

_PLAIN = re.compile(r"[+-]?(?:\d+(?:([.,])\d*)?|([.,])\d+)(?:[eE][+-]?\d+)?")
_GROUPED = {
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


def has_power(cell: str) -> bool:
    """As 10³ has, which a loose spelling would turn into 103."""
    return not cell.isascii() and bool(re.search(r"\d[⁰¹²³⁴-⁹]", cell))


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
