"""From the cells of a label column to labels, in whichever shape a tool has stored them."""

import ast
import re
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from skepd._command._console import listed, warn
from skepd._command._rows import as_texts
from skepd._tables import loose_spelling
from skepd._tables._numbers import number_spelling

_NO_LABEL = re.compile(r"|\?|#n/a|#[a-z/0]+[!?]")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0")
# Of names only, since [0, 10] may be a class. The last is how Label Studio writes several.
_PRINTED_LIST = re.compile(r"""\[(|["'].*["'])\]|\{"choices": *(\[.*\])\}""", re.DOTALL)


def label_texts(table: pd.DataFrame, name: str, layout: dict[str, Any], place: str) -> pd.Series:
    """Each line's label as it is spelled there."""
    for column, line in layout["several"].items():
        if column in (name, f"{name}.choices"):
            _refuse_several(name, f"{place} {line}")
    cells = as_texts(table[name]).astype(object)
    inner = [each for each in table if each.startswith(f"{name}.") and layout["format"] == "json"]
    if inner and (is_record := cells.eq("") & table[inner].ne("").any(axis=1)).any():
        raise ValueError(
            f"{place} {is_record.idxmax()}: {name!r} is a record, but elsewhere a plain label. "
            "Store all labels alike."
        )
    names, meant = layout["classes"].get(name), {}
    for line, cell in cells.drop_duplicates().items():
        if names and cell:
            if not -1 <= int(cell) < len(names):
                raise ValueError(
                    f"{place} {line}: {name!r} is {cell}, but its schema names only {len(names)} "
                    "classes. Mend that number, or the ClassLabel."
                )
            meant[cell] = "" if cell == "-1" else names[int(cell)]
        elif len(items := _items(cell)) > 1:
            _refuse_several(name, f"{place} {line}")
        else:
            meant[cell] = "".join(items)
    return cells.map(meant).astype(object)


def _items(cell: str) -> list[str]:
    if found := _PRINTED_LIST.fullmatch(cell):
        try:  # NumPy prints no commas
            items = ast.literal_eval(re.sub(r"'\s+'", "', '", found[2] or cell))
            return [str(item).strip() for item in items]
        except (ValueError, SyntaxError):
            pass
    return [cell]


def _refuse_several(name: str, place: str) -> NoReturn:
    raise ValueError(
        f"{place}: {name!r} holds several labels, and the command audits one for each row. Keep "
        "one, or give each class a column of yes and no, and audit those in turn."
    )


def labels_of(texts: pd.Series) -> pd.Series:
    """NaN where there is none."""
    labels = in_one_spelling(texts)
    gaps = [each for each in labels.unique() if _NO_LABEL.fullmatch(loose_spelling(each))]
    return labels.where(~labels.isin(gaps), np.nan)


def plain_spelling(cell: str) -> str:
    whole = _WHOLE_NUMBER.fullmatch(cell)
    return whole[1] if whole else number_spelling(cell)


def in_one_spelling(cells: pd.Series) -> pd.Series:
    """Values that differ only in case or spacing take the commonest of their spellings."""
    usual: dict[str, str] = {}
    spelling = {}
    for cell in cells.value_counts(sort=False).sort_values(ascending=False, kind="stable").index:
        spelling[cell] = usual.setdefault(plain_spelling(cell), cell)
    if merged := [f"{old!r} as {new!r}" for old, new in spelling.items() if old != new]:
        warn(
            f"In {cells.name!r}, read {listed(merged)}. If those mean different "
            "things, they are now mixed up: rename them to differ by more than case or spacing."
        )
    return cells.map(spelling).astype(object)
