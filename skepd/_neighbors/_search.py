"""The nearest points: exactly among few, and approximately among many.

Among many, the points are sorted so that near ones lie together, and searched exactly in blocks,
as in record linkage. That finds a copy even where a graph index has no path to it. Each pass sorts
them in another way, and a dozen find the farther neighbours as well as such an index does.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from skepd._neighbors._points import Points

_DISTANCES_AT_ONCE = 1_000_000

Found = tuple[np.ndarray, np.ndarray]  # the neighbours and their distances, a row for each point


@dataclass(frozen=True)
class Effort:
    most_exact_work: float  # in pairs of short rows, each of which takes about 5 ns
    block: int  # rows in a block
    passes: int


THOROUGH = Effort(2e9, 256, 12)
BRISK = Effort(4e8, 128, 3)
# Beside a model as cheap as a logistic regression.
GLANCE = Effort(5e5, 64, 1)


def smallest(distances: np.ndarray, k: int) -> np.ndarray:
    """The places of each row's k smallest, the smallest first. ``distances`` are float32.

    As doubles their last bits are free to hold their places. That is quicker than argpartition,
    whose choice among ties also depends on the processor.
    """
    k, tagged = min(k, distances.shape[1]), distances.astype(float)
    bits = tagged.view(np.int64)
    bits |= np.arange(distances.shape[1])
    tagged.partition(k - 1, axis=1)
    return np.sort(tagged[:, :k], axis=1).view(np.int64) & (2**29 - 1)


class Exact:
    """Ranks known rows, dense or sparse, by their distance from others."""

    def __init__(self, known: Any) -> None:
        self._columns = known.T.tocsr() if sparse.issparse(known) else known.T
        self._half_squares = squares(known) / 2

    def __call__(self, rows: Any) -> np.ndarray:
        """Half the squared distances, less half of each row's own square."""
        products = rows @ self._columns
        products = products.toarray() if sparse.issparse(products) else products
        return np.subtract(self._half_squares, products, out=products)


def squares(rows: Any) -> np.ndarray:
    return (rows.power(2) if sparse.issparse(rows) else rows * rows).sum(axis=1)


def nearest(points: Points, asked: np.ndarray, n_known: int, k: int, effort: Effort) -> Found:
    """For each point asked about, the k nearest others of the first ``n_known``, and how far."""
    k = min(k, n_known - 1)
    work = len(asked) * n_known * _work_of_a_pair(points)
    if work <= effort.most_exact_work or n_known < 2 * effort.block:
        return _exactly(points, asked, n_known, k)
    searches = (
        _in_blocks(points, asked, n_known, k, order, effort.block)
        for order in _orders(points, effort)
    )
    return reduce(_merged, searches)


def _work_of_a_pair(points: Points) -> float:
    shared = np.sum((np.bincount(points.sparse.indices) / len(points)) ** 2)
    return 1 + points.dense.shape[1] / 100 + shared / 2


def _empty(n_rows: int, k: int) -> Found:
    return np.empty((n_rows, k), np.int32), np.empty((n_rows, k), np.float32)


def _tables(points: Points) -> list[Any]:
    return [table for table in (points.dense, points.sparse) if table.shape[1]]


def _exactly(points: Points, asked: np.ndarray, n_known: int, k: int) -> Found:
    found, distances = _empty(len(asked), k)
    # Single precision would lose the distance to a near copy among the squares.
    searches = [Exact(table[:n_known].astype(float)) for table in _tables(points)]
    for batch in gen_batches(len(asked), _DISTANCES_AT_ONCE // n_known + 1) if k else ():
        rows = [table[asked[batch]].astype(float) for table in _tables(points)]
        halves = reduce(np.add, (search(each) for search, each in zip(searches, rows, strict=True)))
        is_known = asked[batch] < n_known
        halves[is_known, asked[batch][is_known]] = np.inf
        found[batch], distances[batch] = _closest(halves, sum(map(squares, rows)), k)
    return found, distances


def _closest(halves: np.ndarray, own_squares: Any, k: int) -> Found:
    """Positive floats sort as their bits do. With its place in the last bits of each, one sort
    finds the nearest and how far they are."""
    halves += own_squares[:, None] / 2
    bits, mask = np.abs(halves, out=halves).view(np.int64), 2 ** halves.shape[1].bit_length() - 1
    bits &= ~mask
    bits |= np.arange(halves.shape[1])
    if halves.shape[1] > 16 * k:
        bits.partition(k, axis=1)
        bits = bits[:, :k]
    bits = np.sort(bits, axis=1)[:, :k]
    return bits & mask, np.sqrt(2 * (bits & ~mask).view(float))


def _in_blocks(
    points: Points, asked: np.ndarray, n_known: int, k: int, order: np.ndarray, size: int
) -> Found:
    found, distances = _empty(len(asked), k)
    places = np.full(len(points), -1)
    places[asked] = np.arange(len(asked))
    is_known, is_asked = order < n_known, places[order] >= 0
    # Each point asks the block that it falls into. The last block overlaps the one before it.
    starts = np.maximum(is_known.cumsum() - 1, 0)[is_asked] // size * size
    ranks = np.arange(len(starts)) - starts.searchsorted(starts)
    firsts = np.flatnonzero(ranks % size == 0)
    lasts = np.append(firsts[1:], len(starts)) - 1
    askers = order[is_asked][np.minimum(firsts[:, None] + np.arange(size), lasts[:, None])]
    blocks = order[is_known][np.minimum(starts[firsts], n_known - size)[:, None] + np.arange(size)]
    width = max(size, points.dense.shape[1])
    for batch in gen_batches(len(blocks), _DISTANCES_AT_ONCE // 4 // (size * width) + 1):
        rows, known = askers[batch], blocks[batch]
        terms = [_products(table, rows, known) for table in _tables(points)]
        products, own, theirs = (reduce(np.add, each) for each in zip(*terms, strict=True))
        halves = np.subtract(theirs.reshape(-1, 1, size) / 2, products, out=products)
        halves[rows[:, :, None] == known[:, None, :]] = np.inf
        within, lengths = _closest(halves.reshape(-1, size), own.ravel(), k)
        at = places[rows.ravel()]
        found[at] = np.take_along_axis(known, within.reshape(len(known), -1), 1).reshape(-1, k)
        distances[at] = lengths
    return found, distances


def _products(table: Any, rows: np.ndarray, known: np.ndarray) -> tuple[Any, Any, Any]:
    """Between the rows and the known rows of each block, and the squares of each."""
    n_blocks, size = rows.shape
    is_same = np.array_equal(rows, known)
    both = table[rows.ravel() if is_same else np.r_[rows.ravel(), known.ravel()]].astype(float)
    lengths = squares(both)
    if sparse.issparse(both):
        # With columns of its own for each block, one product serves them all.
        block_of = np.repeat(np.arange(both.shape[0]) // size % n_blocks, np.diff(both.indptr))
        columns, used = pd.factorize(block_of * both.shape[1] + both.indices)
        both = sparse.csr_array((both.data, columns, both.indptr), (both.shape[0], len(used)))
        pairs = both @ both.T if is_same else both[: rows.size] @ both[rows.size :].T
        within = (pairs.data, pairs.indices % size, pairs.indptr)
        products = sparse.csr_array(within, (rows.size, size)).toarray().reshape(-1, size, size)
    else:
        both = both.reshape(-1, size, both.shape[1])
        products = both[:n_blocks] @ both[-n_blocks:].transpose(0, 2, 1).copy()
    return products, lengths[: rows.size], lengths[-rows.size :]


def _orders(points: Points, effort: Effort) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    for _ in range(effort.passes):
        if points.dense.shape[1]:
            yield _by_halving(points.dense, effort.block, rng)
        if points.sparse.nnz:
            yield _by_minhash(points.sparse, rng)


def _by_halving(dense: np.ndarray, block: int, rng: np.random.Generator) -> np.ndarray:
    """Each half is halved again along another direction, until it is one block."""
    depth = int(np.log2(len(dense) / block)) + 1
    ends = dense[rng.integers(len(dense), size=(2, depth))]
    order, spans = np.arange(len(dense)), [(0, len(dense))]
    for along in (ends[0] - ends[1]) @ dense.T:
        halves = []
        for start, stop in spans:
            if middle := (stop - start) // block // 2 * block:
                order[start:stop] = order[start:stop][along[order[start:stop]].argpartition(middle)]
                halves += [(start, start + middle), (start + middle, stop)]
        spans = halves
    return order


def _by_minhash(rows: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """By one of each row's columns, drawn by its weight, so that like rows draw the same."""
    keys = np.zeros((2, rows.shape[0]), np.int64)
    for key in keys:
        draws = rng.standard_exponential(rows.shape[1], np.float32)[rows.indices]
        with np.errstate(all="ignore"):
            draws /= rows.data**2
        # Positive floats sort as their bits do, and the column rides along in the low half.
        tagged = draws.view(np.int32).astype(np.int64) << 32 | rows.indices
        key[:] = np.minimum.reduceat(tagged, rows.indptr[:-1]) & 0xFFFFFFFF
    return np.lexsort(keys)


def _merged(first: Found, second: Found) -> Found:
    """The nearest of both, each once, written over the first."""
    k = first[0].shape[1]
    for batch in gen_batches(len(first[0]), _DISTANCES_AT_ONCE // k**2):
        is_repeat = (second[0][batch, :, None] == first[0][batch, None, :]).any(axis=2)
        found = np.hstack([first[0][batch], second[0][batch]])
        distances = np.hstack([first[1][batch], np.where(is_repeat, np.inf, second[1][batch])])
        order = distances.argsort(axis=1, kind="stable")[:, :k]
        first[0][batch] = np.take_along_axis(found, order, axis=1)
        first[1][batch] = np.take_along_axis(distances, order, axis=1)
    return first
