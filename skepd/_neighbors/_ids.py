"""Columns that name the rows, and so differ between a row and its copy."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from skepd._neighbors._parts import Part

_NAME = re.compile(r"([A-Za-z]+ )?[!-~]*\d[!-~]*|[A-Za-z]{4,12}")
_ROWS_SAMPLED = 200
# Among fewer rows, a measurement may well have no value twice.
_LEAST_ROWS = 20
# Of the rows. The others may lack an id, or share one by a slip or by chance.
_NEARLY_ALL = 0.9


def without_ids(parts: list[Part], n_known: int, keeps_serials: bool) -> list[Part]:
    """The same list if it has none, or nothing else. Rows from ``n_known`` on are another table's.

    A *serial* is a column of whole numbers or times that hardly recur, but which does not
    count the rows. It hides copies; yet it may be a measurement, with outliers.
    """
    # A value that recurs may be a copy's only trace, unless other columns would show the copy.
    has_fine = any(map(_is_fine, parts))
    kept, has_ids = [], False
    for part in parts:
        if part.kind == "numbers" and (
            ids := _numeric_ids(part.values, n_known, has_fine, keeps_serials)
        ):
            has_ids = True
            if len(ids) < part.values.shape[1]:
                kept.append(replace(part, values=np.delete(part.values, ids, axis=1)))
        elif part.kind in ("text", "category") and _are_names(part.values[:n_known]):
            has_ids = True
        else:
            kept.append(part)
    return kept if has_ids and kept else parts


@np.errstate(all="ignore")
def _numeric_ids(
    values: np.ndarray, n_known: int, has_fine: bool, keeps_serials: bool
) -> list[int]:
    if n_known < _LEAST_ROWS:
        first = values[:n_known].astype(float)
        return np.flatnonzero((np.diff(first, axis=0) == 1).all(axis=0) & (n_known > 3)).tolist()
    first = values[: min(n_known, _ROWS_SAMPLED)].astype(float)
    steps = np.diff(first, axis=0)
    # A scaler leaves the rows' numbers in even steps.
    is_even = (abs(steps / steps[0] - 1) < 0.01).all(axis=0)
    is_whole = (first == first.round()).mean(axis=0) > _NEARLY_ALL
    is_varied = (np.diff(np.sort(first, axis=0), axis=0) > 0).mean(axis=0) > _NEARLY_ALL
    counters, serials = [], []
    for at in np.flatnonzero((is_whole | is_even) & is_varied):
        column = values[:, at].astype(float)
        known = pd.unique(column[:n_known])
        if len(known) <= _NEARLY_ALL * n_known:
            continue
        span = (np.nanmax(known) - np.nanmin(known)) / (1 if is_whole[at] else abs(steps[0, at]))
        # Numbers drawn from so short a range would recur far more often.
        if span < 2 * len(values):
            counters.append(int(at))
        elif not keeps_serials and (has_fine or pd.Index(column).dropna().is_unique):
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
    is_named = np.mean(looks_so) > _NEARLY_ALL and len(cells) > 3
    return bool(is_named) and pd.Index(cells[cells != ""], dtype=object).is_unique
