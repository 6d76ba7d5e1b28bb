"""Changing cells of a CSV or TSV file in its text, since a CSV writer would restyle them all."""

import gzip
import re
from collections.abc import Mapping
from pathlib import Path

from skepd._tables._formulas import escape_formula
from skepd._tables._text import is_packed, keeping_the_mark

_LINE_END = re.compile(r"\r\n?|\n")


def edit_delimited(
    source: Path,
    target: Path,
    separator: str,
    is_raw: bool,
    encoding: str | None,
    position: int,
    texts: Mapping[int, str],
    models: Mapping[str, int],
) -> None:
    stored = gzip.decompress(source.read_bytes()) if is_packed(source) else source.read_bytes()
    codec = keeping_the_mark(encoding, source)
    whole = stored.decode(codec)
    starts = [0, 0, *(end.end() for end in _LINE_END.finditer(whole))]  # lines count from 1
    # A cell as the csv module cuts it, after the spaces that it skips.
    quoted = "" if is_raw else '"[^"]*(?:""[^"]*)*"|'
    cell = re.compile(rf" *({quoted}[^{re.escape(separator)}\r\n]*)")

    def find(line: int) -> tuple[int, int, int]:
        """Where the cell starts and ends, and how many separators a short line lacks before it."""
        at = starts[line]
        for n_lacking in range(position, -1, -1):
            match = cell.match(whole, at)
            assert match is not None
            if n_lacking and not whole.startswith(separator, match.end()):
                return match.end(), match.end(), n_lacking
            at = match.end() + 1
        assert match is not None
        return *match.span(1), 0

    spelled = {text: whole[slice(*find(line)[:2])] for text, line in models.items()}
    pieces, done = [], 0
    for line, text in sorted(texts.items()):
        start, end, n_lacking = find(line)
        new = _cell(text, spelled.get(text), whole[start:end], separator)
        new = spelled.get(text, str(escape_formula(text))) if is_raw else new
        pieces += [whole[done:start], separator * n_lacking, new]
        done = end
    try:
        edited = "".join([*pieces, whole[done:]]).encode(codec)
    except UnicodeEncodeError as error:
        raise ValueError(
            f"{source} is in {encoding}, which has no letter {error.object[error.start]!r} for the "
            "new class. Save it as 'CSV UTF-8', or name the class otherwise."
        ) from None
    target.write_bytes(gzip.compress(edited, 6, mtime=0) if is_packed(source) else edited)


def _cell(text: str, model: str | None, old: str, separator: str) -> str:
    """In quotes if the old cell had them, or if it needs them."""
    if model is None:
        value = str(escape_formula(text))
    else:
        value = (model[1:-1].replace('""', '"') if model.startswith('"') else model).strip()
    if model is not None and not model.startswith('"'):
        needs_quotes = False
    else:
        needs_quotes = any(mark in value for mark in (separator, '"', "\r", "\n"))
    if needs_quotes or (old or model or "").startswith('"'):
        return '"' + value.replace('"', '""') + '"'
    return value + old[len(old.rstrip()) :]
