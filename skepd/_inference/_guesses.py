"""Errors that X and y cannot show, as a prior: some of the labels are guesses.

People, language models and rules err on hard items, which looks just like overlap between the
classes. A guess is drawn from the classes' shares whatever the truth, as in Hovy et al., "Learning
whom to trust with MACE" (2013). With a share g of guesses, the noise matrix is (1 - g) T + g π.
"""

from dataclasses import replace

import numpy as np

from skepd._data._evidence import Evidence
from skepd._inference._verdict import Sources

# At this share, about half of the flags on real errors are wrong labels.
_GUESSES = 0.6


def guess_share(shares: np.ndarray) -> float:
    """Less where one class dominates, so that no label is flagged merely for being rare."""
    return min(_GUESSES, 0.95 / (1 + float(np.ptp(shares))))


def with_guesses(sources: Sources, share: float, data: Evidence) -> Sources:
    """For any form of label. Over its mean for all classes, a guess's likelihood is 1."""
    if not share:
        return sources
    usual = sources.prior.mean(axis=1, where=data.is_used, dtype=float) @ sources.likelihood
    n_answers = 1 if data.annotations is None else np.maximum(data.annotations.per_row, 1)
    guessed = share**n_answers
    return replace(sources, likelihood=sources.likelihood * ((1 - guessed) / usual) + guessed)


def matrix_with_guesses(transition: np.ndarray, share: float, shares: np.ndarray) -> np.ndarray:
    return (1 - share) * transition + share * shares
