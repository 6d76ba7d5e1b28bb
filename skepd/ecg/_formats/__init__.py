"""The file formats, a file for each, and the one table that names them."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from skepd.ecg._formats._edf import EDFRecording, is_edf
from skepd.ecg._formats._edf_annotations import edf_annotation_file, read_edf_marks
from skepd.ecg._formats._marks import Marks
from skepd.ecg._formats._recording import Recording
from skepd.ecg._formats._table import read_table_marks
from skepd.ecg._formats._wfdb import WFDBRecording
from skepd.ecg._formats._wfdb_annotations import (
    is_wfdb_annotations,
    read_wfdb_marks,
    wfdb_annotation_file,
)
from skepd.ecg._formats._xml import read_xml_marks


class Format(NamedTuple):
    scoring_suffixes: tuple[str, ...]
    read_marks: Callable[[Path, Recording | None, str | None], list[Marks]]
    write_marks: Callable[[pd.DataFrame, Recording], bytes] | None = None
    recording_suffixes: tuple[str, ...] = ()
    open_recording: Callable[[Path], Recording] | None = None


FORMATS = {
    # A WFDB annotation file's suffix is its annotator's name, and can be anything.
    "wfdb": Format((), read_wfdb_marks, wfdb_annotation_file, (".hea",), WFDBRecording),
    "edf": Format(
        (".edf", ".rec"), read_edf_marks, edf_annotation_file, (".edf", ".rec"), EDFRecording
    ),
    "xml": Format((".xml",), read_xml_marks),
    "table": Format((".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet"), read_table_marks),
}
RECORDING_OPENERS = {
    suffix: one.open_recording
    for one in FORMATS.values()
    for suffix in one.recording_suffixes
    if one.open_recording
}
SCORING_FORMATS = {suffix: name for name, one in FORMATS.items() for suffix in one.scoring_suffixes}


def is_recording_file(file: Path) -> bool:
    """Other programs write .rec files too."""
    suffix = file.suffix.lower()
    return suffix in RECORDING_OPENERS and file.is_file() and (suffix != ".rec" or is_edf(file))


def scoring_format(file: Path) -> str:
    """For a file that the user names, whatever its suffix."""
    known = SCORING_FORMATS.get(file.suffix.lower())
    return known or ("wfdb" if is_wfdb_annotations(file) else "table")
