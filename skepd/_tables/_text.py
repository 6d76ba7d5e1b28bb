"""Opening a text file, which may be gzipped."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


def is_packed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def opened_text(path: Path, encoding: str | None, errors: str, advice: str) -> Iterator[TextIO]:
    """``advice`` is for a file in another encoding."""
    opener = gzip.open if is_packed(path) else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8", errors=errors, newline="") as stream:
            yield stream
    except UnicodeError as error:
        raise ValueError(f"{path} is not {encoding or 'UTF-8'} text. {advice}") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} cannot be unpacked ({error}). Copy it again.") from error


def keeping_the_mark(encoding: str | None, path: Path) -> str:
    """These codecs would drop the byte-order mark, and write one of their own choice."""
    name = codecs.lookup(encoding or "utf-8").name
    if name in ("utf-16", "utf-32"):
        with (gzip.open if is_packed(path) else open)(path, "rb") as stream:
            return f"{name}-{'le' if stream.read(2) == codecs.BOM_LE else 'be'}"
    return name.removesuffix("-sig")
