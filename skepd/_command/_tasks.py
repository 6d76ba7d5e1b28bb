"""From a line for each answer, as crowd platforms export them, to a row for each task."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skepd._command._content import as_texts, holds_objects
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning

# A platform's columns for the answer's own id, the task and the worker.
_MTURK = ("AssignmentId", "HITId", "WorkerId")
_LABEL_STUDIO = ("annotation_id", "id", "annotator")
_OF_MTURK = re.compile(
    r"HIT(Type)?Id|Title|Description|Keywords|Reward|MaxAssignments|Expiration|NumberOfSimilarHITs"
    r"|WorkerId|Assignment(Id|Status)|Requester(Annotation|Feedback)|Approve|Reject|Answer\..*"
    r"|(Creation|Accept|Submit|(Auto)?Approval|Rejection)Time|\w+InSeconds|\w+ApprovalRate"
)
# Up to this share of the tasks may have a second text, or an annotator's second answer.
_FEW = 0.1


@dataclass(frozen=True)
class Tasks:
    numbers: np.ndarray  # of each line's task, in the order of their first lines
    table: pd.DataFrame  # the columns that describe a task, indexed by its first line
    answers: pd.Series  # each line's
    labels: pd.Series  # the commonest answer
    annotations: list[dict[str, str]]


def platform_columns(table: pd.DataFrame) -> tuple[str, str] | None:
    """Those of the task and the worker, in an export that has several answers to a task."""
    for names in _MTURK, _LABEL_STUDIO:
        if set(names) <= set(table) and table[names[1]].duplicated().any():
            return names[1], names[2]
    return None


def bookkeeping(columns: Collection[str]) -> list[str]:
    """MTurk's columns that are about the work, and not about the item."""
    is_mturk = set(_MTURK) <= set(columns)
    return [name for name in columns if is_mturk and _OF_MTURK.fullmatch(name)]


def join_answers(
    table: pd.DataFrame, ids: pd.Series, who: pd.Series, labels: pd.Series, place: str
) -> Tasks:
    numbers, names = pd.factorize(ids)
    firsts = np.unique(numbers, return_index=True)[1]
    answers = pd.DataFrame({"task": numbers, "who": who, "label": labels}, dtype=object)
    answers = _without_repeats(answers.dropna(), ids, len(names), place)
    annotations: list[dict[str, str]] = [{} for _ in names]
    for task, annotator, label in answers.to_numpy():
        annotations[task][annotator] = label
    # A tie goes to the class that is commoner over all tasks.
    votes = answers.groupby(["task", "label"]).size().rename("n").reset_index()
    votes["overall"] = votes["label"].map(answers["label"].value_counts())
    votes = votes.sort_values(["n", "overall"], ascending=False, kind="stable")
    majority = votes.drop_duplicates("task").set_index("task")["label"].reindex(range(len(names)))
    lines = table.index[firsts]
    columns = {
        name: column.iloc[positions].set_axis(lines)
        for name, column in table.items()
        if (positions := _telling_lines(column, numbers, firsts, ids)) is not None
    }
    majority = majority.astype(object).set_axis(lines).rename(labels.name)
    return Tasks(numbers, pd.DataFrame(columns, lines), labels, majority, annotations)


def _without_repeats(
    answers: pd.DataFrame, ids: pd.Series, n_tasks: int, place: str
) -> pd.DataFrame:
    is_earlier = answers.duplicated(["task", "who"], keep="last")
    if is_earlier.any():
        line = is_earlier.idxmax()
        fact = f"{place} {line}: {answers['who'][line]!r} answers the id {ids[line]!r} again later"
        if answers["task"][is_earlier].nunique() > _FEW * n_tasks:
            raise ValueError(
                f"{fact}, and many lines are like that. If {ids.name!r} names a patient or the "
                "like, pass it as --groups instead of --id. Otherwise keep one answer of each "
                "annotator to a task."
            )
        warn(f"{fact}. Of such answers only the last counts ({is_earlier.sum():,}).", ReviewWarning)
    return answers[~is_earlier]


def _telling_lines(
    column: pd.Series, numbers: np.ndarray, firsts: np.ndarray, ids: pd.Series
) -> np.ndarray | None:
    """The position of the line that has each task's value. None if the column is the answers'."""
    if holds_objects(column):
        return firsts
    texts = as_texts(column)
    codes = pd.factorize(texts)[0]
    if (codes == codes[firsts][numbers]).all():
        return firsts
    # A text may stand on one line of its task only, or have been retyped on another.
    filled = pd.DataFrame({"task": numbers, "code": codes})[texts.ne("").to_numpy(bool)]
    values = filled.drop_duplicates()
    n_values = np.bincount(values["task"], minlength=len(firsts))
    is_plain = n_values[np.bincount(numbers) > 1] == 1
    if is_plain.mean() < 1 - _FEW or 2 * values["code"].nunique() < len(firsts):
        return None
    if (is_mixed := n_values > 1).any():
        warn(
            f"The lines of the id {ids.iloc[firsts[is_mixed.argmax()]]!r} differ in "
            f"{column.name!r}, so the first counts, as for all such ids ({is_mixed.sum():,}). If "
            "they are different items, give each an id of its own.",
            ReviewWarning,
        )
    first_filled, positions = values.drop_duplicates("task"), firsts.copy()
    positions[first_filled["task"]] = first_filled.index
    return positions
