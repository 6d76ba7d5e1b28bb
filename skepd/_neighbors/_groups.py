"""What a fit needs: groups of copies, so that none vouches for another, and the far rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skepd._data._rows import count_rows
from skepd._neighbors._copies import copies_in
from skepd._neighbors._graph import Graph, compared_parts, graph_of
from skepd._neighbors._outliers import outliers_in
from skepd._neighbors._parts import UnreadableRows, parts_of
from skepd._neighbors._search import GLANCE

# A row that recurs this many times as often as the usual one is a pattern, which must be learned.
_COMMON_PATTERN = 10
# Of the rows. A larger group would leave its member too few of them to learn from.
_LARGEST_MERGER = 0.1
# Just over what one category can add. It may be one that the model ignores, such as the label.
_FAR = 1.1


def glance_at(X: Any) -> Graph | None:
    """A graph that costs little beside any fit. None for rows that cannot be compared."""
    try:
        parts = parts_of(X)
    except UnreadableRows:
        return None
    n_rows = count_rows(X)
    if not any(all(part.values.shape) for part in parts):
        return None
    return graph_of(compared_parts(parts, n_rows), n_rows, GLANCE)


def groups_of_copies(
    graph: Graph | None, groups: np.ndarray | None = None, least: int = 20
) -> np.ndarray | None:
    """A group for each row, numbered from 0, or ``groups`` itself if copies change nothing.

    Of the user's ``groups``, those that share a copy are merged. With fewer than ``least`` groups,
    a row could not be learned from the others, so none are made.
    """
    if graph is None:
        return groups
    sets, n_rows = copies_in(graph).sets, graph.n_known
    found = pd.factorize(np.where(sets < 0, n_rows + np.arange(n_rows), sets))[0]
    sizes = np.bincount(found)
    found = _apart(found, sizes > _COMMON_PATTERN * np.median(sizes), np.arange(n_rows))
    if groups is not None:
        shared = sparse.csr_array((np.ones(n_rows), (groups, n_rows + found)), (2 * n_rows,) * 2)
        found = connected_components(shared, directed=False)[1][groups]
        found = _apart(found, np.bincount(found) > _LARGEST_MERGER * n_rows, groups)
    n_before = n_rows if groups is None else groups.max() + 1
    return found if least <= found.max() + 1 < n_before else groups


def far_outliers(graph: Graph | None) -> np.ndarray | None:
    """The rows to which a model must extrapolate. Texts and embeddings never lie far."""
    if graph is None or not graph.distances.size or graph.points.square:
        return None
    return outliers_in(graph)[1] & (graph.distances.mean(axis=1) > _FAR)[graph.places]


def _apart(groups: np.ndarray, is_dissolved: np.ndarray, units: np.ndarray) -> np.ndarray:
    return pd.factorize(np.where(is_dissolved[groups], groups.max() + 1 + units, groups))[0]
