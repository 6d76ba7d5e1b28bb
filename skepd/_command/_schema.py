"""How the audit read each column, so that other rows are read in the same way."""

from dataclasses import replace
from typing import Any

import numpy as np

from skepd._command._columns import Cells, Column, shows_decimal_mark
from skepd._command._console import warn
from skepd._command._parsing import COMMA, POINT
from skepd._command._rows import Rows

# The keys are those of specs_of. A dict, since the saved model stores it.
Spec = dict[str, Any]

_STORED = ("name", "kind", "notation", "has_misfits", "has_percents")
_NEAR = 3  # a value may lie beyond the audited ones by this factor


def specs_of(columns: list[Column]) -> list[Spec]:
    return [
        {name: getattr(column, name) for name in _STORED}
        | {"width": 0 if column.vectors is None else column.vectors.shape[1]}
        for column in columns
    ]


def column_as(spec: Spec, rows: Rows, had_commas: bool, audited: np.ndarray) -> Column:
    """``had_commas`` is whether the audited file may have had decimal commas.

    For a column of numbers, ``audited`` has its values in the audit, or their percentiles.
    """
    name, kind, notation = spec["name"], spec["kind"], spec["notation"]
    if kind == "image":
        return Column(name, kind, np.fromiter(rows.images[name], object))
    if kind == "embedding":
        vectors = rows.embeddings[name]
        if not vectors.size:
            vectors = np.full((len(vectors), spec["width"]), np.nan, np.float32)
        if vectors.shape[1] != spec["width"]:
            raise ValueError(
                f"{name!r} has {vectors.shape[1]} numbers to a row, and had {spec['width']} in the "
                "audit. Make them with the same encoder."
            )
        return Column(name, kind, vectors, vectors=vectors)
    cells = Cells(name, rows)
    if notation not in (POINT, COMMA):
        return cells.column_as(kind, notation, spec["has_misfits"])
    notation = _notation(cells, notation, had_commas, audited)
    column = cells.column_as(kind, notation, spec["has_misfits"])
    if column.has_percents != spec["has_percents"]:
        column = _in_audited_unit(column, audited)
    _warn_of_another_unit(column, audited)
    return column


def _notation(cells: Cells, usual: str, had_commas: bool, audited: np.ndarray) -> str:
    """For cells such as 2.288 and 2,288, which the audit's own notation cannot settle."""
    readings = cells.readings(usual)
    if len(readings) == 1 or readings[POINT].equals(readings[COMMA]):
        return usual
    if not (cells.may_have_commas or cells.has_commas) and (usual == POINT or had_commas):
        return POINT  # as in Parquet, a workbook, or a file with commas between its cells
    is_open = (readings[POINT] - readings[COMMA]).abs().gt(0).to_numpy()
    point, comma = (readings[notation].to_numpy()[is_open] for notation in (POINT, COMMA))
    if _fit(point, audited) != _fit(comma, audited):
        return POINT if _fit(point, audited) else COMMA
    if shows_decimal_mark(cells.rows, ","):
        return COMMA
    if shows_decimal_mark(cells.rows, "."):
        return POINT
    if usual == (COMMA if cells.may_have_commas else POINT):
        return usual
    raise ValueError(
        f"In {cells.name!r}, {cells.first(is_open[cells.codes])} may be {point[0]:g} or "
        f"{comma[0]:g}, and the audited values do not tell which. Write thousands without a mark, "
        "and fractions with a fourth decimal, such as 2288 and 2.2880."
    )


def _sizes(values: np.ndarray) -> np.ndarray:
    return np.unique(np.abs(values[np.abs(values) > 0]))


def _fit(values: np.ndarray, audited: np.ndarray) -> bool:
    known = _sizes(audited)
    return bool(len(known) and known[0] / _NEAR <= np.median(_sizes(values)) <= known[-1] * _NEAR)


def _in_audited_unit(column: Column, audited: np.ndarray) -> Column:
    """A workbook stores 12% as 0.12, and saves it to CSV as 12%. People may also write it as 12."""
    sizes, known = _sizes(column.values), _sizes(audited)
    if not len(sizes) or not len(known):
        return column
    ratio = np.median(sizes) / np.median(known)
    if (ratio if column.has_percents else 1 / ratio) < 10:  # halfway to a factor of 100
        return column
    warn(f"{column.name!r} has % in only one of the two files, so 12% was taken to equal 0.12.")
    return replace(column, values=column.values * (0.01 if column.has_percents else 100))


def _warn_of_another_unit(column: Column, audited: np.ndarray) -> None:
    sizes, known = _sizes(column.values), _sizes(audited)
    if not len(sizes) or not len(known):
        return
    is_large = np.median(sizes) > _NEAR * known[-1]
    # A few values may be near 0 by chance.
    is_small = len(sizes) >= 10 and sizes[-1] < np.median(known) / 10
    if is_large or is_small:
        warn(
            f"The values of {column.name!r} are far {'larger' if is_large else 'smaller'} than the "
            f"audited ones, which ran from {np.nanmin(audited):g} to {np.nanmax(audited):g}. If "
            "they are in another unit, convert them."
        )
