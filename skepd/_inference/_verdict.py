"""The one place where evidence is combined, by Bayes' rule.

The features give each row a prior over its true class. Each further kind of evidence is a
likelihood of the same shape, (classes, rows).
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from skepd._data._evidence import Evidence
from skepd._data._issues import issue_table
from skepd._data._labels import top_class

# A final model's probabilities can be exactly 0, and so can the entries of an estimated matrix.
_LEAST_PRIOR = 1e-3
_LEAST_LIKELIHOOD = 1e-4


@dataclass(frozen=True)
class Verdict:
    proba: np.ndarray  # (rows, classes): P(true class | all the evidence)
    suggested: np.ndarray
    quality: np.ndarray  # the probability of the given label, or 0.5 where that cannot be judged
    transition: np.ndarray  # P(given label | true class), as these probabilities imply it
    noise_rate: float
    unrecognised: np.ndarray  # the classes whose labels could not be judged
    interval: tuple[float, float] | None = None  # around the rate; new rows have none

    def table(self, evidence: Evidence, index: pd.Index | None) -> pd.DataFrame:
        columns = (evidence.labels, self.suggested, self.quality)
        noise = (self.noise_rate, self.interval, self.transition)
        is_verified = None if evidence.verified is None else evidence.is_verified
        return issue_table(evidence.classes, *columns, index, *noise, is_verified)


def label_likelihood(transition: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return transition.astype(np.float32).take(labels, axis=1)


def judge(
    prior: np.ndarray, transition: np.ndarray, is_unrecognised: np.ndarray, evidence: Evidence
) -> Verdict:
    joint = transition.T[evidence.labels]
    joint *= prior.T
    return verdict_from(joint, is_unrecognised, evidence)


def verdict_from(proba: np.ndarray, is_unrecognised: np.ndarray, evidence: Evidence) -> Verdict:
    """``proba`` is (rows, classes), need not sum to 1, and is changed."""
    labels, is_used = evidence.labels, evidence.is_used
    proba /= proba.sum(axis=1, keepdims=True)
    # Of a class that the members never recognise, they can only say that it is rare.
    is_settled = evidence.is_trusted | evidence.is_verified
    is_unjudged = is_unrecognised[labels] & ~is_settled
    stands = is_settled | is_unjudged
    proba[stands] = 0
    proba[stands, evidence.answers[stands]] = 1
    of_label = proba[np.arange(len(labels)), labels]
    return Verdict(
        proba,
        top_class(proba, labels),
        np.where(is_unjudged, 0.5, of_label),
        _implied(proba, labels, is_used),
        float(np.mean(1 - of_label, where=is_used)),
        np.unique(labels[is_unjudged & is_used]),
    )


def judge_new_rows(
    predicted: np.ndarray, transition: np.ndarray, unrecognised: np.ndarray, evidence: Evidence
) -> Verdict:
    """``predicted`` is a final model's predict_proba, which is already about the true class."""
    n_classes = len(transition)
    prior = predicted.T + _LEAST_PRIOR / n_classes
    is_unrecognised = np.isin(np.arange(n_classes), unrecognised)
    verdict = judge(prior, transition + _LEAST_LIKELIHOOD / n_classes, is_unrecognised, evidence)
    # A handful of rows cannot give a matrix of their own.
    return replace(verdict, transition=transition)


def _implied(proba: np.ndarray, labels: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """The noise matrix of the posterior itself, so that it agrees with the label qualities."""
    n_rows, n_classes = proba.shape
    given = sparse.csr_array((is_used * 1.0, (labels, np.arange(n_rows))), (n_classes, n_rows))
    counts = (given @ proba).T + 1e-9 * np.eye(n_classes)
    return counts / counts.sum(axis=1, keepdims=True)
