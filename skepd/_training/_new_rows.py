"""What a fitted model keeps, so that it can judge the labels of rows that arrive later."""

import numpy as np

from skepd._data._evidence import TrainingSet
from skepd._inference._infer import Inference
from skepd._inference._new_rows import calibration_towards, count_by_prediction
from skepd._inference._pool import pooled_log_proba
from skepd._training._final import FinalModel, sample_rows


def new_row_settings(
    final: FinalModel, data: TrainingSet, inference: Inference, may_be_weighted: bool
) -> dict[str, np.ndarray]:
    """The arguments of ``judge_new_rows`` that the training rows decide."""
    if not hasattr(final.estimator, "predict_proba"):
        return {}
    rows, is_used = sample_rows(data), data.is_used
    # People's answers may have taught the final model more than the judges know.
    is_taught = inference.is_crowd or inference.is_reviewed
    # The members alone, since the final model may lack what the panel knows.
    held_out = np.exp(pooled_log_proba(inference.held_out_proba, None, data).T)
    if is_taught:
        expected = inference.verdict.proba[rows]
    else:
        expected = inference.assumed.prior(inference.log_given[:, rows]).T
    return {
        "matrix": inference.label_matrix,
        "calibration": calibration_towards(final.proba_of(data, rows), expected, may_be_weighted),
        "held_out_counts": count_by_prediction(held_out[is_used], data.labels[is_used]),
    }
