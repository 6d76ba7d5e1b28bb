"""From the inference to the record that every report reads."""

from dataclasses import replace

import numpy as np

from skepd._data._issues import Audit
from skepd._data._like_rows import BANDS
from skepd._inference._annotator_report import annotator_columns
from skepd._inference._caveats import find_caveats, warn_of_caveats
from skepd._inference._infer import Inference

_LEAST_IN_BAND = 50


def record(inference: Inference, corrected: np.ndarray, annotator_column: object) -> Audit:
    """It also warns of the caveats. ``annotator_column`` is the user's name for annotators."""
    answers = inference.evidence.annotations
    audit = replace(
        inference.posterior.audit(inference.evidence, corrected),
        caveats=find_caveats(inference),
        annotators=None if answers is None else annotator_columns(answers, inference),
        strata=_strata(inference),
        label_annotators=_annotator_of_each_label(inference),
        annotator_column=None if annotator_column is None else str(annotator_column),
    )
    warn_of_caveats(audit, inference)
    return audit


def _strata(inference: Inference) -> np.ndarray:
    """Which rows are alike by their features, so that raters and sites can be compared.

    It is the predicted class times ``BANDS``, plus a band of its probability. The predictions are
    held out, so neither a row's label nor its annotator affects them.
    """
    likeliest, clarity = inference.log_given.argmax(axis=0), inference.log_given.max(axis=0)
    strata = (likeliest * BANDS).astype(np.int32)
    for predicted in np.unique(likeliest):
        rows = np.flatnonzero(likeliest == predicted)
        n_bands = np.clip(len(rows) // _LEAST_IN_BAND, 1, BANDS)
        edges = np.sort(clarity[rows])[np.arange(1, n_bands) * len(rows) // n_bands - 1]
        # Where a small class has fewer bands, they still span the same scale.
        strata[rows] += np.searchsorted(edges, clarity[rows]) * BANDS // n_bands
    return strata


def _annotator_of_each_label(inference: Inference) -> np.ndarray | None:
    """Who gave each label, or -1. In a crowd a label is nobody's own."""
    data, answers = inference.evidence, inference.evidence.annotations
    if answers is None or inference.is_crowd:
        return None
    is_own = (answers.per_row[answers.rows] == 1) & (answers.labels == data.labels[answers.rows])
    who = np.full(len(data), -1, dtype=np.int32)
    who[answers.rows[is_own]] = answers.annotators[is_own]
    return who
