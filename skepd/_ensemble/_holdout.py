"""Which rows each member does not see."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from skepd._learners import Member

# Lets 1/3 count as an exact third.
_ROUNDING = 1e-9


def members_per_partition(eval_fraction: float) -> int:
    """The fewest members that give every row a vote."""
    return max(2, math.ceil(1 / eval_fraction - _ROUNDING))


def check_enough_groups(groups: np.ndarray | None, eval_fraction: float) -> None:
    needed = members_per_partition(eval_fraction)
    if groups is not None and (n_groups := groups.max() + 1) < needed:
        fix = f"raise eval_fraction to 1/{n_groups}" if n_groups > 1 else "leave groups out"
        raise ValueError(
            f"eval_fraction={eval_fraction:.3g} needs at least {needed} groups, but there are "
            f"only {n_groups}. Add groups, or {fix}."
        )


def plan_members(
    labels: np.ndarray, groups: np.ndarray | None, n_members: int, eval_fraction: float, seed: int
) -> Iterator[Member]:
    """Yield the members one by one, so that memory does not grow with their number.

    Units (rows, or whole groups) are taken in turn from a stratified permutation, and then from the
    next, so their vote counts differ by at most one. A longer plan starts with the shorter.
    """
    rng = np.random.default_rng(seed)
    strata = labels if groups is None else _group_strata(labels, groups)
    n_units = len(strata)
    permutations = _stratified_permutations(strata, rng)
    remaining = next(permutations)
    n_taken = 0
    for number in range(n_members):
        n_due = math.ceil((number + 1) * eval_fraction * n_units * (1 - _ROUNDING))
        size = min(max(n_due - n_taken, 1), n_units - 1)
        n_taken += size
        is_held = np.zeros(n_units, dtype=bool)
        is_held[remaining[:size]] = True
        shortfall = size - len(remaining)
        remaining = remaining[size:]
        if shortfall > 0:
            remaining = next(permutations)
            drawn = np.flatnonzero(~is_held[remaining])[:shortfall]
            is_held[remaining[drawn]] = True
            remaining = np.delete(remaining, drawn)
        held_out = np.flatnonzero(is_held if groups is None else is_held[groups])
        yield Member(number, held_out, int(rng.integers(2**31 - 1)))


def _stratified_permutations(strata: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Endless orders of the units, in which any stretch holds each stratum in proportion."""
    sizes = np.bincount(strata)
    units = np.split(np.argsort(strata, kind="stable"), np.cumsum(sizes)[:-1])
    places = np.concatenate([(np.arange(size) + rng.random()) / max(size, 1) for size in sizes])
    interleaving = np.argsort(places, kind="stable")
    while True:
        yield np.concatenate([rng.permutation(stratum) for stratum in units])[interleaving]


def _group_strata(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The class that each group holds the largest share of, which spreads rare classes out."""
    shares = 1 / np.bincount(labels)[labels]
    held = sparse.csr_array((shares, (groups, labels)))
    # SciPy's own argmax takes the groups one at a time, and nearly every row may be one.
    sizes, strata = np.diff(held.indptr), np.zeros(held.shape[0], int)
    order = np.lexsort((-held.data, np.repeat(np.arange(len(sizes)), sizes)))
    strata[sizes > 0] = held.indices[order[held.indptr[:-1][sizes > 0]]]
    return strata
