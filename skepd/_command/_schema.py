"""How the audit read each column, so that other rows are read in the same way."""

from typing import Any

import numpy as np

from skepd._command._columns import (
    Column,
    column_as,
    embedding_column,
    image_column,
    may_have_commas,
)
from skepd._command._loading import Content
from skepd._command._parsing import COMMA, POINT
from skepd._command._rows import Rows

# The keys are those of specs_of. A dict, since the saved model stores it.
Spec = dict[str, Any]


def specs_of(columns: list[Column]) -> list[Spec]:
    return [
        {name: getattr(column, name) for name in ("name", "kind", "notation", "has_misfits")}
        | {"width": 0 if column.vectors is None else column.vectors.shape[1]}
        | {"has_thousands": column.kind == "number" and bool((abs(column.values) >= 1000).any())}
        for column in columns
    ]


def contents_of(specs: list[Spec]) -> dict[str, Content]:
    """What ``load_rows`` takes as ``keep``."""
    special: dict[str, Content] = {"embedding": "embeddings", "image": "images"}
    return {spec["name"]: special.get(spec["kind"], "cells") for spec in specs}


def columns_as(specs: list[Spec], rows: Rows, had_commas: bool) -> list[Column]:
    """``had_commas`` is whether the audited file may have had decimal commas."""
    return [_column(spec, rows, had_commas) for spec in specs]


def _column(spec: Spec, rows: Rows, had_commas: bool) -> Column:
    name, kind, n_rows = spec["name"], spec["kind"], len(rows.places)
    found = "image" if name in rows.images else "embedding" if name in rows.embeddings else ""
    if kind == found == "image":
        return image_column(name, rows.images[name])
    if kind == found == "embedding":
        if (width := rows.embeddings[name].shape[1]) not in (0, spec["width"]):
            raise ValueError(
                f"{name!r} has {width} numbers to a row, and had {spec['width']} in the audit. "
                "Make them with the same encoder."
            )
        if width:
            return embedding_column(name, rows.embeddings[name])
    if not found and kind not in ("image", "embedding"):
        return column_as(name, rows, kind, _notation(spec, rows, had_commas), spec["has_misfits"])
    if found != kind and (found or rows.columns[name].ne("").any()):
        raise ValueError(
            f"{name!r} was a column of the kind {kind!r} in the audit, and is not now. Fill it "
            "as it was filled then" + (", and check the paths." if kind == "image" else ".")
        )
    if kind == "image":  # an empty column does not show what it is for
        return image_column(name, [None] * n_rows)
    return embedding_column(name, np.full((n_rows, spec["width"]), np.nan, np.float32))


def _notation(spec: Spec, rows: Rows, had_commas: bool) -> str:
    """1.250 is 1250 in a file with semicolons, but not in Parquet, and 1,250 the other way."""
    name, notation = spec["name"], spec["notation"]
    if notation not in (POINT, COMMA):
        return notation
    if not may_have_commas(rows, name):
        return POINT if had_commas else notation
    was_plain = notation == POINT and not spec["has_thousands"]
    return COMMA if was_plain and any("," in cell for cell in rows.columns[name]) else notation
