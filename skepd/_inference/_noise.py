"""One noise matrix, and the true class of each row if that matrix holds.

Members learn to predict the given labels, so on a row of true class i they aim at row i of the
matrix. A class's score is how near they came to that row. Arrays are (classes, rows).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from skepd._inference._calibration import calibrate, calibrated
from skepd._inference._transition import transition_matrix
from skepd._inference._verdict import label_likelihood

# Even where no noise shows, this share of labels may be a slip, so that a blatant one is flagged.
_SLIPS = 0.01
# A class with fewer labels counts for less in the doubt, so that one stray label cannot raise it.
_FULL_CLASS = 50


@dataclass(frozen=True)
class Noise:
    """A noise matrix, and the calibration that suits it on the rows that it was fitted to."""

    log_given: np.ndarray  # the members' calibrated log probabilities of the given label
    labels: np.ndarray
    aims: np.ndarray  # the matrix that the scores measure against
    pattern: np.ndarray
    rates: np.ndarray | float

    @cached_property
    def transition(self) -> np.ndarray:
        return _with_slips(transition_matrix(self.rates, self.pattern), self.labels)

    @cached_property
    def calibration(self) -> np.ndarray:
        return calibrate(
            self.scores(self.log_given), label_likelihood(self.transition, self.labels)
        )

    def scores(self, log_given: np.ndarray) -> np.ndarray:
        """Minus the Kullback-Leibler divergence of the predictions from each class's aim.

        Noise draws the aims together. Without the scale, calibration would stall far from its end.
        """
        aims = self.aims.astype(np.float32)
        scores = aims @ log_given
        scores -= xlogy(aims, aims).sum(axis=1, keepdims=True)
        scores *= np.float32((1 - 1 / len(aims)) / aims.var(axis=0).sum())
        return scores

    def prior(self, log_given: np.ndarray | None = None) -> np.ndarray:
        scores = self.scores(self.log_given if log_given is None else log_given)
        return calibrated(scores, self.calibration)

    @cached_property
    def doubt(self) -> float:
        """The share of a class that the features alone would misplace, as a mean over classes."""
        prior = self.prior()
        found = np.bincount(prior.argmax(axis=0), prior.max(axis=0), len(prior))
        weights = np.minimum(np.bincount(self.labels, minlength=len(prior)), _FULL_CLASS)
        return float(1 - np.average(found / prior.sum(axis=1), weights=weights))


def _with_slips(transition: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A slip gives each label as often as it occurs, so slips cannot explain away a rare class."""
    shares = (np.bincount(labels, minlength=len(transition)) + 1) / (len(labels) + len(transition))
    slips = np.maximum(_SLIPS - (1 - np.diag(transition)), _SLIPS / 10)[:, None]
    return (1 - slips) * transition + slips * shares
