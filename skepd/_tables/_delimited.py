"""The rows of a CSV or TSV file."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

from skepd._tables._header import HEADER_WITHIN, Row, count_named

_SEPARATORS = ",;\t|"
_EXCELS_HINT = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)
_LONGEST_CELL = 2**31 - 1


@contextmanager
def delimited_rows(
    path: Path, columns: Sequence[str], encoding: str | None, errors: str
) -> Iterator[tuple[Iterator[Row], str]]:
    """The rows, and what separates their cells."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    usual_limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        with opener(path, "rt", encoding=encoding or "utf-8", errors=errors, newline="") as stream:
            hint = _EXCELS_HINT.fullmatch(stream.readline().lstrip("\ufeff").rstrip("\r\n"))
            separator = hint[1] if hint else _likeliest_separator(stream, columns)
            yield islice(_rows(stream, separator, path), bool(hint), None), separator
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text. Save it as 'CSV UTF-8', or name its "
            "encoding, such as cp1252 for Excel's plain CSV or utf-16 for its 'Unicode Text'."
        ) from error
    except (gzip.BadGzipFile, EOFError) as error:
        raise ValueError(f"{path} cannot be unpacked ({error}). Copy it again.") from error
    finally:
        csv.field_size_limit(usual_limit)


def _lines(stream: TextIO) -> Iterator[str]:
    stream.seek(0)
    yield stream.readline().lstrip("\ufeff")
    yield from iter(stream.readline, "")


def _rows(stream: TextIO, separator: str, path: Path) -> Iterator[Row]:
    # Without strict, a stray quotation mark swallows the rows below it.
    reader = csv.reader(_lines(stream), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line}: a quotation mark opens a cell but does not end it. Put the "
            'whole cell in quotes, and double those inside it: "a ""quoted"" word".'
        ) from error


def _likeliest_separator(stream: TextIO, columns: Sequence[str]) -> str:
    """The one that uncovers the columns' names, or else cuts the most rows to one width."""

    def merit(separator: str) -> tuple[int, int, int]:
        lines = islice(_lines(stream), 4 * HEADER_WITHIN)
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        width, n_rows = widths.most_common(1)[0] if widths else (1, 0)
        return max(count_named(cells, columns) for cells in rows), n_rows, width

    return max(_SEPARATORS, key=merit)
