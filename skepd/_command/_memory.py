"""What the folder remembers, joined to the rows of today's file."""

from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from skepd._command._carried_over import EarlierRun
from skepd._command._dataset import Dataset
from skepd._command._digests import row_digests
from skepd._command._folder import LABELS, LEDGER, has_record
from skepd._command._history import HISTORY, Run, read_runs, remove_runs, write_run
from skepd._command._ledger import Entry, read_ledger, write_ledger
from skepd._command._linkage import tag_rows
from skepd._command._measurements import CLASSIFICATION, REGRESSION
from skepd._command._upgrade import earlier_release
from skepd.review._format import as_text, label_digest, parts_of_key


class Placed(NamedTuple):
    entry: Entry
    run: Run  # in which the reviewer saw the row
    position: int | None  # in today's file, if the row is still there
    answer: str  # as today's file calls that class


class Memory:
    """Nothing is written until ``save``."""

    def __init__(self, folder: Path, data: Dataset) -> None:
        self.folder, self._state = folder, _state(folder)
        self.entries, self.runs = read_ledger(folder), read_runs(folder)
        self._n_saved = len(self.entries)
        self.file_labels = list(map(as_text, data.labels.tolist()))
        self.now = Run(
            number=self.runs[-1].number + 1 if self.runs else 1,
            label_name=str(data.labels.name),
            id_name=data.labels.index.name,
            ids=list(map(str, data.labels.index.tolist())),
            labels=self.file_labels,
            columns=list(data.digests),
            aside=data.aside,
            cells=data.digests.to_numpy(),
            annotations=[] if data.annotations is None else data.annotations.tolist(),
            task=REGRESSION if data.is_measured else CLASSIFICATION,
            options=data.options,
        )
        self.inherited: list[Entry] = []
        self._unsaved: list[Run] = []
        # Until the ledger has a line, runs may be those of an upgrade that was killed.
        if not self.entries and (found := earlier_release(folder, self.now, data)):
            self.runs, self._unsaved, self.inherited = [found[0]], [found[0]], found[1]
            self.now.tags = found[2]
        else:
            self.now.tags = tag_rows(self.now, self.runs, self._corrections())
        self.position_of = {tag: at for at, tag in enumerate(self.now.tags)}

    def placed(self) -> list[Placed]:
        """The entries, in the order in which they came."""
        runs, placed = {run.name: run for run in (*self.runs, self.now)}, []
        for entry in self.entries:
            run = runs.get(entry.run_name)
            if run:
                at = self.position_of.get(run.tags[entry.position])
            else:  # the history is lost
                at = self.find_by_key(entry.key, entry.answer)
            placed.append(Placed(entry, run or self.now, at, self.renamed(entry.answer)))
        return placed

    def find_by_key(self, key: str, answer: str) -> int | None:
        """The row in today's file, for a key of a run that the folder does not know."""
        parts = parts_of_key(key)
        alike = self._by_content.get(parts["content"], {})
        for digest in parts["label"], label_digest(answer):
            if fitting := alike.get(digest):
                named = self.now.positions.get(parts["id"], -1)
                return named if named in fitting else min(fitting) if len(fitting) == 1 else None
        return None

    @cached_property
    def renames(self) -> dict[str, str]:
        """Classes that the file now calls otherwise, as after a spreadsheet made 01 into 1."""
        renames, classes = {}, set(self.file_labels)
        for run in self.runs if self.now.task == CLASSIFICATION else ():
            then = {"", *run.labels}
            moves = Counter(
                (label, self.file_labels[self.position_of[tag]])
                for tag, label in zip(run.tags, run.labels, strict=True)
                if label and label not in classes and tag in self.position_of
            )
            for (old, new), _ in moves.most_common()[::-1]:
                renames[old] = old if new in then else new
        return renames

    def renamed(self, label: str) -> str:
        return self.renames.get(label, label)

    def save(self) -> None:
        """In an order that leaves a sound folder wherever it is cut short."""
        if _state(self.folder) != self._state:
            raise ValueError(
                f"{self.folder / LEDGER} or {self.folder / HISTORY} changed while this ran. Run "
                "one audit at a time in a folder, and run this one again."
            )
        if self._unsaved:
            remove_runs(self.folder)
        is_needed = any(entry.run_name == self.now.name for entry in self.entries)
        if is_needed or not self.runs or not self.now.repeats(self.runs[-1]):
            self._unsaved.append(self.now)
        while self._unsaved:
            write_run(self._unsaved.pop(0), self.folder)
        write_ledger(self.folder, self.entries)
        self._n_saved, self._state = len(self.entries), _state(self.folder)

    @property
    def has_news(self) -> bool:
        return len(self.entries) > self._n_saved

    def _corrections(self) -> dict[int, set[str]]:
        found, runs = defaultdict(set), {run.name: run for run in self.runs}
        for tag, label in (pair for run in self.runs for pair in run.accepted):
            found[tag].add(label)
        for entry in self.entries:
            if run := runs.get(entry.run_name):
                found[run.tags[entry.position]].add(entry.answer)
        return found

    @cached_property
    def _by_content(self) -> dict[str, dict[str, set[int]]]:
        """Positions, by content and label. A column that is ignored may have been added since."""
        found: dict[str, dict[str, set[int]]] = {}
        digests = {label: label_digest(label) for label in set(self.file_labels)}
        for contents in (
            self.now.contents,
            row_digests(self.now.table.drop(columns=self.now.aside, errors="ignore")),
        ):
            for at, (content, label) in enumerate(zip(contents, self.file_labels, strict=True)):
                found.setdefault(content, {}).setdefault(digests[label], set()).add(at)
        return found


def earlier_run(folder: Path, label: str | None) -> EarlierRun:
    """The task and the options that carry over, from the folder's last run on this label."""
    for run in reversed(runs := read_runs(folder)):
        if label is None or run.is_about(label):
            # What has been hidden since, under another label, stays hidden too.
            hidden = [name for each in (run, runs[-1]) for name in each.options.get("ignore", [])]
            return EarlierRun({**run.options, "ignore": list(dict.fromkeys(hidden))}, run.task)
    if runs:  # the label may only have been renamed, so what was hidden stays hidden
        return EarlierRun(runs[-1].options, has_other_label=True)
    is_old = (folder / LABELS).exists() and not has_record(folder)
    return EarlierRun(task=CLASSIFICATION if is_old else None)


def _state(folder: Path) -> tuple[bytes, list[Path]]:
    ledger = folder / LEDGER
    return ledger.read_bytes() if ledger.exists() else b"", sorted((folder / HISTORY).glob("run*"))
