"""Columns that name the rows, and so differ between a row and its copy."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from skepd._neighbors._parts import Part

_NAME = re.compile(r"([A-Za-z]+ )?[!-~]*\d[!-~]*")
_ROWS_SAMPLED = 200
# Among fewer rows, a measurement may well have no value twice.
_LEAST_ROWS = 20


def without_ids(parts: list[Part], n_known: int, keeps_serials: bool) -> list[Part]:
    """The same list if it has none, or nothing else. Rows from ``n_known`` on are another table's.

    A *serial* is a column of whole numbers or times in which no value recurs, but which does not
    count the rows. It hides copies; yet it may be a measurement, with outliers.
    """
    # A value that both tables hold may be a leak's only trace, unless other columns would show it.
    n_unique = n_known if any(_is_fine(part) for part in parts) else None
    kept, has_ids = [], False
    for part in parts:
        if part.kind == "numbers" and (
            ids := _numeric_ids(part.values, n_known, n_unique, keeps_serials)
        ):
            has_ids = True
            if len(ids) < part.values.shape[1]:
                kept.append(replace(part, values=np.delete(part.values, ids, axis=1)))
        elif part.kind in ("text", "category") and _are_names(part.values[:n_known]):
            has_ids = True
        else:
            kept.append(part)
    return kept if has_ids and kept else parts


def _numeric_ids(
    values: np.ndarray, n_known: int, n_unique: int | None, keeps_serials: bool
) -> list[int]:
    if n_known < _LEAST_ROWS:
        first = values[:n_known].astype(float)
        return np.flatnonzero((np.diff(first, axis=0) == 1).all(axis=0) & (n_known > 3)).tolist()
    first = np.sort(values[: min(n_known, _ROWS_SAMPLED)].astype(float), axis=0)
    is_whole = (np.isfinite(first) & (first == first.round())).all(axis=0)
    counters, serials = [], []
    for at in np.flatnonzero(is_whole & ((first[1:] != first[:-1]).mean(axis=0) > 0.9)):
        known = pd.unique(values[:n_known, at].astype(float))
        # Numbers drawn from so short a range would recur far more often.
        if len(known) > 0.9 * n_known and np.ptp(known) < 2 * len(values):
            counters.append(int(at))
        elif not keeps_serials and pd.Index(values[:n_unique, at].astype(float)).is_unique:
            serials.append(int(at))
    # A table names its rows once or twice. More such columns are large measurements.
    return counters + (serials if len(serials) <= 2 else [])


@np.errstate(all="ignore")
def _is_fine(part: Part) -> bool:
    if part.kind != "numbers":
        return part.kind != "category"
    return bool(((part.values[:_ROWS_SAMPLED].astype(float) % 1 > 0).mean(axis=0) > 0.5).any())


def _are_names(cells: np.ndarray) -> bool:
    looks_so = [_NAME.fullmatch(str(cell)) is not None for cell in cells[:_ROWS_SAMPLED]]
    return bool(np.mean(looks_so) > 0.9) and len(cells) > 3 and len(pd.unique(cells)) == len(cells)
