"""From a user's file or folder to rows. The audit and new data share these steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from skepd._command import _image_folder as folders
from skepd._command._content import as_texts, holds_objects
from skepd._command._image_columns import are_images, images_of, is_found
from skepd._command._label_cells import in_one_spelling, label_texts, labels_of
from skepd._command._measurements import NumberCells
from skepd._command._rows import Rows
from skepd._command._tasks import Tasks, join_answers, platform_columns
from skepd._command._vector_columns import are_vectors, vectors_of
from skepd._tables import Limits, find_column, format_of, loose_spelling, read_table

Content = Literal["cells", "embeddings", "images"]

# JSON and Parquet are held in Arrow, which takes a fraction of the memory of Python's texts.
TABLE_LIMITS, ARROW_LIMITS = Limits(10_000_000, 500), Limits(20_000_000, 2_000)
_SAMPLED = 100


@dataclass(frozen=True)
class Source:
    path: Path
    lines: pd.DataFrame  # as read
    layout: dict[str, Any]  # the attrs of read_table
    names: dict[str, str]  # of the columns, by their role: label, id, groups and annotator

    @property
    def place(self) -> str:
        """What a message puts before a line's number."""
        return f"{self.path}, {self.layout['row_word']}"

    @cached_property
    def label_cells(self) -> pd.Series:
        texts = label_texts(self.lines, self.names["label"], self.layout, self.place)
        _check_one_header(self.lines[texts == self.names["label"]], self.place)
        return texts

    @cached_property
    def numbers(self) -> NumberCells:
        return NumberCells(self.label_cells, self.lines, self.layout, self.place)

    def texts(self, role: str) -> pd.Series:
        column = self.lines[self.names[role]]
        if holds_objects(column) or column.name in self.layout["several"]:
            raise ValueError(f"{column.name!r} holds lists or bytes. Choose another --{role}.")
        return as_texts(column).astype(object)


@dataclass(frozen=True)
class Items:
    """A row for each item, indexed by its first line."""

    table: pd.DataFrame
    index: pd.Index  # the ids
    labels: pd.Series | None
    spelled: pd.Series | None  # each line's label, where it has its class's usual spelling
    annotators: pd.Series | None
    tasks: Tasks | None  # where an item has several lines


def open_source(
    path: Path,
    roles: Mapping[str, str | None],
    *,
    wanted: Sequence[str] = (),
    ignored: Sequence[str] = (),
    usual: Mapping[str, str | None] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Source:
    """The columns of ``roles`` must be there. Those of ``usual`` fill other roles, if they are."""
    given = {role: name for role, name in roles.items() if name is not None}
    if path.is_dir():
        given = {"id": folders.PATH, "label": folders.LABEL} | given
        table = folders.folder_table(path, given["label"], folders.PARENT in given.values())
    elif folders.IMAGE_NAME.search(path.name):
        raise ValueError(f"{path} is one image. Name its folder, or a table of images' paths.")
    else:
        # Folders hold the digests of ignored lists and records in that form.
        unopened = set(ignored) - {name.partition(".")[0] for name in given.values()}
        table = read_table(
            path,
            columns=[*given.values(), *wanted],
            encoding=encoding,
            sheet=sheet,
            limits=ARROW_LIMITS if format_of(path) in ("json", "parquet") else TABLE_LIMITS,
            as_stored=unopened,
        )
    layout, table.attrs = table.attrs, {}
    for role, name in (usual or {}).items():
        if name is not None and loose_spelling(name) in map(loose_spelling, table):
            given.setdefault(role, name)
    names = {role: find_column(table, name, path) for role, name in given.items()}
    if list(names.values()).count(names.get("label", "")) > 1:
        raise ValueError(
            f"{names['label']!r} is the label, so it cannot be used for anything else."
        )
    for name in table.columns[table.columns.duplicated()]:
        find_column(table, name, path)  # refuses it
    if found := "label" in names and platform_columns(table):
        own = dict(zip(("id", "annotator"), found, strict=True))
        is_free = names.get("groups") not in found
        if is_free and all(names.get(role, name) == name for role, name in own.items()):
            names = own | names
    source = Source(path, table, layout, names)
    for name in names.values():
        check_calculated(source, name)
    return source


def check_calculated(source: Source, name: str) -> None:
    if line := source.layout["uncalculated"].get(name):
        raise ValueError(
            f"{source.place} {line}: {name!r} is a formula whose result is not stored, as when a "
            "program wrote it. Open the workbook in a spreadsheet, and save it."
        )


def items_of(source: Source, is_measured: bool = False) -> Items:
    table, names, place = source.lines, source.names, source.place
    labels = spelled = annotators = tasks = None
    if "label" in names:
        labels = source.numbers.labels() if is_measured else labels_of(source.label_cells)
        spelled = labels.where(labels == source.label_cells)
    if "annotator" in names:
        annotators = in_one_spelling(source.texts("annotator")).replace("", "(not named)")
    if "id" not in names:
        return Items(table, pd.RangeIndex(1, len(table) + 1), labels, spelled, annotators, None)
    ids = filled(source.texts("id"), place)
    if (again := ids[ids.duplicated()]).size:
        if labels is None or annotators is None:
            raise ValueError(
                f"{place} {again.index[0]}: the id {again.iloc[0]!r} was already used on "
                f"{source.layout['row_word']} {ids.eq(again.iloc[0]).idxmax()}. Give each row its "
                f"own, or, if {ids.name!r} names a patient or the like, pass it as --groups "
                "to the audit, instead of --id. If each line is one person's answer, add "
                "--annotator."
            )
        if is_measured:
            raise ValueError(
                f"{place} {again.index[0]}: the id {again.iloc[0]!r} has several answers, but a "
                "measurement is audited with one value to a row. Give each id one line, as with "
                f"the median; or pass {ids.name!r} as --groups to audit each answer by itself. For "
                "classes, audit with --task classification."
            )
        others = table.drop(columns=[names["label"], names["annotator"]])
        tasks = join_answers(others, ids, annotators, labels, place)
        table, labels, annotators, ids = tasks.table, tasks.labels, None, ids[tasks.table.index]
    return Items(table, pd.Index(ids, name=names["id"]), labels, spelled, annotators, tasks)


def filled(column: pd.Series, place: str) -> pd.Series:
    if (is_blank := column.eq("")).any():
        raise ValueError(
            f"{place} {is_blank.idxmax()}: {column.name!r} is empty. Fill it in, or remove the row."
        )
    return column


def _check_one_header(suspects: pd.DataFrame, place: str) -> None:
    if (repeats := suspects.index[(suspects.astype(str) == suspects.columns).all(axis=1)]).size:
        raise ValueError(f"{place} {repeats[0]} repeats the column names. Remove it.")


def content_of(column: pd.Series) -> Content:
    if pd.api.types.is_numeric_dtype(column):
        return "cells"
    cells = column.dropna()
    if not holds_objects(cells):
        cells = cells[cells != ""]
    sample = cells.iloc[:: max(len(cells) // _SAMPLED, 1)].tolist()
    if are_vectors(sample):
        return "embeddings"
    return "images" if are_images(sample) else "cells"


def rows_of(source: Source, items: Items, contents: Mapping[str, Content]) -> Rows:
    """``contents`` has the columns to read."""
    columns, embeddings, images = {}, {}, {}
    for name, content in contents.items():
        check_calculated(source, name)
        column = items.table[name]
        if content == "embeddings":
            embeddings[name] = vectors_of(column, source.place)
        elif content == "images":
            folders.check_image_count(len(column), source.path)
            images[name] = images_of(column, source.path)
        elif holds_objects(column):
            raise ValueError(
                f"{name!r} holds bytes that are no images, or lists, which cannot be learned from. "
                f'Give each value a column of its own, or add --ignore "{name}".'
            )
        else:
            columns[name] = as_texts(column).set_axis(items.index)
    return Rows(
        columns=pd.DataFrame(columns, items.index, copy=False),
        embeddings=embeddings,
        images=images,
        places=pd.Series(items.table.index, items.index),
        row_word=source.layout["row_word"],
        decimal_commas=source.layout["decimal_commas"],
    )


def lost_images(rows: Rows) -> dict[str, str]:
    """The columns of which no file is found, and what to say of each."""
    return {
        name: f"No image of {name!r} is found, such as {str(first)!r}. Give their paths from the "
        "table's folder; nothing is downloaded."
        for name, images in rows.images.items()
        if not any(map(is_found, images)) and (first := next(filter(None, images), None))
    }
