"""The noise matrix, and the probability of each row's true class.

Members learn to predict the given labels, so their mean probabilities are q = p T, where p is the
probability of the true class and T the noise matrix. T and p are estimated in turns, and Bayes'
rule then adds the given label as evidence. Arrays here are (classes, rows), because NumPy reduces
over a short first axis much faster than over a short last one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from skepd._data._evidence import Evidence
from skepd._inference._trusted import counts_before_review
from skepd._inference._verdict import Verdict, judge, label_likelihood

_ROUNDS = 3
_UNMIXING_STEPS = 10
# Unmixing costs the square of the classes that it considers, so it takes each row's likeliest.
_UNMIXED_CLASSES = 12
# Rows per class beyond this add nothing to the estimate of T.
_ROWS_PER_CLASS = 20_000
# Gaussian penalties, in nats, which keep the calibration sane on few rows.
_TEMPERATURE_PENALTY = 0.1
_BIAS_PENALTY = 2.0
# The largest log inverse temperature, which keeps the softmax from overflowing.
_SHARPEST = 7.0


@dataclass(frozen=True)
class NoiseModel:
    """What inference has learned, which can be applied to any rows."""

    transition: np.ndarray  # P(given label | true class)
    as_learned: np.ndarray  # the noise in the members' predictions: less, after a review
    calibration: np.ndarray
    is_unrecognised: np.ndarray  # for each class, whether its labels cannot be judged

    def apply(self, held_out_proba: np.ndarray, evidence: Evidence) -> Verdict:
        mixed = np.ascontiguousarray(held_out_proba.T, dtype=np.float32)
        prior = _calibrated(_unmixed_scores(mixed, self.as_learned), self.calibration)
        shares = prior.mean(axis=1, where=evidence.is_used, dtype=float)
        labels = evidence.labels
        prior[labels, np.arange(len(labels))] += _rare_class_prior(shares, self.transition)[labels]
        return judge(prior, self.transition, self.is_unrecognised, evidence)


def fit_noise_model(held_out_proba: np.ndarray, evidence: Evidence) -> NoiseModel:
    n_classes = len(evidence.classes)
    sample = np.flatnonzero(evidence.is_used)
    if len(sample) > _ROWS_PER_CLASS * n_classes:
        sample = np.random.default_rng(0).choice(sample, _ROWS_PER_CLASS * n_classes, False)
    mixed = np.ascontiguousarray(held_out_proba[sample].T, dtype=np.float32)
    labels = evidence.labels[sample]
    counts = _first_counts(mixed, labels)
    calibration = np.zeros(n_classes + 1)
    for rounds_left in reversed(range(_ROUNDS)):
        transition = _smoothed(counts)
        scores = _unmixed_scores(mixed, transition)
        calibration = _calibrate(scores, label_likelihood(transition, labels), calibration)
        true_proba = _calibrated(scores, calibration)
        if rounds_left:
            recount = _confident_counts(true_proba, labels)
            # A class that one round loses sight of could never come back.
            counts = np.where(np.diag(recount)[:, None] > 0, recount, counts)
    as_learned = transition
    if (is_trusted := evidence.is_trusted[sample]).any():
        transition = _smoothed(counts_before_review(true_proba, labels, is_trusted))
        calibration = _calibrate(scores, label_likelihood(transition, labels), calibration)
    return NoiseModel(transition, as_learned, calibration, np.diag(counts) == 0)


def _first_counts(mixed: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Timid members may never predict a class that they rank well; calibration brings it out."""
    counts = _confident_counts(mixed, labels)
    if np.diag(counts).all():
        return counts
    scores = np.log(mixed + np.float32(0.01 / len(mixed)))
    as_given = label_likelihood(np.eye(len(mixed)), labels)
    calibration = _calibrate(scores, as_given, np.zeros(len(mixed) + 1))
    return _confident_counts(_calibrated(scores, calibration), labels)


def _confident_counts(proba: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The labels given to the more confident half of each predicted class.

    Fitting T by likelihood instead cannot tell noise from uncertainty, and may find no noise.
    """
    n_classes = len(proba)
    predicted, confidence = proba.argmax(axis=0), proba.max(axis=0)
    counts = np.zeros((n_classes, n_classes))
    ends = np.cumsum(np.bincount(predicted, minlength=n_classes))
    for true_class, rows in enumerate(np.split(np.argsort(predicted, kind="stable"), ends[:-1])):
        if len(rows):
            confident = rows[confidence[rows] >= np.median(confidence[rows])]
            counts[true_class] += np.bincount(labels[confident], minlength=n_classes)
    return counts


def _smoothed(counts: np.ndarray) -> np.ndarray:
    """Rows that sum to 1, with pseudo-counts: one correct row, and half a row spread over all."""
    counts = counts + np.eye(len(counts)) + 0.5 / len(counts)
    return counts / counts.sum(axis=1, keepdims=True)


def _unmixed_scores(mixed: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """log p, for the p >= 0 that best solves q = p T, by expectation-maximisation."""
    n_classes, floor = len(mixed), np.float32(0.01 / len(mixed))
    transition = transition.astype(np.float32)
    if n_classes <= _UNMIXED_CLASSES:
        unmixed = mixed.copy()
        for _ in range(_UNMIXING_STEPS):
            unmixed *= transition @ (mixed / (transition.T @ unmixed))
        return np.log(unmixed + floor)
    likeliest = np.argpartition(mixed, -_UNMIXED_CLASSES, axis=0)[-_UNMIXED_CLASSES:]
    observed = np.take_along_axis(mixed, likeliest, axis=0)
    among = transition[likeliest[:, None], likeliest[None, :]]
    reach = among.sum(axis=1)
    shares = observed.copy()
    for _ in range(_UNMIXING_STEPS):
        ratio = observed / np.einsum("in,ijn->jn", shares, among)
        shares *= np.einsum("ijn,jn->in", among, ratio) / reach
    unmixed = mixed.copy()
    np.put_along_axis(unmixed, likeliest, shares, axis=0)
    return np.log(unmixed / unmixed.sum(axis=0) + floor)


def _rare_class_prior(shares: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """The prior that a class gets on its own rows, whatever the members say.

    A rare class that overlaps a large one looks just like a little noise from the large one. The
    sign of overlap is that the class's confident rows are less pure than those of the others.
    """
    purity = np.diag(transition)
    overlap = np.maximum(shares @ purity - purity, 0)
    return overlap * np.maximum(1 / len(shares) - shares, 0)


def _calibrated(scores: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    """A softmax, for a log inverse temperature followed by a bias per class."""
    logits = scores * np.float32(np.exp(min(calibration[0], _SHARPEST)))
    logits += calibration[1:, None].astype(np.float32)
    logits -= logits.max(axis=0)
    # The clip keeps out denormal numbers, which are slow.
    proba = np.exp(logits.clip(-40, None, out=logits), out=logits)
    proba /= proba.sum(axis=0)
    return proba


def _calibrate(scores: np.ndarray, likelihood: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The calibration under which the given labels, seen through T, are likeliest."""
    penalties = np.r_[_TEMPERATURE_PENALTY, np.full(len(scores), _BIAS_PENALTY)]
    n_rows = scores.shape[1]

    def loss_and_gradient(calibration: np.ndarray) -> tuple[float, np.ndarray]:
        proba = _calibrated(scores, calibration)
        joint = proba * likelihood
        evidence = joint.sum(axis=0)
        joint /= evidence
        proba -= joint
        slope = np.einsum("kn,kn->n", proba, scores).sum(dtype=float)
        slope *= np.exp(calibration[0]) if calibration[0] < _SHARPEST else 0
        gradient = np.r_[slope, proba.sum(axis=1, dtype=float)] + 2 * penalties * calibration
        loss = penalties @ calibration**2 - np.log(evidence).sum(dtype=float)
        return loss / n_rows, gradient / n_rows

    # Near 50% noise the slope is tiny. With bounds, so would be the first step, and the last.
    options = {"maxiter": 40, "ftol": 1e-7, "gtol": 1e-7}
    return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
