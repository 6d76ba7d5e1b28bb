"""The rows of a workbook, as text."""

import datetime
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from skepd._extras import needs_extra
from skepd._tables._header import HEADER_WITHIN, Row, count_named
from skepd._warnings import filtering

_PADDED_WITH_ZEROS = re.compile("00+")


@contextmanager
def workbook_rows(
    path: Path, columns: Sequence[str], sheet: str | None
) -> Iterator[tuple[Iterator[Row], str]]:
    """The rows, and the name of their sheet."""
    with needs_extra("review"):
        import openpyxl

    # Its warnings are about styles and drop-downs that would be lost on saving, which we never do.
    with path.open("rb") as stream, filtering("ignore", module="openpyxl"):
        try:
            with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
                chosen = _choose_sheet(book.worksheets, columns, sheet, path)
                yield _rows(chosen), chosen.title
        except (BadZipFile, KeyError, SyntaxError) as error:  # XML parsers raise the last
            raise ValueError(
                f"{path} is damaged, has a password, or is no workbook. Open it in a spreadsheet, "
                "and save it as .xlsx without a password."
            ) from error


def _choose_sheet(sheets: list[Any], columns: Sequence[str], name: str | None, path: Path) -> Any:
    if name is not None:
        titles = [sheet.title for sheet in sheets]
        if name not in titles:
            raise ValueError(f"{path} has no sheet {name!r}. Its sheets are {titles}.")
        return sheets[titles.index(name)]

    def n_named(sheet: Any) -> int:
        top = islice(_rows(sheet), HEADER_WITHIN)
        return max((count_named(cells, columns) for _, cells in top if any(cells)), default=-1)

    counts = {sheet: n_named(sheet) for sheet in sheets if sheet.sheet_state == "visible"}
    best = [sheet for sheet, count in counts.items() if count == max(counts.values())]
    if len(best) > 1 and counts[best[0]] > 0:
        raise ValueError(
            f"{path} has such a table on several sheets: {[sheet.title for sheet in best]}. "
            "Name the sheet to read, or save it as a file of its own."
        )
    return next(iter(best), sheets[0])


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs store a wrong size, which would cut the table short
    for line, cells in enumerate(sheet.iter_rows(), start=1):
        yield line, [_text(cell) for cell in cells]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return value.replace("_x000D_", "\r")  # how Excel stores a carriage return
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    if isinstance(value, int | float) and value % 1 == 0 and abs(value) < 1e16:
        is_padded = _PADDED_WITH_ZEROS.fullmatch(cell.number_format or "")
        return str(int(value)).zfill(len(cell.number_format) if is_padded else 0)
    return str(value)
