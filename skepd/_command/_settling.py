"""What the ledger's answers come to, row by row."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from skepd._command._folder import LEDGER
from skepd._command._following import rewritten_columns
from skepd._command._history import Run
from skepd._command._ledger import RULED
from skepd._command._measurements import REGRESSION
from skepd._command._memory import Memory, Placed
from skepd._data._values import ROUNDING_ERROR
from skepd._tables._numbers import may_be_thousands, read_number
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning
from skepd.review._format import NOT_SURE
from skepd.review._page._numbers import counted

_MOST_NAMED = 5


@dataclass
class Settled:
    """All by the rows' positions in today's file."""

    lines: dict[int, list[Placed]]
    labels: list[str]  # those that the review began with
    answers: dict[int, str] = field(default_factory=dict)
    ruled: set[int] = field(default_factory=set)
    unsure: set[int] = field(default_factory=set)
    conflicts: dict[int, list[tuple[str, str]]] = field(default_factory=dict)  # answer and file
    accepted: set[int] = field(default_factory=set)  # the file has a suggestion of an earlier run


def settle(memory: Memory, data_name: str) -> Settled:
    placed, lines = memory.placed(), defaultdict(list)
    _check_same_data(memory, placed)
    for each in placed:
        if each.position is not None:
            lines[each.position].append(each)
    _check_change_of_task(memory, lines)
    settled = Settled(dict(lines), _original_labels(memory, lines))
    for tag, label in (pair for run in memory.runs for pair in run.accepted):
        at = memory.position_of.get(tag)
        if at is not None and memory.file_labels[at] == memory.renamed(label) != settled.labels[at]:
            settled.accepted.add(at)
    if n_mended := sum(map(str.__ne__, settled.labels, memory.file_labels)):
        warn(
            f"{data_name} has {counted(n_mended, 'label')} changed since the review began. The "
            "checked rows are a sample of the original labels, so all figures are about those, and "
            "count the mended errors too. To audit the file as it is now, choose another --out.",
            ReviewWarning,
        )
    overruled = []
    for at in sorted(lines):
        entries = [each.entry for each in lines[at]]
        said = [(memory.renamed(entry.answer), entry.file) for entry in entries]
        if memory.now.task == REGRESSION:
            known = [settled.labels[at], memory.file_labels[at], *(answer for answer, _ in said)]
            said = [(_with_all_digits(answer, known), file) for answer, file in said]
        rulings = [turn for turn, entry in enumerate(entries) if entry.kind == RULED]
        voices = [said[rulings[-1]]] if rulings else said
        voices = [voice for voice in dict.fromkeys(voices) if voice[0] != NOT_SURE]
        # A label that the owner has changed to yet another class is a voice too.
        expected = {settled.labels[at], *(answer for answer, _ in said)}
        expected |= {memory.renamed(entries[turn].label_in_file) for turn in rulings}
        expected |= {memory.renamed(entry.given_label) for entry in entries}
        if voices and memory.file_labels[at] not in expected and at not in settled.accepted:
            voices.append((memory.file_labels[at], data_name))
        if not voices:
            settled.unsure.add(at)
        elif len({answer for answer, _ in voices}) > 1:
            settled.conflicts[at] = voices
        else:
            settled.answers[at] = voices[0][0]
        if rulings:
            settled.ruled.add(at)
            weighed = {NOT_SURE, *(answer for answer, _ in said[: rulings[-1] + 1])}
            overruled += [at] * any(answer not in weighed for answer, _ in said)
    if overruled:
        warn(
            f"On {counted(len(overruled), 'row')} a later answer differs from the ruling, which "
            f"stands until another --ruling: {_named([memory.now.ids[at] for at in overruled])}.",
            ReviewWarning,
        )
    return settled


def _with_all_digits(answer: str, known: list[str]) -> str:
    """A spreadsheet saves a long fraction to CSV with only the ten or so digits that it shows."""
    for each in known:
        is_long = "." in each and "." in answer and max(len(each), len(answer)) > 11
        if is_long and math.isclose(float(each), float(answer), rel_tol=ROUNDING_ERROR):
            return each
    return answer


def _check_change_of_task(memory: Memory, lines: dict[int, list[Placed]]) -> None:
    """The review goes on only if all its labels and answers mean the same under the new task."""
    now = memory.now
    runs = [run for run in _runs_of_the_review(memory, lines) if run.task != now.task]
    said = {each.entry.answer for row in lines.values() for each in row if each.run in runs}
    classes = set(now.labels)
    for label in sorted(said.union(*(run.labels for run in runs)) - {"", NOT_SURE}):
        new = memory.renamed(label)
        is_kept = read_number(label) == read_number(new)
        if now.task == REGRESSION:
            is_kept &= not may_be_thousands(label) or new in classes
        else:
            is_kept &= label not in said or new in classes
        if not is_kept:
            raise ValueError(
                f"The answers in {memory.folder} were given under --task {runs[0].task}, and "
                f"{label!r} would not mean the same under {now.task}. Go on with --task "
                f"{runs[0].task}, or choose another --out."
            )


def _original_labels(memory: Memory, lines: dict[int, list[Placed]]) -> list[str]:
    """The checked rows are a sample of the labels as they then were, and of no mended ones."""
    labels = list(memory.file_labels)
    if not lines:
        return labels
    since: dict[int, int] = {}
    for run in _runs_of_the_review(memory, lines):
        for tag, label in zip(run.tags, run.labels, strict=True):
            if label and (at := memory.position_of.get(tag)) is not None:
                labels[at], since[at] = memory.renamed(label), run.number
    for at, row in lines.items():
        earliest = min(row, key=lambda each: each.run.number)
        if earliest.run.number <= since.get(at, earliest.run.number):
            labels[at] = memory.renamed(earliest.entry.given_label)
    return labels


def original_annotations(memory: Memory, settled: Settled) -> list[dict[str, str]]:
    """As with labels. Mended answers would make the workers look right on the checked rows."""
    annotations = list(memory.now.annotations)
    for run in _runs_of_the_review(memory, settled.lines) if annotations else ():
        for tag, answers in zip(run.tags, run.annotations, strict=False):
            if (at := memory.position_of.get(tag)) is not None:
                said = {who: memory.renamed(label) for who, label in answers.items()}
                now = annotations[at]
                annotations[at] = {who: said.get(who, label) for who, label in now.items()}
    return annotations


def _runs_of_the_review(memory: Memory, lines: dict[int, list[Placed]]) -> Iterator[Run]:
    """The latest first."""
    first = min((each.run.number for row in lines.values() for each in row), default=float("inf"))
    runs = reversed(memory.runs)
    return (run for run in runs if run.number >= first and memory.is_of_this_label(run))


def _check_same_data(memory: Memory, placed: list[Placed]) -> None:
    for run in {each.run for each in placed}:
        if not memory.is_of_this_label(run):
            raise ValueError(
                f"The answers are about the column {run.label_name!r}, not "
                f"{memory.now.label_name!r}. Give each label column an --out folder of its own."
            )
    gone = [each for each in placed if each.position is None]
    if not gone:
        return
    runs = {each.run for each in gone} - {memory.now}
    n_known = len(memory.position_of.keys() & {tag for run in runs for tag in run.tags})
    if 2 * len(gone) > len(placed) and 2 * n_known < len(memory.now.tags):
        columns = rewritten_columns(gone[-1].run, memory.now)
        changed = f", or {_named(columns)} changed" if columns else ""
        raise ValueError(
            f"{len(gone):,} of the {len(placed):,} answers are about rows that this file does not "
            f"have. It holds other data{changed}. Use the file that was reviewed, or another "
            "--out. If only a column was rewritten or numbered anew, add it to --ignore."
        )
    rows = list(dict.fromkeys(each.entry.row for each in gone))
    if memory.now.id_name is not None:  # an edited row may have been answered again
        again = {each.entry.row for each in placed if each.position is not None}
        if not (rows := [row for row in rows if row not in again]):
            return
    warn(
        f"Answers are not used for {counted(len(rows), 'row')} that the file no longer has, or has "
        f"with other cells: {_named(rows)}. They stay in {LEDGER}, and count again if the rows "
        "come back. For a row that was edited, hand in its id and answer with --ruling.",
        ReviewWarning,
    )


def _named(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(repr, names[:_MOST_NAMED])) + more
