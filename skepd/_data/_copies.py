"""Copies of a row, which must be held out together so that none vouches for another."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skepd._data._evidence import TrainingSet

# Copies share their label. Identical rows that were labelled one by one disagree more often.
_UNANIMOUS_SHARE = 0.95
# With fewer distinct rows for each class, members could not learn a row from the others.
_DISTINCT_ROWS_PER_CLASS = 20
# A row that recurs this many times as often as the usual one is a pattern, which must be learned.
_COMMON_PATTERN = 10


def groups_of_copies(data: TrainingSet) -> np.ndarray | None:
    """A group for each distinct row; None if no rows are identical, or if those are not copies."""
    keys = _row_keys(data.X)
    if keys is None:
        return None
    groups, distinct = pd.factorize(keys)
    n_classes = len(data.classes)
    if not _DISTINCT_ROWS_PER_CLASS * n_classes <= len(distinct) < len(data):
        return None
    sizes = np.bincount(groups)
    pairs = np.unique((groups * n_classes + data.labels)[data.has_label])
    n_labels = np.bincount(pairs // n_classes, minlength=len(sizes))
    if np.mean(n_labels[sizes > 1] <= 1) < _UNANIMOUS_SHARE:
        return None
    is_pattern = (sizes > _COMMON_PATTERN * np.median(sizes))[groups]
    groups[is_pattern] = len(distinct) + np.arange(is_pattern.sum())
    groups, distinct = pd.factorize(groups)
    return groups if len(distinct) < len(data) else None


def _row_keys(X: Any) -> np.ndarray | None:
    """A 64-bit hash of each row. None for rows that may be slow to load, or random."""
    if isinstance(X, Mapping):
        parts: list[Any] = [_row_keys(part) for part in X.values()]
        if any(part is None for part in parts):
            return None
        return _row_keys(np.column_stack([part.view(np.int64) for part in parts]))
    if sparse.issparse(X):
        X = X.tocsr()
        spans = map(slice, X.indptr[:-1], X.indptr[1:])
        return np.array([hash((X.indices[at].tobytes(), X.data[at].tobytes())) for at in spans])
    if isinstance(X, pd.DataFrame):
        return _row_keys({at: X.iloc[:, at] for at in range(X.shape[1])})
    if isinstance(X, pd.Series) and X.dtype.kind in "biufmM":
        return pd.util.hash_pandas_object(X, index=False).to_numpy()
    if hasattr(X, "detach"):
        X = X.detach().cpu().float()
    if hasattr(X, "__array__"):
        X = np.asarray(X)
    if isinstance(X, np.ndarray) and not X.dtype.hasobject:
        return np.array([hash(row.tobytes()) for row in X])
    if not isinstance(X, np.ndarray | list | tuple):
        return None
    return np.array([hash(_content(row)) for row in X])


def _content(row: Any) -> Hashable:
    if isinstance(row, np.ndarray):
        return tuple(map(_content, row.flat)) if row.dtype.hasobject else row.tobytes()
    if isinstance(row, list | tuple):
        return tuple(map(_content, row))
    if isinstance(row, dict):
        return _content(list(row.items()))
    # NaN differs from itself, and -1 has the hash of -2.
    if isinstance(row, int | float | np.number):
        return repr(row)
    return row if isinstance(row, Hashable) else id(row)
