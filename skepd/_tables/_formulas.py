"""Keeping text that starts like a formula from being run when a spreadsheet opens a CSV."""

import re

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_HARMLESS = re.compile(
    r"[+-][$€£¥]?(\d*[.,]|\d+[' \xa0\u202f](?=\d{3}))*\d+([eE][+-]?\d+| ?[%€])?|[+/-]+"
)


def escape_formula(cell: object) -> object:
    """Signed numbers and grades such as ++ run nothing, and programs read them, so they stay."""
    is_formula = isinstance(cell, str) and not cell[:1].isalnum() and _FORMULA.match(cell)
    return f"'{cell}" if is_formula and not _HARMLESS.fullmatch(str(cell)) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
