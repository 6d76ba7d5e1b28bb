"""The share of wrong labels, as the checked rows measure it."""

import numpy as np

from skepd._data._evidence import Evidence
from skepd._sampling._estimate import Estimator
from skepd._sampling._sample import Sample
from skepd._sampling._statistic import share_of_second_class
from skepd._sampling._strata import strata_of


def error_rate(data: Evidence, sample: Sample, quality: np.ndarray, rows: np.ndarray) -> Estimator:
    """Among those rows. ``quality`` is that of each label before any was checked."""
    data, sample = data.take(rows), sample.take(rows)
    labels, statistic = data.labels, share_of_second_class(len(rows))
    strata = strata_of(sample, quality[rows], labels)
    return Estimator(statistic, sample, strata, 0 * labels, 1 * (data.answers != labels))
