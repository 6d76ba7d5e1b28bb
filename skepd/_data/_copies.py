"""Copies of a row, which must be held out together so that none vouches for another."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skepd._data._evidence import TrainingSet
from skepd._data._rows import is_torch_dataset

# Copies share their label. Identical rows that were labelled one by one disagree more often.
_UNANIMOUS_SHARE = 0.95
# With fewer distinct rows for each class, members could not learn a row from the others.
_DISTINCT_ROWS_PER_CLASS = 20


def groups_of_copies(data: TrainingSet) -> np.ndarray | None:
    """A group for each distinct row; None if no rows are identical, or if those are not copies."""
    keys = _row_keys(data.X)
    if keys is None:
        return None
    groups, distinct = pd.factorize(keys)
    n_classes = len(data.classes)
    if not _DISTINCT_ROWS_PER_CLASS * n_classes <= len(distinct) < len(data):
        return None
    is_repeated = np.bincount(groups) > 1
    n_labels = np.bincount(np.unique(groups * n_classes + data.labels) // n_classes)
    return groups if np.mean(n_labels[is_repeated] == 1) >= _UNANIMOUS_SHARE else None


def _row_keys(X: Any) -> np.ndarray | None:
    """A 64-bit hash of each row. None for a Dataset, whose rows may be slow to load, or random."""
    if is_torch_dataset(X):
        return None
    if isinstance(X, Mapping):
        parts: list[Any] = [_row_keys(part) for part in X.values()]
        return None if any(part is None for part in parts) else _row_keys(np.column_stack(parts))
    if sparse.issparse(X):
        spans = map(slice, X.indptr[:-1], X.indptr[1:])
        return np.array([hash((X.indices[at].tobytes(), X.data[at].tobytes())) for at in spans])
    if isinstance(X, pd.DataFrame | pd.Series):
        return pd.util.hash_pandas_object(X, index=False, categorize=False).to_numpy()
    if hasattr(X, "detach"):
        X = X.detach().cpu().float()
    rows = np.asarray(X) if hasattr(X, "__array__") else X
    return np.array([hash(_content(row)) for row in rows])


def _content(row: Any) -> str | bytes:
    if isinstance(row, np.ndarray):
        return repr(row.tolist()) if row.dtype.hasobject else row.tobytes()
    if isinstance(row, str | bytes):
        return row
    # The repr of any other object may leave out what tells it from the next.
    return repr(row if isinstance(row, list | tuple | dict | int | float | np.generic) else id(row))
