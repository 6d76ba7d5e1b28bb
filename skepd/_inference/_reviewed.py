"""The verdict once a reviewer has checked some rows."""

from dataclasses import replace

import numpy as np

from skepd._data._evidence import Evidence
from skepd._inference._checked_rate import checked_rate, is_passed_over
from skepd._inference._noise_model import NoiseModel
from skepd._inference._stack import stacked_proba
from skepd._inference._verdict import Verdict, label_likelihood, verdict_from

# From this many answers on, having no confirmation among them is a sign of how they were chosen.
_LEAST_ANSWERS = 20


def is_one_sided(data: Evidence) -> bool:
    """Whether the answers lack a common class, or any confirmation, and so would mislead."""
    rows = data.checked_rows
    answers, labels = data.answers[rows], data.labels[data.is_used]
    only_corrections = len(answers) >= _LEAST_ANSWERS and (answers != data.labels[rows]).all()
    return bool(only_corrections or is_passed_over(answers, labels, len(data.classes)).any())


def reviewed_verdict(
    model: NoiseModel, held_out_proba: np.ndarray, checked_proba: np.ndarray | None, data: Evidence
) -> Verdict:
    before = model.apply(held_out_proba, replace(data.without_features(), verified=None)).quality
    if is_one_sided(data):
        verdict, taught = model.apply(held_out_proba, data), before
    else:
        likelihood = label_likelihood(model.noise.transition, data.labels)
        proba = stacked_proba(model.prior(held_out_proba), likelihood, checked_proba, data)
        taught = proba[data.labels, np.arange(len(data))]
        # A label that the reviewer has overruled somewhere can be judged, recognised or not.
        is_unrecognised = model.is_unrecognised.copy()
        is_unrecognised[data.labels[data.answers != data.labels]] = False
        verdict = verdict_from(np.array(proba.T, dtype=float, order="C"), is_unrecognised, data)
    rate, interval = checked_rate(before, taught, data)
    return replace(verdict, noise_rate=rate, interval=interval)
