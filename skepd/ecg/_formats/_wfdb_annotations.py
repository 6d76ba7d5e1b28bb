"""WFDB annotation files."""

import re
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from skepd._extras import needs_extra
from skepd.ecg._formats._marks import Marks, objects
from skepd.ecg._formats._recording import Recording, parsing

# wfdb never returns from a file that opens with a "## " note that it does not expect.
_HEADING = re.compile(rb"(?<=\xfc##) (?!annotation type definitions|end of definitions)")
_RATE_NOTE = re.compile(rb"(\xfc##)\x01(?=time resolution: \d)")
_DISK_BLOCK = 1024
_MOST_OF_THE_NIGHT = 0.9
# A note is at most 255 bytes of Latin-1, and "None" is how some writers spell an absent one.
_NOTE = re.compile(r"(?!None$)[ -~\xa1-\xff]{1,255}")


def read_wfdb_marks(file: Path, recording: Recording | None, encoding: str | None) -> list[Marks]:
    content = file.read_bytes()
    # Old writers fill the last block with zeros. Any others are from a copy that broke off.
    padding = _DISK_BLOCK if len(content) % _DISK_BLOCK == 0 else 16
    is_zeroed = bytes(16) in content.rstrip(b"\0") or content.endswith(bytes(padding))
    if is_zeroed or len(content) % 2 or not content.endswith(b"\0\0"):
        raise ValueError(
            f"{file} is truncated, has a run of zeros, or is not a WFDB annotation file, so marks "
            "may be missing. Compare it with the original."
        )
    with parsing(file, "a WFDB annotation file"):
        samples, notes, symbols, rate, signs = _decoded(content, encoding or "latin-1")
    rate = rate or (_records_rate(file, recording, samples[-1]) if len(samples) else 1)
    onsets, durations = samples / rate, np.zeros(len(samples))
    marks = Marks(str(file), "wfdb", onsets, durations, notes, symbols, resolution=1 / rate)
    return [marks._replace(signs=signs)]


# wfdb takes a tenth of a second over a night's beats, which listing and every fold ask for.
@lru_cache(maxsize=128)
def _decoded(
    content: bytes, encoding: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, frozenset[int]]:
    """The marks' samples in order, notes and symbols, the stated rate or 0, and the signs."""
    with needs_extra("ecg"):
        import wfdb

    plain = _HEADING.sub(lambda space: b" " if space.start() % 2 else b"\x01", content)
    # From a copy, for which wfdb finds no header whose rate it could misread.
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "copy.ann").write_bytes(_RATE_NOTE.sub(rb"\1 ", plain, count=1))
        marks = wfdb.rdann(str(Path(scratch, "copy")), "ann")
    order = np.argsort(marks.sample, kind="stable")
    clean = {note: _clean_note(note, encoding) for note in set(marks.aux_note)}
    symbols = np.array([one if isinstance(one, str) else "" for one in marks.symbol], str)
    notes = objects(map(clean.get, marks.aux_note))
    signs = frozenset(marks.num.tolist())
    return marks.sample[order], notes[order], symbols[order], marks.fs or 0, signs


def _clean_note(note: str, encoding: str) -> str:
    text = note.partition("\0")[0].replace("##\x01", "## ")
    return "" if note == "None" else text.encode("latin-1").decode(encoding, "replace").strip()


def _records_rate(file: Path, recording: Recording | None, last_sample: int) -> float:
    """An EDF file has a rate for each channel: the marks count in the one by which they fill it."""
    if recording is None:
        raise FileNotFoundError(
            f"{file} states no sampling rate, so its record must lie beside it. Put the header "
            "or the EDF file there."
        )
    rates = recording.annotation_rates or [recording.frame_rate]
    shares = {rate: last_sample / rate / (recording.seconds or np.inf) for rate in rates}
    possible = [rate for rate in rates if shares[rate] <= 1 / _MOST_OF_THE_NIGHT]
    filling = [rate for rate in possible if shares[rate] >= _MOST_OF_THE_NIGHT]
    if len(possible) > 1 and len(filling) != 1 and last_sample:
        raise ValueError(
            f"{file} states no sampling rate, and {recording.path} has channels at {possible} Hz. "
            "Write the marks again with their rate, as in wfdb.wrann(..., fs=...)."
        )
    return (filling or possible or rates)[0]


def wfdb_annotation_file(rows: pd.DataFrame, recording: Recording, sign: int) -> bytes:
    with needs_extra("ecg"):
        import wfdb

    notes = [str(label) for label in rows["label"]]
    for note in set(notes):
        if not _NOTE.fullmatch(note) or note != note.strip():
            raise ValueError(
                f"A WFDB note cannot hold the label {note!r}. Rename it, or export as CSV."
            )
    if not notes:
        return b"\0\0"  # only the end mark, which wfdb reads but will not write
    samples = rows["start_seconds"].to_numpy() * recording.frame_rate
    # Windows that start between two samples need a finer clock than the record's.
    on_samples = np.allclose(samples, np.rint(samples), rtol=0, atol=1e-4)
    rate = recording.frame_rate if on_samples else 1000
    with tempfile.TemporaryDirectory() as scratch:
        # "+" marks a change of state. A comment mark at sample 0 would not be read back.
        wfdb.wrann(
            "draft",
            "ann",
            np.rint(rows["start_seconds"].to_numpy() * rate).astype(np.int64),
            symbol=["+"] * len(notes),
            num=np.full(len(notes), sign),
            aux_note=notes,
            fs=rate,
            write_dir=scratch,
        )
        return Path(scratch, "draft.ann").read_bytes()
