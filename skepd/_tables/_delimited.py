"""The rows of a CSV or TSV file."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

from skepd._tables._header import HEADER_WITHIN, Row, counts_named
from skepd._tables._text import opened_text
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning

_SEPARATORS = ",;\t|"
_EXCELS_HINT = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_LONGEST_CELL = 2**31 - 1
_OTHER_ENCODING = (
    "Save it as 'CSV UTF-8', or name its encoding, such as cp1252 for Excel's plain CSV or utf-16 "
    "for its 'Unicode Text'."
)
_QUOTING = 'Put the whole cell in quotes, and double those inside it: "a ""quoted"" word".'


@contextmanager
def delimited_rows(
    path: Path, columns: Sequence[str], encoding: str | None, errors: str
) -> Iterator[tuple[Iterator[Row], str, bool]]:
    """The rows, what separates their cells, and whether quotation marks are mere text."""
    usual_limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        with opened_text(path, encoding, errors, _OTHER_ENCODING) as stream:
            hint = _EXCELS_HINT.fullmatch(stream.readline().lstrip("\ufeff").rstrip("\r\n"))
            separator = hint[1] if hint else _likeliest_separator(stream, columns)
            first, last = _swallowed_rows(stream, separator)
            # Many programs write TSV without quoting. With commas, two such lines may be chance.
            is_raw = separator == "\t" and last > first
            if not is_raw and first + 1 < last < math.inf:
                raise ValueError(
                    f"{path}, line {first}: a quotation mark opens a cell, and one on line {last} "
                    f"ends it, but those lines look like rows of their own. {_QUOTING}"
                )
            if not is_raw and last == first + 1:
                warn(
                    f"{path}, line {first}: quotation marks join it to the next, so they count as "
                    f"one row. If they are two: {_QUOTING}",
                    ReviewWarning,
                )
            rows = _rows(stream, separator, is_raw, path)
            yield islice(rows, bool(hint), None), separator, is_raw
    finally:
        csv.field_size_limit(usual_limit)


def _lines(stream: TextIO) -> Iterator[str]:
    stream.seek(0)
    yield stream.readline().lstrip("\ufeff")
    yield from iter(stream.readline, "")


def _swallowed_rows(stream: TextIO, separator: str) -> tuple[int, float]:
    """The first and last line of the longest quoted cell, if all such lines look like whole rows.

    The last is infinite where the quotes do not end.
    """
    widths, has_open_quotes = [], separator == "\t"
    for line in _lines(stream):
        widths.append(-1 if line.isspace() else line.count(separator))
        has_open_quotes = has_open_quotes or line.count('"') % 2 == 1
    found = Counter(width for width in widths if width > 0).most_common(1)
    if not found or not has_open_quotes:
        return 0, 0

    def are_rows(some: list[int]) -> bool:
        """A few may be shorter, since some programs leave out the empty cells at a row's end."""
        filled = [width for width in some if width >= 0]
        least = 0.7 if separator == "\t" else 0.9  # texts seldom hold tabs, but often commas
        return filled.count(found[0][0]) >= least * len(filled)

    done, longest = 0, (0, 0)
    reader = csv.reader(_lines(stream), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for _ in reader:
            if reader.line_num > done + 1:
                if not are_rows(widths[done : reader.line_num]):
                    return 0, 0
                longest = max(longest, (done + 1, reader.line_num), key=lambda at: at[1] - at[0])
            done = reader.line_num
    except csv.Error:
        return (done + 1, math.inf) if are_rows(widths[done:]) else (0, 0)
    return longest


def _rows(stream: TextIO, separator: str, is_raw: bool, path: Path) -> Iterator[Row]:
    # Without strict, a stray quotation mark swallows the rows below it.
    reader = csv.reader(
        _lines(stream),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_NONE if is_raw else csv.QUOTE_MINIMAL,
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line}: a quotation mark opens a cell but does not end it. {_QUOTING}"
        ) from error


def _likeliest_separator(stream: TextIO, columns: Sequence[str]) -> str:
    """The one that uncovers the columns' names, or else cuts the most rows to one width."""

    def merit(separator: str) -> tuple[int, int, int]:
        lines = islice(_lines(stream), 4 * HEADER_WITHIN)
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        width, n_rows = widths.most_common(1)[0] if widths else (1, 0)
        named = counts_named(rows, columns)
        headers = (cells for cells, count in zip(rows, named, strict=True) if count == max(named))
        # A table of one column was saved with a separator that none of its cells leaves unquoted.
        is_one_column = max(named) > 0 and all(len(cells) == 1 for cells in headers)
        return max(named), -widths.total() if is_one_column else n_rows, width

    return max(_SEPARATORS, key=merit)
