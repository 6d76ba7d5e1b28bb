"""WFDB records and annotation files, read with wfdb after the checks that it leaves out."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skepd._extras import needs_extra
from skepd._warnings import warn
from skepd.ecg._recording import Marks, Recording, parsing
from skepd.exceptions import RecordingWarning

_BITS_PER_SAMPLE = {
    **{"8": 8, "80": 8, "16": 16, "61": 16, "160": 16, "24": 24, "32": 32},
    **{"212": 12, "310": 32 / 3, "311": 32 / 3},
}
_FLAC_FORMATS = {"508", "516", "524"}
# A header that joins separately recorded files states the longest: Apnea-ECG's differ by 2.04 s.
_JOINED_FILES_SLACK_SECONDS = 3

# wfdb reads a line as far as it can and drops the rest, so that "2,957,000" becomes 2.
_DECIMAL = r"(\d+\.?\d*|\.\d+)"
_RECORD_LINE = re.compile(rf"[-\w]+(/\d+)?\s+\d+(\s+{_DECIMAL}(/\S+)?(\s+\d+(\s.*)?)?)?", re.ASCII)
_SEGMENT_LINE = re.compile(r"\S+\s+\d+", re.ASCII)
_SIGNAL_LINE = re.compile(
    r"\S+\s+\d+(x\d+)?(:\d+)?(\+\d+)?"
    rf"(\s+-?{_DECIMAL}(e[-+]?\d+)?(\(-?\d+\))?(/\S*)?((\s+-?\d+){{5}}\s.*|(\s+-?\d+)*(\s+[^-\d].*)?))?",
    re.ASCII,
)
# wfdb never returns from a file that opens with any other "## " note.
_UNKNOWN_PREAMBLE = re.compile(
    rb"\0\x58.\xfc## (?!time resolution: \d|annotation type definitions)", re.DOTALL
)


class WFDBRecording(Recording):
    def __init__(self, stem: Path):
        header = _read_header(stem)
        self.path, self.stem, self.frame_rate = str(stem), stem, float(header.fs)
        self.start_date, self.start_time = header.base_date, header.base_time
        self.segment_names: list[str] = getattr(header, "seg_name", [])
        self._frames = header.sig_len
        if self.segment_names:
            self._segments = self._open_segments(header)
            # The first segment lists every channel, whether the layout is fixed or variable.
            header = next((part for _, _, part in self._segments), header)
        else:
            self._segments = [(0, stem, header)]
        self.names = _signal_names(header)
        self._per_frame = [header.samps_per_frame[i] or 1 for i in range(len(self.names))]
        self.rates = [self.frame_rate * count for count in self._per_frame]
        if not self._frames and self.names and (stem.parent / header.file_name[0]).is_file():
            self._frames = _frames_in_file(stem, header, 0)
        self.seconds = self._frames / self.frame_rate if self._frames else None

    def _open_segments(self, header: Any) -> list[tuple[int, Path, Any]]:
        segments, first = [], 0
        for name, frames in zip(header.seg_name, header.seg_len, strict=True):
            if name != "~":
                part = _read_header(self.stem.with_name(name))
                if (part.sig_len or 0, part.fs) != (frames, header.fs):
                    raise ValueError(
                        f"{self.stem}.hea gives segment {name} {frames} samples at {header.fs} Hz, "
                        f"but {name}.hea says {part.sig_len} at {part.fs} Hz. Correct one of them."
                    )
                segments.append((first, self.stem.with_name(name), part))
            first += frames
        if header.sig_len and header.sig_len != first:
            raise ValueError(
                f"{self.stem}.hea claims {header.sig_len} samples, but its segments hold {first}. "
                "Correct the header."
            )
        self._frames = first
        self._variable_layout = header.seg_len[0] == 0
        return segments

    def _files(self, header: Any, indices: Sequence[int]) -> list[dict[int, int]]:
        """For each signal file of a segment, the channels it holds: ours to the segment's own."""
        names = _signal_names(header)
        by_name = bool(self.segment_names) and self._variable_layout
        files: dict[str, dict[int, int]] = {}
        for index in indices:
            if not by_name or self.names[index] in names:
                own = names.index(self.names[index]) if by_name else index
                if (
                    own >= len(names)
                    or (names[own] != self.names[index] and self.names[index] in names)
                    or (header.samps_per_frame[own] or 1) != self._per_frame[index]
                ):
                    raise ValueError(
                        f"Segment {header.record_name} of {self.stem}.hea does not store "
                        f"{self.names[index]} as the first segment does. Correct its header."
                    )
                files.setdefault(header.file_name[own], {})[index] = own
        return [channels for name, channels in files.items() if name != "~"]

    def check(self, indices: Sequence[int], *, missing_ok: bool = False) -> None:
        for _, stem, header in self._segments:
            for channels in self._files(header, indices):
                own = min(channels.values())
                if not missing_ok or (stem.parent / header.file_name[own]).exists():
                    _frames_to_read(stem, header, own)

    def read(self, indices: Sequence[int]) -> list[np.ndarray]:
        self.check(indices)
        signals: dict[int, np.ndarray] = {}
        for first, stem, header in self._segments:
            for channels in self._files(header, indices):
                pieces = _read_file(stem, header, list(channels.values()))
                for index, piece in zip(channels, pieces, strict=True):
                    if len(piece) == self._frames * self._per_frame[index]:
                        signals[index] = piece
                        continue
                    if index not in signals:
                        signals[index] = self._blank(index)
                    start = first * self._per_frame[index]
                    signals[index][start : start + len(piece)] = piece
        return [signals[index] if index in signals else self._blank(index) for index in indices]

    def _blank(self, index: int) -> np.ndarray:
        return np.full(self._frames * self._per_frame[index], np.nan, dtype=np.float32)


def _signal_names(header: Any) -> list[str]:
    return [name or f"signal {i}" for i, name in enumerate(header.sig_name or [])]


def _read_header(stem: Path) -> Any:
    with needs_extra("ecg"):
        import wfdb

    file = Path(f"{stem}.hea")
    _check_header_lines(file)
    with parsing(file, "a WFDB header"):
        header = wfdb.rdheader(str(stem))
    if not header.fs > 0:
        raise ValueError(f"{file} gives a sampling rate of {header.fs} Hz. Correct its first line.")
    return header


def _check_header_lines(file: Path) -> None:
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line and not line.startswith("#")]
    if not lines:
        raise ValueError(f"{file} is empty. Copy or download it again.")

    def expect(pattern: re.Pattern[str], number: int, line: str, example: str) -> None:
        if not pattern.fullmatch(line):
            raise ValueError(
                f"{file}, line {number}, is not WFDB: {line[:80]!r}. Expected plain text like "
                f"{example!r}, with spaces between fields and no commas in numbers."
            )

    expect(_RECORD_LINE, *lines[0], "a01 1 100 2957000")
    name, n_signals = lines[0][1].split()[:2]
    n_segments = name.partition("/")[2]
    for number, line in lines[1:]:
        if n_segments:
            expect(_SEGMENT_LINE, number, line, "a01_0001 360000")
        else:
            expect(_SIGNAL_LINE, number, line, "a01.dat 16 200 12 0 -12 5827 0 ECG")
    if int(n_segments or n_signals) != len(lines) - 1:
        raise ValueError(
            f"{file} announces {n_segments or n_signals} {'segments' if n_segments else 'signals'} "
            f"but describes {len(lines) - 1}. Correct it, or copy it again."
        )


def _frames_in_file(stem: Path, header: Any, own: int) -> int:
    name, sample_format = header.file_name[own], header.fmt[own]
    file, offset = stem.parent / name, header.byte_offset[own] or 0
    if not file.is_file():
        raise FileNotFoundError(
            f"{file} is missing: {stem.name}.hea names it as a signal file. Put it there, or use "
            'channels=["RR"], which needs only beat annotations.'
        )
    if sample_format in _FLAC_FORMATS:
        with needs_extra("ecg"):
            import soundfile

        with parsing(file, "FLAC"):
            return (soundfile.info(file).frames - offset) // (header.samps_per_frame[own] or 1)
    if sample_format not in _BITS_PER_SAMPLE:
        raise ValueError(
            f"{stem}.hea gives the sample format {sample_format}; WFDB's are "
            f"{', '.join([*_BITS_PER_SAMPLE, *sorted(_FLAC_FORMATS)])}."
        )
    per_frame = sum(
        count or 1
        for other, count in zip(header.file_name, header.samps_per_frame, strict=True)
        if other == name
    )
    samples = int((file.stat().st_size - offset) * 8 / _BITS_PER_SAMPLE[sample_format] + 1e-6)
    return max(samples // per_frame, 0)


def _frames_to_read(stem: Path, header: Any, own: int) -> int:
    held = _frames_in_file(stem, header, own)
    if header.sig_len == 0:
        raise ValueError(
            f"{stem}.hea gives a length of 0. Write {held} there, which "
            f"{header.file_name[own]} holds."
        )
    claimed = header.sig_len or _frames_in_file(stem, header, 0)
    slack = _JOINED_FILES_SLACK_SECONDS * header.fs if len(set(header.file_name)) > 1 else 0
    if held < max(claimed - slack, 1):
        raise ValueError(
            f"{stem.parent / header.file_name[own]} is truncated: it holds {held:,} samples per "
            f"channel, and {stem.name}.hea claims {claimed:,}. Copy or download it again, or "
            "correct the header."
        )
    return min(held, claimed)


def _read_file(stem: Path, header: Any, channels: list[int]) -> list[np.ndarray]:
    import wfdb

    file = stem.parent / header.file_name[channels[0]]
    frames = _frames_to_read(stem, header, channels[0])
    physical = header.fmt[channels[0]] == "61"  # wfdb fails on that format's digital samples
    with parsing(file, "a WFDB signal file"):
        record = wfdb.rdrecord(
            str(stem),
            sampto=frames if header.sig_len else None,
            channels=channels,
            physical=physical,
            smooth_frames=False,
            return_res=32,
        )
    if physical:
        return record.e_p_signal
    for own, digital in zip(channels, record.e_d_signal, strict=True):
        # Writers put 0 for "not computed", and a skewed signal is summed before its shift.
        comparable = header.checksum[own] and frames == header.sig_len and not header.skew[own]
        if comparable and (int(digital.sum(dtype=np.int32)) - header.checksum[own]) % 2**16:
            warn(
                f"{file} does not match the checksum in {stem.name}.hea: it is corrupt, or was "
                "edited after the header was written.",
                RecordingWarning,
            )
    record.dac(expanded=True, return_res=32, inplace=True)
    return record.e_p_signal


def read_wfdb_marks(file: Path, frame_rate: float) -> Marks:
    """Read an annotation file; ``frame_rate`` is its clock unless it states its own."""
    with needs_extra("ecg"):
        import wfdb

    content = file.read_bytes()
    if len(content) % 2 or not content.endswith(b"\0\0") or _UNKNOWN_PREAMBLE.match(content):
        raise ValueError(
            f"{file} is truncated or is not a WFDB annotation file: it does not start and end "
            "like one. Copy or download it again."
        )
    with parsing(file, "a WFDB annotation file"):
        stem, extension = str(file.with_suffix("")), file.suffix[1:]
        marks = wfdb.rdann(stem, extension, return_label_elements=["label_store"])
        if np.any(np.diff(marks.sample, prepend=0) < 0):
            raise ValueError("its marks are not in order of time")
        # Looking the symbols up here saves a sixth of the time that wfdb takes over a night.
        symbols = np.full(64, "", dtype="U16")
        for codes in (wfdb.io.annotation.ann_label_table, marks.custom_labels):
            table = pd.DataFrame(codes, columns=["label_store", "symbol", "description"])
            symbols[table["label_store"].to_numpy(int)] = table["symbol"].to_numpy(str)
    rate = marks.fs or frame_rate
    # A note may be padded with NUL, and some writers store an absent one as "None".
    clean = {note: note.partition("\0")[0].strip() for note in set(marks.aux_note)} | {"None": ""}
    return Marks(
        onsets=marks.sample / rate,
        durations=np.zeros(len(marks.sample)),
        symbols=symbols[marks.label_store],
        notes=np.array([clean[note] for note in marks.aux_note], dtype=object),
        resolution=1 / rate,
    )
