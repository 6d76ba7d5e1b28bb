"""WFDB records, read with wfdb after the checks that it leaves out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skepd._extras import needs_extra
from skepd._warnings import warn
from skepd.ecg._formats._recording import Recording, parsing
from skepd.ecg._formats._wfdb_header import Header
from skepd.exceptions import RecordingWarning

_BITS_PER_SAMPLE = {
    **{"8": 8, "80": 8, "16": 16, "61": 16, "160": 16, "24": 24, "32": 32},
    **{"212": 12, "310": 32 / 3, "311": 32 / 3},
}
_FLAC_FORMATS = {"508", "516", "524"}
# A header that joins separately recorded files states the longest: Apnea-ECG's differ by 2.04 s.
_JOINED_FILES_SLACK_SECONDS = 3


class WFDBRecording(Recording):
    def __init__(self, file: Path):
        stem = file.with_suffix("")
        header = Header(stem)
        self.path, self.stem, self.frame_rate = str(stem), stem, float(header.fields.fs)
        self.start, self.annotation_rates = header.start, [self.frame_rate]
        self.parts = [name for name, _ in header.segments]
        self._frames = header.fields.sig_len
        self._variable_layout = bool(header.segments) and header.segments[0][1] == 0
        self._segments = self._open_segments(header) if header.segments else [(0, header)]
        # The first segment lists every channel, whether the layout is fixed or variable.
        header = next((part for _, part in self._segments), header)
        self.names, self.units = header.names, header.units
        self._per_frame = [_per_frame(header, own) for own in range(len(self.names))]
        self.rates = [self.frame_rate * count for count in self._per_frame]
        if not self._frames and self.names and (stem.parent / header.files[0]).is_file():
            self._frames = _frames_in_file(header, 0)
        self.seconds = self._frames / self.frame_rate if self._frames else None

    def _open_segments(self, header: Header) -> list[tuple[int, Header]]:
        segments, first = [], 0
        for name, frames in header.segments:
            if name != "~":
                part = Header(self.stem.with_name(name))
                length, rate = part.fields.sig_len, part.fields.fs
                if (length or 0, rate) != (frames, self.frame_rate):
                    raise ValueError(
                        f"{self.stem}.hea gives segment {name} {frames} samples at "
                        f"{self.frame_rate:g} Hz, but {name}.hea says {length} at {rate} Hz. "
                        "Correct one of them."
                    )
                segments.append((first, part))
            first += frames
        if self._frames and self._frames != first:
            raise ValueError(
                f"{self.stem}.hea claims {self._frames} samples, but its segments hold {first}. "
                "Correct the header."
            )
        self._frames = first
        return segments

    def _files(self, header: Header, indices: Sequence[int]) -> list[dict[int, int]]:
        """For each signal file of a segment, the channels it holds: ours to the segment's own."""
        names, by_name = header.names, self._variable_layout
        files: dict[str, dict[int, int]] = {}
        for index in indices:
            if not by_name or self.names[index] in names:
                own = names.index(self.names[index]) if by_name else index
                if (
                    own >= len(names)
                    or (names[own] != self.names[index] and self.names[index] in names)
                    or _per_frame(header, own) != self._per_frame[index]
                ):
                    raise ValueError(
                        f"Segment {header.stem.name} of {self.stem}.hea does not store "
                        f"{self.names[index]} as the first segment does. Correct its header."
                    )
                files.setdefault(header.files[own], {})[index] = own
        return [channels for name, channels in files.items() if name != "~"]

    def check(self, indices: Sequence[int], *, missing_ok: bool = False) -> None:
        for _, header in self._segments:
            for channels in self._files(header, indices):
                own = min(channels.values())
                if not missing_ok or (self.stem.parent / header.files[own]).exists():
                    _frames_to_read(header, own)

    def read(self, indices: Sequence[int]) -> list[np.ndarray]:
        self.check(indices)
        signals: dict[int, np.ndarray] = {}
        for first, header in self._segments:
            for channels in self._files(header, indices):
                pieces = _read_file(header, list(channels.values()))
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


def _per_frame(header: Header, own: int) -> int:
    return header.fields.samps_per_frame[own] or 1


def _frames_in_file(header: Header, own: int) -> int:
    stem, name, sample_format = header.stem, header.files[own], header.fields.fmt[own]
    file, offset = stem.parent / name, header.fields.byte_offset[own] or 0
    if not file.is_file():
        raise FileNotFoundError(
            f"{file} is missing: {stem.name}.hea names it as a signal file. Put it there, or use "
            'channels=["RR"], which needs only beat annotations.'
        )
    if sample_format in _FLAC_FORMATS:
        with needs_extra("ecg"):
            import soundfile

        with parsing(file, "FLAC"):
            return (soundfile.info(file).frames - offset) // _per_frame(header, own)
    if sample_format not in _BITS_PER_SAMPLE:
        raise ValueError(
            f"{stem}.hea gives the sample format {sample_format}; WFDB's are "
            f"{', '.join([*_BITS_PER_SAMPLE, *sorted(_FLAC_FORMATS)])}."
        )
    per_frame = sum(_per_frame(header, i) for i, other in enumerate(header.files) if other == name)
    samples = int((file.stat().st_size - offset) * 8 / _BITS_PER_SAMPLE[sample_format] + 1e-6)
    return max(samples // per_frame, 0)


def _frames_to_read(header: Header, own: int) -> int:
    stem, length, held = header.stem, header.fields.sig_len, _frames_in_file(header, own)
    if length == 0:
        raise ValueError(
            f"{stem}.hea gives a length of 0. Write {held} there, which {header.files[own]} holds."
        )
    claimed = length or _frames_in_file(header, 0)
    slack = _JOINED_FILES_SLACK_SECONDS * header.fields.fs if len(set(header.files)) > 1 else 0
    if held < max(claimed - slack, 1):
        raise ValueError(
            f"{stem.parent / header.files[own]} is truncated: it holds {held:,} samples per "
            f"channel, and {stem.name}.hea claims {claimed:,}. Copy or download it again, or "
            "correct the header."
        )
    return min(held, claimed)


def _read_file(header: Header, channels: list[int]) -> list[np.ndarray]:
    import wfdb

    fields, name = header.fields, header.files[channels[0]]
    file, frames = header.stem.parent / name, _frames_to_read(header, channels[0])
    physical = fields.fmt[channels[0]] == "61"  # wfdb fails on that format's digital samples
    with header.for_wfdb(name) as stem, parsing(file, "a WFDB signal file"):
        record = wfdb.rdrecord(
            stem,
            sampto=frames if fields.sig_len else None,
            channels=channels,
            physical=physical,
            smooth_frames=False,
            return_res=32,
        )
    if physical:
        return record.e_p_signal
    for own, digital in zip(channels, record.e_d_signal, strict=True):
        # Writers put 0 for "not computed", and a skewed signal is summed before its shift.
        comparable = fields.checksum[own] and frames == fields.sig_len and not fields.skew[own]
        if comparable and (int(digital.sum(dtype=np.int32)) - fields.checksum[own]) % 2**16:
            warn(
                f"{file} does not match the checksum in {header.stem.name}.hea: it is corrupt, or "
                "was edited after the header was written.",
                RecordingWarning,
            )
    record.dac(expanded=True, return_res=32, inplace=True)
    return record.e_p_signal
