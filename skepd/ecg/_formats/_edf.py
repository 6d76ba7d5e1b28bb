"""EDF and EDF+ files.

edfio parses the header, once what exporters commonly get wrong in it is put right. The samples
are mapped from the file, since edfio gives unscaled values for a limit that it cannot read, and
keeps the bytes of annotations to itself.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from skepd._extras import needs_extra
from skepd._warnings import filtering
from skepd.ecg._formats._marks import Clock, decimal_number
from skepd.ecg._formats._recording import Recording, parsing
from skepd.ecg._names import is_ecg_name

_BLOCK = 256  # the bytes of the main header, and of each signal's
_RECORD_COUNT, _RECORD_SECONDS, _SIGNAL_COUNT = slice(236, 244), slice(244, 252), slice(252, 256)
_LIMITS = ["physical minimum", "physical maximum", "digital minimum", "digital maximum"]
_BYTES_BEFORE_LIMITS = 104  # of each signal's label, transducer and unit
_ANNOTATIONS, _SHOWN_ANNOTATIONS = b"EDF Annotations", "EDF annotations"
_TIME_STAMP = re.compile(rb"[+-]\d+\.?\d*(?=\x14)")
_NOBODY = re.compile(r"x+|0+|anon.*|unknown|none|n/?a|patient|subject|test|[\W_]*", re.IGNORECASE)


def is_edf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(8).strip(b" \0") == b"0"


class EDFRecording(Recording):
    def __init__(self, file: Path):
        self.path, self.stem = str(file), file.with_suffix("")
        self._header = _read_header(file)
        self._record_seconds = _field(file, "duration of a record", self._header[_RECORD_SECONDS])
        # About the records that it is not given, and about a date that is written twice.
        expected = "EDF header indicates|Different values in startdate"
        with parsing(file, "an EDF file"), filtering("ignore", message=expected):
            edf = _parse(self._header)
            signals = edf.signals
            self._edges = np.cumsum([0, *(signal.samples_per_data_record for signal in signals)])
            self._offset = edf.bytes_in_header_record
            time = date = None
            with suppress(ValueError):  # anonymised files often have no readable start
                time = edf.starttime
                date = edf.startdate
        self._n_records = self._count_records(file)
        is_text = [signal.label == _SHOWN_ANNOTATIONS for signal in signals]
        self._texts: list[int] = np.flatnonzero(is_text).tolist()
        # A CPAP's file of events has records without duration, and a checksum in each.
        self._places = np.flatnonzero(~np.array(is_text) & (self._record_seconds > 0))
        self.names = [signals[place].label.strip() for place in self._places]
        self.units = [signals[place].physical_dimension.strip() for place in self._places]
        self.rates = (np.diff(self._edges)[self._places] / (self._record_seconds or 1)).tolist()
        self.is_only_scoring = {name.lower() for name in self.names} <= {"crc16"}
        self.seconds = self._n_records * self._record_seconds or None
        self.frame_rate = max(self.rates, default=1.0)
        # Nobody marks an ECG on the clock of a slower channel.
        of_ecgs = compress(self.rates, map(is_ecg_name, self.names))
        slowest = min(of_ecgs, default=0)
        self.annotation_rates = sorted({one for one in self.rates if one >= slowest}, reverse=True)
        self._is_interrupted = edf.reserved.startswith("EDF+D") and not self.is_only_scoring
        # The header's clock has whole seconds, and the first record's time stamp has the rest.
        self.first_stamp = float(np.nan_to_num(self._time_stamps(1)[0]))
        if self.is_only_scoring and self.first_stamp >= 1:
            self.first_stamp = 0.0
        self.start = Clock.of(time, date)
        if self.start:
            self.start = self.start._replace(seconds=self.start.seconds + self.first_stamp)
        self.patient = _patient(edf.local_patient_identification, edf.reserved.startswith("EDF+"))

    def _count_records(self, file: Path) -> int:
        claimed = int(_field(file, "number of records", self._header[_RECORD_COUNT]))
        held = max(file.stat().st_size - self._offset, 0) // max(2 * int(self._edges[-1]), 1)
        if held < max(claimed, 1):
            raise ValueError(
                f"{file} is truncated: it holds {held:,} data records, and its header "
                f"claims {claimed:,}. Copy or export it again."
            )
        return held

    def _digital(self, place: int) -> np.ndarray:
        """A row for each data record."""
        shape = (self._n_records, int(self._edges[-1]))
        records = np.memmap(self.path, "<i2", "r", self._offset, shape)
        return np.asarray(records[:, self._edges[place] : self._edges[place + 1]])

    def annotation_bytes(self) -> list[list[bytes]]:
        """For each annotation signal, its part of each data record."""
        return [[row.tobytes() for row in self._digital(place)] for place in self._texts]

    def _time_stamps(self, count: int) -> np.ndarray:
        if not self._texts:
            return np.arange(count) * self._record_seconds
        found = [_TIME_STAMP.match(row.tobytes()) for row in self._digital(self._texts[0])[:count]]
        return np.array([float(match[0]) if match else np.nan for match in found])

    def _limits(self, index: int) -> list[float]:
        count = len(self._edges) - 1
        first = _BLOCK + _BYTES_BEFORE_LIMITS * count + 8 * self._places[index]
        limits = [
            _field(Path(self.path), f"{name} of {self.names[index]}", self._header[at : at + 8])
            for name, at in zip(_LIMITS, range(first, first + 32 * count, 8 * count), strict=True)
        ]
        for at in (0, 2):
            if limits[at] == limits[at + 1]:
                raise ValueError(
                    f"{self.path}: the {_LIMITS[at]} and the {_LIMITS[at + 1]} of "
                    f"{self.names[index]} are both {limits[at]:g}, so its samples have no scale. "
                    "Correct the header, or export it again."
                )
        return limits

    def check(self, indices: Sequence[int], *, missing_ok: bool = False) -> None:
        for index in indices:
            self._limits(index)
        if self._is_interrupted:
            steps = np.diff(self._time_stamps(self._n_records))
            if np.any(np.abs(steps - self._record_seconds) > 1e-3):
                raise ValueError(
                    f"{self.path} is a discontinuous recording (EDF+D), which is not supported. "
                    "Convert it to continuous files (EDF+C)."
                )

    def read(self, indices: Sequence[int]) -> list[np.ndarray]:
        signals = []
        for index in indices:
            low, high, digital_low, digital_high = self._limits(index)
            gain = (high - low) / (digital_high - digital_low)
            values = self._digital(self._places[index]) + (high / gain - digital_high)
            values *= gain
            signals.append(values.astype(np.float32).ravel())
        return signals


def _patient(field: str, is_edf_plus: bool) -> str:
    """EDF+ has a code, sex, birth date and name there. Plain EDF has any text."""
    words = field.split()
    if not words or not (is_edf_plus or len(words) > 3):
        return ""
    if not _NOBODY.fullmatch(words[0]):
        return words[0] if is_edf_plus else field
    is_named = len(words) > 3 and not any(map(_NOBODY.fullmatch, words[2:4]))
    return " ".join(words[2:4]) if is_named else ""


def _read_header(file: Path) -> bytes:
    with file.open("rb") as stream:
        main = stream.read(_BLOCK).replace(b"\0", b" ")
        if main and main[:8].strip() != b"0":
            kind = "BDF, which is not read" if b"BIOSEMI" in main[:8] else "not an EDF file"
            raise ValueError(f"{file} is {kind}. Export the recording as EDF.")
        count = _field(file, "number of signals", main[_SIGNAL_COUNT]) if main[255:] else 0
        header = main + stream.read(_BLOCK * max(int(count), 0)).replace(b"\0", b" ")
    if len(header) < _BLOCK * (count + 1):
        raise ValueError(f"{file} is damaged: it ends inside its header. Copy or export it again.")
    return header


def _parse(header: bytes) -> Any:
    with needs_extra("ecg"):
        import edfio

    mended = bytearray(header.replace(_ANNOTATIONS, _SHOWN_ANNOTATIONS.encode()))
    mended[_RECORD_SECONDS] = b"1".ljust(8)  # edfio divides by it
    return edfio.read_edf(bytes(mended), header_encoding="latin-1")


def _field(file: Path, name: str, content: bytes) -> float:
    text = content.decode("latin-1").strip()
    if np.isnan(number := decimal_number(text)):
        raise ValueError(
            f"{file}: the {name} is {text!r} in the header, and must be a plain number such as "
            "32767 or 32.767. Correct that field in an EDF editor, or export the file again."
        )
    return number
