"""The share of wrong labels under a noise matrix that is known."""

import numpy as np

from skepd._data._evidence import Evidence
from skepd._inference._rate import RateEstimate


def rate_under(matrix: np.ndarray, data: Evidence) -> RateEstimate:
    """The labels' shares give the classes', and so the rate. Only sampling error is left."""
    errors_per_label = np.linalg.solve(matrix, 1 - np.diag(matrix))
    given = np.bincount(data.labels, minlength=len(matrix)) / len(data)
    true = np.linalg.solve(matrix.T, given).clip(0)
    residuals = 1 - np.eye(len(matrix)) - errors_per_label
    variance = np.average(np.sum(matrix * residuals**2, axis=1), weights=true)
    rate, margin = given @ errors_per_label, 1.96 * np.sqrt(variance / len(data))
    # Any trusted label may be one that a review has corrected.
    low = rate - margin - data.is_trusted.mean()
    return RateEstimate(*np.clip([low, rate, rate, rate + margin], 0, 1).tolist())
