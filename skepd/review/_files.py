"""Writing files so that a failure leaves the old ones as they were."""

import csv
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from skepd._tables import escape_formula

SCRATCH = ".skepd-"


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Not tempfile's, whose files only their owner may open on Windows, even once moved out."""
    folder = parent / f"{SCRATCH}{secrets.token_hex(6)}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write to, which becomes ``path`` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent) as folder:
        draft = folder / path.name
        yield draft
        with draft.open("r+b") as stream:
            os.fsync(stream.fileno())  # or a power cut could leave neither the old file nor this
        draft.replace(path)


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:24]


def write_csv(table: pd.DataFrame, path: Path) -> None:
    # Excel needs the byte-order mark to read UTF-8. LibreOffice cuts unquoted text at semicolons.
    escaped = table.copy()
    for at, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            escaped.isetitem(at, column.astype(object).map(escape_formula))
    escaped.rename(columns=escape_formula).to_csv(
        path,
        index=False,
        encoding="utf-8-sig",
        errors="replace",
        quoting=csv.QUOTE_NONNUMERIC,
        lineterminator="\n",
    )
