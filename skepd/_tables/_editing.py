"""A copy of a user's file in which some cells of one column are changed, and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from skepd._tables._edit_delimited import edit_delimited
from skepd._tables._edit_parquet import edit_parquet
from skepd._tables._edit_workbook import edit_workbook


@dataclass(frozen=True)
class ColumnInFile:
    file: Path
    name: str
    position: int  # among the table's columns
    layout: dict[str, Any]  # the attrs of read_table


def locate_column(table: pd.DataFrame, name: str, file: Path) -> ColumnInFile:
    """``table`` is as ``read_table`` gave it."""
    return ColumnInFile(file, name, list(table).index(name), dict(table.attrs))


def copy_with_cells(
    column: ColumnInFile, target: Path, texts: Mapping[int, str], models: Mapping[str, int]
) -> None:
    """``texts`` are the new cells, by their line. ``models`` gives a line that holds such a text
    already, and whose cell is copied, so that the new one is stored as the file stores it."""
    source, layout = column.file, column.layout
    if not texts:
        target.write_bytes(source.read_bytes())
    elif layout["format"] == "parquet":
        edit_parquet(source, target, column.name, texts, models)
    elif layout["format"] == "workbook":
        position = layout["positions"][column.position]
        edit_workbook(source, target, layout["sheet"], position, texts, models)
    else:
        position = layout["positions"][column.position]
        dialect = layout["separator"], layout["encoding"]
        edit_delimited(source, target, *dialect, position, texts, models)
