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

POINT, COMMA, CLOCK, ISO = "1234.5", "1234,5", "22:30", "ISO8601"

# A unit or a bound, as in 12%, $5 or <0.1, leaves the order of the values as it is.
# Between digits, only thousands are set apart: neither 120 80 nor 5'11 is one number.
_UNITS = re.compile(r"^[<>≤≥~]=?|[$€£¥%]|(?<!\d)[' ]|[' ](?=\D|$|\d{3}(?!\d))")
_DATE_LIKE = re.compile(r"(\d{1,4}|[a-z]{3,9})[-/. ]+(\d{1,2}|[a-z]{3,9})[-/., ]+\d{2,4}([ t].*)?")
_SHORT_YEARS = [f"%{a}{gap}%{b}{gap}%y" for gap in "/.-" for a, b in ("dm", "md", "db")]
_TIME = re.compile(r" \d\d?:\d\d(:\d\d)?( ?[AP]M)?$")
_CAPITALS = re.compile(r"([AP]m|Utc|Gmt)\b")
_DATES_TRIED = 5


def shows_decimals(texts: Iterable[str], mark: str) -> bool:
    """Whether one of the texts has that mark before its decimals, and cannot mean thousands."""
    other = ",.".replace(mark, "")
    marked = (text for text in texts if mark in text and not may_be_thousands(text))
    return any(not np.isnan(read_number(text, mark, other)) for text in marked)


def number_readings(
    texts: pd.Series, counts: np.ndarray, usual: str, is_wary: bool = False
) -> dict[str, pd.Series]:
    """Only texts like 1.200 and 1,200 read in two ways. The others vote on the decimal mark.

    The ``usual`` notation comes first where they cannot settle it. Where they leave no doubt, the
    other notation is left out, unless ``is_wary``.
    """
    bare = [_UNITS.sub("", text).replace("\u2212", "-") for text in texts.tolist()]
    point = pd.Series([read_number(text, ".", ",") for text in bare], texts.index, float)
    if shows_decimals(bare, ".") and not any("," in text for text in bare):
        return {POINT: point}
    comma = pd.Series([read_number(text, ",", ".") for text in bare], texts.index, float)
    readings = {POINT: point.fillna(comma), COMMA: comma.fillna(point)}
    votes = {
        POINT: counts @ (comma.isna() & point.notna()),
        COMMA: counts @ (point.isna() & comma.notna()),
    }
    loser, winner = sorted(votes, key=votes.__getitem__)
    lead = votes[winner] - votes[loser]
    n_turned = counts @ (readings[winner].abs() > readings[loser].abs())
    if not lead or lead < n_turned / 10:  # a stray 1,5 cannot turn every 1.234 into thousands
        return {usual: readings[usual]} | readings
    is_sure = not votes[loser] and lead >= n_turned and not is_wary
    return {winner: readings[winner]} | ({} if is_sure else readings)


def usual_notation(texts: Iterable[str], others_show_commas: bool) -> str:
    """In a file that may have decimal commas. If all values have a point, they have decimals."""
    lacks_point = ("." not in text and not shows_decimals([text], ",") for text in texts)
    return COMMA if others_show_commas or any(lacks_point) else POINT


def clock_readings(texts: pd.Series) -> dict[str, pd.Series]:
    """Times of day and durations, in seconds."""
    parts = texts.str.extract(r"^(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?$").astype(float)
    return {CLOCK: 3600 * parts[0] + 60 * parts[1] + parts[2].fillna(0)}


def date_readings(texts: pd.Series, usual: str) -> dict[str, pd.Series]:
    """Seconds since 1970, under each format that the first few dates suggest."""
    dates = texts[texts.str.fullmatch(_DATE_LIKE)].str.title()
    dates = dates.str.replace(_CAPITALS, lambda found: found[0].upper(), regex=True)
    if dates.empty:
        return {usual: pd.Series(np.nan, texts.index)}
    guesses = (form for date in dates.head(_DATES_TRIED) for form in _formats_of(date))
    forms = dict.fromkeys([usual, ISO, *guesses])
    epoch = pd.Timestamp(0, unit="s", tz="UTC")
    moments = {
        form: pd.to_datetime(dates, format=form, errors="coerce", utc=True) for form in forms
    }
    return {form: (each - epoch).dt.total_seconds() for form, each in moments.items()}


def _formats_of(date: str) -> list[str]:
    """pandas guesses neither a year of two digits nor a time in the afternoon."""
    clock = ""
    if time := _TIME.search(date):
        date, seconds, half = date[: time.start()], ":%S" * bool(time[1]), time[2]
        clock = f" %I:%M{seconds}{half[:-2]}%p" if half else f" %H:%M{seconds}"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that a date is not in the order asked for
        guesses = [
            guess_datetime_format(date, dayfirst=is_day_first and not date[:4].isdigit())
            for is_day_first in (True, False)
        ]
    return [form + clock for form in list(filter(None, guesses)) or _SHORT_YEARS]
