"""Which rows are alike, by their features alone, so that raters and sites can be compared."""

import numpy as np
import pandas as pd

from skepd._data._like_rows import BANDS
from skepd._inference._infer import Inference

_LEAST_IN_BAND = 50


def strata_of_rows(inference: Inference) -> np.ndarray:
    """The judges' first choice times ``BANDS``, plus a band of how sure they are of it.

    The predictions are held out, so neither a row's label nor its annotator has a say.
    """
    likeliest, clarity = inference.log_given.argmax(axis=0), inference.log_given.max(axis=0)
    strata = (likeliest * BANDS).astype(np.int32)
    for rows in pd.Series(likeliest).groupby(likeliest).indices.values():
        n_bands = np.clip(len(rows) // _LEAST_IN_BAND, 1, BANDS)
        edges = np.sort(clarity[rows])[np.arange(1, n_bands) * len(rows) // n_bands - 1]
        # Where a small class has fewer bands, they still span the same scale.
        strata[rows] += np.searchsorted(edges, clarity[rows]) * BANDS // n_bands
    return strata


def givers_of_labels(inference: Inference) -> np.ndarray | None:
    """Who gave each label, or -1. In a crowd a label is nobody's own."""
    data, answers = inference.evidence, inference.evidence.annotations
    if answers is None or inference.is_crowd:
        return None
    is_own = (answers.per_row[answers.rows] == 1) & (answers.labels == data.labels[answers.rows])
    givers = np.full(len(data), -1, dtype=np.int32)
    givers[answers.rows[is_own]] = answers.annotators[is_own]
    return givers
