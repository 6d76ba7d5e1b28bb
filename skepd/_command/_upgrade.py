"""Folders and sheets of 0.2.0, which know a row only by its id or its position."""

import math
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from skepd._command._dataset import Dataset
from skepd._command._folder import LABELS, has_record
from skepd._command._history import Run
from skepd._command._ledger import ANSWERED, Entry
from skepd._command._measurements import CLASSIFICATION
from skepd._tables import loose_spelling, read_table
from skepd.review._files import file_digest
from skepd.review._format import free_names, parts_of_key
from skepd.review._lines import Line, sheet_lines
from skepd.review._rewrites import as_number, may_be_rewritten

ROWS_MOVED = (
    "0.2.0 knew these rows only by their id or position, and the data have changed since. Run this "
    "once on the data as they were then, with the same --id; after that the rows may move"
)
_COMPARED = 200


def earlier_release(
    folder: Path, now: Run, data: Dataset
) -> tuple[Run, list[Entry], list[int]] | None:
    """The rows and answers that its labels.csv has, and the tags of today's rows."""
    file, (id_name,) = folder / LABELS, now.id_names
    if not file.exists() or has_record(folder):
        return None
    old = read_table(file, columns=["is_verified"], encoding_errors="replace")
    if "label_source" in old or not {"given_label", "suggested_label", "is_verified"} <= set(old):
        return None
    old["is_verified"] = old["is_verified"].str.lower() == "true"
    positions = pd.Index(now.ids).get_indexer(old[id_name]) if id_name in old else -1
    kept = old.assign(at=positions).query("at >= 0")
    if not _rows_have_stayed(folder, kept, now, data):
        kept = kept[:0]
    if kept.empty and old["is_verified"].any():
        raise ValueError(f"{file} holds answers. {ROWS_MOVED}. Or choose another --out.")
    at = kept["at"].tolist()
    ids, labels = [now.ids[each] for each in at], kept["given_label"].tolist()
    run = replace(now, number=0, ids=ids, labels=labels, cells=now.cells[at], tags=at)
    run.annotations, run.task = [], CLASSIFICATION
    digest = f"f{file_digest(file)}"
    entries = [
        Entry(ids[row], answer, LABELS, ANSWERED, labels[row], "", "", f"{run.name}-{row}", digest)
        for row, answer in enumerate(kept["suggested_label"].where(kept["is_verified"], ""))
        if answer
    ]
    return run, entries, list(range(len(now.ids)))


def _rows_have_stayed(folder: Path, old: pd.DataFrame, now: Run, data: Dataset) -> bool:
    """The last sheet shows what some rows held, and labels.csv what label each one had."""
    sheets = [*folder.glob("review.csv"), *folder.glob("review-*.csv")]
    shown, context = {}, Context(data)
    for line in (line for sheet in sheets for line in _lines_if_any(sheet, now)):
        if (at := now.positions.get(parts_of_key(line.key)["id"])) is not None:
            shown[at] = context.differing_column(line, at) is not None
    if now.id_name is not None:  # a few cells may have been edited
        return 2 * sum(shown.values()) <= len(shown)
    rows = zip(old["at"], old["given_label"], old["is_verified"], strict=True)
    return not any(shown.values()) and all(
        is_verified or at in shown or not _differs(now.labels[at], label)
        for at, label, is_verified in rows
    )


def _lines_if_any(sheet: Path, now: Run) -> list[Line]:
    try:
        return sheet_lines(sheet, now.id_names)
    except ValueError:  # a file of the owner's
        return []


class Context:
    """Compares the cells that a sheet shows beside an answer with those of a row."""

    def __init__(self, data: Dataset) -> None:
        taken = [str(data.labels.index.name or "row")]
        names = map(loose_spelling, free_names(list(data.columns), taken, "context"))
        self._columns = list(zip(names, data.columns, strict=True))
        self._table = data.columns

    def differing_column(self, line: Line, position: int) -> str | None:
        for in_sheet, name in self._columns:
            cell = line.cells.get(in_sheet)
            if cell is not None and _differs(self._table[name].iloc[position], cell):
                return name
        return None


def _differs(own: str, cell: str) -> bool:
    """By more than a spreadsheet would make it."""
    if own == cell or may_be_rewritten(own, cell) or cell.startswith("#"):
        return False
    numbers = as_number(own), as_number(cell)
    if numbers[0] is not None and numbers[1] is not None:
        tolerance = 1e-2 if "e" in cell.lower() else 1e-6
        return not math.isclose(numbers[0], numbers[1], rel_tol=tolerance)
    if ":" in own and not re.search(r"[^\W\dTZ]", own):  # a date with a time
        return False
    is_mangled = not own.isascii() and ("\ufffd" in cell or cell.count("?") > own.count("?"))
    others = r"[^!->@-~]" if is_mangled else r"[\s\0-\x1f]"
    first, second = (re.sub(others, "", text).casefold()[:_COMPARED] for text in (own, cell))
    return first != second
