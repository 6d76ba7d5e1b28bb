"""New data for a model that an audit has left, however few its rows or classes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from skepd._command._content import as_texts, holds_objects
from skepd._command._label_cells import label_texts
from skepd._command._loading import (
    Content,
    Source,
    content_of,
    items_of,
    lost_images,
    open_source,
    rows_of,
)
from skepd._command._rows import Rows
from skepd._tables import find_column, loose_spelling


@dataclass(frozen=True, kw_only=True)
class NewRows(Rows):
    cells: pd.DataFrame  # the file's columns as text, but for Parquet's arrays and bytes
    labels: pd.Series | None  # NaN where a row has none


def load_rows(
    path: Path,
    *,
    keep: Mapping[str, Content],
    id: str | None = None,
    usual: Mapping[str, str | None] | None = None,
    label: str | None = None,
    annotator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    is_measured: bool = False,
) -> NewRows:
    """``keep`` has the columns that must be there, and the rows get those, under those names."""
    roles = {"id": id, "label": label, "annotator": annotator}
    source = open_source(
        path.expanduser(),
        roles,
        wanted=list(keep),
        usual=usual,
        encoding=encoding,
        sheet=sheet,
    )
    if not len(source.lines):
        raise ValueError(f"{source.path} has no rows under its column names. Export it again.")
    items = items_of(source, is_measured)
    table = items.table
    own = {name: table[_column_for(name, keep, table, source)].rename(name) for name in keep}
    rows = rows_of(source, replace(items, table=pd.DataFrame(own, table.index, copy=False)), keep)
    if lost := lost_images(rows):
        raise ValueError(next(iter(lost.values())))
    cells = {name: as_texts(column) for name, column in table.items() if not holds_objects(column)}
    labels = items.labels if label is not None or "label" in (usual or ()) else None
    for name in source.layout["classes"].keys() & cells.keys() - source.layout["several"].keys():
        cells[name] = label_texts(table, name, source.layout, source.place)
    if source.path.is_dir() and items.labels is not None and items.labels.isna().all():
        del cells[source.names["label"]]
    return NewRows(
        **vars(rows),
        cells=pd.DataFrame(cells, table.index, copy=False).set_axis(items.index),
        labels=None if labels is None else labels.set_axis(items.index),
    )


def _column_for(name: str, keep: Mapping[str, Content], table: pd.DataFrame, source: Source) -> str:
    """A folder and a table name their one column of images differently."""
    is_absent = loose_spelling(name) not in map(loose_spelling, table)
    if is_absent and [each for each in keep if keep[each] == "images"] == [name]:
        found = [each for each in table if content_of(table[each]) == "images"]
        name = found[0] if len(found) == 1 else name
    return find_column(table, name, source.path)
