"""Reading the answers of finished sheets."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from skepd._data._batches import DRAW_COLUMNS, carrying_draws, draw_in_text, round_order
from skepd._data._parameters import check_choice
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning
from skepd.review._classes import with_new_classes
from skepd.review._format import ANSWER, as_text, id_columns
from skepd.review._issues import check_issues, classes_of
from skepd.review._lines import answered_lines
from skepd.review._matching import RowFinder
from skepd.review._values import Scale, is_measurement

AnyPath = str | os.PathLike[str]


class Answer(NamedTuple):
    position: int
    label: Any
    place: str  # the file and the line
    given_label: Any  # when the sheet was written
    draw: tuple[float, ...]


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
    "?" is no answer. Anything else that is not a class is an error that names the line. For a
    measurement, an answer is a number, with a decimal point or comma, or "y" for the given value.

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
        Whether to return a table like an answered batch, which ``pd.concat`` can join to others.

    Returns
    -------
    verified : Series or DataFrame
        A Series has the index of ``issues``: the class for each answered row, and None for the
        others. It carries the rows' chances in its ``attrs``. A DataFrame has the answered rows
        alone, with ``given_label``, ``answer``, and the ``round``, ``chance`` and ``drawn_from`` of
        ``next_rows``, where the sheet has them.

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
    table = _merge_sheets(paths, issues, new_classes, on_conflict == "drop")
    if as_frame:
        return table
    answers = np.full(len(issues), None, dtype=object)
    answers[issues.index.get_indexer(table.index)] = table[ANSWER].to_numpy()
    column = pd.Series(answers, issues.index, dtype=object, name=ANSWER)
    # Once labels have been corrected, the answers are no longer a sample of those in the table.
    now = issues["given_label"].loc[table.index].map(as_text)
    return (
        carrying_draws(column, table) if now.equals(table["given_label"].map(as_text)) else column
    )


def _merge_sheets(
    paths: Iterable[AnyPath],
    issues: pd.DataFrame,
    new_classes: Iterable[Any],
    drops_conflicts: bool,
) -> pd.DataFrame:
    classes: list[Any] | Scale
    if not is_measurement(issues):
        classes = with_new_classes(classes_of(issues), new_classes)
    elif list(new_classes):
        raise ValueError("These labels are a measurement, which has no classes. Omit new_classes.")
    else:
        classes = Scale.of(issues["given_label"])
    rows, id_names = RowFinder(issues), id_columns(issues.index)
    first: dict[int, Answer] = {}
    conflicts: dict[int, str] = {}
    for path in paths:
        for answer in _answers(Path(path), rows, id_names, classes):
            earlier = first.setdefault(answer.position, answer)
            if earlier.label == answer.label:
                # A row counts for the first round that drew it, whatever the order of the files.
                first[answer.position] = min(earlier, answer, key=lambda a: round_order(a.draw[0]))
            else:
                conflicts[answer.position] = (
                    f"row {rows.name(answer.position)} is {earlier.label!r} in {earlier.place} "
                    f"but {answer.label!r} in {answer.place}"
                )
    if conflicts:
        listed = "; ".join(conflicts.values())
        message = f"The answers conflict on {len(conflicts)} of {len(first)} rows: {listed}."
        if not drops_conflicts:
            raise ValueError(
                f"{message} Agree on one answer, or leave such rows unanswered with "
                "on_conflict='drop'."
            )
        warn(f"{message} Those rows count as unanswered.", ReviewWarning)
    kept = [first[position] for position in sorted(first.keys() - conflicts.keys())]
    table = pd.DataFrame(
        [(answer.given_label, answer.label, *answer.draw) for answer in kept],
        issues.index[[answer.position for answer in kept]],
        ["given_label", ANSWER, *DRAW_COLUMNS],
        dtype=object,
    )
    numbers = ["given_label", ANSWER] * is_measurement(issues)
    return table.astype(dict.fromkeys([*numbers, *DRAW_COLUMNS], float))


def _answers(
    file: Path, rows: RowFinder, id_names: list[str], classes: list[Any] | Scale
) -> Iterator[Answer]:
    for line in answered_lines(file, id_names, classes, "new_classes="):
        if line.label is None:
            continue
        with line.named_in_errors(id_names):
            position = rows.find(line.key, line.ids(id_names), line.label)
        then = line.label_then([rows.labels[position]], classes)
        yield Answer(position, line.label, line.place, then, draw_in_text(line.key))
