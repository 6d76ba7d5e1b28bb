"""EDF+ annotations: in a recording, or in a file of their own."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from skepd._extras import needs_extra
from skepd.ecg._formats._edf import EDFRecording, opened, start_of
from skepd.ecg._formats._marks import SHORTEST_APNEA_SECONDS, Clock, Marks, objects
from skepd.ecg._formats._recording import Recording, parsing
from skepd.ecg._vocabulary import is_apnea_or_hypopnea

# A time-stamped annotation list. edfio skips one whose text has a line feed, and reads only UTF-8.
_LIST = re.compile(rb"([+-]?\d+\.?\d*)(?:\x15(\d*\.?\d*))?\x14(.*)\x14", re.DOTALL)
_OTHER_ENCODING = 'Name its encoding, such as encoding="latin-1" or encoding="cp1252".'
# An export has its sign in the equipment code, in the header's field that names the recording.
_SIGN, _RECORDING_FIELD = re.compile(rb"\bskepd-(\d+)"), slice(88, 168)


def read_edf_marks(file: Path, recording: Recording | None, encoding: str | None) -> list[Marks]:
    edf, rows = EDFRecording(file), []
    records, start = _annotation_records(file, edf.header)
    for number, record in records:
        # A copy that broke off leaves zeros, where every record should have a time stamp.
        for content in re.split(rb"\0+", record.strip(b"\0")):
            if (parts := _LIST.fullmatch(content)) is None:
                raise ValueError(
                    f"{file}: data record {number} has an annotation that is cut short or is not "
                    f"EDF+, {content[:60]!r}, so events may be missing. Export the file again."
                )
            rows += [(float(parts[1]), float(parts[2] or 0), t) for t in parts[3].split(b"\x14")]
    # The header's clock has whole seconds, and the first record's time stamp has the rest.
    first = rows[0][0] if rows else 0
    first, start = (0, start) if edf.is_only_scoring and first >= 1 else (first, edf.start)
    with parsing(file, f"{encoding or 'UTF-8'} text", _OTHER_ENCODING):
        texts = [(at, length, raw.decode(encoding or "utf-8").strip()) for at, length, raw in rows]
    marks = [(round(at - first, 9), length, text) for at, length, text in texts if text]
    if edf.is_only_scoring and (file.stem.upper().endswith("_EVE") or "Crc16" in edf.names):
        # ResMed stamps an event when that is over, and some models give hypopneas no duration.
        for at, (end, stated, text) in enumerate(marks):
            duration = stated or SHORTEST_APNEA_SECONDS * is_apnea_or_hypopnea(text)
            marks[at] = end - duration, duration, text
    marks.sort()
    onsets, durations = np.array([mark[:2] for mark in marks], float).reshape(-1, 2).T
    notes = objects(mark[2] for mark in marks)
    signs = frozenset(map(int, _SIGN.findall(edf.header[_RECORDING_FIELD])))
    return [Marks(str(file), "edf", onsets, durations, notes, notes, start, signs=signs)]


def _annotation_records(file: Path, header: bytes) -> tuple[list[tuple[int, bytes]], Clock | None]:
    """Each data record's number and annotations, and the header's own start."""
    # Under another name, edfio shows where the annotations lie. It divides by a record's length.
    shown = (header[:244] + b"1".ljust(8) + header[252:]).replace(b"EDF Annot", b"EDF annot")
    with opened(file, shown) as edf:
        edges = np.cumsum([0, *(2 * signal.samples_per_data_record for signal in edf.signals)])
        data = np.asarray(np.memmap(file, np.uint8, "r", edf.bytes_in_header_record))
        data = data[: len(data) // edges[-1] * edges[-1]].reshape(-1, edges[-1])
        places = [at for at, label in enumerate(edf.labels) if label.startswith("EDF annot")]
        return [
            (number, row.tobytes())
            for at in places
            for number, row in enumerate(data[:, edges[at] : edges[at + 1]], 1)
            if at == places[0] or row.any()
        ], start_of(edf)


def edf_annotation_file(rows: pd.DataFrame, recording: Recording, sign: int) -> bytes:
    with needs_extra("ecg"):
        import edfio

    texts = [str(label) for label in rows["label"]]
    for text in set(texts):
        if not text or not text.isprintable() or text != text.strip():
            raise ValueError(
                f"An EDF+ annotation cannot hold the label {text!r}. Rename it, or export as CSV."
            )
    date = recording.start.date if recording.start else None
    date = date if date and 1985 <= date.year < 2085 else None  # the range of EDF's two digits
    edf = edfio.Edf(
        [],
        recording=edfio.Recording(startdate=date, equipment_code=f"skepd-{sign}"),
        starttime=recording.start.time if recording.start else None,
        annotations=map(
            edfio.EdfAnnotation, rows["start_seconds"], rows["duration_seconds"], texts
        ),
    )
    buffer = io.BytesIO()
    edf.write(buffer)
    return buffer.getvalue()
