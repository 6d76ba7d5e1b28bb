"""The format of a review sheet. Users keep their sheets, so every release must read this one.

A row's key is "k1-", a digest of its id, "-" and a digest of its given label. A key that says more
has "k2-" instead, and goes on with either or both of these. "-c" and 16 digits are the digest of
the row's content, which the command makes. "-r2-p0.0125-n4500" is how it was drawn: in round 2,
with a chance of 0.0125, from 4,500 rows. No spreadsheet takes a key for a number, a date or a
formula, as it would a column of chances. Another recipe needs another prefix.
"""

import hashlib
import re
from typing import Any

import numpy as np
import pandas as pd

from skepd._data._batches import ANSWER, NOT_DRAWN, draw_as_text, draws_in
from skepd._tables import loose_spelling

KEY = "skepd_key"
CONTENT = "skepd_content"  # a column of the command's issue table
NOT_SURE = "?"
VERDICT = ["given_label", "suggested_label", "label_quality"]
ALTERNATIVE = "alternative_label"  # older tables and sheets lack it
KEY_PATTERN = re.compile(
    r"k[12]-(?P<id>[0-9a-f]{16})-(?P<label>[0-9a-f]{4})(-c(?P<content>[0-9a-f]{16}))?"
    r"(-r(?P<round>[0-9]+)-p(?P<chance>1|0\.[0-9]+)-n(?P<drawn_from>[0-9]+))?"
)
_RESERVED = [KEY, ANSWER, *VERDICT, ALTERNATIVE, "corrected_label", "is_issue", "is_verified"]
_RESERVED += ["is_unsure", "final_label", "label_source"]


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
    draws = draws_in(issues)
    draws = np.full(len(issues), NOT_DRAWN) if draws is None else draws
    contents = issues[CONTENT].tolist() if CONTENT in issues else [""] * len(issues)
    labels = issues["given_label"].tolist()
    return list(map(_row_key, issues.index, labels, contents, draws.tolist()))


def _row_key(name: Any, label: Any, content: str, draw: tuple[int, float, int]) -> str:
    more = f"-c{content}" * bool(content) + f"-{draw_as_text(*draw)}" * bool(draw[0])
    return f"k{2 if more else 1}-{id_digest(id_texts(name))}-{label_digest(label)}{more}"


def parts_of_key(key: str) -> dict[str, str]:
    """Empty where the key lacks a part, or is none of ours."""
    match = KEY_PATTERN.fullmatch(key.lower())
    return match.groupdict("") if match else dict.fromkeys(KEY_PATTERN.groupindex, "")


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
