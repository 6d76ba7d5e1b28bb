"""Noise matrices, as a rate for each class and a pattern of where its wrong labels go."""

import numpy as np
from scipy.special import gammaln, softmax

# A class keeps its own label more often than it gets any other, by at least this margin.
_DOMINANCE = 0.98
# Even where no noise shows, this share of labels may be a slip, so that a blatant one is flagged.
_SLIPS = 0.01


def error_pattern(counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """P(given j | true i, and the label is wrong), from counts of true by given class.

    Pseudo-counts of many sizes are averaged by how well each explains the counts, so scattered
    errors give an even pattern, and errors that agree give a sharp one.
    """
    is_other = ~np.eye(len(counts), dtype=bool) & (np.bincount(labels, minlength=len(counts)) > 0)
    n_others = np.maximum(is_other.sum(axis=1), 1)
    errors = counts * is_other
    pseudo = np.geomspace(0.5 / n_others.min(), 300, 20)[:, None]
    per_class = pseudo * n_others
    totals = per_class + errors.sum(axis=1)
    evidence = np.sum(gammaln(per_class) - gammaln(totals), axis=1)
    evidence += np.sum(gammaln(pseudo + errors[errors > 0]) - gammaln(pseudo), axis=1)
    shares = softmax(evidence)[:, None] / totals
    return (errors * shares.sum(axis=0)[:, None] + shares.T @ pseudo) * is_other


def transition_matrix(rates: np.ndarray | float, pattern: np.ndarray) -> np.ndarray:
    capped = np.minimum(rates, _DOMINANCE / (1 + pattern.max(axis=1)))
    return np.diag(1 - capped) + capped[:, None] * pattern


def with_slips(transition: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A slip gives each label as often as it occurs, so slips cannot explain away a rare class."""
    slips = np.maximum(_SLIPS - (1 - np.diag(transition)), _SLIPS / 10)[:, None]
    return (1 - slips) * transition + slips * shares


def label_shares(labels: np.ndarray, n_classes: int) -> np.ndarray:
    return (np.bincount(labels, minlength=n_classes) + 1) / (len(labels) + n_classes)
