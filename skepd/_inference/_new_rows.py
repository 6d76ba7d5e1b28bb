"""The verdict on labels that arrive after a fit, from the final model's probabilities."""

from dataclasses import replace

import numpy as np
from scipy.special import rel_entr

from skepd._data._evidence import Evidence
from skepd._data._issues import Audit
from skepd._inference._calibration import calibrate, calibrated, logarithms
from skepd._inference._guesses import matrix_with_guesses
from skepd._inference._lesson import drawn_labels
from skepd._inference._transition import label_shares
from skepd._inference._verdict import Sources, judge, pooled_likelihood

# The entries of an estimated matrix can be exactly 0.
_LEAST_LIKELIHOOD = 1e-4
# A batch is worse than the training labels at this log likelihood ratio, in nats...
_CLEARLY = 5
# ...and if it has lost this share of their agreement beyond chance.
_LEAST_LOSS = 0.1


def calibration_towards(predicted: np.ndarray, expected: np.ndarray, has_bias: bool) -> np.ndarray:
    """What takes overconfidence out of a model's probabilities and, with a bias, class weights.

    Both are (rows, classes), for the same rows. Each row is given a label from ``expected``.
    """
    likelihood = np.eye(expected.shape[1], dtype=np.float32)[:, drawn_labels(expected)]
    return calibrate(logarithms(predicted), likelihood, has_bias)


def count_by_prediction(proba: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The labels, counted by the class that their row favours and then by their own."""
    n_classes = proba.shape[1]
    pairs = _favoured(proba, np.bincount(labels, minlength=n_classes)) * n_classes + labels
    return np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, n_classes)


def _favoured(proba: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Against each class's size. The likeliest class would hardly ever be a rare one."""
    return np.argmax(proba / np.where(sizes > 0, sizes, np.inf).astype(proba.dtype), axis=1)


def judge_new_rows(
    predicted: np.ndarray,
    evidence: Evidence,
    training: Audit,
    matrix: np.ndarray,
    calibration: np.ndarray,
    held_out_counts: np.ndarray,
) -> Audit:
    """``matrix`` is the training labels' noise. ``held_out_counts`` count those by prediction."""
    n_classes, labels = len(matrix), evidence.labels[evidence.has_label]
    prior = calibrated(logarithms(predicted), calibration)
    favoured = _favoured(prior.T[evidence.has_label], held_out_counts.sum(axis=0))
    further = _further_guesses(favoured, labels, held_out_counts)
    matrix = matrix_with_guesses(matrix, further, label_shares(labels, n_classes))
    likelihood = pooled_likelihood(matrix + _LEAST_LIKELIHOOD / n_classes, prior, evidence)
    is_unrecognised = np.isin(np.arange(n_classes), training.unjudged)
    verdict = judge(Sources(prior, likelihood, is_unrecognised), evidence)
    caveats = [code for code in training.caveats if code == "chance_level"]
    caveats += ["unjudged_classes"] * (len(verdict.unrecognised) > 0)
    # No fit has changed these labels, and a handful of rows cannot give a matrix of their own.
    return replace(
        verdict.audit(evidence, evidence.labels),
        transition=training.transition,
        caveats=(*caveats, *["worse_batch"] * (further > 0)),
    )


def _further_guesses(predicted: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> float:
    """The share of guesses that would explain why the labels agree less than in training."""
    if not len(labels):
        return 0.0
    # Label by label, so that a batch of one hard class is not taken for a bad one.
    expected = np.mean(((np.diag(counts) + 0.5) / (counts.sum(axis=0) + 1))[labels])
    by_chance = np.mean((counts.sum(axis=1) / counts.sum())[labels])
    observed = np.mean(predicted == labels)
    evidence = rel_entr([observed, 1 - observed], [expected, 1 - expected]).sum()
    # The training rows are a sample too.
    shares = np.bincount(labels, minlength=len(counts)) / len(labels)
    evidence /= 1 / len(labels) + np.sum(shares**2 / (counts.sum(axis=0) + 1))
    if evidence < _CLEARLY or expected <= by_chance:
        return 0.0
    share = min((expected - observed) / (expected - by_chance), 1)
    return float(share) if share > _LEAST_LOSS else 0.0
