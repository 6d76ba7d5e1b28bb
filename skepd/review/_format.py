"""The format of a review sheet. Users keep their sheets, so every release must read this one.

A row's key is "k1-", a digest of its id, "-" and a digest of its given label. No spreadsheet
takes that for a number, a date or a formula. Another recipe needs another prefix.
"""

import hashlib
import re
from typing import Any

import numpy as np
import pandas as pd

from skepd._tables import loose_spelling

KEY = "skepd_key"
ANSWER = "answer"
NOT_SURE = "?"
VERDICT = ["given_label", "suggested_label", "label_quality"]
ALTERNATIVE = "alternative_label"  # older tables and sheets lack it
KEY_PATTERN = re.compile(r"k1-([0-9a-f]{16})-([0-9a-f]{4})")
_RESERVED = [KEY, ANSWER, *VERDICT, ALTERNATIVE, "corrected_label", "is_issue", "is_verified"]


def as_text(value: Any) -> str:
    """A gap is empty, and 7.0 is 7, since a gap elsewhere turns a column's integers to floats."""
    if isinstance(value, str):
        return str(value)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if is_whole and abs(float(value)) < 1e16 else value)


def id_texts(name: Any) -> list[str]:
    """An entry of an index, as a text for each level."""
    return [as_text(part) for part in name] if isinstance(name, tuple) else [as_text(name)]


def id_digest(texts: list[str]) -> str:
    return _digest("\x1f".join(texts))[:16]


def label_digest(label: Any) -> str:
    return _digest(loose_spelling(as_text(label)))[:4]


def row_keys(issues: pd.DataFrame) -> list[str]:
    pairs = zip(issues.index, issues["given_label"].tolist(), strict=True)
    return [f"k1-{id_digest(id_texts(name))}-{label_digest(label)}" for name, label in pairs]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def id_columns(index: pd.Index) -> list[str]:
    unnamed = ["row"] if index.nlevels == 1 else [f"level_{at}" for at in range(index.nlevels)]
    names = [unnamed[at] if name is None else str(name) for at, name in enumerate(index.names)]
    return free_names(names, [], "id")


def free_names(names: list[str], taken: list[str], mark: str) -> list[str]:
    """The names, marked where they would be mistaken for a column of ours or an earlier one."""
    seen, free = set(map(loose_spelling, _RESERVED + taken)), []
    for name in names:
        while loose_spelling(name) in seen or name in free:
            name = f"{name} ({mark})"
        free.append(name)
    return free


def id_table(index: pd.Index) -> pd.DataFrame:
    levels = (index.get_level_values(at).tolist() for at in range(index.nlevels))
    texts = ([as_text(part) for part in level] for level in levels)
    return pd.DataFrame(dict(zip(id_columns(index), texts, strict=True)), dtype=object)
