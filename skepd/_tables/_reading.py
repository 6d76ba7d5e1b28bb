"""From a file of any of the formats to one DataFrame."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from skepd._compat import SharedTuple
from skepd._extras import needs_extra
from skepd._tables._delimited import delimited_rows
from skepd._tables._formulas import unescape_formula
from skepd._tables._header import HEADER_WITHIN, Row, header_position
from skepd._tables._workbook import workbook_rows

_OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".numbers", ".sav", ".dta", ".json", ".jsonl", ".zip"}


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Sequence[str] = (),
    encoding: str | None = None,
    encoding_errors: str = "strict",
    sheet: str | None = None,
    max_cells: int | None = None,
) -> pd.DataFrame:
    """Read CSV, TSV (either may be gzipped), a workbook or Parquet, by the file's suffix.

    Parameters
    ----------
    path : str or path
    columns : sequence of str, default=()
        Names, in any case, that mark the header row, the separator and a workbook's sheet. The
        table need not have them all, so the caller checks, as with ``find_column``.
    encoding, encoding_errors : str
        As in ``open``. None is UTF-8. A byte-order mark is dropped.
    sheet : str, default=None
        The sheet of a workbook. None takes the visible one that has the columns.
    max_cells : int, default=None
        A larger table is refused as soon as that shows.

    Returns
    -------
    table : DataFrame
        Text cells without their padding, "" where empty, indexed by their line in the file. Empty
        rows are dropped, and a column without a name is called "column 3". Names may repeat.
        A workbook's dates read as 2024-01-31 or 2024-01-31 22:30:00, and its times as 22:30:00.
        Parquet keeps its types, and counts its rows from 1. ``attrs["decimal_commas"]`` says
        whether a comma in a number may be a decimal mark, and ``attrs["row_word"]`` whether a
        message should call an index entry a "line" or a "row". The other ``attrs`` say where the
        cells lie in the file, for ``copy_with_cells``.
    """
    file = Path(path).expanduser()
    suffix = file.suffix.lower()
    if file.is_dir():
        raise ValueError(f"{file} is a folder. Name the table's file.")
    if suffix in _OTHER_FORMATS:
        raise ValueError(f"{file}: {suffix} files cannot be read. Save it as .xlsx or 'CSV UTF-8'.")
    if suffix in (".parquet", ".pq"):
        table = _parquet(file, max_cells)
        table.attrs = {"decimal_commas": False, "row_word": "row", "format": "parquet"}
    elif suffix in (".xlsx", ".xlsm"):
        with workbook_rows(file, columns, sheet) as (rows, title):
            table = _under_header(rows, columns, file, max_cells, is_delimited=False)
        table.attrs |= {"decimal_commas": True, "row_word": "row"}
        table.attrs |= {"format": "workbook", "sheet": title}
    else:
        with delimited_rows(file, columns, encoding, encoding_errors) as (rows, separator):
            table = _under_header(rows, columns, file, max_cells, is_delimited=True)
        table.attrs |= {"decimal_commas": separator != ",", "row_word": "line"}
        table.attrs |= {"format": "delimited", "separator": separator, "encoding": encoding}
    return table


def _under_header(
    rows: Iterator[Row],
    columns: Sequence[str],
    file: Path,
    max_cells: int | None,
    *,
    is_delimited: bool,
) -> pd.DataFrame:
    tidy = ((line, [_tidy(cell) for cell in cells]) for line, cells in rows)
    filled = (row for row in tidy if any(row[1]))
    top = list(islice(filled, HEADER_WITHIN))
    if not top:
        raise ValueError(f"{file} is empty. Save or export it again.")
    start = header_position(top, columns)
    names = top[start][1]
    body: dict[int, list[str]] = {}
    width = len(names)
    for line, cells in chain(top[start + 1 :], filled):
        if is_delimited and any(cells[len(names) :]):
            raise ValueError(
                f"{file}, line {line}: there are {len(cells)} cells, but the header on line "
                f"{top[start][0]} has {len(names)}. Put quotes around a cell that holds the "
                "separator, or give every column a name."
            )
        while not cells[-1]:
            cells.pop()
        body[line], width = cells, max(width, len(cells))
        _check_size(len(body), width, max_cells, file)
    for cells in (names, *body.values()):
        cells += [""] * (width - len(cells))
    table = pd.DataFrame(list(body.values()), list(body), range(width), dtype=object)
    kept = [at for at, name in enumerate(names) if name or table[at].ne("").any()]
    table = table[kept].set_axis([names[at] or f"column {at + 1}" for at in kept], axis=1)
    table.attrs["positions"] = SharedTuple(kept)
    return table


def _tidy(cell: str) -> str:
    return unescape_formula(cell.strip().strip("\0").strip())


def _parquet(file: Path, max_cells: int | None) -> pd.DataFrame:
    with needs_extra("review"):
        import pyarrow
        from pyarrow import parquet

    with file.open("rb") as stream:
        try:
            stored = parquet.ParquetFile(stream)
            _check_size(stored.metadata.num_rows, stored.metadata.num_columns, max_cells, file)
            table = stored.read().to_pandas(integer_object_nulls=True)
        except (pyarrow.ArrowException, OSError) as error:
            raise ValueError(f"{file} is damaged, or is not Parquet. Export it again.") from error
    is_named = [name is not None and name not in table for name in table.index.names]
    table = table.reset_index(drop=not all(is_named))
    table.index += 1
    return table.set_axis([str(name).strip() for name in table.columns], axis=1)


def _check_size(n_rows: int, n_columns: int, max_cells: int | None, file: Path) -> None:
    if max_cells is not None and n_rows * n_columns > max_cells:
        raise ValueError(
            f"{file} is over the limit of {max_cells:,} cells (rows times columns). Remove the "
            "columns that are not needed, or split it by rows."
        )
