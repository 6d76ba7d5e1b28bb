"""The final fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skepd._compat import interruptible
from skepd._data._evidence import TrainingSet
from skepd._data._labels import top_class
from skepd._data._rows import take_rows
from skepd._learners import Learner, make_learner
from skepd._learners._seeding import numpy_seeded


@dataclass(frozen=True)
class FinalModel:
    estimator: Any
    columns: np.ndarray  # the class of each of its outputs


def fit_final(
    learner: Learner, data: TrainingSet, targets: np.ndarray, weights: np.ndarray, seed: int
) -> FinalModel:
    labels = top_class(targets, data.labels)
    data = replace(data.for_learners(), labels=labels, targets=targets, weights=weights)
    with interruptible(), numpy_seeded(seed):
        model, columns = learner.fit(data, seed)
    first_rows = take_rows(data.X, np.arange(min(len(data), 8)))
    make_learner(model, None).check_fitted(first_rows, columns, len(data.classes))
    return FinalModel(model, columns)
