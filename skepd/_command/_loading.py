"""From a user's file or folder to rows. The audit and new data share these steps."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from skepd._command import _image_folder as folders
from skepd._command._console import warn
from skepd._command._crowd import is_rejected, majority_votes, platform_roles, task_columns
from skepd._command._images import are_images, images_of
from skepd._command._label_cells import in_one_spelling, label_texts, labels_of
from skepd._command._measurements import NumberCells
from skepd._command._rows import Rows, as_texts, holds_objects
from skepd._command._vector_columns import are_vectors, vectors_of
from skepd._tables import Limits, find_column, format_of, loose_spelling, read_table

# JSON and Parquet are held in Arrow, which takes a fraction of the memory of Python's texts.
TABLE_LIMITS, ARROW_LIMITS = Limits(10_000_000, 500), Limits(20_000_000, 2_000)
_SAMPLED = 100
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|mean|average) ?:?", re.I)
_WORDS = re.compile(r"[^\W\d_]\D*")


class Source:
    """A file as it was read. Each of its lines is a row, unless it has a line for each answer.

    The columns of ``roles`` (label, id, groups, annotator) must be there. Those of ``usual`` fill
    the other roles, if they are.
    """

    def __init__(
        self,
        path: Path,
        roles: Mapping[str, str | None],
        usual: Mapping[str, str | None] = {},
        wanted: Sequence[str] = (),
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> None:
        given = {role: name for role, name in roles.items() if name is not None}
        if path.is_dir():
            given = {"id": folders.PATH, "label": folders.LABEL} | given
            with_parent = folders.PARENT in (*given.values(), *usual.values())
            lines = folders.folder_table(path, given["label"], with_parent)
        elif folders.IMAGE_NAME.search(path.name):
            raise ValueError(f"{path} is one image. Name its folder, or a table of images' paths.")
        else:
            limits = ARROW_LIMITS if format_of(path) in ("json", "parquet") else TABLE_LIMITS
            columns = [*given.values(), *wanted]
            lines = read_table(path, columns=columns, encoding=encoding, sheet=sheet, limits=limits)
        self.path, self.lines, self.layout, lines.attrs = path, lines, lines.attrs, {}
        self.place = f"{path}, {self.layout['row_word']}"  # before a line's number, in a message
        for role, name in usual.items():
            if name is not None and loose_spelling(name) in map(loose_spelling, lines):
                given.setdefault(role, name)
        names = {role: find_column(lines, name, path) for role, name in given.items()}
        if list(names.values()).count(label := names.get("label", "")) > 1:
            raise ValueError(f"{label!r} is the label, so it cannot be used for anything else.")
        for name in lines.columns[lines.columns.duplicated()]:
            find_column(lines, name, path)  # refuses it
        self.names = platform_roles(lines, names) | names
        if label and self.layout["format"] in ("delimited", "workbook"):
            self._keep_to_the_data(label)
        for name in self.names.values():
            self.check_calculated(name)

    def _keep_to_the_data(self, label: str) -> None:
        """Tables that were pasted together repeat their header, and a sheet may end in totals."""
        lines = self.lines
        suspects = lines[lines[label] == label]
        if len(repeats := suspects.index[(suspects == suspects.columns).all(axis=1)]):
            raise ValueError(f"{self.place} {repeats[0]} repeats the column names. Remove it.")
        while len(lines) > 1:
            last, others = lines.iloc[-1], lines.iloc[:-1]
            name = last.ne("").idxmax()
            figures = last[last.ne("")].iloc[1:]
            has_figures = len(figures) or last.name in self.layout["uncalculated"].values()
            if not has_figures or any(map(_WORDS.fullmatch, figures)):
                break
            # Neither that word nor the label of such a line is found on another.
            recurs = (last[each] and others[each].eq(last[each]).any() for each in (name, label))
            if not _TOTAL.fullmatch(last[name]) or any(recurs):
                break
            warn(f"{self.place} {last.name} starts with {last[name]!r}, so it counts as no row.")
            self.lines = lines = others

    def check_calculated(self, name: str) -> None:
        if (line := self.layout["uncalculated"].get(name)) in self.lines.index:
            raise ValueError(
                f"{self.place} {line}: {name!r} is a formula whose result is not stored, as when a "
                "program wrote it. Open the workbook in a spreadsheet, and save it."
            )

    def texts(self, role: str) -> pd.Series:
        column = self.lines[self.names[role]]
        if holds_objects(column) or column.name in self.layout["several"]:
            raise ValueError(f"{column.name!r} holds lists or bytes. Choose another --{role}.")
        texts = as_texts(column).astype(object)
        if role != "annotator" and (is_blank := texts.eq("")).any():
            raise ValueError(
                f"{self.place} {is_blank.idxmax()}: {column.name!r} is empty. Fill it in, or "
                "remove the row."
            )
        return texts

    @cached_property
    def label_cells(self) -> pd.Series:
        return label_texts(self.lines, self.names["label"], self.layout, self.place)

    @cached_property
    def numbers(self) -> NumberCells:
        return NumberCells(self.label_cells, self.lines, self.layout, self.place)

    @cached_property
    def ids(self) -> pd.Series:
        """Each line's. Without a column of them, the lines are counted from 1."""
        if "id" not in self.names:
            return pd.Series(range(1, len(self.lines) + 1), self.lines.index)
        ids = self.texts("id")
        if not {"label", "annotator"} <= self.names.keys() and len(again := ids[ids.duplicated()]):
            raise ValueError(
                f"{self.place} {again.index[0]}: the id {again.iloc[0]!r} was already used on "
                f"{self.layout['row_word']} {ids.eq(again.iloc[0]).idxmax()}. Give each row its "
                f"own, or, if {ids.name!r} names a patient or the like, pass it as --groups to the "
                "audit, instead of --id. If each line is one person's answer, add --annotator."
            )
        return ids

    @cached_property
    def table(self) -> pd.DataFrame:
        """A line for each row, under the number of its first one."""
        if self.ids.is_unique:
            return self.lines
        of_answers = [self.names["label"], self.names["annotator"]]
        return task_columns(self.lines.drop(columns=of_answers), self.ids)

    def labels(self, is_measured: bool) -> pd.Series:
        """Each line's, or NaN."""
        if "label" not in self.names:
            return pd.Series(np.nan, self.lines.index, object)
        if is_measured and len(again := self.ids[self.ids.duplicated()]):
            raise ValueError(
                f"{self.place} {again.index[0]}: the id {again.iloc[0]!r} has several answers, but "
                "a measurement is audited with one value to a row. Give each id one line, as with "
                f"the median; or pass {again.name!r} as --groups to audit each answer by itself. "
                "For classes, audit with --task classification."
            )
        return self.numbers.labels() if is_measured else labels_of(self.label_cells)

    def rows(self, labels: pd.Series, table: pd.DataFrame, kinds: Mapping[str, str]) -> Rows:
        """``kinds`` has the columns of ``table`` to read, with their kind as in ``kind_of``."""
        index = pd.Index(self.ids.loc[table.index])
        columns, embeddings, images = {}, {}, {}
        for name, kind in kinds.items():
            self.check_calculated(name)
            if kind == "embedding":
                embeddings[name] = vectors_of(table[name], self.place)
            elif kind == "image":
                images[name] = images_of(table[name], self.path)
            elif holds_objects(table[name]):
                raise ValueError(
                    f"{name!r} holds bytes that are no images, or lists, which cannot be learned "
                    f'from. Give each value a column of its own, or add --ignore "{name}".'
                )
            else:
                columns[name] = as_texts(table[name]).set_axis(index)
        annotators = annotations = None
        if "annotator" in self.names:
            annotators = in_one_spelling(self.texts("annotator")).replace("", "(not named)")
        if len(index) < len(self.lines):
            labels = labels.mask(is_rejected(self.lines))
            labels, annotations = majority_votes(self.ids, annotators, labels, self.place)
            annotators = None
        return Rows(
            columns=pd.DataFrame(columns, index, copy=False),
            embeddings=embeddings,
            images=images,
            labels=labels.set_axis(index),
            annotators=None if annotators is None else annotators.set_axis(index),
            annotations=annotations and pd.Series(annotations, index),
            places=pd.Series(table.index, index),
            row_word=self.layout["row_word"],
            decimal_commas=self.layout["decimal_commas"],
        )


def kind_of(column: pd.Series) -> str:
    """Either "embedding", "image", or "cells", whose kinds ``_columns`` tells apart."""
    if pd.api.types.is_numeric_dtype(column):
        return "cells"
    cells = column.dropna()
    if not holds_objects(cells):
        cells = cells[cells != ""]
    sample = cells.iloc[:: max(len(cells) // _SAMPLED, 1)].tolist()
    return "embedding" if are_vectors(sample) else "image" if are_images(sample) else "cells"
