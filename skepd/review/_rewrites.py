"""Recognising a text after a spreadsheet has taken it for a number, a date or a time."""

import math
import re

from skepd._tables import loose_spelling
from skepd._tables._numbers import read_number

_TIME = re.compile(r"(\d{1,2}):(\d\d?)(?::(\d\d?))? ?([ap]m)?")
_DATE_PART = r"(\d{1,4}|[a-z]{3,9})"
_DATE = re.compile(rf"{_DATE_PART}(?:[-/. ]+|(?<=[a-z])(?=\d)){_DATE_PART}(?:[-/., ]+(\d{{1,4}}))?")
_MONTHS = "january february march april may june july august september october november december"


def may_be_rewritten(original: str, cell: str) -> bool:
    """Whether a spreadsheet may save ``original`` as ``cell``: 007 as 7, or 1-2 as 2-Jan."""
    original, cell = loose_spelling(original), loose_spelling(cell)
    if (number := as_number(original)) is not None and as_number(cell) == number:
        return True
    if (time := _time(original)) is not None:
        return time == _time(cell)
    return _is_same_date(original, cell)


def as_number(text: str) -> float | None:
    """As a spreadsheet keeps it: to 15 digits, and 12% as 0.12."""
    number = read_number(text.removesuffix("%").removesuffix(" "))
    return None if math.isnan(number) else float(f"{number / (100 if '%' in text else 1):.15g}")


def _time(text: str) -> tuple[int, int, int] | None:
    if not (match := _TIME.fullmatch(text)):
        return None
    hour = int(match[1]) % 12 + 12 * (match[4] == "pm") if match[4] else int(match[1])
    return hour, int(match[2]), int(match[3] or 0)


def _is_same_date(original: str, cell: str) -> bool:
    """Day and month may stand in either order, since that depends on the spreadsheet's country."""
    typed, saved = _date_parts(original), _date_parts(cell)
    if not typed or not saved or (len(saved) == 2 and not re.search("[a-z]", cell)):
        return False
    year_at = 0 if saved[0] > 31 else 2
    if len(typed) == len(saved) == 3:
        year, *day = typed if typed[0] > 31 else typed[::-1]
        if typed[0] > 31 and year_at == 0:
            return typed == saved
        return year % 100 == saved.pop(year_at) % 100 and sorted(day) == sorted(saved)
    readings = [saved]
    if len(saved) == 3:
        # The spreadsheet adds this year to a day and a month, and the 1st to a month and a year.
        year = saved.pop(year_at)
        readings = [saved] + ([[max(saved), year]] if 1 in saved and max(typed) > 12 else [])
    elif len(typed) == 3:
        return False
    return any(_unordered(typed) == _unordered(reading) for reading in readings)


def _date_parts(text: str) -> list[int] | None:
    if not (match := _DATE.fullmatch(text)):
        return None
    parts = [int(part) if part.isdigit() else _month(part) for part in match.groups() if part]
    return parts if all(parts[:2]) and min(parts[:2]) <= 12 else None


def _month(word: str) -> int:
    return next((at for at, name in enumerate(_MONTHS.split(), 1) if name.startswith(word)), 0)


def _unordered(parts: list[int]) -> list[int]:
    return sorted(part % 100 if part > 1900 else part for part in parts)
