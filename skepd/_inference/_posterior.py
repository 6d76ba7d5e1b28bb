"""The posterior of each row's true class: the one place where evidence is combined.

The features give each row a prior over its true class. Each further kind of evidence is a
likelihood of the same shape, (classes, rows).
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skepd._data._batches import draw_columns
from skepd._data._evidence import Evidence
from skepd._data._issues import Audit, likeliest_other
from skepd._data._labels import top_class

# Even a soft label that is certain may be a slip.
_LEAST_SOFT_NOISE = 0.01


@dataclass(frozen=True)
class Sources:
    """The two factors of Bayes' rule, as (classes, rows)."""

    prior: np.ndarray
    likelihood: np.ndarray
    is_unrecognised: np.ndarray  # for each class, whether its labels cannot be judged
    independence: float = 1.0  # how far each of a row's several answers has counted
    guesses: float = 0.0  # the share of the labels that the likelihood takes for guesses


@dataclass(frozen=True)
class Posterior:
    proba: np.ndarray  # (rows, classes): P(true class | all the evidence)
    suggested: np.ndarray
    alternative: np.ndarray
    # The probability of the given label; 0.5 where that cannot be judged, NaN where there is none.
    quality: np.ndarray
    transition: np.ndarray  # P(given label | true class), as these probabilities imply it
    noise_rate: float
    unjudged: np.ndarray  # the classes whose labels could not be judged
    interval: tuple[float, float] | None = None  # around the rate; new rows have none
    independence: float = 1.0  # as in Sources
    guesses: float = 0.0  # likewise
    # After a review, the quality that each label would have if its own row had no answer.
    cross_fitted: np.ndarray | None = None
    quality_before: np.ndarray | None = None  # and if no row had one
    reliability: np.ndarray | None = None  # the probability that a row's answer is no slip
    open_share: float = 0.0  # of the rows for which no answer speaks

    def audit(self, evidence: Evidence, corrected: np.ndarray) -> Audit:
        columns = {} if evidence.verified is None else {"is_verified": evidence.is_verified}
        if evidence.annotations is not None and evidence.annotations.is_table:
            columns["n_annotations"] = evidence.annotations.per_row
        if self.quality_before is not None:
            columns["quality_before"] = self.quality_before
        if evidence.draws is not None:
            columns |= draw_columns(evidence.draws)
        return Audit(
            classes=evidence.classes,
            given=evidence.labels,
            suggested=self.suggested,
            alternative=self.alternative,
            corrected=np.where(evidence.has_evidence, corrected, self.suggested),
            quality=self.quality,
            transition=self.transition,
            noise_rate=self.noise_rate,
            interval=self.interval,
            unjudged=self.unjudged,
            more_columns=columns,
        )


def label_likelihood(transition: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return transition.astype(np.float32).take(labels, axis=1)


def pooled_likelihood(transition: np.ndarray, prior: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Of any form of label, if one matrix holds for all. One label is a column of it, several are
    a product of columns, a soft one is a mixture, and a missing one is all ones."""
    if evidence.given_proba is not None:
        return _soft_likelihood(transition, prior, evidence.given_proba, evidence.is_used)
    if evidence.annotations is not None:
        votes = evidence.annotations.votes(len(transition))
        logs = np.log(transition) @ votes.T
        return np.exp(logs - logs.max(axis=0) * (evidence.annotations.per_row > 1))
    likelihood = label_likelihood(transition, evidence.labels)
    likelihood[:, ~evidence.has_label] = 1
    return likelihood


def _soft_likelihood(
    transition: np.ndarray, prior: np.ndarray, soft: np.ndarray, is_used: np.ndarray
) -> np.ndarray:
    """``transition`` is the noise of labels drawn from the soft ones.

    A soft label may hold all that the features say already. So it is divided by what they lead one
    to expect, and where no noise shows it stands as it is. Nor is its own entropy taken for noise.
    """
    rate = prior.mean(axis=1, where=is_used) @ (1 - np.diag(transition))
    own_rate = np.mean(1 - soft.max(axis=1), where=is_used)
    kept = min(max(rate - own_rate, _LEAST_SOFT_NOISE) / rate, 1)
    further = kept * transition + (1 - kept) * np.eye(len(transition))
    likelihood = further @ (soft.T / (transition.T @ prior))
    likelihood[:, soft.max(axis=1) == soft.min(axis=1)] = 1
    return likelihood


def settled(proba: np.ndarray, evidence: Evidence) -> np.ndarray:
    """``proba`` is (rows, classes). Its trusted and verified rows are made one-hot, in place."""
    rows = np.flatnonzero(evidence.is_settled)
    proba[rows] = 0
    proba[rows, evidence.answers[rows]] = 1
    return proba


def posterior_of(sources: Sources, evidence: Evidence) -> Posterior:
    joint = np.multiply(sources.likelihood.T, sources.prior.T, dtype=float, order="C")
    return normalised_posterior(joint, sources.is_unrecognised, evidence)


def normalised_posterior(
    proba: np.ndarray, is_unrecognised: np.ndarray, evidence: Evidence
) -> Posterior:
    """``proba`` is (rows, classes), need not sum to 1, and is changed."""
    labels, is_used = evidence.labels, evidence.is_used
    proba /= proba.sum(axis=1, keepdims=True)
    alternative = likeliest_other(proba, labels, evidence.has_label)
    # Of a class that the judges cannot tell from others, they can only say how common it is.
    is_settled = evidence.is_settled
    is_unjudged = is_unrecognised[labels] & ~is_settled & evidence.has_evidence
    stands = is_settled | is_unjudged
    proba[stands] = 0
    proba[stands, evidence.answers[stands]] = 1
    of_label, suggested = proba[np.arange(len(labels)), labels], top_class(proba, labels)
    return Posterior(
        proba,
        suggested,
        np.where(suggested == labels, alternative, suggested),
        np.select([~evidence.has_label, is_unjudged], [np.nan, 0.5], of_label),
        _implied(proba, labels, is_used),
        float(np.mean(1 - of_label, where=is_used)) if is_used.any() else np.nan,
        np.unique(labels[is_unjudged & is_used]),
    )


def _implied(proba: np.ndarray, labels: np.ndarray, is_used: np.ndarray) -> np.ndarray:
    """The noise matrix of the posterior itself, so that it agrees with the label qualities."""
    n_rows, n_classes = proba.shape
    given = sparse.csr_array((is_used * 1.0, (labels, np.arange(n_rows))), (n_classes, n_rows))
    counts = (given @ proba).T + 1e-9 * np.eye(n_classes)
    return counts / counts.sum(axis=1, keepdims=True)
