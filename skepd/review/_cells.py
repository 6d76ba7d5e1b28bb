"""A column's values as a person would write them. Keys are made from ``as_text``, not from this."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from skepd.review._format import as_text

_LONGEST_TEXT = 5_000
_MIDNIGHT = re.compile(r"(\d{4}-\d\d-\d\d)[ T]00:00:00(\.0+)?(\+00:00)?")
_LONG_DECIMAL = re.compile(r"-?(?=[\d.]{14})\d+\.\d+(e[-+]\d\d)?")


def shown_cells(values: Iterable[Any]) -> list[str]:
    return tidied([_shown(value) for value in values])


def tidied(cells: list[str]) -> list[str]:
    """Without the digits and times of day that only a file's format has added."""
    # Among other times of day, midnight is a time too.
    if all(_MIDNIGHT.fullmatch(cell) for cell in cells if cell):
        return [cell[:10] for cell in cells]
    return list(map(_as_single, cells))


def _shown(value: Any) -> str:
    is_fraction = isinstance(value, float | np.floating) and np.isfinite(value) and value % 1
    text = f"{value:.7g}" if is_fraction and abs(value) < 1e6 else as_text(value)
    if len(text) > _LONGEST_TEXT:
        return f"{text[:_LONGEST_TEXT]}… ({len(text) - _LONGEST_TEXT:,} more characters)"
    return text


def _as_single(text: str) -> str:
    """As text, a 32-bit 4.9 has become 4.900000095367432."""
    if _LONG_DECIMAL.fullmatch(text) and abs(float(text)) < 1e38:
        single = np.float32(text)
        return str(single) if repr(float(single)) == text else text
    return text
