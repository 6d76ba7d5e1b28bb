"""Classes that an estimate of the noise has merged, though the labels do not back that.

Two classes that swap nearly half of their labels have nearly the same row of the noise matrix.
A slight bias then gives one of them all the rows, and the other's labels pass for its errors.
"""

import numpy as np

from skepd._data._labels import count_pairs
from skepd._inference._noise import Noise

# Fewer rows than this can change their class by chance.
_LEAST_ROWS = 10
# The standard errors by which one label must outnumber the other.
_CLEARLY = 3


def merged_classes(noise: Noise) -> np.ndarray:
    """A mask of the classes that lose most of the judges' rows, and of those that gain them.

    A small class rightly loses rows to a large one whose errors it receives. But then the large
    one's label is the commoner, both on the rows that moved and on all that it has now.
    """
    labels, n_classes = noise.labels, len(noise.learned)
    before, after = noise.log_given.argmax(axis=0), noise.prior().argmax(axis=0)
    moves, is_merged = count_pairs(before, after, n_classes), np.zeros(n_classes, dtype=bool)
    for loser in np.flatnonzero(2 * np.diag(moves) < moves.sum(axis=1)):
        moves[loser, loser] = 0
        gainer = moves[loser].argmax()
        if moves[loser, gainer] < _LEAST_ROWS:
            continue
        votes = (after == gainer) * ((labels == gainer).astype(int) - (labels == loser))
        standard_error = np.sqrt(np.count_nonzero(votes))
        if votes[before == loser].sum() <= 0 or votes.sum() < _CLEARLY * standard_error:
            is_merged[[loser, gainer]] = True
    return is_merged
