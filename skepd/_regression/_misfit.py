"""Whether suspect values are errors, or the model's misfit.

A swapped or stray value strikes a row whatever its features. The values of a subgroup that follows
another rule look the same one by one, but a small tree can tell from the features where they lie.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.tree import DecisionTreeRegressor

from skepd._neighbors._graph import Graph
from skepd._neighbors._points import Points
from skepd._regression._mixture import LEAST_FACTOR, STRAY, SWAPPED
from skepd._regression._verdict import ErrorModel

_MOST_ROWS = 10_000
_FOLDS, _DEPTH, _LEAF = 3, 6, 5


@dataclass(frozen=True)
class FeatureSample:
    """Enough rows for a tree, with their features as numbers."""

    rows: np.ndarray
    points: Points
    groups: np.ndarray

    @classmethod
    def of(cls, graph: Graph, is_used: np.ndarray, groups: np.ndarray | None) -> Self:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(is_used))[:_MOST_ROWS]
        return cls(
            rows, graph.points[graph.point_of[rows]], rows if groups is None else groups[rows]
        )


def is_misfit(
    model: ErrorModel, y: np.ndarray, predicted: np.ndarray, sample: FeatureSample | None
) -> bool:
    """Whether the values that pass for swapped or stray are, held out, more likely so than not.

    Real swaps make no row that likely, since they are fitted to at most half of the values.
    """
    if sample is None:
        return False
    y, predicted = y[sample.rows], predicted[sample.rows]
    is_suspect = model.posterior(y, predicted)[[SWAPPED, STRAY]].sum(axis=0) > 0.5
    is_suspect &= ~np.isin(y, model.masses)
    if len(np.unique(sample.groups[is_suspect])) < _FOLDS:
        return False
    if _share_a_unit(model, y[is_suspect], predicted[is_suspect]):
        return False
    # How far a subgroup strays goes with the prediction, which no single column may show.
    dense = np.c_[sample.points.dense, predicted.argsort().argsort()]
    features = sparse.hstack([sparse.csr_array(dense), sample.points.sparse], format="csr")
    # A tree takes only 32-bit indices.
    features.indices, features.indptr = features.indices.astype("i4"), features.indptr.astype("i4")
    chances = cross_val_predict(
        DecisionTreeRegressor(max_depth=_DEPTH, min_samples_leaf=_LEAF, random_state=0),
        features,
        1.0 * is_suspect,
        groups=sample.groups,
        cv=GroupKFold(_FOLDS),
    )
    return bool(chances[is_suspect].mean() > 0.5)


def _share_a_unit(model: ErrorModel, y: np.ndarray, predicted: np.ndarray) -> bool:
    """Whether one factor mends most of them. The features predict one site's unit too."""
    verdict = model.judge(y, predicted)
    factor = np.median(y / np.where(verdict.expected == 0, np.inf, verdict.expected))
    if factor <= 0 or 1 / LEAST_FACTOR < factor < LEAST_FACTOR:
        return False
    return bool(model.judge(y / factor, predicted).is_outside.mean() < 0.5)
