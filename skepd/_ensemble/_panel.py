"""The panel: three cheap judges that see a member's rows, and predict the rows that it holds out.

A base estimator that overfits, or has the wrong shape, makes errors that these do not share.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from skepd._data._evidence import TrainingSet
from skepd._data._rows import count_rows, take_rows
from skepd._neighbors._parts import LEAST_DENSITY
from skepd._neighbors._search import Exact, smallest

# The judges learn from a sample, so that their time is linear in the rows.
_MOST_ROWS = 2_000
_BATCH = 500
# Wider rows are raw images or signals, which would take much memory and tell these judges little.
_MOST_COLUMNS = 10_000
# For rows of about unit length. It is far stronger than a penalty that one would train with.
_PENALTY = 3.0
# The vote of the nearest row, the second nearest, and so on, and that of the classes' shares.
_VOTES, _PSEUDO_VOTES = 5 / np.arange(4, 54, dtype=np.float32), 2
# A value counts for no more than this many standard deviations.
_FARTHEST = 4
# Each column's bins, and the rows with the classes' own shares that are added to every bin.
_BINS, _PSEUDO_ROWS = 16, 20
# A column that this share of the rows have is multiplied faster as a dense one.
_COMMON = 0.04


def panel_scores(train: TrainingSet, X_held: Any, seed: int) -> np.ndarray:
    """Each judge's score for each class, as (judges, classes, held-out rows)."""
    # Shuffled, or a tie between neighbours would go to the class that the file has first.
    rows = np.random.default_rng(seed).permutation(len(train))[:_MOST_ROWS]
    known = _as_floats(take_rows(train.X, rows))
    rescale = _Rescaling(known)
    known, labels = rescale(known), np.eye(len(train.classes), dtype=np.float32)[train.labels[rows]]
    weights = np.ones(len(rows)) if train.weights is None else train.weights[rows]
    weights = (weights / weights.mean()).astype(np.float32)
    judges = [kind(known, labels, weights) for kind in (_Linear, _Neighbours, _Histograms)]
    n_held = count_rows(X_held)
    scores = np.empty((len(judges), labels.shape[1], n_held), dtype=np.float32)
    for batch in gen_batches(n_held, _BATCH):
        held = rescale(_as_floats(take_rows(X_held, np.arange(batch.start, batch.stop))))
        scores[:, :, batch] = [judge(held).T for judge in judges]
    return scores


def is_numbers(X: Any) -> bool:
    """Whether the features are a table of numbers, in whatever type."""
    if isinstance(X, list | tuple):
        is_table = isinstance(X[0], list | tuple | np.ndarray) and _is_even(X)
        return is_table and is_numbers(np.asarray(X))
    if len(getattr(X, "shape", ())) != 2 or not X.shape[1]:
        return False
    if X.shape[1] > _MOST_COLUMNS and not sparse.issparse(X):
        return False
    if hasattr(X, "columns"):  # each of a table's columns has a type of its own
        return hasattr(X, "dtypes") and all(_is_number(dtype) for dtype in X.dtypes)
    return _is_number(X.dtype)


def _is_even(rows: Any) -> bool:
    return all(len(row) == len(rows[0]) and all(map(np.isscalar, row)) for row in rows)


def _is_number(dtype: Any) -> bool:
    if hasattr(dtype, "is_numeric"):  # polars
        return bool(dtype.is_numeric()) or str(dtype) == "Boolean"
    if hasattr(dtype, "is_complex"):  # torch
        return not dtype.is_complex
    return getattr(dtype, "kind", "O") in "biuf"


def _as_floats(X: Any) -> Any:
    if sparse.issparse(X):
        return sparse.csr_array(X, dtype=float)
    if hasattr(X, "detach"):
        return X.detach().cpu().double().to_dense().numpy()
    if hasattr(X, "iloc"):
        return X.to_numpy(float, na_value=np.nan)
    return np.asarray(X, dtype=float)


class _Rescaling:
    """To rows of about unit length. The values decide how, and not the type that holds them."""

    @np.errstate(all="ignore")
    def __init__(self, X: Any) -> None:
        self._is_counts = (X != 0).sum() < LEAST_DENSITY * X.shape[0] * X.shape[1]
        if not self._is_counts:
            X = _dense(X)
            is_known = np.isfinite(X)
            counts = np.maximum(is_known.sum(axis=0), 1)
            self._centre = np.where(is_known, X, 0).sum(axis=0) / counts
            squares = np.where(is_known, X - self._centre, 0) ** 2
            self._spread = np.sqrt(squares.sum(axis=0) / counts)

    @np.errstate(all="ignore")
    def __call__(self, X: Any) -> Any:
        if self._is_counts:
            X = sparse.csr_array(X, copy=True)
            X.data[~np.isfinite(X.data)] = 0
            return normalize(X, copy=False).astype(np.float32)
        scores = (_dense(X) - self._centre) / np.where(self._spread > 0, self._spread, np.inf)
        scores = np.nan_to_num(scores.clip(-_FARTHEST, _FARTHEST), copy=False)
        return (scores / np.sqrt(X.shape[1])).astype(np.float32)


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X


class _Linear:
    """Ridge regression on the labels."""

    def __init__(self, X: Any, labels: np.ndarray, weights: np.ndarray) -> None:
        from sklearn.linear_model import ridge_regression  # slow to import

        centred = labels - np.average(labels, axis=0, weights=weights)
        self._coefficients = ridge_regression(
            X, centred, _PENALTY, sample_weight=weights, tol=0.01, check_input=False
        ).T

    def __call__(self, X: Any) -> np.ndarray:
        return X @ self._coefficients


class _ByProducts:
    """Ranks rows of counts. They have unit length, but for empty ones, which are near nothing."""

    def __init__(self, known: sparse.csr_array) -> None:
        columns = -known.T.tocsr()
        self._is_common = np.diff(columns.indptr) > _COMMON * known.shape[0]
        self._common, self._rare = columns[self._is_common].toarray(), columns[~self._is_common]

    def __call__(self, X: sparse.csr_array) -> np.ndarray:
        return X[:, self._is_common] @ self._common + X[:, ~self._is_common] @ self._rare


class _Neighbours:
    """The nearest rows vote, the nearer with more weight."""

    def __init__(self, X: Any, labels: np.ndarray, weights: np.ndarray) -> None:
        self._search = _ByProducts(X) if sparse.issparse(X) else Exact(X)
        self._labels = labels * weights[:, None]
        self._shares = _class_shares(self._labels)

    def __call__(self, X: Any) -> np.ndarray:
        nearest = smallest(self._search(X), len(_VOTES))
        n_rows, k = nearest.shape
        ballots = (np.tile(_VOTES[:k], n_rows), nearest.ravel(), k * np.arange(n_rows + 1))
        votes = sparse.csr_array(ballots, (n_rows, len(self._labels))) @ self._labels
        return np.log1p(votes / (_PSEUDO_VOTES * self._shares))


class _Histograms:
    """Naive Bayes on bins of each column.

    It sees a risk that is high at both ends of one column. A line cannot, and for the neighbours it
    is lost among the other columns. Counts, as of words, have no such shapes, and all score 0.
    """

    def __init__(self, X: Any, labels: np.ndarray, weights: np.ndarray) -> None:
        labels = labels * weights[:, None]
        counts = _binned(X).T @ labels
        totals = counts.sum(axis=1, keepdims=True) + _PSEUDO_ROWS
        self._log_ratios = np.log((counts / _class_shares(labels) + _PSEUDO_ROWS) / totals)

    def __call__(self, X: Any) -> np.ndarray:
        return _binned(X) @ self._log_ratios / np.float32(np.sqrt(X.shape[1]))


def _binned(X: Any) -> sparse.csr_array:
    """The rescaled rows, one-hot in bins of equal width."""
    n_rows, n_columns = X.shape
    if sparse.issparse(X):
        return sparse.csr_array((n_rows, 1), dtype=np.float32)
    places = X * np.float32(np.sqrt(n_columns) * _BINS / (2 * _FARTHEST)) + _BINS / 2
    bins = np.minimum(places.astype(np.int32), _BINS - 1)
    bins += _BINS * np.arange(n_columns, dtype=np.int32)
    starts = n_columns * np.arange(n_rows + 1, dtype=np.int32)
    ones = np.ones(bins.size, dtype=np.float32)
    return sparse.csr_array((ones, bins.ravel(), starts), (n_rows, _BINS * n_columns))


def _class_shares(labels: np.ndarray) -> np.ndarray:
    return (labels.sum(axis=0) + 0.5) / (len(labels) + 0.5 * labels.shape[1])
