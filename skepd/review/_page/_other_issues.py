"""The page's section on leaks, copies, outliers and blanks: a sentence on each, and examples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact, mannwhitneyu

from skepd.review._cells import shown_cells
from skepd.review._context import context_table, entries_list
from skepd.review._format import as_text, id_texts
from skepd.review._page._cards import LONGEST_FIELD, Exhibits
from skepd.review._page._numbers import counted, percent
from skepd.review._page._pictures import embedded
from skepd.review._page._statements import Statement

_MOST_SETS, _MOST_IN_A_SET, _MOST_SINGLES = 5, 3, 6
_MOST_COLUMNS, _LONGEST_CELL = 12, 400
_LEVEL = 0.05


@dataclass(frozen=True)
class HeldOutRows:
    """A test set. All its entries are in one order."""

    labels: pd.Series  # under the rows' ids, and missing where a row has none
    predictions: np.ndarray  # floats for a measurement
    copy_of: np.ndarray  # the position of the training row that each repeats, or -1
    exhibits: Exhibits


@dataclass(frozen=True)
class OtherIssues:
    table: pd.DataFrame  # the command's columns, in the order of the issue table
    test: HeldOutRows | None = None


def other_sentences(found: OtherIssues) -> list[str]:
    """A line for each kind of issue that there is, and for a test set in any case."""
    return [" ".join(filter(None, each)) for each in _statements(found).values()]


def leak_statements(found: OtherIssues | None) -> list[Statement]:
    """For the first screen, since a leak can void a test score."""
    if found is None or found.test is None or not (found.test.copy_of >= 0).any():
        return []
    return [Statement(_of_leaks(found.test)[0], "Examples are below.")]


def other_sections(
    found: OtherIssues, issues: pd.DataFrame, exhibits: Exhibits
) -> list[dict[str, Any]]:
    """Each has lines of rows to show side by side. They hold nothing that the model thinks."""
    table, test = found.table.reset_index(drop=True), found.test

    def rows_at(positions: Any) -> list[dict[str, Any]]:
        return _rows(issues["given_label"], exhibits, np.asarray(positions, int))

    def singles(rows: pd.DataFrame) -> list[dict[str, Any]]:
        rows = rows.head(_MOST_SINGLES)
        shown = [
            _shown(row, {name}) | {"note": note}
            for row, name, note in zip(
                rows_at(rows.index), rows["strangest_column"], rows["blank"], strict=True
            )
        ]
        starts = range(0, len(shown), _MOST_IN_A_SET)
        return [{"title": "", "rows": shown[at : at + _MOST_IN_A_SET]} for at in starts]

    sets = (
        table[table["is_duplicate"]].groupby("duplicate_set")["has_conflict"].agg(["any", "size"])
    )
    copies = []
    for number in sets.sort_values(["any", "size"], ascending=False, kind="stable").index[
        :_MOST_SETS
    ]:
        members = np.flatnonzero(table["duplicate_set"].eq(number).fillna(False))
        labels = issues["given_label"].iloc[members]
        order = np.argsort((labels.duplicated() | labels.isna()).to_numpy(), kind="stable")
        title = counted(len(members), "row") + " whose labels differ" * bool(sets["any"][number])
        copies.append(_side_by_side(title, rows_at(members[order[:_MOST_IN_A_SET]])))
    leaks = []
    if test is not None:
        first = np.flatnonzero(test.copy_of >= 0)[:_MOST_SETS]
        sides = _rows(test.labels, test.exhibits, first), rows_at(test.copy_of[first])
        for new, known in zip(*sides, strict=True):
            pair = [new | {"note": "test row"}, known | {"note": "training row"}]
            leaks.append(_side_by_side("", pair))
    outliers = table[table["is_outlier"]].sort_values("outlier_score", ascending=False)
    blanks = table[table["blank"] != ""]
    turns = blanks.groupby("blank").cumcount().sort_values(kind="stable").index
    lines = {
        "leaks": leaks,
        "copies": copies,
        "outliers": singles(outliers),
        "blanks": singles(blanks.loc[turns]),
    }
    return [
        {"name": name, "lead": lead, "rest": rest, "lines": lines[name]}
        for name, (lead, rest) in _statements(found).items()
    ]


def _statements(found: OtherIssues) -> dict[str, tuple[str, str]]:
    table, said = found.table, {}
    if found.test is not None:
        said["leaks"] = _of_leaks(found.test)
    if n_rows := int(table["is_duplicate"].sum()):
        n_sets, n_split = (
            table["duplicate_set"][table[name]].nunique()
            for name in ("is_duplicate", "has_conflict")
        )
        lead = f"{n_rows:,} rows are copies or near copies, in {counted(n_sets, 'set')}."
        rest = f"The labels differ in {counted(n_split, 'set')}." if n_split else ""
        said["copies"] = lead, rest
    if n_rows := int(table["is_outlier"].sum()):
        lead = f"{counted(n_rows, 'row')} {'is' if n_rows == 1 else 'are'} unlike the rest."
        said["outliers"] = lead, "An outlier may be a mistake, or only a rare case."
    if len(counts := table["blank"][table["blank"] != ""].value_counts()):
        kinds = [f"{name} in {counted(count, 'row')}" for name, count in counts.items()]
        said["blanks"] = "Content is missing:", f"{', '.join(kinds)}."
    return said


def _of_leaks(test: HeldOutRows) -> tuple[str, str]:
    is_leak, of_all = test.copy_of >= 0, counted(len(test.copy_of), "test row")
    if not is_leak.any():
        return f"No copy of a training row was found among the {of_all}.", ""
    how_many = f"{is_leak.sum():,} of the {of_all} ({percent(is_leak.mean())})"
    lead = f"The training set has a copy or near copy of {how_many}."
    has_label = test.labels.notna().to_numpy()
    if not (is_leak & has_label).any():
        return lead, ""
    if is_leak[has_label].all():
        return lead, "So the test score says nothing about new rows."
    if test.predictions.dtype.kind == "f":
        errors = np.abs(test.labels.to_numpy(float) - test.predictions)
        return lead, _of_errors(errors[has_label], is_leak[has_label])
    is_right = np.array(list(map(as_text, test.labels))) == list(map(as_text, test.predictions))
    leaked, fresh = is_right[has_label & is_leak], is_right[has_label & ~is_leak]
    whole = is_right[has_label].mean()
    scores = (
        f"The model agrees with {whole:.1%} of the test labels, and with {fresh.mean():.1%} "
        "without those rows"
    )
    counts = [[each.sum(), (~each).sum()] for each in (leaked, fresh)]
    gain = 100 * (round(whole, 3) - round(fresh.mean(), 3))
    if gain <= 0:
        return lead, f"{scores}, so they do not raise its score here."
    if fisher_exact(counts, alternative="greater").pvalue < _LEVEL:
        return lead, f"{scores}, so they flatter its score by {gain:.1f} points."
    return lead, f"{scores}. That difference may be chance."


def _of_errors(errors: np.ndarray, is_leak: np.ndarray) -> str:
    """By the median, since a few gross errors among the test labels would swamp R² or a mean."""
    whole, fresh = (float(f"{np.median(each):.3g}") for each in (errors, errors[~is_leak]))
    scores = (
        f"The model's median error is {as_text(whole)} on the test labels, and {as_text(fresh)} "
        "without those rows"
    )
    if fresh <= whole:
        return f"{scores}, so they do not lower it here."
    if mannwhitneyu(errors[is_leak], errors[~is_leak], alternative="less").pvalue < _LEVEL:
        return f"{scores}, so they flatter its score."
    return f"{scores}. That difference may be chance."


def _rows(labels: pd.Series, exhibits: Exhibits, positions: np.ndarray) -> list[dict[str, Any]]:
    table = labels.to_frame()
    context = context_table(exhibits.context, table, positions)
    cells = {name: shown_cells(context[name]) for name in context}
    images = entries_list(exhibits.images, table, positions, "images")
    rows = []
    for at, (name, label) in enumerate(labels.iloc[positions].items()):
        row_id = ", ".join(id_texts(name))
        rows.append(
            {
                "id": _cut(row_id),
                "label": _cut(as_text(label)),
                "note": "",
                "cells": {column: cells[column][at] for column in cells},
                "image": None if images[at] is None else embedded(images[at], row_id),
            }
        )
    return rows


def _side_by_side(title: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
    first = rows[0]["cells"]
    differing = {
        name for name in first if any(row["cells"].get(name) != first[name] for row in rows)
    }
    is_long = {
        name for row in rows for name, cell in row["cells"].items() if len(cell) > LONGEST_FIELD
    }
    return {"title": title, "rows": [_shown(row, differing, is_long) for row in rows]}


def _shown(row: dict[str, Any], marked: set[str], long: Any = ()) -> dict[str, Any]:
    """Of many columns, the marked ones are shown first."""
    names = sorted(row["cells"], key=lambda name: name not in marked)[:_MOST_COLUMNS]
    cells = [(name, cell) for name, cell in row["cells"].items() if name in names]
    is_long = {name: name in long or len(cell) > LONGEST_FIELD for name, cell in cells}
    return row | {
        "texts": [_cut(cell) for name, cell in cells if is_long[name]],
        "fields": [(_cut(name), cell, name in marked) for name, cell in cells if not is_long[name]],
        "n_left_out": len(row["cells"]) - len(cells),
    }


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"
