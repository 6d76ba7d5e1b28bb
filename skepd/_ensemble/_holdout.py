"""Which rows each member does not see."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

# Lets 1/3 count as an exact third.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Member:
    number: int
    held_out: np.ndarray  # sorted row numbers
    seed: int

    def training_rows(self, is_used: np.ndarray) -> np.ndarray:
        is_trained_on = is_used.copy()
        is_trained_on[self.held_out] = False
        if not is_trained_on.any():
            raise ValueError(
                "Every row with a weight above zero fell among one member's held-out rows. "
                "Drop the rows of weight zero, or spread the others over more groups."
            )
        return np.flatnonzero(is_trained_on)


def members_per_partition(eval_fraction: float) -> int:
    """The fewest members that give every row a vote."""
    return max(2, math.ceil(1 / eval_fraction - _ROUNDING))


def plan_members(
    labels: np.ndarray, groups: np.ndarray | None, n_members: int, eval_fraction: float, seed: int
) -> Iterator[Member]:
    """Yield the members one by one, so that memory does not grow with their number.

    Units (rows, or whole groups) are dealt from a stratified deck that is reshuffled when it runs
    out, so their vote counts differ by at most one. A longer plan starts with the shorter one.
    """
    rng = np.random.default_rng(seed)
    strata = labels if groups is None else _group_strata(labels, groups)
    n_units = len(strata)
    decks = _stratified_decks(strata, rng)
    deck = next(decks)
    n_dealt = 0
    for number in range(n_members):
        n_due = math.ceil((number + 1) * eval_fraction * n_units * (1 - _ROUNDING))
        size = min(max(n_due - n_dealt, 1), n_units - 1)
        n_dealt += size
        is_held = np.zeros(n_units, dtype=bool)
        is_held[deck[:size]] = True
        shortfall = size - len(deck)
        deck = deck[size:]
        if shortfall > 0:
            deck = next(decks)
            drawn = np.flatnonzero(~is_held[deck])[:shortfall]
            is_held[deck[drawn]] = True
            deck = np.delete(deck, drawn)
        held_out = np.flatnonzero(is_held if groups is None else is_held[groups])
        yield Member(number, held_out, int(rng.integers(2**31 - 1)))


def _stratified_decks(strata: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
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
    return np.ravel(sparse.csr_array((shares, (groups, labels))).argmax(axis=1))
