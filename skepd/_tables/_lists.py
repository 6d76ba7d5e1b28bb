"""A value of JSON, or a list of Parquet, as the text of a cell."""

import json
import re
from typing import Any

_NUMBERS = re.compile(r"[-+\d.eE, ]+")
_QUOTED_NUMBER = re.compile(r'"(-?\d[-+\d.eE]*)"')


def is_several(value: Any) -> bool:
    return type(value) is list and (len(value) > 1 or any(map(is_several, value)))


def cell_text(value: Any) -> str:
    """A list of one item is that item, since many tools store a label so."""
    while type(value) is list and len(value) < 2:
        value = value[0] if value else None
    if value is None or type(value) is str:
        return value or ""
    if type(value) is list and set(map(type, value)) == {str}:
        items = ", ".join(value)
        if _NUMBERS.fullmatch(items):  # an embedding, which the line below is slow on
            return f"[{items}]"
    return _QUOTED_NUMBER.sub(r"\1", json.dumps(value, ensure_ascii=False, default=str))
