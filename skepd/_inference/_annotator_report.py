"""How often each annotator is right, by the posterior."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import betaincinv, expit, logit

from skepd._data._annotations import Annotations
from skepd._data._evidence import Evidence
from skepd._inference._confusion import summing
from skepd._inference._infer import Inference
from skepd._inference._posterior import Posterior

# A confusion is named once the annotator is expected to have made it this often.
_LEAST_CONFUSED = 0.5


def annotator_columns(answers: Annotations, inference: Inference) -> dict[str, np.ndarray]:
    """The columns of the report, as plain arrays."""
    posterior, data = inference.posterior, inference.evidence
    proba, answers = posterior.proba, answers.select(data.has_weight[answers.rows])
    who, size = answers.annotators, len(answers.names)
    right, n_labels = _chances_of_being_right(answers, posterior), np.bincount(who, minlength=size)
    accuracy = np.bincount(who, right, size) / np.where(n_labels > 0, n_labels, np.nan)

    # The answers are a sample of the annotator's work, and the truth of each is itself uncertain.
    residuals, variance = right - accuracy[who], np.bincount(who, right * (1 - right), size)
    spread = np.bincount(who, residuals**2, size)
    if data.groups is not None:
        by_group = sparse.csr_array((residuals, (who, data.groups[answers.rows])))
        by_group.resize(size, by_group.shape[1])
        spread = np.maximum(spread, by_group.power(2).sum(axis=1))
    binomial = np.nan_to_num(n_labels * accuracy * (1 - accuracy))
    n_effective = n_labels * np.minimum((binomial + 1e-9) / (spread + 3 * variance + 1e-9), 1)
    hits = np.nan_to_num(n_effective * accuracy)
    # Clopper and Pearson's interval.
    low = np.where(hits > 0, betaincinv(hits, n_effective - hits + 1, 0.025), 0)
    high = np.where(hits < n_effective, betaincinv(hits + 1, n_effective - hits, 0.975), 1)
    # Errors that the posterior may have missed, or made up, would shift everyone's figure.
    assert posterior.interval is not None
    least, most = np.subtract(posterior.interval, posterior.noise_rate)
    in_pairs = _uncertainty_in_pairs(answers, right, data)
    low = accuracy - np.sqrt((accuracy - low) ** 2 + most**2 + in_pairs**2)
    high = accuracy + np.sqrt((high - accuracy) ** 2 + least**2 + in_pairs**2)
    is_measured = inference.is_crowd or inference.is_reviewed
    # Nothing bounds the errors on hard items, or says who made those between merged classes.
    if posterior.interval[1] == 1 or (inference.noise_model.merged_share and not is_measured):
        low = np.zeros(size)
    confuses, confused_with = _usual_confusion(answers, proba)
    return {
        "annotator": answers.names,
        "n_labels": n_labels,
        "accuracy": accuracy,
        "accuracy_low": np.fmax(low, 0),
        "accuracy_high": np.fmin(high, 1),
        "confuses": confuses,
        "confused_with": confused_with,
    }


def _uncertainty_in_pairs(answers: Annotations, right: np.ndarray, data: Evidence) -> np.ndarray:
    """Of two who disagree, only the features say who is wrong. That does not average out."""
    sizes, size = answers.per_row[answers.rows], len(answers.names)
    in_dispute = answers.votes(len(data.classes))[answers.rows, answers.labels] < sizes
    deviation = np.sqrt(right * (1 - right)) * (in_dispute & (sizes == 2))
    n_compared = np.bincount(answers.annotators, sizes > 1, size)
    return np.bincount(answers.annotators, deviation, size) / np.maximum(n_compared, 1)


def _chances_of_being_right(answers: Annotations, posterior: Posterior) -> np.ndarray:
    """As far as annotators share their errors, an answer must not vouch for itself."""
    who, right = answers.annotators, posterior.proba[answers.rows, answers.labels]
    odds = (np.bincount(who, right) + 1) / (np.bincount(who, 1 - right) + 1)
    own = posterior.independence * np.log(odds * (posterior.proba.shape[1] - 1))[who]
    return expit(logit(right) - min(2 * (1 - posterior.independence), 1) * own)


def _usual_confusion(answers: Annotations, proba: np.ndarray) -> np.ndarray:
    """Each annotator's commonest pair of true class and wrong label, or -1 twice."""
    n_classes = proba.shape[1]
    pairs, places = np.unique(answers.annotators * n_classes + answers.labels, return_inverse=True)
    who, label = np.divmod(pairs, n_classes)
    counts = summing(places, len(pairs), answers.rows, answers.n_rows) @ proba
    counts[np.arange(len(pairs)), label] = 0
    most = pd.Series(counts.max(axis=1))
    best = (
        most[most >= _LEAST_CONFUSED].groupby(who[most >= _LEAST_CONFUSED]).idxmax().to_numpy(int)
    )
    found = np.full((2, len(answers.names)), -1)
    found[:, who[best]] = counts[best].argmax(axis=1), label[best]
    return found
