"""Any X as a list of parts, each of one kind."""

import hashlib
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from skepd._data._rows import as_indexable, count_rows

# An embedding counts as one column. Cells are a column whose values will show its kind.
Kind = Literal["numbers", "cells", "category", "text", "windows", "embedding", "sparse"]

# A shorter axis holds channels, and not time or space.
LEAST_AXIS = 16
# With a smaller share of cells that are not zero, the columns are counts, such as words.
LEAST_DENSITY = 0.1
_ROWS_SAMPLED = 200


@dataclass(frozen=True)
class Part:
    name: Any
    kind: Kind
    values: Any  # numbers are (rows, columns); cells, categories and texts are flat


class UnreadableRows(TypeError):
    """The rows are loaded one by one, and may be slow or random."""


def parts_of(X: Any, name: Any = "X") -> list[Part]:
    if isinstance(X, Mapping):
        return [part for key, each in X.items() for part in parts_of(each, key)]
    if sparse.issparse(X):
        return [Part(name, "sparse", sparse.csr_array(X.real))]
    if isinstance(X, pd.DataFrame):
        if X.shape[1] and all(each.kind in "biuf" for each in set(X.dtypes)):
            if all(_omits_zeros(each) for each in set(X.dtypes)):
                return parts_of(X.sparse.to_coo(), name)
            values = X.to_numpy()
            if values.dtype.hasobject:
                values = X.to_numpy(float, na_value=np.nan)
            return _of_array(values, name)
        return [part for key, column in X.items() for part in _of_column(column, key)]
    if isinstance(X, pd.Series | pd.Index):
        return _of_column(pd.Series(X), name)
    if _is_arrow(X):
        return parts_of(_as_frame(X), name)
    if hasattr(X, "detach"):
        X = X.detach().cpu().to_dense()
        return _of_array((X if X.is_complex() or X.itemsize > 2 else X.float()).numpy(), name)
    if hasattr(X, "__array__"):
        return _of_array(np.asarray(X), name)
    if isinstance(X, list | tuple):
        return _of_column(pd.Series(np.fromiter(X, object, len(X)), dtype=object), name)
    raise UnreadableRows(
        f"The rows of a {type(X).__name__} cannot be compared. Pass an array, a sparse matrix, a "
        "DataFrame, a list of texts or a dict of arrays."
    )


def stacked_parts(reference: Any, X: Any) -> list[Part]:
    """The parts of the reference's rows, followed by those of X."""
    reference, X = (_as_frame(each) if _is_arrow(each) else each for each in (reference, X))
    if all(isinstance(each, pd.DataFrame | Mapping) for each in (reference, X)):
        if odd := [name for name in [*reference, *X] if (name in X) != (name in reference)]:
            raise ValueError(
                f"X and reference must have the same columns, but only one has {odd[0]!r}."
            )
        if list(X) != list(reference):
            X = X[list(reference)] if _are_frames(X) else {name: X[name] for name in reference}
    if _are_frames(reference, X):  # so that a column has one type in both
        return parts_of(pd.concat([reference, X], ignore_index=True))
    first, second = (parts_of(as_indexable(each)) for each in (reference, X))
    if len(first) == len(second) == 1:
        first, second = [_like(first[0], second[0])], [_like(second[0], first[0])]
    forms = [[(part.kind, part.values.shape[1:]) for part in each] for each in (first, second)]
    if forms[0] != forms[1]:
        raise ValueError(
            f"X and reference must hold rows of one form, but those of X are {_form(second)} and "
            f"those of reference {_form(first)}. Prepare both in the same way."
        )
    return list(map(stacked, first, second))


def stacked(first: Part, second: Part) -> Part:
    if first.kind == "sparse":
        return replace(first, values=sparse.vstack([first.values, second.values], format="csr"))
    return replace(first, values=np.concatenate([first.values, second.values]))


def _like(part: Part, other: Part) -> Part:
    if (part.kind, other.kind) == ("numbers", "sparse"):
        return Part(part.name, "sparse", sparse.csr_array(part.values.astype(float)))
    return part


def _are_frames(*tables: Any) -> bool:
    return all(isinstance(table, pd.DataFrame) for table in tables)


def _omits_zeros(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) and pd.notna(dtype.fill_value) and not dtype.fill_value


def _is_arrow(X: Any) -> bool:
    """A table of polars or pyarrow."""
    return hasattr(type(X), "schema")


def _as_frame(table: Any) -> pd.DataFrame:
    names = getattr(table, "column_names", None) or table.columns
    columns = {name: np.asarray(table[name]) for name in names}
    return pd.DataFrame(
        {key: list(each) if each.ndim > 1 else each for key, each in columns.items()}
    )


def _form(parts: list[Part]) -> str:
    if len(parts) > 1:
        return f"{len(parts)} columns of mixed types"
    shape = parts[0].values.shape[1:]
    return f"numbers of shape {shape}" if shape else "texts"


def _of_array(X: np.ndarray, name: Any) -> list[Part]:
    if X.dtype.names:
        return parts_of({key: X[key] for key in X.dtype.names})
    if X.dtype.kind == "c":
        return [*_of_array(X.real, name), *_of_array(X.imag, name)]
    if X.dtype.kind in "biuf" and X.ndim > 2 and max(X.shape[1:]) >= LEAST_AXIS:
        return [Part(name, "windows", X)]
    flat = X.reshape(len(X), math.prod(X.shape[1:]))
    if X.dtype.kind in "biuf":
        return [Part(name, "numbers", flat)]
    return [part for at, cells in enumerate(flat.T) for part in _of_column(pd.Series(cells), at)]


def _of_column(column: pd.Series, name: Any) -> list[Part]:
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind not in "biufmMU":
        column = column.astype(object)
    if column.dtype == object:
        if (rows := _as_rows(column)) is not None:
            return _of_array(rows, name)
        kind = pd.api.types.infer_dtype(column)
        if kind in ("integer", "floating", "mixed-integer-float", "decimal", "boolean"):
            with suppress(OverflowError):  # such whole numbers are codes
                column = pd.to_numeric(column, errors="coerce").astype("Float64")
        elif kind in ("date", "datetime", "datetime64"):
            column = pd.to_datetime(column, errors="coerce", utc=True)
        elif kind not in ("string", "empty"):
            column = pd.Series(list(map(_content, column)), dtype=object)
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True).dt.tz_localize(None) - pd.Timestamp(0).as_unit(
            "s"
        )
    if column.dtype.kind == "m":
        column = column.dt.total_seconds().round()
    if column.dtype.kind in "biuf":
        return [Part(name, "numbers", column.to_numpy(float, na_value=np.nan)[:, None])]
    return [Part(name, "cells", column.to_numpy(object, na_value=""))]


def _as_rows(column: pd.Series) -> np.ndarray | None:
    """The cells as one array, if all are lists or arrays of one shape."""
    cells = column.tolist()
    if not cells or not all(isinstance(cell, list | tuple | np.ndarray) for cell in cells):
        return None
    if not all(map(np.iterable, cells)) or len(set(map(len, cells))) != 1:
        return None
    try:
        rows = np.array(cells, dtype=object if str in map(type, cells[0]) else None)
    except (ValueError, TypeError, RuntimeError):  # they differ in shape further in
        return None
    return rows


def _content(cell: Any) -> str:
    """A digest for arrays and other objects, whose text may leave out all that tells them apart."""
    if isinstance(cell, list | tuple | dict):
        return " ".join(map(_content, cell.items() if isinstance(cell, dict) else cell))
    if isinstance(cell, set | frozenset):
        return " ".join(sorted(map(_content, cell)))
    if pd.api.types.is_scalar(cell):
        return "" if pd.isna(cell) else str(cell)
    if hasattr(cell, "detach"):
        cell = cell.detach().cpu().float().numpy()
    if hasattr(cell, "tobytes"):
        content = cell.tobytes()
    else:
        content = str(hash(cell) if pd.api.types.is_hashable(cell) else id(cell)).encode()
    return hashlib.blake2b(content, digest_size=16).hexdigest()


@np.errstate(all="ignore")
def refined(part: Part) -> list[Part]:
    """The part under the kind that its values show, whatever type held them."""
    values = part.values
    if part.kind == "cells":
        return [replace(part, kind="text" if _is_text(values) else "category")]
    if part.kind == "numbers" and (side := _side_of_images(values)):
        return [replace(part, kind="windows", values=values.reshape(-1, side, side))]
    if part.kind == "numbers" and _is_embedding(values):
        return [replace(part, kind="embedding")]
    if part.kind != "sparse":
        return [part]
    if values.nnz >= LEAST_DENSITY * math.prod(values.shape):
        return refined(replace(part, kind="numbers", values=values.toarray()))
    # A ColumnTransformer puts measurements among the words and the categories. In rows of unit
    # length, a full column is only a common word.
    filled, counts = np.unique_counts(values.indices)
    full = filled[counts > 0.9 * count_rows(values)]
    if not len(full) or np.isclose(np.median(values.astype(float).power(2).sum(axis=1)), 1):
        return [part]
    rest = values.copy()
    rest.data[np.isin(rest.indices, full)] = 0
    return [replace(part, values=rest), Part(part.name, "numbers", values[:, full].toarray())]


def _is_text(cells: np.ndarray) -> bool:
    """A category has few values, or short ones that recur."""
    distinct = pd.unique(cells)
    if len(distinct) > len(cells) / 4:
        return True
    lengths = [len(str(cell)) for cell in distinct[:_ROWS_SAMPLED]]
    return len(distinct) > 50 and bool(np.mean(lengths) > 30)


@np.errstate(all="ignore")
def _is_embedding(rows: np.ndarray) -> bool:
    """Its rows have unit length, or are what an SVD has left of such rows."""
    if rows.shape[1] < LEAST_AXIS or rows.dtype.kind != "f":
        return False
    lengths = np.sqrt(np.einsum("nd,nd->n", rows, rows))
    return bool(np.nanmax(lengths, initial=0) < 1.01 and np.mean(lengths > 0.25) > 0.5)


@np.errstate(all="ignore")
def _side_of_images(rows: np.ndarray) -> int:
    """Of flat square images, or 0. A pixel is more like the one below than one far aside."""
    side = math.isqrt(rows.shape[1])
    if side < LEAST_AXIS or side**2 != rows.shape[1]:
        return 0
    pixels = rows[:: len(rows) // _ROWS_SAMPLED + 1].astype(float)
    below, aside = (abs(pixels[:, by:] - pixels[:, :-by]).mean() for by in (side, side // 2))
    return side if below < 0.7 * aside else 0
