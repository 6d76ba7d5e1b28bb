"""Writing the next rows to check as a sheet."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skepd._tables import find_column, read_table
from skepd.review._cells import tidied
from skepd.review._context import context_table
from skepd.review._files import replacing, write_csv
from skepd.review._format import (
    ALTERNATIVE,
    ANSWER,
    KEY,
    VERDICT,
    as_text,
    free_names,
    id_table,
    row_keys,
)
from skepd.review._issues import check_issues, classes_of
from skepd.review._selection import BATCH, Goal, is_batch, next_rows
from skepd.review._values import (
    CAUSE,
    RANGE,
    causes_in_words,
    expected_values,
    is_measurement,
    undoes_a_factor,
)

MOST_ROWS = 100_000
HOLDS_ANSWERS = "holds answers"
_MOST_COLUMNS = 200
_LONGEST_CELL = 16_000  # Excel holds 32,767 code units, and an emoji takes two
# With more columns of context than this, the answer comes first, so that it is on the screen.
_FEW_COLUMNS = 3
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_sheet(
    issues: pd.DataFrame,
    path: str | os.PathLike[str],
    *,
    context: Any = None,
    n_rows: int = BATCH,
    random_state: int | np.random.RandomState | None = 0,
    goal: Goal = "both",
) -> Path:
    """Write the next rows to check, with an empty ``answer`` column for a reviewer to fill in.

    The reviewer may sort the sheet, delete rows, and add or delete any column but ``answer``.
    Rows are found again by ``skepd_key``, which spreadsheets leave alone, and which also holds each
    row's chance of being drawn. Where ``suggested_label`` only repeats the given one,
    ``alternative_label`` offers the likeliest other class. A measurement has its expected range and
    likely cause instead, and no suggestion where that would be only a guess.

    Parameters
    ----------
    issues : DataFrame
        From ``label_issues``, ``audit_labels`` or ``audit_proba``. Its index is the rows' id. A
        batch from ``next_rows`` is written as it is.
    path : str or path
        A ``.csv`` file, or an ``.xlsx`` workbook with a drop-down of the classes, which needs the
        ``review`` extra. An existing file is replaced only if it is a sheet without answers.
    context : DataFrame, Series or array-like, default=None
        What the reviewer needs to judge each row, such as its text. A pandas object is joined by
        its index, and anything else by position. The first 200 columns are written, and the
        first 16,000 characters of a cell.
    n_rows : int, default=100
        How many rows ``next_rows`` draws; at most 100,000.
    random_state : int, RandomState instance or None, default=0
        Fixes the draw.
    goal : {"both", "measure", "correct"}, default="both"
        What the rows are drawn for, as in ``next_rows``.

    Returns
    -------
    path : Path

    See Also
    --------
    read_sheet : Reads the answers.
    write_report : A page on which to answer, with images and signals too.
    """
    issues = check_issues(issues, VERDICT)
    file = Path(path).expanduser()
    if file.suffix.lower() not in (".csv", ".xlsx"):
        raise ValueError(f"path must end in .csv or .xlsx; got {file.name!r}.")
    numbered = issues.set_axis(range(len(issues)))
    if not is_batch(issues):
        numbered = next_rows(numbered, n_rows, random_state=random_state, goal=goal)
    positions = numbered.index.to_numpy()
    if len(positions) > MOST_ROWS:
        raise ValueError(f"A sheet holds at most {MOST_ROWS:,} rows. Lower n_rows.")
    if reason := why_kept(file):
        raise FileExistsError(f"{file} {reason}, so it is not overwritten. Choose another name.")
    shown = context_table(context, issues, positions).iloc[:, :_MOST_COLUMNS]
    figures = ["given_label", "suggested_label", *RANGE] * is_measurement(issues)
    if figures:
        shown.columns = free_names(list(shown), [*RANGE, CAUSE], "context")
    table = _sheet(numbered.set_axis(issues.index[positions]), shown)
    with replacing(file) as draft:
        if file.suffix.lower() == ".csv":
            write_csv(table, draft)
        else:
            from skepd.review._workbook import write_workbook

            classes = [_cell(name) for name in classes_of(issues)]
            write_workbook(table, classes, [*shown, *figures], draft)
    return file


def why_kept(file: Path) -> str | None:
    """Why a sheet may not be written here, if so."""
    if not file.exists() or (file.is_file() and not file.stat().st_size):
        return None
    try:
        table = read_table(file, columns=[ANSWER, KEY], encoding_errors="replace")
        if table[find_column(table, ANSWER, file)].ne("").any():
            return HOLDS_ANSWERS
        added = table.iloc[:, list(table).index(find_column(table, KEY, file)) + 1 :]
    except ValueError:
        return "exists and cannot be read as a review sheet"
    has_notes = added.ne("").any(axis=None)
    if table.attrs["format"] == "workbook":
        from skepd.review._workbook import has_notes_apart

        has_notes = has_notes or has_notes_apart(file)
    return "holds a reviewer's notes" if has_notes else None


def _sheet(rows: pd.DataFrame, context: pd.DataFrame) -> pd.DataFrame:
    labels = rows.filter(["given_label", "suggested_label", ALTERNATIVE])
    if is_measurement(rows):
        is_sound = undoes_a_factor(rows) | labels["suggested_label"].eq(labels["given_label"])
        labels = pd.concat([labels["given_label"], expected_values(rows)[RANGE]], axis=1)
        labels[CAUSE] = causes_in_words(rows)
        labels["suggested_label"] = rows["suggested_label"].where(is_sound)
    verdict = pd.DataFrame({name: list(map(_cell, labels[name].tolist())) for name in labels})
    verdict["label_quality"] = rows["label_quality"].to_numpy(dtype=float).round(4)
    verdict[ANSWER] = ""
    cells = {name: tidied(list(map(_cell, context[name].tolist()))) for name in context}
    context = pd.DataFrame(cells, context.index, dtype=object)
    middle = [context, verdict] if context.shape[1] <= _FEW_COLUMNS else [verdict, context]
    table = pd.concat([id_table(rows.index).map(_cell), *middle], axis=1)
    return table.assign(**{KEY: row_keys(rows)})


def _cell(value: Any) -> str:
    text = _NOT_IN_XML.sub("", as_text(value))
    return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"
