"""What a fitted model keeps, so that it can judge the labels of rows that arrive later."""

import numpy as np

from skepd._data._evidence import TrainingSet
from skepd._inference._infer import Inference
from skepd._inference._new_rows import calibration_towards, count_by_prediction
from skepd._inference._pool import pooled_log_proba
from skepd._training._final import FinalModel, sample_rows

_MOST_CELLS = 2_000_000


def new_row_settings(
    final: FinalModel, data: TrainingSet, inference: Inference, may_be_weighted: bool
) -> dict[str, np.ndarray]:
    """The arguments of ``judge_new_rows`` that the training rows decide."""
    if not hasattr(final.estimator, "predict_proba"):
        return {}
    rows = sample_rows(data)
    # People's answers may have taught the final model more than the judges know.
    is_taught = inference.is_crowd or inference.is_reviewed
    if is_taught:
        expected = inference.verdict.proba[rows]
    else:
        expected = inference.assumed.prior(inference.log_given[:, rows]).T
    return {
        "matrix": inference.label_matrix,
        "calibration": calibration_towards(final.proba_of(data, rows), expected, may_be_weighted),
        "held_out_counts": _held_out_counts(inference),
    }


def _held_out_counts(inference: Inference) -> np.ndarray:
    """By the members alone, since the final model may lack what the panel knows."""
    rows = np.flatnonzero(inference.evidence.is_used)
    rows = rows[:: 1 + inference.held_out_proba.size // _MOST_CELLS]
    sample = inference.evidence.take(rows)
    log_proba = pooled_log_proba(inference.held_out_proba[rows], None, sample)
    return count_by_prediction(np.exp(log_proba.T), sample.labels)
