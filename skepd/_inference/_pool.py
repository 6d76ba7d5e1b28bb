"""Several judges' opinions as one: a weighted sum of their log probabilities, and a bias per class.

This is the logarithmic opinion pool of Genest and Zidek (1986). With one judge it is temperature
scaling. Scores are (judges, classes, rows), and no judge may have seen the label of a row.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

# The standard deviation of each bias's prior.
_BIAS_SPREAD = 0.5


@dataclass(frozen=True)
class Pool:
    weights: np.ndarray
    biases: np.ndarray

    def log_proba(self, scores: np.ndarray) -> np.ndarray:
        """As (classes, rows)."""
        logits = np.tensordot(self.weights.astype(np.float32), scores, 1)
        logits += self.biases[:, None].astype(np.float32)
        logits -= logits.max(axis=0)
        # The clip keeps out denormal numbers, which are slow.
        logits.clip(-40, None, out=logits)
        logits -= np.log(np.exp(logits).sum(axis=0))
        return logits


def fit_pool(scores: np.ndarray, labels: np.ndarray, centre: np.ndarray, spread: float) -> Pool:
    """The likeliest pool, given the labels and a normal prior on the weights."""
    n_judges, n_classes, n_rows = scores.shape
    start = np.r_[centre, np.zeros(n_classes)]
    spreads = np.r_[np.full(n_judges, spread), np.full(n_classes, _BIAS_SPREAD)]
    given = (labels, np.arange(n_rows))

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        log_proba = Pool(values[:n_judges], values[n_judges:]).log_proba(scores)
        away = (values - start) / spreads
        loss = away @ away / 2 - log_proba[given].sum(dtype=float)
        excess = np.exp(log_proba, out=log_proba)
        excess[given] -= 1
        gradient = np.r_[np.tensordot(scores, excess, 2), excess.sum(axis=1, dtype=float)]
        return loss, gradient + away / spreads

    # A judge that seems to point the wrong way owes that to chance, or to how rows were picked.
    bounds = [(0, None)] * n_judges + [(None, None)] * n_classes
    options = {"maxiter": 60, "ftol": 1e-6}
    values = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options=options).x
    return Pool(values[:n_judges], values[n_judges:])
