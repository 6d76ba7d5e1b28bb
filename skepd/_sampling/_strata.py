"""Strata of like rows, whose true labels vary less than those of all the rows."""

import numpy as np

from skepd._sampling._sample import Sample

# In fewer checked rows, a stratum's variance would be too unsure.
_CHECKED_PER_STRATUM = 20
_MOST_CUTS = 10


def strata_of(
    sample: Sample, order: np.ndarray | None, kinds: np.ndarray, pools: np.ndarray | None = None
) -> np.ndarray:
    """Each kind is cut along ``order``. Those with few answers are joined, within ``pools``."""
    counts = sample.weights / (sample.weights + 1)  # a row that stands for no other counts for none
    kinds = np.unique(kinds, return_inverse=True)[1]
    is_small = (np.bincount(kinds, counts) < _CHECKED_PER_STRATUM / 2)[kinds]
    kinds = np.where(is_small, -1 - (0 if pools is None else pools), kinds)
    strata = np.zeros(len(kinds), dtype=int)
    for number, kind in enumerate(np.unique(kinds)):
        rows = np.flatnonzero(kinds == kind)
        strata[rows] = number * _MOST_CUTS
        n_cuts = min(int(counts[rows].sum() / _CHECKED_PER_STRATUM), _MOST_CUTS)
        if order is not None and n_cuts > 1:
            shares = np.arange(1, n_cuts) / n_cuts
            edges = np.quantile(order[rows], shares, weights=counts[rows], method="inverted_cdf")
            strata[rows] += np.searchsorted(edges, order[rows])
    return np.unique(strata, return_inverse=True)[1]
