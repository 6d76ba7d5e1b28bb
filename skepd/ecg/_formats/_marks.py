"""What the readers of scoring files return."""

import datetime
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from skepd._tables._numbers import may_be_thousands, read_number

DAY_SECONDS, EPOCH_SECONDS = 86400, 30
SHORTEST_APNEA_SECONDS = 10  # by the AASM's rules for adults

_PER_MARK = ["onsets", "durations", "notes", "symbols", "depths"]
# EDF's earliest date, which is what anonymisers write.
_NO_DATE = datetime.date(1985, 1, 1)


class Clock(NamedTuple):
    seconds: float  # since midnight
    date: datetime.date | None

    @classmethod
    def of(cls, time: datetime.time | None, date: datetime.date | None = None) -> Self | None:
        """None without a time, and for midnight without a date, which writers put for unknown."""
        date = None if date == _NO_DATE else date
        if time is None or (time == datetime.time() and date is None):
            return None
        return cls(time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6, date)

    @property
    def time(self) -> datetime.time:
        return (datetime.datetime.min + datetime.timedelta(seconds=self.seconds)).time()

    def __str__(self) -> str:
        return f"{self.time}" + (f" on {self.date}" if self.date else "")


class Marks(NamedTuple):
    """One night's annotations in one file. Times are in seconds."""

    source: str  # for messages
    format: str
    onsets: np.ndarray
    durations: np.ndarray  # 0 where a mark has none
    notes: np.ndarray
    symbols: np.ndarray  # WFDB's; in other formats, the text exactly as the file has it
    start: Clock | None = None  # the moment of onset 0, if the file says
    resolution: float = 0.0  # the smallest step between two onsets
    record: object = None  # the night's name, if the file says
    may_be_elapsed: bool = False  # whether times like 01:30:00 might count from the record's start
    is_for_review: bool = False  # whether it is a table that export_labels wrote
    signs: frozenset[int] = frozenset()  # by which an export names its note; 0 names none
    depths: np.ndarray | None = None  # each desaturation's fall in percentage points, or NaN

    def take(self, rows: np.ndarray) -> Self:
        names = [name for name in _PER_MARK if getattr(self, name) is not None]
        return self._replace(**{name: getattr(self, name)[rows] for name in names})

    def where(self, test: Callable[[Any], object]) -> np.ndarray:
        """Which marks have a text that passes."""
        return np.array([bool(test(text)) for text in self.notes], bool)


def joined(scorings: Sequence[Marks]) -> Marks:
    """Marks that are on one clock, as one scoring. It always has depths."""
    filled = [
        one._replace(depths=np.full(len(one.onsets), np.nan)) if one.depths is None else one
        for one in scorings
    ]
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(one, name) for one in filled]) for name in _PER_MARK
    }
    start = next((one.start for one in filled if one.start), None)
    source = " and ".join(one.source for one in filled)
    return filled[0]._replace(source=source, start=start, **columns)


def holds(scorings: Iterable[Marks], test: Callable[[Any], object]) -> bool:
    """Whether any mark has a text that passes."""
    return any(test(text) for marks in scorings for text in marks.notes)


def objects(values: Iterable[object]) -> np.ndarray:
    return np.fromiter(values, dtype=object)


def decimal_number(text: str) -> float:
    """With a point or a comma for its decimals; NaN if it is no number, or may have thousands."""
    text = text.strip()
    return np.nan if "," in text and may_be_thousands(text) else read_number(text)
