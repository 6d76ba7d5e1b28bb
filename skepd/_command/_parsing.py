"""Numbers and dates, however a country writes them.

Each function takes distinct texts, and gives their values under each notation that may apply, the
likeliest first.
"""

import re
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from skepd._tables._numbers import may_be_thousands, read_number

POINT, COMMA, CLOCK = "1234.5", "1234,5", "22:30"

# A unit or a bound, as in 12%, $5 or <0.1, leaves the order of the values as it is.
_UNITS = re.compile(r"^[<>≤≥~]=?|[$€£¥%' ]")
_DATE_LIKE = re.compile(r"(\d{1,4}|[a-z]{3,9})[-/. ]+(\d{1,2}|[a-z]{3,9})[-/., ]+\d{2,4}([ t].*)?")
_SHORT_YEARS = [f"%{a}{gap}%{b}{gap}%y" for gap in "/.-" for a, b in ("dm", "md", "db")]
_DATES_TRIED = 5


def shows_decimals(texts: Iterable[str], mark: str) -> bool:
    """Whether one of the texts has that mark before its decimals, and cannot mean thousands."""
    other = ",.".replace(mark, "")
    marked = (text for text in texts if mark in text and not may_be_thousands(text))
    return any(not np.isnan(read_number(text, mark, other)) for text in marked)


def number_readings(texts: pd.Series, usual: str) -> dict[str, pd.Series]:
    bare = [_UNITS.sub("", text).replace("\u2212", "-") for text in texts.tolist()]
    marks = {POINT: (".", ","), COMMA: (".,", ".")}
    is_open = any("," in text for text in bare) or not shows_decimals(bare, ".")
    return {
        notation: pd.Series([read_number(text, *marks[notation]) for text in bare], texts.index)
        for notation in (dict.fromkeys([usual, *marks]) if is_open else [POINT])
    }


def clock_readings(texts: pd.Series) -> dict[str, pd.Series]:
    """Times of day and durations, in seconds."""
    parts = texts.str.extract(r"^(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?$").astype(float)
    return {CLOCK: 3600 * parts[0] + 60 * parts[1] + parts[2].fillna(0)}


def date_readings(texts: pd.Series, usual: str = "ISO8601") -> dict[str, pd.Series]:
    """Seconds since 1970, under each format that the first few dates suggest."""
    dates = texts[texts.str.fullmatch(_DATE_LIKE)].str.title()
    if dates.empty:
        return {usual: pd.Series(np.nan, texts.index)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that a date is not in the order asked for
        guesses = [
            guess_datetime_format(date, dayfirst=is_day_first and not date[:4].isdigit())
            for date in dates.head(_DATES_TRIED)
            for is_day_first in (True, False)
        ]
    forms = dict.fromkeys([usual, "ISO8601", *(list(filter(None, guesses)) or _SHORT_YEARS)])
    epoch = pd.Timestamp(0, unit="s", tz="UTC")
    moments = {
        form: pd.to_datetime(dates, format=form, errors="coerce", utc=True) for form in forms
    }
    return {form: (each - epoch).dt.total_seconds() for form, each in moments.items()}
