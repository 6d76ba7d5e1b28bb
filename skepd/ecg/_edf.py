"""EDF and EDF+ recordings and annotations, read with edfio."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from skepd._extras import needs_extra
from skepd.ecg._recording import Marks, Recording, parsing

_RECORD_COUNT_FIELD = slice(236, 244)


class EDFRecording(Recording):
    def __init__(self, file: Path):
        edf = _open(file)
        self.path, self.stem = str(file), file.with_suffix("")
        with parsing(file, "an EDF file"):
            self.names = list(edf.labels)
            self.rates = [signal.sampling_frequency for signal in edf.signals]
            self.seconds = edf.duration or None
            interrupted = self.names and edf.reserved.startswith("EDF+D") and not edf.is_continuous
        if interrupted:
            raise ValueError(
                f"{file} is a discontinuous recording (EDF+D), which is not supported. "
                "Convert it to continuous files (EDF+C)."
            )
        self.frame_rate = max(self.rates, default=1.0)
        self.start_date = self.start_time = None
        with suppress(ValueError):  # anonymised files often have no readable start
            self.start_time = edf.starttime
            self.start_date = edf.startdate

    def check(self, indices: Sequence[int], *, missing_ok: bool = False) -> None:
        """Opening the file has checked its size already."""

    def read(self, indices: Sequence[int]) -> list[np.ndarray]:
        signals = _open(Path(self.path)).signals
        with parsing(self.path, "an EDF file"):
            return [signals[index].data.astype(np.float32) for index in indices]


def _open(file: Path) -> Any:
    with needs_extra("ecg"):
        import edfio

    with file.open("rb") as stream:
        header = stream.read(256)
    with parsing(file, "an EDF file"), warnings.catch_warnings():
        # edfio only warns of a short file, and then overwrites the count that shows it.
        warnings.filterwarnings("ignore", "Incomplete data record|EDF header indicates")
        if header[:8].strip() != b"0":
            raise ValueError("it does not start with EDF's version number")
        claimed = int(header[_RECORD_COUNT_FIELD])
        edf = edfio.read_edf(file, lazy_load_data=True, header_encoding="latin-1")
    if edf.num_data_records < max(claimed, 1):
        raise ValueError(
            f"{file} is truncated: it holds {edf.num_data_records:,} data records, and its header "
            f"claims {claimed:,}. Copy or export it again."
        )
    return edf


def read_edf_marks(file: Path, recording: Recording) -> Marks:
    """Read the annotations of ``recording``, from its own file or from one beside it."""
    if isinstance(recording, EDFRecording) and str(file) != recording.path:
        start = EDFRecording(file).start_time
        if start != recording.start_time:
            raise ValueError(
                f"{file} starts at {start} and {recording.path} at {recording.start_time}, so "
                "their times may not agree. Give both one start, or pass a table of events."
            )
    edf = _open(file)
    with parsing(file, "an EDF+ file"):
        annotations = edf.annotations
    notes = np.array([mark.text.strip() for mark in annotations], dtype=object)
    return Marks(
        onsets=np.array([mark.onset for mark in annotations], dtype=float),
        durations=np.array([mark.duration or 0 for mark in annotations], dtype=float),
        symbols=notes,
        notes=notes,
        resolution=0.0,
    )
