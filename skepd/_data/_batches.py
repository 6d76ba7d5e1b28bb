"""Answered batches: tables that say how each of their rows was drawn."""

import re
from typing import Any

import numpy as np
import pandas as pd

from skepd._compat import SharedTuple
from skepd._data._evidence import Evidence
from skepd._data._identity import joined
from skepd._data._labels import is_no_answer, places_among
from skepd._data._renumbered import RENUMBERED

ANSWER = "answer"
# The round, the row's inclusion probability in it, and how many rows had one.
DRAW_COLUMNS = ["round", "chance", "drawn_from"]
NOT_DRAWN = np.array((0, 1.0, 0), list(zip(DRAW_COLUMNS, (int, float, int), strict=True)))
_CARRIED = "draws"
_AS_TEXT = re.compile(r"r([0-9]+)-p(1|0\.[0-9]+)-n([0-9]+)")


def batch_answers(
    table: pd.DataFrame, given: Evidence, index: pd.Index | None, marker: Any
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's answer, and how it was drawn."""
    if list(table).count(ANSWER) != 1:
        raise ValueError(
            f"verified is a table with the columns {list(table)[:10]}, but needs one named "
            f"{ANSWER!r}, as in next_rows(issues).assign({ANSWER}=...). With several tags to a "
            "row, fit each tag by itself."
        )
    table = table[~is_no_answer(table[ANSWER].to_numpy(object), marker, given.classes)]
    table = table.filter([ANSWER, "given_label", *DRAW_COLUMNS]).astype(object)
    labels = table.columns.difference(DRAW_COLUMNS)
    table = _once_each(table.assign(**{name: _as_classes(table[name], given) for name in labels}))
    if index is None:
        index = pd.RangeIndex(len(given))
        _check_counts_rows(table, index)
    table = joined(table, index)
    if "given_label" in table:
        _check_labels_kept(table, given)
    return table[ANSWER].to_numpy(object), draws_in(table)


def draws_in(table: pd.DataFrame) -> np.ndarray | None:
    """None if no row of the table was drawn with a known chance."""
    if "chance" not in table or not (is_drawn := table["chance"].notna().to_numpy()).any():
        return None
    values = table[is_drawn].reindex(columns=DRAW_COLUMNS).apply(pd.to_numeric, errors="coerce")
    number, chance, pool = values.to_numpy(float, na_value=np.nan).T
    is_valid = (number >= 1) & (chance > 0) & (chance <= 1) & (pool >= 1) & (number + pool < np.inf)
    if not is_valid.all():
        raise ValueError(
            f"The columns {', '.join(DRAW_COLUMNS)} are not as next_rows wrote them, first in the "
            f"row {values.index.tolist()[is_valid.argmin()]!r}. Keep all three unchanged, or drop "
            "them."
        )
    draws = np.full(len(table), NOT_DRAWN)
    for name, column in zip(DRAW_COLUMNS, (number, chance, pool), strict=True):
        draws[name][is_drawn] = column
    return draws


def draw_columns(draws: np.ndarray) -> dict[str, np.ndarray]:
    """With gaps for the rows that were not drawn."""
    return {name: np.where(draws["round"] > 0, draws[name], np.nan) for name in DRAW_COLUMNS}


def draw_as_text(number: int, chance: float, pool: int) -> str:
    """Such as "r2-p0.0125-n4500", which no spreadsheet rounds or takes for a date. It is stored."""
    return f"r{number}-p{np.format_float_positional(chance, 6, fractional=False, trim='-')}-n{pool}"


def draw_in_text(text: str) -> tuple[float, ...]:
    """The values of ``DRAW_COLUMNS``, or NaN if the text has none."""
    match = _AS_TEXT.search(text.lower())
    return tuple(map(float, match.groups())) if match else (np.nan,) * len(DRAW_COLUMNS)


def carrying_draws(answers: pd.Series, batches: pd.DataFrame) -> pd.Series:
    """A Series has no room for columns, so its attrs hold those of the batches."""
    drawn = batches.loc[batches["chance"].notna().to_numpy(), DRAW_COLUMNS]
    if len(drawn):
        names = map(str, drawn.index.tolist())
        answers.attrs[_CARRIED] = SharedTuple(
            zip(names, map(tuple, drawn.to_numpy().tolist()), strict=True)
        )
    return answers


def carried_draws(original: pd.Series, by_row: pd.Series) -> np.ndarray | None:
    """None too if most drawn rows have no answer, for then the Series has got another index."""
    if not (carried := dict(original.attrs.get(_CARRIED, ()))):
        return None
    missing = (np.nan,) * len(DRAW_COLUMNS)
    table = pd.DataFrame(
        [carried.get(str(name), missing) for name in by_row.index.tolist()], columns=DRAW_COLUMNS
    )
    is_lost = table["chance"].notna().to_numpy() & by_row.isna().to_numpy()
    return None if is_lost.mean() > table["chance"].notna().mean() / 2 else draws_in(table)


def _as_classes(values: pd.Series, given: Evidence) -> pd.Series:
    """A CSV file turns 1 into "1" beside a "?", and "1" into 1 without one."""
    spelled = {str(each).removesuffix(".0"): each for each in given.classes.tolist()}
    found = [spelled.get(str(each).removesuffix(".0"), each) for each in values]
    return pd.Series(found, values.index, object)


def _once_each(table: pd.DataFrame) -> pd.DataFrame:
    """Two batches from one issue table may share rows."""
    if table.index.is_unique:
        return table
    if "round" in table:
        table = table.sort_values("round", kind="stable")
    first = table[~table.index.duplicated()]
    differs = table[ANSWER].to_numpy() != first[ANSWER].reindex(table.index).to_numpy()
    if differs.any():
        raise ValueError(
            f"verified has different answers for the row {table.index.tolist()[differs.argmax()]!r}"
            ". Keep one answer for each row, and give each row of X a name of its own."
        )
    return first


def _check_counts_rows(table: pd.DataFrame, index: pd.Index) -> None:
    """Positions mean other rows once X is cut, as cross-validation cuts it."""
    pools = pd.to_numeric(table.get("drawn_from", pd.Series()), errors="coerce")
    if not table.index.isin(index).all() or (pools > len(index)).any():
        raise ValueError(
            f"verified is joined by its index, but neither X nor y has one, and it was not drawn "
            f"from just these {len(index):,} rows. Make y a Series, so that its rows keep their "
            "names, also under cross-validation. cross_val_predict needs X as a DataFrame."
        )


def _check_labels_kept(table: pd.DataFrame, given: Evidence) -> None:
    rows = np.flatnonzero(table["given_label"].notna().to_numpy() & given.has_label)
    then, answers = (
        places_among(given.classes, table[name].to_numpy()[rows])
        for name in ("given_label", ANSWER)
    )
    is_changed = then != given.labels[rows]
    if not is_changed.any():
        return
    name = table.index.tolist()[rows[is_changed.argmax()]]
    message = (
        f"{is_changed.sum():,} rows of verified, such as {name!r}, have another label in y than "
        "their given_label."
    )
    if (answers == given.labels[rows])[is_changed].all():
        raise ValueError(
            f"{message} They were corrected in y, so their answers would all look like "
            "confirmations. Keep the original labels in y, or pass these rows as trusted instead."
        )
    raise ValueError(
        f"{message} Pass the rows and labels that the batch was drawn from. {RENUMBERED}"
    )


def round_order(number: float) -> float:
    """A row counts for the first round that drew it. One that was not drawn comes last."""
    return np.inf if np.isnan(number) else number
