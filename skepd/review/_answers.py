"""Reading the answers of finished sheets."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from skepd._data._batches import DRAW_COLUMNS
from skepd._data._parameters import check_choice
from skepd._tables import find_column, loose_spelling, read_table
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning
from skepd.review._classes import class_meant, is_answer, with_new_classes
from skepd.review._format import ANSWER, KEY, as_text, draw_in_key, id_columns
from skepd.review._issues import check_issues, classes_of
from skepd.review._matching import RowFinder
from skepd.review._rewrites import may_be_rewritten

AnyPath = str | os.PathLike[str]
_MOST_LISTED = 5


class Answer(NamedTuple):
    position: int
    label: Any
    place: str  # the file and the line
    given_label: Any  # when the sheet was written
    draw: tuple[float, ...]


class OptionNames(NamedTuple):
    """What messages call the options, in Python and on the command line."""

    new_class: str = "new_classes="
    drop_conflicts: str = "on_conflict='drop'"


def read_sheet(
    path: AnyPath | Iterable[AnyPath],
    issues: pd.DataFrame,
    *,
    new_classes: Iterable[Any] = (),
    on_conflict: Literal["raise", "drop"] = "raise",
    as_frame: bool = False,
) -> pd.Series | pd.DataFrame:
    """Read a reviewer's answers, to pass as ``verified``.

    Only the ``answer`` column counts. Case and spaces in it do not matter, and an empty cell or
    "?" is no answer. Anything else that is not a class is an error that names the line.

    Parameters
    ----------
    path : str, path or a list of them
        Sheets from ``write_sheet``, or downloaded from the page of ``write_report``, as CSV or
        ``.xlsx``. List those of every round so far.
    issues : DataFrame
        The issue table of the same rows, from any round, in the order of X.
    new_classes : list, default=()
        Answers to accept although they are no class yet.
    on_conflict : {"raise", "drop"}, default="raise"
        For a row with two different answers: an error that lists them, or a warning and no answer.
    as_frame : bool, default=False
        Whether to return the rows' chances with the answers, which makes the estimates unbiased.

    Returns
    -------
    verified : Series or DataFrame
        A Series has the index of ``issues``: the class for each answered row, and None for the
        others. A DataFrame has the answered rows alone, with ``given_label``, ``answer``, and the
        ``round``, ``chance`` and ``drawn_from`` of ``next_rows``, where the sheet has them.

    See Also
    --------
    write_sheet : Writes the sheet.
    write_report : Writes a page whose download this reads too.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> from skepd.review import read_sheet, write_sheet
    >>> issues = pd.DataFrame(
    ...     {"given_label": "ill", "suggested_label": "well", "label_quality": [0.1, 0.3]},
    ...     index=["007", "008"],
    ... )
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = write_sheet(issues, f"{folder}/review.csv")
    ...     sheet = pd.read_csv(path).sort_values("label_quality")
    ...     sheet.assign(answer=["Well ", "?"]).to_csv(path, index=False)
    ...     read_sheet(path, issues).to_dict()
    {'007': 'well', '008': None}
    """
    check_choice("on_conflict", on_conflict, ["raise", "drop"])
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not paths:
        raise ValueError("path lists no sheet. Check the folder and the pattern.")
    issues = check_issues(issues, ["given_label"])
    table = merge_sheets(paths, issues, new_classes, on_conflict == "drop", OptionNames())
    if as_frame:
        return table
    answers = np.full(len(issues), None, dtype=object)
    answers[issues.index.get_indexer(table.index)] = table[ANSWER].to_numpy()
    return pd.Series(answers, issues.index, dtype=object, name=ANSWER)


def merge_sheets(
    paths: Iterable[AnyPath],
    issues: pd.DataFrame,
    new_classes: Iterable[Any],
    drops_conflicts: bool,
    options: OptionNames,
) -> pd.DataFrame:
    classes = with_new_classes(classes_of(issues), new_classes)
    rows, id_names = RowFinder(issues), id_columns(issues.index)
    first: dict[int, Answer] = {}
    conflicts: dict[int, str] = {}
    for path in paths:
        for answer in _answers(Path(path), rows, id_names, classes, options):
            earlier = first.setdefault(answer.position, answer)
            if earlier.label == answer.label:
                # A row counts for the first round that drew it, whatever the order of the files.
                first[answer.position] = min(earlier, answer, key=_round_of)
            else:
                conflicts[answer.position] = (
                    f"row {rows.name(answer.position)} is {earlier.label!r} in {earlier.place} "
                    f"but {answer.label!r} in {answer.place}"
                )
    if conflicts:
        listed = "; ".join(list(conflicts.values())[:_MOST_LISTED])
        message = f"The answers conflict on {len(conflicts)} of {len(first)} rows: {listed}."
        if not drops_conflicts:
            raise ValueError(
                f"{message} Agree on one answer, or leave such rows unanswered with "
                f"{options.drop_conflicts}."
            )
        warn(f"{message} Those rows count as unanswered.", ReviewWarning)
    kept = [first[position] for position in sorted(first.keys() - conflicts.keys())]
    table = pd.DataFrame(
        [(answer.given_label, answer.label, *answer.draw) for answer in kept],
        issues.index[[answer.position for answer in kept]],
        ["given_label", ANSWER, *DRAW_COLUMNS],
        dtype=object,
    )
    return table.astype(dict.fromkeys(DRAW_COLUMNS, float))


def _round_of(answer: Answer) -> float:
    return np.nan_to_num(answer.draw[0], nan=np.inf)


def _answers(
    file: Path, rows: RowFinder, id_names: list[str], classes: list[Any], options: OptionNames
) -> Iterator[Answer]:
    if file.suffix.lower() in (".html", ".htm"):
        raise ValueError(
            f"{file} is the page, whose answers stay in the reviewer's browser. Have them press "
            "'Download answers', and use that file."
        )
    # Keys are ASCII, so a context that was saved in another encoding need not stop the answers.
    table = read_table(file, columns=[ANSWER, KEY, *id_names], encoding_errors="replace")
    if any("\0" in name for name in table):
        raise ValueError(f"{file} is not UTF-8 text. Save it as .xlsx or 'CSV UTF-8'.")

    def cells(name: str) -> list[str] | None:
        if loose_spelling(name) not in map(loose_spelling, table):
            return None
        return [as_text(cell) for cell in table[find_column(table, name, file)].tolist()]

    typed = [as_text(cell) for cell in table[find_column(table, ANSWER, file)].tolist()]
    keys = cells(KEY) or [""] * len(table)
    levels = [level for name in id_names if (level := cells(name)) is not None]
    is_rewritten = _has_rewritten_labels(cells("given_label") or [], keys, rows)
    meant: dict[str, Any] = {}
    for at, (line, cell) in enumerate(zip(table.index, typed, strict=True)):
        if not is_answer(cell):
            continue
        place = f"{file}, {table.attrs['row_word']} {line}"
        ids = [level[at] for level in levels] if len(levels) == len(id_names) else None
        try:
            if cell not in meant:
                meant[cell] = class_meant(cell, classes, is_rewritten, options.new_class)
            position = rows.find(keys[at], ids, meant[cell])
        except ValueError as error:
            row = f" (id {', '.join(ids)})" if ids and any(ids) else ""
            raise ValueError(f"{place}{row}: {error}") from None
        then = rows.label_then(keys[at], position, classes)
        yield Answer(position, meant[cell], place, then, draw_in_key(keys[at]))
    if not meant:
        warn(
            f"{file} holds no answers. They go in the column {ANSWER!r}; was the sheet saved?",
            ReviewWarning,
        )


def _has_rewritten_labels(cells: list[str], keys: list[str], rows: RowFinder) -> bool:
    pairs = {(rows.label_of(key), cell) for key, cell in zip(keys, cells, strict=False)}
    return any(label and label != cell and may_be_rewritten(label, cell) for label, cell in pairs)
