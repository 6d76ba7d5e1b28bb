"""The share of wrong labels, as the checked rows measure it."""

import numpy as np

from skepd._data._evidence import Evidence
from skepd._sampling._estimate import Estimator
from skepd._sampling._sample import Sample
from skepd._sampling._statistic import share_of_second_class
from skepd._sampling._strata import strata_of


def error_rate(data: Evidence, sample: Sample, quality: np.ndarray, rows: np.ndarray) -> Estimator:
    """Among those rows. ``quality`` is that of each label before any was checked."""
    sample, labels = sample.take(rows), data.labels[rows]
    strata, is_wrong = strata_of(sample, quality[rows], labels), data.answers[rows] != labels
    return Estimator(share_of_second_class(len(rows)), sample, strata, 0 * labels, 1 * is_wrong)
