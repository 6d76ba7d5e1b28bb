"""From the user's file to ids, labels and the other columns."""

import argparse
from dataclasses import dataclass, replace
from itertools import chain

import pandas as pd

from skepd._command._content import as_texts, content_digests, holds_objects
from skepd._command._image_folder import MOST_IMAGES, PATH
from skepd._command._label_cells import in_one_spelling
from skepd._command._loading import (
    ARROW_LIMITS,
    TABLE_LIMITS,
    Items,
    Source,
    content_of,
    filled,
    items_of,
    lost_images,
    open_source,
    rows_of,
)
from skepd._command._measurements import MOST_CLASSES, REGRESSION, NumberCells
from skepd._command._rows import Rows
from skepd._command._tasks import bookkeeping
from skepd._command._vector_columns import MOST_NUMBERS
from skepd._tables import ColumnInFile, find_column, loose_spelling
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning
from skepd.review._files import file_digest

LIMITS = (
    f"Limits: {TABLE_LIMITS.cells:,} cells and {TABLE_LIMITS.megabytes} MB, or "
    f"{ARROW_LIMITS.cells:,} and {ARROW_LIMITS.megabytes:,} MB for JSON and Parquet; "
    f"{MOST_NUMBERS:,} numbers in a column of embeddings; {MOST_IMAGES:,} images; and "
    f"{MOST_CLASSES} classes."
)
_LEAST_ROWS = 10
_LEAST_GROUPS = 3
_MAYBE_NO_LABEL = {"na", "n/a", "nan", "null", "-", "."}


@dataclass(frozen=True, kw_only=True)
class Dataset(Rows):
    labels: pd.Series  # NaN where a row has none
    groups: pd.Series | None
    annotators: pd.Series | None
    annotations: pd.Series | None = None  # for each row, a dict from annotator to answer
    annotator_name: str | None = None  # the column that those are from
    is_measured: bool = False  # the labels are then the texts of numbers


@dataclass(frozen=True)
class DataFile:
    """What it takes to know the rows again, and to write the file back."""

    label_column: ColumnInFile
    digest: str  # empty for a folder
    cells: pd.DataFrame  # a digest of each cell but the labels
    aside: list[str]  # the columns that may change without making a row another one
    models: dict[str, int]  # for each class, a line that spells it as usual
    paths: pd.DataFrame  # of the images, which the reviewer sees and the model does not
    # Where a row has several lines: each one's row, by its position, and its label.
    answers: pd.DataFrame | None
    notes: list[str]  # on how it was read
    numbers: NumberCells | None = None  # the labels' cells, if they are a measurement


def load_dataset(
    options: argparse.Namespace, earlier_task: str | None = None
) -> tuple[Dataset, DataFile]:
    file = options.data.expanduser()
    stamp = file.stat()
    if options.label is None and not file.is_dir():
        raise ValueError("--label is required: name the column of labels. See: skepd audit --help")
    source = open_source(
        file,
        {role: getattr(options, role) for role in ("label", "id", "groups", "annotator")},
        ignored=[*options.ignore, *_split(options.ignore)],
        encoding=options.encoding,
        sheet=options.sheet,
    )
    digest = "" if file.is_dir() else file_digest(file)
    if digest and file.stat().st_mtime_ns != stamp.st_mtime_ns:
        raise ValueError(f"{file} changed while this ran. Run it again.")
    names, ignored = source.names, _ignored(options.ignore, source)
    is_measured, of_task = _task(source, options, earlier_task)
    items = items_of(source, is_measured)
    assert items.labels is not None and items.spelled is not None
    _check_labels(items.labels, source)
    if not is_measured:
        _check_classes(items.labels, source)
    groups = _groups(source, items) if "groups" in names else None
    unseen = {*ignored, *bookkeeping(source.lines.columns)}
    seen = [name for name in items.table if name not in {*unseen, *names.values()}]
    contents = {name: content_of(items.table[name]) for name in seen}
    # A column of paths may be the id too. Beside other images, it is only their name.
    is_free = "id" in names and names["id"] not in ignored and "images" not in contents.values()
    if is_free and content_of(items.table[names["id"]]) == "images":
        contents[names["id"]] = "images"
    rows = _without_lost_images(rows_of(source, items, contents), names.get("id"))
    data = Dataset(
        **vars(rows),
        labels=items.labels.set_axis(items.index),
        groups=groups,
        annotators=None if items.annotators is None else items.annotators.set_axis(items.index),
        annotations=items.tasks and pd.Series(items.tasks.annotations, items.index),
        annotator_name=names["annotator"] if items.tasks else None,
        is_measured=is_measured,
    )
    images = [name for name in seen if contents[name] == "images"]
    paths = items.table[[name for name in images if not holds_objects(items.table[name])]]
    known = items.table.drop(columns=[names["label"], *[PATH] * file.is_dir()], errors="ignore")
    aside = (unseen - {names.get("id"), names.get("groups")}) | {names.get("annotator")}
    aside |= {name for name in paths if name in rows.images}
    usual = items.spelled.dropna().drop_duplicates()
    models = dict(zip(usual, usual.index.tolist(), strict=True))
    position = list(source.lines).index(names["label"])
    return data, DataFile(
        ColumnInFile(file, names["label"], position, source.layout),
        digest,
        content_digests(known, rows),
        [loose_spelling(name) for name in known if name in aside],
        source.numbers.model if is_measured else models,
        paths.apply(as_texts).set_axis(items.index),
        items.tasks and pd.DataFrame({"row": items.tasks.numbers, "label": items.tasks.answers}),
        [*of_task, *_notes(source, items, unseen)],
        source.numbers if is_measured else None,
    )


def _task(
    source: Source, options: argparse.Namespace, earlier: str | None
) -> tuple[bool, list[str]]:
    """Whether the labels are a measurement, and what to say of that unless the user has chosen."""
    name, numbers, task = source.names["label"], source.numbers, options.task or earlier
    names_classes = source.path.is_dir() or name in source.layout["classes"]
    is_measured = task == REGRESSION if task else not names_classes and numbers.look_measured()
    if is_measured and options.new_class:
        raise ValueError(
            f"{name!r} is audited as a measurement, which takes any number. Leave --new-class "
            "out, or add --task classification."
        )
    is_open = is_measured or (not names_classes and numbers.are_numbers and numbers.n_values > 2)
    if options.task or not is_open:
        return is_measured, []
    why = "as before in this folder" if earlier else f"with {numbers.n_values:,} different numbers"
    said = f"{name!r} was audited as {'a measurement' if is_measured else 'classes'}, {why}."
    other = "name classes" if is_measured else "are a measurement"
    option = "classification" if is_measured else "regression"
    return is_measured, [f"{said} If its numbers {other}, add --task {option}."]


def _split(names: list[str]) -> list[str]:
    return [part.strip() for name in names for part in name.split(",") if part.strip()]


def _ignored(names: list[str], source: Source) -> list[str]:
    """``a,b`` means two columns, unless one has that name. A record means all its fields."""
    found, table = [], source.lines
    lists = ([name] if name in table else _split([name]) for name in names)
    for name in chain.from_iterable(lists):
        fields = [each for each in table if each.startswith(f"{name}.") and name not in table]
        found += fields or [find_column(table, name, source.path)]
    return found


def _without_lost_images(rows: Rows, id_name: str | None) -> Rows:
    """A table may name files that are elsewhere, and be judged by its other columns."""
    lost = lost_images(rows)
    images = {name: each for name, each in rows.images.items() if name not in lost}
    for name, message in lost.items():
        if not (images or rows.embeddings or rows.columns.shape[1]):
            raise ValueError(message)
        if name != id_name:
            warn(f"{message} The column is not used.", ReviewWarning)
    return replace(rows, images=images)


def _notes(source: Source, items: Items, unseen: set[str]) -> list[str]:
    if items.tasks is None:
        return []
    names = source.names
    left = [name for name in source.lines if name not in {*items.table, *unseen, *names.values()}]
    return [
        f"The {len(source.lines):,} answers were joined by {names['id']!r} into "
        f"{len(items.index):,} rows, each labelled with its commonest answer."
        + f" Not used, since they differ from answer to answer: {', '.join(left[:20])}."
        * bool(left)
    ]


def _groups(source: Source, items: Items) -> pd.Series:
    groups = in_one_spelling(filled(source.texts("groups"), source.place))
    if items.tasks and (groups.groupby(items.tasks.numbers).nunique() > 1).any():
        raise ValueError(
            f"{groups.name!r} differs between the answers to one task, so it cannot be --groups. "
            "Name a unit that the tasks belong to, or leave --groups out."
        )
    if groups.nunique() < _LEAST_GROUPS:
        raise ValueError(
            f"--groups needs at least {_LEAST_GROUPS} groups, but {groups.name!r} has "
            f"{groups.nunique()}. Name a finer unit, such as the patient, or leave --groups out."
        )
    return groups[items.table.index].set_axis(items.index)


def _check_labels(labels: pd.Series, source: Source) -> None:
    name, counts = labels.name, labels.value_counts()
    n_labels = counts.sum()
    if source.path.is_dir() and (len(counts) < 2 or n_labels < _LEAST_ROWS):
        raise ValueError(
            f"An audit needs at least {_LEAST_ROWS} images, in a subfolder for each of two or "
            f"more classes, but {source.path} has {n_labels:,} in {counts.index.tolist()[:5]}. "
            "Sort them so, or name a table of their paths and labels."
        )
    if n_labels < _LEAST_ROWS:
        raise ValueError(
            f"{name!r} has {n_labels} labels, and an audit needs at least {_LEAST_ROWS}. Check "
            "--label, or add rows."
        )
    if len(counts) == 1:
        raise ValueError(
            f"Every label in {name!r} is {counts.index[0]!r}. Check --label, or add others."
        )


def _check_classes(labels: pd.Series, source: Source) -> None:
    name, counts, word = labels.name, labels.value_counts(), source.layout["row_word"]
    n_labels = counts.sum()
    if len(counts) > min(MOST_CLASSES, n_labels / 2):
        raise ValueError(
            f"{name!r} has {len(counts):,} different values in {n_labels:,} rows, too many for "
            f"classes (the limit is {MOST_CLASSES}, or half the rows). Check --label. For a "
            "measurement, add --task regression."
        )
    for label, count in counts.items():
        if label.casefold() in _MAYBE_NO_LABEL or count == 1:
            warn(
                f"The label {label!r}, first on {word} {labels.eq(label).idxmax()}, counts as a "
                "class of its own. Correct it if it is a typo, or clear it if it means no label.",
                ReviewWarning,
            )
