"""How far to believe each source of evidence, as the checked rows show it.

A source is a log probability of the true class, as (classes, rows). The sources are summed with a
weight each and a bias per class. No source has seen the answer of a row on which it is weighed.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from skepd._data._evidence import Evidence

# Standard deviations of the priors, which hold the sum near the verdict without checked rows.
_WEIGHT_SPREAD, _BIAS_SPREAD = 0.5, 0.5
# Pseudo-rows for each given label: those that confirm it, and those spread over all classes.
_CONFIRMING, _SPREAD = 3, 1


def stacked_proba(
    prior: np.ndarray, likelihood: np.ndarray, checked_proba: np.ndarray | None, data: Evidence
) -> np.ndarray:
    """``prior`` and ``likelihood`` are the verdict's own; ``checked_proba`` is (rows, classes)."""
    floor = np.float32(0.01 / len(prior))
    of_labels = np.log(likelihood.astype(np.float32) + floor)
    sources = [np.log(prior + floor), of_labels, np.log(_true_by_given(data))]
    if checked_proba is not None:
        sources.append(np.log(checked_proba.T + floor))
    rows = data.checked_rows
    weights, biases = _weigh(np.array([source[:, rows] for source in sources]), data.answers[rows])
    total = sum(
        np.float32(weight) * source for weight, source in zip(weights, sources, strict=True)
    )
    return softmax(total + biases[:, None].astype(np.float32), axis=0)


def _true_by_given(data: Evidence) -> np.ndarray:
    """The answers that other checked rows with the same given label got."""
    n_classes, rows = len(data.classes), data.checked_rows
    answers, given = data.answers[rows], data.labels[rows]
    counts = np.bincount(answers * n_classes + given, minlength=n_classes**2)
    table = counts.reshape(n_classes, -1) + _CONFIRMING * np.eye(n_classes) + _SPREAD / n_classes
    by_row = table.astype(np.float32)[:, data.labels]
    by_row[answers, rows] -= 1
    by_row[:, ~data.has_label] = 1
    return by_row.clip(1e-6) / by_row.sum(axis=0)


def _weigh(sources: np.ndarray, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n_sources, n_classes, n_rows = sources.shape
    centre = np.r_[1.0, 1.0, np.zeros(n_sources - 2 + n_classes)]
    spread = np.r_[np.full(n_sources, _WEIGHT_SPREAD), np.full(n_classes, _BIAS_SPREAD)]

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.tensordot(values[:n_sources], sources, 1) + values[n_sources:, None]
        log_proba = log_softmax(logits, axis=0)
        excess = np.exp(log_proba)
        excess[answers, np.arange(n_rows)] -= 1
        away = (values - centre) / spread
        gradient = np.r_[np.tensordot(sources, excess, 2), excess.sum(axis=1)] + away / spread
        return away @ away / 2 - log_proba[answers, np.arange(n_rows)].sum(), gradient

    # On rows picked for being odd, a good source can look as if it pointed the wrong way.
    bounds = [(0, None)] * n_sources + [(None, None)] * n_classes
    values = minimize(loss_and_gradient, centre, jac=True, method="L-BFGS-B", bounds=bounds).x
    return values[:n_sources], values[n_sources:]
