"""The one place that chooses which engine trains a net."""

from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier
from skorch.dataset import Dataset
from torch import optim
from torch.utils.data import DataLoader

from skepd._data._evidence import TrainingSet
from skepd._learners._torch._engine import batch_size
from skepd._learners._torch._seeding import seeded_globally
from skepd._learners._torch._stack import best_stack_size

SKORCH, TORCH, STACKED = "skorch", "torch", "stacked torch"

# These update each weight from its own gradient alone, so stacked members cannot mix.
_OPTIMIZERS = (
    *(optim.Adam, optim.AdamW, optim.SGD),
    *(optim.RMSprop, optim.Adagrad, optim.Adadelta, optim.Adamax),
)
_TRAINING_OPTIONS = {"shuffle", "batch_size", "drop_last", "num_workers", "pin_memory"}
_PREDICTION_OPTIONS = {"batch_size", "num_workers", "pin_memory"}


class EngineChoice:
    def __init__(self, net: Any, setting: str, has_stock_loss: bool) -> None:
        self._net = net
        self._suits_net = setting == "auto" and has_stock_loss and _asks_for_nothing_more(net)

    def name(self, data: TrainingSet, n_nets: int = 1, validates: bool = False) -> str:
        """The engine for this many nets at once, on data that is already the net's input."""
        is_array = isinstance(data.X, np.ndarray) and data.X.dtype.kind in "fiub"
        if not self._suits_net or not is_array or data.params or validates:
            return SKORCH
        return STACKED if n_nets > 1 else TORCH

    def stack_size(self, data: TrainingSet) -> int:
        """How many members to train at once."""
        net = self._net
        if self.name(data) == SKORCH or "param_groups" in net.get_params_for("optimizer"):
            return 1
        size = batch_size(net, "iterator_train", len(data))
        batch = torch.tensor(np.ascontiguousarray(data.X[:size]), device=net.device)
        with seeded_globally(0, net.device):
            return best_stack_size([clone(net).initialize().module_ for _ in range(2)], batch)


def _asks_for_nothing_more(net: Any) -> bool:
    """Whether skepd's own loop does all that the net asks of skorch's."""
    return (
        type(net) in (NeuralNetClassifier, NeuralNetBinaryClassifier)
        and net.callbacks in (None, [], "disable")
        and net.dataset is Dataset
        and net.iterator_train is DataLoader
        and net.iterator_valid is DataLoader
        and set(net.get_params_for("iterator_train")) <= _TRAINING_OPTIONS
        and set(net.get_params_for("iterator_valid")) <= _PREDICTION_OPTIONS
        and not net.get_params_for("dataset")
        and net.optimizer in _OPTIMIZERS
        and net.predict_nonlinearity == "auto"
        and not net.compile
    )
