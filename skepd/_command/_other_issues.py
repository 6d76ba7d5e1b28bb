"""What may be wrong with the rows besides their labels: copies, leaks, outliers and blanks.

Outliers are told by embeddings where there are any. Copies are told as well by words and pixels,
and so do not depend on the encoder.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from skepd._command._blanks import text_faults, thumbnails
from skepd._command._columns import Column
from skepd._neighbors._copies import conflicts, copies_in
from skepd._neighbors._graph import Graph, graph_of
from skepd._neighbors._ids import without_ids
from skepd._neighbors._outliers import outliers_in
from skepd._neighbors._parts import Part, stacked
from skepd._neighbors._search import BRISK

# A column with nothing in more of its rows than this is an optional one, such as a remark.
_MOST_BLANK = 0.5
# Past so many images, their thumbnails are halved to bound the memory.
_SIDE, _MANY_IMAGES = 32, 250_000


@dataclass(frozen=True)
class Contents:
    """An embedding that has the name of a column of texts or images was made from it."""

    columns: list[Column]
    embeddings: dict[str, np.ndarray] = field(default_factory=dict)
    images: dict[str, list[Path | bytes | None]] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: list[Column]) -> Self:
        return cls(
            columns,
            {each.name: each.vectors for each in columns if each.vectors is not None},
            {each.name: each.values.tolist() for each in columns if each.kind == "image"},
        )


def find_other_issues(
    contents: Contents, labels: pd.Series, test: Contents | None = None
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The columns for labels.csv, under the labels' index; and for each test row, the position of
    the training row that it is a copy of, or -1.

    The test rows must have the same columns, of the same kinds.
    """
    side = _SIDE if len(labels) <= _MANY_IMAGES else _SIDE // 2
    parts, faults, is_void = _parts(contents, side)
    rows = np.flatnonzero(~is_void)
    sets, scores = np.full(len(labels), -1), np.full(len(labels), np.nan)
    is_outlier = np.zeros(len(labels), bool)
    # Sums over several threads would make the result depend on the number of cores.
    with threadpool_limits(1):
        if len(rows):
            graph = _graph(_taken(parts, rows), len(rows), keeps_serials=False)
            sets[rows] = copies_in(graph).sets
            if (for_outliers := _for_outliers(parts, contents, rows)) is not None:
                graph = _graph(for_outliers, len(rows), keeps_serials=True)
            scores[rows], is_outlier[rows] = outliers_in(graph)
        leaks = None if test is None else _leaks(_taken(parts, rows), rows, test, side)
    blanks = np.full(len(labels), "", dtype=object)
    for each in faults:
        if np.mean(each != "") <= _MOST_BLANK or len(parts) == 1:
            blanks = np.where(blanks == "", each, blanks)
    columns = {
        "is_duplicate": sets >= 0,
        "duplicate_set": pd.arrays.IntegerArray(sets, sets < 0),
        "has_conflict": conflicts(sets, pd.factorize(labels)[0]),
        "is_outlier": is_outlier,
        "outlier_score": scores.round(3),
        "strangest_column": _strangest_columns(contents.columns, is_outlier),
        "blank": blanks,
    }
    return pd.DataFrame(columns, labels.index), leaks


def _parts(contents: Contents, side: int) -> tuple[list[Part], list[np.ndarray], np.ndarray]:
    """The rows as they were recorded, each text's and image's fault, and the rows with no more."""
    parts, faults = [], []
    measures = [each for each in contents.columns if each.kind in ("number", "date")]
    if measures:
        parts.append(Part(None, "numbers", np.column_stack([each.values for each in measures])))
    for column in contents.columns:
        if column.kind in ("category", "text"):
            parts.append(
                Part(column.name, "text" if column.kind == "text" else "category", column.values)
            )
        if column.kind == "text":
            faults.append(text_faults(column.values))
    for name, images in contents.images.items():
        pixels, of_images = thumbnails(images, side)
        parts.append(Part(name, "windows", pixels))
        faults.append(of_images)
    voids = [each != "" for each in faults]
    for name, vectors in contents.embeddings.items():
        if all(part.name != name for part in parts):
            parts.append(Part(name, "embedding", vectors))
            voids.append(np.isnan(vectors[:, 0]))
    n_rows = len(parts[0].values)
    return (
        parts,
        faults,
        np.all(voids, axis=0) if len(voids) == len(parts) else np.zeros(n_rows, bool),
    )


def _taken(parts: list[Part], rows: np.ndarray) -> list[Part]:
    if len(rows) == len(parts[0].values):
        return parts
    return [replace(part, values=part.values[rows]) for part in parts]


def _graph(parts: list[Part], n_known: int, keeps_serials: bool) -> Graph:
    return graph_of(without_ids(parts, n_known, keeps_serials), n_known, BRISK)


def _for_outliers(parts: list[Part], contents: Contents, rows: np.ndarray) -> list[Part] | None:
    """None if the search for copies serves them too."""
    made = {part.name for part in parts if part.kind in ("text", "windows")} & {
        *contents.embeddings
    }
    parts = [
        Part(part.name, "embedding", contents.embeddings[part.name]) if part.name in made else part
        for part in parts
    ]
    parts = _taken(parts, rows)
    narrow, wide = (
        [part.values.shape for part in without_ids(parts, len(rows), keeps)]
        for keeps in (False, True)
    )
    return parts if made or narrow != wide else None


def _leaks(parts: list[Part], rows: np.ndarray, test: Contents, side: int) -> np.ndarray:
    theirs, _, is_void = _parts(test, side)
    if len(rows) < 2 or is_void.all():
        return np.full(len(is_void), -1)
    named = {(part.name, part.kind): part for part in theirs}
    both = [stacked(part, named[part.name, part.kind]) for part in parts]
    copies = copies_in(_graph(both, len(rows), keeps_serials=False))
    return np.where((copies.sets >= 0) & ~is_void, rows[copies.nearest], -1)


def _strangest_columns(columns: list[Column], is_outlier: np.ndarray) -> np.ndarray:
    """For each outlier, the number or date that lies farthest beyond the other rows', if any."""
    names, farthest = np.full(len(is_outlier), "", dtype=object), np.zeros(len(is_outlier))
    for column in columns:
        if is_outlier.any() and column.kind in ("number", "date"):
            low, high = pd.Series(column.values[~is_outlier]).quantile([0.01, 0.99])
            beyond = np.fmax(low - column.values, column.values - high) / (high - low or 1)
            is_farther = is_outlier & (beyond > farthest)
            names[is_farther], farthest[is_farther] = column.name, beyond[is_farther]
    return names
