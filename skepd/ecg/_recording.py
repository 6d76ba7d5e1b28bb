"""What the WFDB and EDF readers have in common."""

import datetime
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skepd._warnings import warn
from skepd.exceptions import RecordingWarning

# A longer one is far more likely a damaged header, and would fill the memory with windows.
MAX_DAYS = 31


class Marks(NamedTuple):
    """The annotations of one file. Times are in seconds."""

    onsets: np.ndarray
    durations: np.ndarray  # 0 where a mark has none
    symbols: np.ndarray
    notes: np.ndarray
    resolution: float  # the smallest step between two onsets


class Recording(ABC):
    """One record's header; its samples are read only on request."""

    path: str  # as the window table names it
    stem: Path  # the path without an extension, to which annotation files add theirs
    names: list[str]
    rates: list[float]
    frame_rate: float  # the clock that WFDB annotations count in
    seconds: float | None  # None where the header does not say
    start_date: datetime.date | None
    start_time: datetime.time | None

    @abstractmethod
    def check(self, indices: Sequence[int], *, missing_ok: bool = False) -> None:
        """Raise if the files cannot hold these channels, without reading them."""

    @abstractmethod
    def read(self, indices: Sequence[int]) -> list[np.ndarray]:
        """Each channel at its own rate as float32 in physical units, with NaN in gaps."""

    def holds(self, channel: str) -> bool:
        return plain_name(channel) in map(plain_name, self.names)

    def index(self, channel: str) -> int:
        found = [i for i, name in enumerate(self.names) if name == channel] or [
            i for i, name in enumerate(self.names) if plain_name(name) == plain_name(channel)
        ]
        if len(found) > 1:
            warn(
                f"{self.path} has {len(found)} channels named {channel!r}; the first is used.",
                RecordingWarning,
            )
        return found[0]


def plain_name(name: str) -> str:
    """Without case, spaces, or the choice between Unicode's ways to write one letter."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def check_length(seconds: float, file: str | Path) -> None:
    if seconds > MAX_DAYS * 86400:
        raise ValueError(
            f"{file} claims {seconds / 86400:,.0f} days of recording, and the limit is "
            f"{MAX_DAYS}. Check its length and sampling rate, or split it."
        )


@contextmanager
def parsing(file: str | Path, kind: str) -> Iterator[None]:
    """Name the file in whatever a reader raises: on damaged input that can be any exception."""
    try:
        yield
    except (OSError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise ValueError(
            f"{file} is damaged or is not {kind} ({type(error).__name__}: {error}). "
            "Copy or download it again."
        ) from error
