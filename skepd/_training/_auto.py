"""The default rule's final fit, on the cleaned labels."""

from dataclasses import replace

import numpy as np

from skepd._data._evidence import TrainingSet
from skepd._data._labels import one_hot, top_class
from skepd._inference._infer import Inference
from skepd._inference._lesson import surest
from skepd._learners import Learner
from skepd._training._final import FinalModel, fit_final, sample_rows
from skepd._training._targets import auto_targets


def fit_auto(
    learner: Learner,
    data: TrainingSet,
    inference: Inference,
    cleaned: np.ndarray,
    seed: int,
    is_like_members: bool,
) -> FinalModel:
    """``is_like_members`` is whether the final model differs from them only in its rows."""
    labels, form = _one_label_a_row(inference), learner.target_form(len(data))
    targets, weights = auto_targets(cleaned, labels, form)
    if form == "rows" and data.given_proba is not None:
        # Without weights, a doubtful soft label would count as much as a sure one.
        weights *= surest(cleaned, data).has_label
    measured = None if inference.is_crowd else inference.measured
    belief = 1.0 if measured is None or measured.is_meant is None else measured.is_meant
    belief = np.round(belief) if form == "rows" else belief
    final = fit_final(learner, data, targets, weights, seed, belief)
    is_inferred = inference.is_plain and not inference.is_reviewed
    is_cleaned = (cleaned[np.arange(len(data)), labels] < 1)[data.is_used & ~data.is_settled].any()
    if not (is_like_members and is_inferred and is_cleaned) or _follows(final, data, inference):
        # Where a label cannot be replaced, the fit changes it by giving it less weight.
        is_kept = (targets[np.arange(len(data)), data.answers] == 1) & (weights == 1)
        return replace(
            final, labels=np.where(is_kept, data.answers, top_class(cleaned, data.answers))
        )
    return fit_final(learner, data, one_hot(labels, len(data.classes)), np.ones(len(data)), seed)


def _one_label_a_row(inference: Inference) -> np.ndarray:
    """Where y is not the evidence, it must not be learned either."""
    if inference.is_crowd:
        return inference.verdict.suggested
    soft = inference.evidence.given_proba
    return inference.lesson.labels if soft is None else soft.argmax(axis=1)


def _follows(final: FinalModel, data: TrainingSet, inference: Inference) -> bool:
    """Whether the model is nearer to its targets than the members were, who never saw them.

    Naive Bayes, for one, moves away from cleaned targets as its classes get narrower.
    """
    if not hasattr(final.estimator, "predict_proba"):
        return True
    rows = sample_rows(data)
    own, members = final.proba_of(data, rows), inference.held_out_proba[rows]
    mass = final.targets[rows] * final.weights[rows, None]
    return bool(np.sum(mass * np.log(own.clip(1e-7) / members.clip(1e-7))) >= 0)
