"""One noise matrix, and the true class of each row if that matrix holds.

Judges learn to predict the given labels, so on a row of true class i they estimate row i of the
matrix. A class's score is how near they came to that row. Arrays are (classes, rows).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.special import xlogy

from skepd._inference._calibration import calibrate, calibrated
from skepd._inference._posterior import label_likelihood

# No two rows of the matrix count as closer than this share of the mean distance.
_CLOSEST = 0.01


@dataclass(frozen=True)
class Noise:
    """A noise matrix, and the calibration that suits it on the rows that it was fitted to."""

    log_given: np.ndarray  # the pool's log probabilities of the given label
    labels: np.ndarray
    learned: np.ndarray  # the matrix that the judges seem to have learned
    transition: np.ndarray
    by_pairs: bool = False  # whether each pair of classes has a scale of its own

    @cached_property
    def calibration(self) -> np.ndarray:
        likelihood = label_likelihood(self.transition, self.labels)
        return calibrate(self._scores(self.log_given), likelihood)

    def prior(self, log_given: np.ndarray | None = None) -> np.ndarray:
        """P(true class | x)."""
        scores = self._scores(self.log_given if log_given is None else log_given)
        return calibrated(scores, self.calibration)

    @cached_property
    def overlap(self) -> float:
        """The share of a class that the features alone would misplace, as a mean over classes."""
        prior = self.prior()
        found = np.bincount(prior.argmax(axis=0), prior.max(axis=0), len(prior))
        return float(1 - np.mean(found / prior.sum(axis=1)))

    def _scores(self, log_given: np.ndarray) -> np.ndarray:
        """Minus the Kullback-Leibler divergence of the predictions from each class's row.

        Noise draws the rows together. Without the scale, calibration would stall far from its end.
        """
        learned = self.learned.astype(np.float32)
        scores = learned @ log_given
        scores -= xlogy(learned, learned).sum(axis=1, keepdims=True)
        scores *= np.float32((1 - 1 / len(learned)) / learned.var(axis=0).sum())
        if self.by_pairs:
            # On a shared scale, classes with similar rows differ by less than their biases do.
            distances = pdist(learned, "sqeuclidean")
            relative = squareform(distances / distances.mean()).clip(_CLOSEST).astype(np.float32)
            return (scores - scores.max(axis=0)) / relative[:, scores.argmax(axis=0)]
        return scores
