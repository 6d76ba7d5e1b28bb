"""From the files that are handed in to new lines of the ledger."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from skepd._command._console import warn
from skepd._command._dataset import Dataset
from skepd._command._history import Run
from skepd._command._ledger import ANSWERED, RULED, Entry
from skepd._command._memory import Memory
from skepd._command._upgrade import ROWS_MOVED, Context
from skepd.review._classes import with_new_classes
from skepd.review._files import file_digest
from skepd.review._format import NOT_SURE, as_text, id_digest, label_digest, parts_of_key
from skepd.review._lines import Line, answered_lines
from skepd.review._page._numbers import counted
from skepd.review._values import Scale


class Intake:
    def __init__(self, memory: Memory, data: Dataset, new_classes: list[str]) -> None:
        self._memory, self._context = memory, Context(data)
        self._classes: list[str] | Scale
        if data.is_measured:
            self._classes = Scale.of(data.labels)
            return
        known = [entry.answer for entry in memory.entries + memory.inherited]
        alike = [run for run in memory.runs if run.task == memory.now.task]
        known += [label for run in alike for label in sorted(set(run.labels))]
        known += sorted({label for each in memory.now.annotations for label in each.values()})
        earlier = [label for label in dict.fromkeys(known) if label not in ("", NOT_SURE)]
        self._classes = with_new_classes(data.labels.dropna().unique(), [*new_classes, *earlier])

    def take_in(self, sheets: list[Path], rulings: list[Path]) -> None:
        memory, n_known = self._memory, len(self._memory.entries)
        for kind, files in ((ANSWERED, sheets), (RULED, rulings)):
            for file in files:
                memory.entries += self._new_entries(file, kind)
            if kind == ANSWERED:
                # 0.2.0's labels.csv stands in for the sheets that are not listed again.
                listed = {entry.place for entry in memory.entries}
                memory.entries += [each for each in memory.inherited if each.place not in listed]
        ruled: dict[int | None, Entry] = {}
        for entry, _, position, _ in memory.placed()[n_known:]:
            if entry.kind == RULED and position is not None:
                first = ruled.setdefault(position, entry)
                if first.answer != entry.answer:
                    raise ValueError(
                        f"The rulings differ on row {entry.row!r}: {first.answer!r} in "
                        f"{first.file}, and {entry.answer!r} in {entry.file}. Keep one of them."
                    )
        self._warn_of_spent_rulings(rulings)

    def _name_of(self, file: Path) -> str:
        """The same wherever the command is run from."""
        path, home = file.resolve(), self._memory.folder.resolve().parent
        name = (path.relative_to(home) if path.is_relative_to(home) else path).as_posix()
        return name.encode(errors="replace").decode().strip()

    def is_in_ledger(self, sheet: Path) -> bool:
        """Whether all its answers are, from whichever file."""
        known = {(entry.key, entry.answer) for entry in self._memory.entries}
        known |= {(key, self._memory.renamed(answer)) for key, answer in known}
        rows = {(entry.row, entry.answer) for entry in self._memory.inherited}
        rows |= {(entry.row, entry.answer) for entry in self._memory.entries if not entry.key}
        try:
            lines = self._lines(sheet)
        except ValueError:
            return False
        return all(
            (line.key.lower(), _answer(line)) in known or (self._id(line), _answer(line)) in rows
            for line in lines
        )

    def _warn_of_spent_rulings(self, rulings: list[Path]) -> None:
        """Without keys, a new ruling can be just like an old one, and is then taken for it."""
        memory = self._memory
        said: dict[str, tuple[str, Path]] = {}
        for file in rulings:
            with suppress(ValueError):  # it was read under an earlier run's options
                lines = (line for line in self._lines(file) if not line.key)
                said |= {self._id(line): (_answer(line), file) for line in lines}
        standing = {at: entry.answer for entry, _, at, _ in memory.placed() if entry.kind == RULED}
        spent = defaultdict(list)
        for row, (answer, file) in said.items():
            at = memory.now.positions.get(id_digest([row]))
            if at is not None and standing.get(at) != answer:
                spent[file].append(row)
        for file, rows in spent.items():
            warn(
                f"{file} repeats a ruling that was handed in before, so it is not applied to "
                f"{counted(len(rows), 'row')}, such as {rows[0]!r}. If it is meant as a new "
                "ruling, add a column with today's date, and hand it in under a new name."
            )

    def _lines(self, file: Path) -> list[Line]:
        return answered_lines(file, self._memory.now.id_names, self._classes, "--new-class")

    def _id(self, line: Line) -> str:
        return "".join(line.ids(self._memory.now.id_names) or "")

    def _new_entries(self, file: Path, kind: str) -> list[Entry]:
        memory, name = self._memory, self._name_of(file)
        digest = f"f{file_digest(file)}" if file.is_file() else ""
        earlier = [entry for entry in memory.entries if kind in (ANSWERED, entry.kind)]
        copies = {entry.file for entry in earlier if entry.file_digest == digest}
        if copies and (kind == ANSWERED or name not in copies):
            return []
        pairs = [(entry.key or entry.row, entry.answer) for entry in earlier if entry.file == name]
        # A ruling that is edited back to what it once said is a new one.
        known = set(pairs if kind == ANSWERED else dict(pairs).items())
        entries = []
        for line in self._lines(file):
            key, answer = line.key.lower(), _answer(line)
            if (pair := (key or self._id(line), answer)) in known:
                continue
            known.add(pair)
            with line.named_in_errors(memory.now.id_names):
                run, at = self._find(line)
            today = memory.position_of.get(run.tags[at])
            given = as_text(line.label_then([run.labels[at], ""], self._classes))
            in_file = "" if today is None else memory.file_labels[today]
            place = f"{run.name}-{at}"
            entries.append(
                Entry(run.ids[at], answer, name, kind, given, in_file, key, place, digest)
            )
        return entries

    def _find(self, line: Line) -> tuple[Run, int]:
        """The run in which the reviewer saw the row, and its position there."""
        memory, parts = self._memory, parts_of_key(line.key)
        if not parts["content"]:
            return self._find_by_id(line, parts["id"])
        fitting = [
            run
            for run in memory.runs
            if (at := run.positions.get(parts["id"])) is not None
            and run.contents[at] == parts["content"]
            and label_digest(run.labels[at]) == parts["label"]
        ]
        drew = [run for run in fitting if run.drew(parts)]
        for run in (drew or fitting)[-1:]:
            return run, run.finder.find(line.key, line.ids(run.id_names), line.label)
        if (at := memory.find_by_key(line.key, _answer(line))) is None:
            raise ValueError(
                "no one row of the data has the cells and the label that this answer is about. Use "
                "the data and the --out folder that the sheet came from, or clear this answer."
            )
        if memory.now.positions.get(parts["id"]) == at and line.label is not None:
            memory.now.finder.find(line.key, line.ids(memory.now.id_names), line.label)
        return memory.now, at

    def _find_by_id(self, line: Line, named: str) -> tuple[Run, int]:
        """For a key of 0.2.0 or of ``write_sheet``, and for a line without a key."""
        memory, now = self._memory, self._memory.now
        runs = [run for run in memory.runs if run.id_names == now.id_names]
        if line.key and memory.runs and memory.runs[0].number == 0:
            run, rivals = memory.runs[0], []
            if not run.ids:
                raise ValueError(f"{ROWS_MOVED}. Choose another --out for that.")
        elif line.key:
            rivals = [run for run in runs if named in run.positions]
            run = next(iter(rivals), now)
        else:
            run, rivals = now, runs[-1:]
        at = run.finder.find(line.key, line.ids(run.id_names), line.label)
        named = id_digest([run.ids[at]])
        if now.id_name is None and rivals:
            tags = {each.tags[each.positions[named]] for each in rivals if named in each.positions}
            if len(tags | {run.tags[at]}) > 1:
                raise ValueError(
                    "rows have moved, so that this number has meant several of them. Run this once "
                    "without the file, and take the numbers from the new labels.csv."
                )
        today = memory.position_of.get(run.tags[at])
        if today is not None and (name := self._context.differing_column(line, today)):
            raise ValueError(
                f"{name!r} is not what that row of the data now holds. Use the data that the sheet "
                f"was written for. If it is the same row, delete {name!r} from the sheet."
            )
        return run, at


def _answer(line: Line) -> str:
    return NOT_SURE if line.label is None else as_text(line.label)
