"""The lines of a sheet that a reviewer has answered."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from skepd._tables import find_column, loose_spelling, read_table
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning
from skepd.review._classes import class_meant, is_answer
from skepd.review._format import ANSWER, KEY, as_text, label_digest, parts_of_key
from skepd.review._rewrites import may_be_rewritten
from skepd.review._values import Scale, value_shown


class Line(NamedTuple):
    place: str  # the file and the line
    cells: dict[str, str]  # by the loose spelling of their column
    label: Any = None  # None for "not sure"

    @property
    def key(self) -> str:
        return self.cells.get(KEY, "")

    @property
    def value_shown(self) -> float | None:
        return value_shown(self.cells, self.key)

    def label_then(self, labels: list[Any], classes: list[Any] | Scale) -> Any:
        """Its row's label when the sheet was written; or, if none fits, the first of ``labels``."""
        digest = parts_of_key(self.key)["label"]
        known = [self.value_shown] if isinstance(classes, Scale) else classes
        return next((each for each in (*labels, *known) if label_digest(each) == digest), labels[0])

    def ids(self, names: list[str]) -> list[str] | None:
        columns = list(map(loose_spelling, names))
        return [self.cells[name] for name in columns] if set(columns) <= set(self.cells) else None

    @contextmanager
    def named_in_errors(self, id_names: list[str]) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            ids = self.ids(id_names)
            row = f" (id {', '.join(ids)})" if ids and any(ids) else ""
            raise ValueError(f"{self.place}{row}: {error}") from None


def sheet_lines(file: Path, id_names: list[str]) -> list[Line]:
    """Answered or not."""
    if file.suffix.lower() in (".html", ".htm"):
        raise ValueError(
            f"{file} is the page, whose answers stay in the reviewer's browser. Have them press "
            "'Download answers', and use that file."
        )
    # Keys are ASCII, so a context that was saved in another encoding need not stop the answers.
    table = read_table(file, columns=[ANSWER, KEY, *id_names], encoding_errors="replace")
    if any("\0" in name for name in table):
        raise ValueError(f"{file} is not UTF-8 text. Save it as .xlsx or 'CSV UTF-8'.")
    places = {loose_spelling(name): at for at, name in enumerate(table)}
    for name in (ANSWER, KEY, *id_names):
        if name == ANSWER or loose_spelling(name) in places:
            places[loose_spelling(name)] = list(table).index(find_column(table, name, file))
    word = table.attrs["row_word"]
    return [
        Line(f"{file}, {word} {line}", {name: as_text(cells[at]) for name, at in places.items()})
        for line, cells in zip(table.index, table.to_numpy(object), strict=True)
    ]


def answered_lines(
    file: Path, id_names: list[str], classes: list[Any] | Scale, how_to_declare: str
) -> list[Line]:
    """A measurement has a scale in place of classes, and its answers are floats."""
    lines = sheet_lines(file, id_names)
    is_rewritten = not isinstance(classes, Scale) and _has_rewritten_labels(lines, classes)
    meant: dict[str, Any] = {}
    answered = []
    for line in lines:
        cell = line.cells[ANSWER]
        with line.named_in_errors(id_names):
            if is_answer(cell) and isinstance(classes, Scale):
                meant[cell] = classes.value_meant(cell, line.value_shown)
            elif is_answer(cell) and isinstance(classes, list) and cell not in meant:
                meant[cell] = class_meant(cell, classes, is_rewritten, how_to_declare)
        if cell.strip():
            answered.append(line._replace(label=meant.get(cell)))
    if not answered:
        warn(
            f"{file} holds no answers. They go in the column {ANSWER!r}; was the sheet saved?",
            ReviewWarning,
        )
    return answered


def _has_rewritten_labels(lines: list[Line], classes: list[Any]) -> bool:
    labels = {label_digest(name): as_text(name) for name in classes}
    pairs = {
        (labels.get(parts_of_key(line.key)["label"]), line.cells.get("given_label", ""))
        for line in lines
    }
    return any(label and label != cell and may_be_rewritten(label, cell) for label, cell in pairs)
