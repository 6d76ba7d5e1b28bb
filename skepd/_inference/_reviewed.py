"""The verdict once a reviewer has checked some rows."""

from dataclasses import replace

import numpy as np

from skepd._data._evidence import Evidence
from skepd._inference._checked_rate import is_passed_over
from skepd._inference._stack import stacked_proba
from skepd._inference._verdict import Sources, Verdict, verdict_from

# From this many answers on, having no confirmation among them is a sign of how they were chosen.
_LEAST_ANSWERS = 20


def is_one_sided(data: Evidence) -> bool:
    """Whether the answers lack a common class, or any confirmation, and so would mislead."""
    rows = data.checked_rows
    answers, labels = data.answers[rows], data.labels[data.is_used]
    only_corrections = len(answers) >= _LEAST_ANSWERS and (answers != data.labels[rows]).all()
    return bool(only_corrections or is_passed_over(answers, labels, len(data.classes)).any())


def reviewed_verdict(sources: Sources, checked_proba: np.ndarray | None, data: Evidence) -> Verdict:
    proba = stacked_proba(sources.prior, sources.likelihood, checked_proba, data)
    # A label that the reviewer has overruled somewhere can be judged, recognised or not.
    is_unrecognised = sources.is_unrecognised.copy()
    is_unrecognised[data.labels[data.has_label & (data.answers != data.labels)]] = False
    verdict = verdict_from(np.array(proba.T, dtype=float, order="C"), is_unrecognised, data)
    return replace(verdict, cross_fitted=proba[data.labels, np.arange(len(data))])
