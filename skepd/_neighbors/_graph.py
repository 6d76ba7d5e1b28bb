"""The nearest neighbours of each distinct row, in its own table or in a reference."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from skepd._neighbors._ids import without_ids
from skepd._neighbors._parts import Part, refined
from skepd._neighbors._points import Points, points_of, steps_at
from skepd._neighbors._search import Effort, nearest

_NEIGHBOURS = 16
# So many of a reference's rows show what is usual in it.
_REFERENCE_SAMPLE = 3_000


@dataclass(frozen=True)
class Graph:
    """Identical rows are one point. The known rows come first, and so do their points."""

    points: Points
    point_of: np.ndarray  # for each row
    n_known: int  # the reference's rows, or all
    asked: np.ndarray  # the points whose neighbours were sought, in order
    neighbours: np.ndarray  # for each of those, the nearest known points, itself apart
    distances: np.ndarray
    steps: np.ndarray  # how finely each is recorded

    @property
    def has_reference(self) -> bool:
        return self.n_known < len(self.point_of)

    @cached_property
    def counts(self) -> np.ndarray:
        """How many known rows lie at each point that was asked about."""
        return np.bincount(self.point_of[: self.n_known], minlength=len(self.points))[self.asked]

    @property
    def is_usual(self) -> np.ndarray:
        """Whether each point that was asked about is a known one, and so shows what is usual."""
        return self.counts > 0

    @cached_property
    def words(self) -> np.ndarray:
        """A number for each point, the same for those whose sparse columns are the same."""
        return pd.factorize(_hashes(replace(self.points, dense=self.points.dense[:, :0])))[0]

    @cached_property
    def places(self) -> np.ndarray:
        """For each row of X, its point's place among those asked about."""
        return self.asked.searchsorted(self.point_of[self.n_known * self.has_reference :])


def compared_parts(parts: list[Part], n_known: int, keeps_serials: bool = False) -> list[Part]:
    parts = [each for part in parts if all(part.values.shape) for each in refined(part)]
    return without_ids(parts, n_known, keeps_serials)


def graph_of(parts: list[Part], n_known: int, effort: Effort) -> Graph:
    """Rows after the first ``n_known`` are compared with those, and not with each other."""
    points = points_of(parts, n_known)
    point_of = pd.factorize(_hashes(points))[0]
    _, firsts, counts = np.unique(point_of, return_index=True, return_counts=True)
    n_points = int(point_of[:n_known].max()) + 1
    asked = np.arange(n_points)
    if n_known < len(point_of):
        usual = np.random.default_rng(0).permutation(n_points)[:_REFERENCE_SAMPLE]
        asked = np.union1d(usual, point_of[n_known:])
    steps = steps_at(points, firsts[asked], counts[asked])
    points = points[firsts] if len(firsts) < len(points) else points
    found = nearest(points, asked, n_points, _NEIGHBOURS, effort)
    return Graph(points, point_of, n_known, asked, *found, steps)


def _hashes(points: Points) -> np.ndarray:
    """64 bits for each row: a sum of its cells' bits, with a random factor for each column."""
    rng, dense, wide = np.random.default_rng(0), points.dense, points.sparse
    factors = rng.integers(2**64, size=dense.shape[1] + wide.shape[1], dtype=np.uint64)
    hashes = np.zeros(len(points), np.uint64)
    for batch in gen_batches(len(points), 2_000):
        hashes[batch] = dense[batch].view(np.uint32) @ factors[: dense.shape[1]]
    if wide.nnz:
        bits = type(wide)((wide.data.view(np.uint32), wide.indices, wide.indptr), wide.shape)
        hashes += bits @ factors[dense.shape[1] :]
    return hashes
