"""How far the final fit may clean: as far as held-out evidence supports, whatever is flagged."""

import numpy as np

from skepd._data._labels import one_hot, top_class
from skepd._inference._infer import Inference
from skepd._inference._verdict import judge

# Members are overconfident if they expect less than this share of the disagreement that they meet.
_OVERCONFIDENT = 0.9
# With less disagreement on clear rows, an estimator has little to overfit.
_LEAST_DISAGREEMENT = 0.05


def cleaned_proba(inference: Inference, stops_early: bool) -> np.ndarray:
    """Each row's true class, as (rows, classes). Its top class is the corrected label.

    ``stops_early`` is whether the members were at their best by half of their full length.
    """
    model, data = inference.noise_model, inference.evidence
    if inference.is_crowd:
        return inference.verdict.proba
    if _are_errors_measured(inference):
        return inference.posterior(inference.sources_under(model, 0)).proba
    proba = judge(inference.sources_under(model, 0), data).proba
    if model.supported_rate == 0 and inference.is_plain:
        # Slips are worth a flag, but not a change.
        rows = np.flatnonzero(~data.is_silent)
        proba[rows] = one_hot(data.answers[rows], len(data.classes))
    rate, disagreement = model.rate.cautious, model.confident_disagreement
    if disagreement > _LEAST_DISAGREEMENT and (stops_early or is_overconfident(inference)):
        # Any unexpected label misleads an estimator that overfits, whether or not it is wrong.
        rate = max(rate, disagreement)
    if model.is_at_chance or rate <= model.supported_rate:
        return proba
    # Noise that is only suspected softens the labels, but never puts another class first.
    softer = judge(inference.sources_under(model.at_rate(rate), 0), data).proba
    softer[np.arange(len(data)), top_class(proba, data.answers)] = 1.001 * softer.max(axis=1)
    return softer / softer.sum(axis=1, keepdims=True)


def is_overconfident(inference: Inference) -> bool:
    is_used = inference.lesson.is_used
    proba, labels = inference.held_out_proba[is_used], inference.lesson.labels[is_used]
    expected, met = 1 - proba.max(axis=1).mean(), np.mean(proba.argmax(axis=1) != labels)
    return bool(expected < _OVERCONFIDENT * met)


def _are_errors_measured(inference: Inference) -> bool:
    data = inference.evidence
    return inference.is_reviewed and bool((data.answers != data.labels)[data.is_used].any())
