"""A temperature and a bias per class, fitted to labels that are seen through noise.

Arrays are (classes, rows), because NumPy reduces over a short first axis much faster than over a
short last one.
"""

import numpy as np
from scipy.optimize import minimize

# Gaussian penalties, in nats, which keep the calibration sane on few rows.
_TEMPERATURE_PENALTY = 0.1
_BIAS_PENALTY = 2.0
# The largest log inverse temperature, which keeps the softmax from overflowing.
_SHARPEST = 7.0


def logarithms(proba: np.ndarray) -> np.ndarray:
    """The scores of held-out probabilities, which come as (rows, classes) and may be 0."""
    columns = np.array(proba.T, dtype=np.float32, order="C")
    columns += np.float32(0.01 / len(columns))
    return np.log(columns, out=columns)


def biased(logits: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """Add a bias per class, in place, and put each row's largest logit at 0."""
    logits += biases[:, None].astype(np.float32)
    logits -= logits.max(axis=0)
    # The clip keeps out denormal numbers, which are slow.
    return logits.clip(-40, None, out=logits)


def calibrated(scores: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    """A softmax, for a log inverse temperature followed by a bias per class."""
    logits = scores * np.float32(np.exp(min(calibration[0], _SHARPEST)))
    proba = np.exp(biased(logits, calibration[1:]), out=logits)
    proba /= proba.sum(axis=0)
    return proba


def calibrate(scores: np.ndarray, likelihood: np.ndarray, has_bias: bool = True) -> np.ndarray:
    """The calibration under which the given labels, seen through the noise, are likeliest."""
    penalties = np.r_[_TEMPERATURE_PENALTY, np.full(len(scores), _BIAS_PENALTY)]
    n_rows = scores.shape[1]

    def loss_and_gradient(calibration: np.ndarray) -> tuple[float, np.ndarray]:
        proba = calibrated(scores, calibration)
        joint = proba * likelihood
        evidence = joint.sum(axis=0)
        joint /= evidence
        proba -= joint
        slope = np.einsum("kn,kn->n", proba, scores).sum(dtype=float)
        slope *= np.exp(calibration[0]) if calibration[0] < _SHARPEST else 0
        gradient = np.append(slope, proba.sum(axis=1, dtype=float)) + 2 * penalties * calibration
        gradient[1:] *= has_bias
        loss = penalties @ calibration**2 - np.log(evidence).sum(dtype=float)
        return loss / n_rows, gradient / n_rows

    # Near 50% noise the slope is tiny. With bounds, so would be the first step, and the last.
    options = {"maxiter": 40, "ftol": 1e-7, "gtol": 1e-7}
    start = np.zeros(len(scores) + 1)
    return minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
