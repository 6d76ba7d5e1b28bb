"""What the page's script needs to tell which of the answers in a browser belong to it.

A rerun changes the batch, the keys and perhaps a few rows, and another file may be audited into the
same folder. So a row is known by its *mark*: digests of its id, its label and all that it shows.
An answer to a row that is no longer on the page cannot be checked that way. For those, the page
has the marks of a few *witnesses*, rows that every audit of the same data picks alike.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skepd.review._format import row_keys
from skepd.review._page._rows import is_handed_in

_N_WITNESSES = 24
# Beyond this many, an answer that was handed in is merely downloaded once more.
_MOST_HANDED_IN = 10_000


def mark_of(key: str, content: Any) -> str:
    return "-".join([*key.split("-")[1:3], _digest(content)])


def witness_rows(issues: pd.DataFrame) -> np.ndarray:
    hashes = pd.util.hash_pandas_object(issues.index, categorize=False).to_numpy()
    return np.argsort(hashes)[:_N_WITNESSES]


def memory_settings(
    issues: pd.DataFrame,
    witnesses: list[str],
    batch_keys: list[str],
    heard: Mapping[int, list[str]],
) -> dict[str, Any]:
    positions = np.flatnonzero(is_handed_in(issues))[:_MOST_HANDED_IN]
    handed_in = zip(row_keys(issues.iloc[positions]), positions.tolist(), strict=True)
    labels = pd.util.hash_pandas_object(issues["given_label"].astype(str)).to_numpy()
    return {
        "witnesses": witnesses,
        "data": _digest(witnesses),
        "edition": _digest([witnesses, batch_keys]),
        "handedIn": {key.split("-")[1]: heard.get(at) for key, at in handed_in},
        # Where the pages of 0.2.0 left their answers.
        "firstStorage": f"skepd-1-{hashlib.sha256(labels.tobytes()).hexdigest()[:16]}/",
    }


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
