"""Members and final fits for skorch regressors, which train in skorch's own loop."""

from dataclasses import replace
from typing import Any

import numpy as np
from skorch import NeuralNetRegressor

from skepd._data._evidence import TrainingSet
from skepd._data._rows import count_rows
from skepd._learners._base import Observer, as_column
from skepd._learners._torch._batches import batchable
from skepd._learners._torch._callbacks import has_own_validation, needs_validation
from skepd._learners._torch._copies import new_net, overridden
from skepd._learners._torch._inputs import as_net_input
from skepd._learners._torch._loss import is_row_wise
from skepd._learners._torch._seeding import seeded_globally
from skepd._learners._torch._skorch import SkorchLearner, has_stock_loop
from skepd._learners._torch._skorch_loop import fit_with_skorch


class SkorchRegressorLearner(SkorchLearner):
    def accepts_sample_weight(self) -> bool:
        return has_stock_loop(self.estimator, NeuralNetRegressor) and is_row_wise(self.criterion)

    def prepare(self, data: TrainingSet) -> TrainingSet:
        return replace(data, X=as_net_input(self.estimator, data.X))

    def train_member(self, train: TrainingSet, X_held: Any, seed: int, observer: Observer) -> str:
        train = _batchable_set(self._member, self.prepare(train))
        self._train_with_skorch(train, self.as_input(X_held), seed, observer)
        return "skorch"

    def fit(self, data: TrainingSet, seed: int) -> tuple[Any, np.ndarray]:
        data = self.prepare(data.used_rows())
        with seeded_globally(seed, self.estimator.device):
            net = new_net(self.estimator, self._warm_start)
            validates = needs_validation(net) or has_own_validation(net)
            with overridden(net, verbose=0, train_split=net.train_split if validates else None):
                fit_with_skorch(net, _batchable_set(net, data))
        return net, np.empty(0, int)

    def _held_out_output(self, net: Any, X_held: Any, n_classes: int) -> np.ndarray:
        return as_column(net, net.predict(X_held), count_rows(X_held))


def _batchable_set(net: Any, data: TrainingSet) -> TrainingSet:
    rows = batchable(net, np.arange(len(data)), np.zeros(len(data), dtype=int))
    return data if len(rows) == len(data) else data.take(rows)
