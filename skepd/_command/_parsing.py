"""Numbers and dates, however a country writes them. Each function takes distinct texts."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_DATE_LIKE = re.compile(r"(\d{1,4}|[a-z]{3,9})[-/. ]+(\d{1,2}|[a-z]{3,9})[-/., ]+\d{2,4}([ t].*)?")
_SHORT_YEARS = [f"%{a}{gap}%{b}{gap}%y" for gap in "/.-" for a, b in ("dm", "md", "db")]
_DATES_TRIED = 5


def number_readings(texts: pd.Series, decimal_commas: bool) -> list[pd.Series]:
    """With a decimal point and with a decimal comma, the likelier first."""
    # A unit or a bound, as in 12%, $5 or <0.1, leaves the order of the values as it is.
    bare = texts.str.replace(r"^[<>≤≥~]=?|[$€£¥%' ]", "", regex=True).str.replace("\u2212", "-")
    is_grouped = bare.str.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
    readings = [bare.where(~is_grouped, bare.str.replace(",", ""))]
    if bare.str.contains(",").any():
        is_grouped = bare.str.fullmatch(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
        with_commas = bare.where(~is_grouped, bare.str.replace(".", "")).str.replace(",", ".")
        readings.insert(0 if decimal_commas else 1, with_commas)
    return [pd.to_numeric(each, errors="coerce").astype(float) for each in readings]


def clock_readings(texts: pd.Series) -> list[pd.Series]:
    """Times of day and durations, in seconds."""
    parts = texts.str.extract(r"^(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?$").astype(float)
    return [3600 * parts[0] + 60 * parts[1] + parts[2].fillna(0)]


def date_readings(texts: pd.Series) -> list[pd.Series]:
    """Seconds since 1970, under each format that the first few dates suggest."""
    dates = texts[texts.str.fullmatch(_DATE_LIKE)].str.title()
    if dates.empty:
        return [pd.Series(np.nan, texts.index)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that a date is not in the order asked for
        guesses = [
            guess_datetime_format(date, dayfirst=is_day_first and not date[:4].isdigit())
            for date in dates.head(_DATES_TRIED)
            for is_day_first in (True, False)
        ]
    formats = dict.fromkeys(["ISO8601", *(list(filter(None, guesses)) or _SHORT_YEARS)])
    moments = (pd.to_datetime(dates, format=each, errors="coerce", utc=True) for each in formats)
    epoch = pd.Timestamp(0, unit="s", tz="UTC")
    return [(each - epoch).dt.total_seconds().reindex(texts.index) for each in moments]
