"""A copy of a user's file in which some cells of one column are changed, and nothing else."""

import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skepd._tables._edit_delimited import edit_delimited
from skepd._tables._edit_json import edit_json
from skepd._tables._edit_parquet import edit_parquet
from skepd._tables._edit_workbook import edit_workbook


@dataclass(frozen=True)
class ColumnInFile:
    file: Path
    name: str
    position: int  # among the table's columns
    layout: dict[str, Any]  # the attrs of read_table


def copy_with_cells(
    column: ColumnInFile,
    target: Path,
    texts: Mapping[int, str],
    models: Mapping[str, int],
    unread: Collection[int] = (),
) -> None:
    """``texts`` are the new cells, by their line. ``models`` gives a line that holds such a text
    already, and whose cell is copied, so that the new one is stored as the file stores it.
    The ``unread`` lines held no label, so their format, such as a date's, is not kept."""
    source, layout = column.file, column.layout
    if not texts:
        shutil.copyfile(source, target)
    elif layout["format"] == "parquet":
        key, names = layout["paths"][column.position], layout["classes"].get(column.name, [])
        edit_parquet(source, target, key, names, texts, models)
    elif layout["format"] == "json":
        key = layout["paths"][column.position]
        edit_json(source, target, layout["encoding"], key, texts, models)
    elif layout["format"] == "workbook":
        position = layout["positions"][column.position]
        sheet = layout["sheet"], layout["merges"]
        edit_workbook(source, target, *sheet, position, texts, models, unread)
    else:
        position = layout["positions"][column.position]
        dialect = layout["separator"], layout["is_raw"], layout["encoding"]
        edit_delimited(source, target, *dialect, position, texts, models)
