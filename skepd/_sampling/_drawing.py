"""Systematic sampling with unequal inclusion probabilities."""

import numpy as np

_BLOCK = 3  # steps


def inclusion_probabilities(sizes: np.ndarray, n_rows: int) -> np.ndarray:
    """In proportion to the positive ``sizes``, but at most 1. They sum to ``n_rows``."""
    if n_rows >= len(sizes):
        return np.ones(len(sizes))
    ranked = np.sort(sizes)[::-1]
    # For each number of rows that are taken for certain, the factor for the others.
    factors = (n_rows - np.arange(n_rows)) / np.cumsum(ranked[::-1])[::-1][:n_rows]
    return np.minimum(sizes * factors[np.argmax(ranked[:n_rows] * factors <= 1)], 1)


def draw_rows(chances: np.ndarray, order: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """At even steps along ``order`` from a random start, so that every part of it has its share."""
    rows = rng.permutation(np.flatnonzero(chances < 1))
    rows = rows[np.argsort(order[rows], kind="stable")]
    # Without this shuffle few samples would be possible, and some data would mislead most of them.
    rows = rows[np.lexsort((rng.uniform(size=len(rows)), chances[rows].cumsum() // _BLOCK))]
    steps = rng.uniform() + np.arange(round(chances[rows].sum()))
    places = np.searchsorted(np.cumsum(chances[rows]), steps).clip(max=len(rows) - 1)
    return rng.permutation(np.union1d(np.flatnonzero(chances >= 1), rows[places]))
