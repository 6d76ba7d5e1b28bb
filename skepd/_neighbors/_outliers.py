"""Outliers: rows whose nearest neighbours are far away."""

import numpy as np

from skepd._neighbors._graph import Graph

_NEIGHBOURS = 10
# Fences, as multiples of the way from the median to the third quartile of the log distance.
_FAR, _UNUSUAL = 5.5, 1.9
# In many dimensions all distances are alike, and a few percent more is nothing strange.
_LEAST_SPREAD = 1.03
# Of the usual cosine similarity to the neighbours.
_LEAST_SIMILARITY = 0.55
# A row that makes up this share of the data, and occurs over ten times, is a kind of its own.
_COMMON_SHARE = 0.01


def outliers_in(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """For each row of X, its distance from its neighbours over the usual one, and the verdict.

    Identical rows count once, so that a stray is not sheltered by its own copies.
    """
    places = graph.places
    if not graph.distances.size:  # the known rows are all the same
        is_other = ~graph.is_usual[places]
        return np.where(is_other, np.inf, 1), is_other
    distances = graph.distances[:, :_NEIGHBOURS].mean(axis=1, dtype=float)
    usual, quartile = np.quantile(distances[graph.is_usual], [0.5, 0.75]) + np.finfo("f").tiny
    distances[graph.counts > max(_COMMON_SHARE * graph.n_known, _NEIGHBOURS)] = usual
    spread = quartile / usual
    # Among categories, most rows have just the same distance, and one step more is no surprise.
    is_outlier = distances > usual * max(spread, _LEAST_SPREAD) ** _FAR + np.median(graph.steps)
    # Texts and embeddings all have one length, so none can be far. But one can be like no other.
    if square := graph.points.square:
        is_unlike = 2 * square - distances**2 < _LEAST_SIMILARITY * (2 * square - usual**2)
        is_outlier |= is_unlike & (distances > usual * spread**_UNUSUAL)
    return (distances / usual)[places], is_outlier[places]
