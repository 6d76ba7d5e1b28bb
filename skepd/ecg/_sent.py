"""The note beside an exported annotation file, of what it held when it went to the scorer.

A mark has no place for an answer, so only this tells the scorer's changes from our suggestions.
"""

import json
import re
import zlib
from pathlib import Path

import pandas as pd

from skepd.ecg._formats._recording import parsing

DEFAULT_EXTENSION = "epd"
SUFFIX = ".sent"
DRAW = "skepd_draw"  # how the window was drawn for a batch, if it was
_SIGNS = 127  # WFDB has room for no more, in the field num of each mark


def note_file(export: Path) -> Path:
    return export.with_name(export.name + SUFFIX)


def is_export(file: Path) -> bool:
    return note_file(file).is_file() or f".{DEFAULT_EXTENSION}" in file.suffixes


def endings_of_exports(files: list[Path]) -> tuple[str, ...]:
    """Such as .epd.edf, by the notes among these files."""
    exports = (file.stem for file in files if file.suffix == SUFFIX)
    return tuple({found[0] for name in exports if (found := re.search(r"\.\w+(\.edf)?$", name))})


def note_of(rows: pd.DataFrame) -> tuple[bytes, int]:
    """With its sign, which the export carries too, so that no other round's note passes for it."""
    marks = zip(
        rows["start_seconds"], rows["duration_seconds"], map(str, rows["label"]), strict=True
    )
    note = {"marks": list(marks)} | ({"draws": rows[DRAW].tolist()} if DRAW in rows else {})
    sign = 1 + zlib.crc32(json.dumps(note).encode()) % _SIGNS
    return json.dumps(note | {"sign": sign}).encode(), sign


def read_note(file: Path) -> pd.DataFrame:
    """The marks, with the sign in ``attrs``. The notes of 0.2.0 have 0."""
    advice = "Export the same labels again, to another folder, and copy this file from there."
    with parsing(file, "a note of export_labels", advice):
        note = json.loads(file.read_bytes())
        marks = pd.DataFrame(note["marks"], columns=["onset", "duration", "label"])
        marks.attrs["sign"] = note.get("sign", 0)
        return marks.assign(**{DRAW: note.get("draws", "")})
