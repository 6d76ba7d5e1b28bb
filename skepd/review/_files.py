"""Writing files so that a failure leaves the old ones as they were."""

import csv
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from skepd._tables import escape_formula


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write to, which becomes ``path`` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".skepd-") as folder:
        draft = Path(folder) / path.name
        yield draft
        draft.replace(path)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    # Excel needs the byte-order mark to read UTF-8. LibreOffice cuts unquoted text at semicolons.
    table.map(escape_formula).rename(columns=escape_formula).to_csv(
        path,
        index=False,
        encoding="utf-8-sig",
        errors="replace",
        quoting=csv.QUOTE_NONNUMERIC,
        lineterminator="\n",
    )
