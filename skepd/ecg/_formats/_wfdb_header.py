"""WFDB headers. wfdb reads a line as far as its pattern goes and drops the rest in silence.

So each line is checked here first, and wfdb is shown a plain copy of a header that is unusual.
"""

import datetime
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from skepd._extras import needs_extra
from skepd.ecg._formats._marks import Clock
from skepd.ecg._formats._recording import parsing

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_RECORD_LINE = re.compile(
    r"(?P<name>[^\s/]+)(?P<segments>/\d+)?\s+(?P<signals>\d+)"
    rf"(?:\s+(?P<rate>{_NUMBER})(?:/\S+)?(?:\s+(?P<length>\d+)(?:\s+(?P<start>.*))?)?)?",
    re.ASCII,
)
_SEGMENT_LINE = re.compile(r"\S+\s+\d+", re.ASCII)
_SIGNAL_LINE = re.compile(
    r"(?P<file>\S+)\s+(?P<format>\d+(?:x\d+)?(?::\d+)?(?:\+\d+)?)"
    rf"(?:\s+(?P<gain>-?{_NUMBER}(?:\(-?\d+\))?)"
    r"(?:/(?P<unit>\S*(?: [^-\d\s]\S*(?=(?:\s+-?\d+){5}\s))?))?"  # also as in "cm H2O"
    r"(?P<numbers>(?:\s+-?\d+){5}|(?:\s+-?\d+){0,4}(?=\s+[^-\d\s]|$))(?:\s+(?P<name>.*))?)?",
    re.ASCII,
)
_PLAIN_FILE, _PLAIN_UNIT = re.compile(r"~|[-\w]+\.?\w*", re.ASCII), re.compile(r"[-\w%/^?]*")
_TIME = re.compile(r"(?<![\d:])(?:(\d\d?):)?(\d\d?):(\d\d?)(\.\d+)?")
_DATES = {r"\d\d?/\d\d?/\d{4}": "%d/%m/%Y", r"\d{4}-\d\d-\d\d": "%Y-%m-%d"}


class Header:
    """``fields`` is wfdb's reading of it."""

    def __init__(self, stem: Path):
        with needs_extra("ecg"):
            import wfdb

        self.stem, file = stem, Path(f"{stem}.hea")
        self._record, self._signals, self._segment_lines = _checked_lines(file)
        self.start = _start(self._record["start"] or "")
        self.names = [line["name"] or f"signal {i}" for i, line in enumerate(self._signals)]
        self.units = [line["unit"] or "" for line in self._signals]
        self.files = [line["file"] for line in self._signals]
        self.segments = [(line.split()[0], int(line.split()[1])) for line in self._segment_lines]
        with self._plain_copy() as copy, parsing(file, "a WFDB header"):
            self.fields: Any = wfdb.rdheader(str(copy))
        if not self.fields.fs > 0:
            raise ValueError(
                f"{file} gives a sampling rate of {self.fields.fs} Hz. Correct its first line."
            )

    @contextmanager
    def for_wfdb(self, signal_file: str) -> Iterator[str]:
        """The name under which wfdb reads the samples in one of the record's files."""
        if self._is_plain():
            yield str(self.stem)
            return
        with self._plain_copy() as copy:
            # wfdb takes a missing length from the first file.
            for name in {signal_file, *([] if self._record["length"] else self.files[:1])}:
                link = copy.with_name(self._plain_file(name))
                try:
                    link.symlink_to(self.stem.parent / name)
                except OSError:  # Windows allows links to few users
                    shutil.copyfile(self.stem.parent / name, link)
            yield str(copy)

    def _is_plain(self) -> bool:
        return (
            all(line[0].isascii() for line in [self._record, *self._signals])
            and bool(re.fullmatch(r"[-\w]+", self._record["name"]))
            and not self._record["start"]
            and not re.search("[eE]", self._record["rate"] or "")
            and all(map(_PLAIN_FILE.fullmatch, self.files))
            and all(map(_PLAIN_UNIT.fullmatch, self.units))
            and not any("E" in (line["gain"] or "") for line in self._signals)
        )

    def _plain_file(self, name: str) -> str:
        return name if name == "~" else f"signal{self.files.index(name)}.dat"

    @contextmanager
    def _plain_copy(self) -> Iterator[Path]:
        record = self._record
        rate = np.format_float_positional(float(record["rate"]), trim="-") if record["rate"] else ""
        lines = [f"record {len(self._signals)} {rate} {record['length'] or ''}"]
        lines += [
            f"{self._plain_file(line['file'])} {line['format']} "
            + (line["gain"] or "").lower()
            + (line["numbers"] or "")
            for line in self._signals
        ]
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "record.hea").write_text("\n".join(lines), encoding="ascii")
            yield Path(scratch, "record")


def _checked_lines(file: Path) -> tuple[re.Match[str], list[re.Match[str]], list[str]]:
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line and not line.startswith("#")]
    if not lines:
        raise ValueError(f"{file} is empty. Copy or download it again.")

    def expect(pattern: re.Pattern[str], number: int, line: str, example: str) -> re.Match[str]:
        if not (match := pattern.fullmatch(line)):
            raise ValueError(
                f"{file}, line {number}, is not WFDB: {line[:80]!r}. Expected plain text like "
                f"{example!r}, with spaces between fields and no commas in numbers."
            )
        return match

    record = expect(_RECORD_LINE, *lines[0], "a01 1 100 2957000")
    if record["segments"]:
        count, noun = int(record["segments"][1:]), "segments"
        found = [expect(_SEGMENT_LINE, *line, "a01_0001 360000") for line in lines[1:]]
    else:
        count, noun = int(record["signals"]), "signals"
        example = "a01.dat 16 200 12 0 -12 5827 0 ECG"
        found = [expect(_SIGNAL_LINE, *line, example) for line in lines[1:]]
    if count != len(found):
        raise ValueError(
            f"{file} announces {count} {noun} but describes {len(found)}. Correct it, or copy it "
            "again."
        )
    return (record, [], [line[0] for line in found]) if record["segments"] else (record, found, [])


def _start(text: str) -> Clock | None:
    time = date = None
    for pattern, layout in _DATES.items():
        if match := re.search(pattern, text):
            with suppress(ValueError):
                date = datetime.datetime.strptime(match[0], layout).date()
    if match := _TIME.search(text):
        hour, minute, second = (int(part or 0) for part in match.groups()[:3])
        with suppress(ValueError):
            time = datetime.time(hour, minute, second, round(float(match[4] or 0) * 1e6))
    return Clock.of(time, date)
