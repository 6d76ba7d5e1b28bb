"""The final fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skepd._compat import interruptible
from skepd._data._evidence import TrainingSet
from skepd._data._labels import top_class
from skepd._data._rows import take_rows
from skepd._learners import Learner, make_learner
from skepd._learners._advice import advising
from skepd._learners._seeding import numpy_seeded
from skepd._training._targets import keep_given, labels_under, rescue_classes

_SAMPLE = 1_000


@dataclass(frozen=True)
class FinalModel:
    estimator: Any
    columns: np.ndarray  # the class of each of its outputs
    targets: np.ndarray
    weights: np.ndarray
    labels: np.ndarray  # the given labels, as far as the fit has corrected them

    def proba_of(self, data: TrainingSet, rows: np.ndarray) -> np.ndarray:
        learner, X = make_learner(self.estimator, None), take_rows(data.X, rows)
        with learner.keeping_random_state():
            return learner.scores("predict_proba", X, self.columns, len(data.classes))


def sample_rows(data: TrainingSet) -> np.ndarray:
    """Enough of the training rows to see how a final model treats them."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(data.has_weight & ~data.is_silent))
    return np.sort(rows[:_SAMPLE])


def fit_final(
    learner: Learner,
    data: TrainingSet,
    targets: np.ndarray,
    weights: np.ndarray,
    seed: int,
    belief: np.ndarray | float = 1.0,
) -> FinalModel:
    """``weights`` are a rule's own, which the user's then multiply. Both arrays are changed.

    Settled rows have the full weight, or ``belief`` where the reviewer is seen to slip.
    """
    is_told = ~data.is_silent
    keep_given(data.is_settled, data.answers, targets, weights)
    weights *= belief
    soft = data.given_proba
    given = data.answers if soft is None else top_class(soft, data.answers)
    rescue_classes(given, data.classes, targets, weights, data.has_weight & is_told)
    weights[~is_told] = 0
    corrected = labels_under(targets, weights, data)
    rule_weights, weights = weights, weights if data.weights is None else weights * data.weights
    labels = top_class(targets, data.answers)
    data = replace(data.for_learners(), labels=labels, targets=targets, weights=weights)
    # A Pipeline's first steps see rows of weight zero, and must not learn a made-up label.
    data = replace(data, unlabeled=None, rule_weights=rule_weights)
    data = data if is_told.all() else data.take(np.flatnonzero(is_told))
    with interruptible(), numpy_seeded(seed), advising(data, is_final=True):
        model, columns = learner.fit(data, seed)
    first_rows = take_rows(data.X, np.arange(min(len(data), 8)))
    make_learner(model, None).check_fitted(first_rows, columns, len(data.classes))
    return FinalModel(model, columns, targets, weights, corrected)
