"""A real training step by skorch and by the engine, from the same weights and on the same rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from skepd._data._evidence import TrainingSet
from skepd._learners._torch._batches import Inputs, batch_size, skorch_labels
from skepd._learners._torch._copies import WarmStart, initialized, materialize, new_net
from skepd._learners._torch._inputs import single_precision_outputs
from skepd._learners._torch._loop import Run, Step, predict_proba, train
from skepd._learners._torch._loss import RowLoss
from skepd._learners._torch._seeding import seeded_globally
from skepd._learners._torch._survey import DROPOUTS, operation_name

_ROWS = 16
# Rounding moves a result by much less than this share of its size, and a fault by much more.
_TOLERANCE = 0.01


@dataclass
class Reference:
    """A net that skorch has stepped, with its weights and predictions from before."""

    net: Any
    weights: list[Tensor]
    proba: np.ndarray


class Trial:
    """Each of its members has other initial weights and other rows, so that a mix-up shows."""

    def __init__(self, net: Any, warm_start: WarmStart | None, data: TrainingSet) -> None:
        # Callbacks are skorch's own code in either loop, and must not see a trial.
        settings = {
            key: value
            for key, value in net.get_params(deep=False).items()
            if not key.startswith(("callbacks__", "iterator_train__", "iterator_valid__"))
        }
        settings |= {"callbacks": "disable", "train_split": None, "batch_size": -1, "max_epochs": 1}
        self._net, self._warm_start = type(net)(**settings), warm_start
        size = min(_ROWS, batch_size(net, "iterator_train", len(data)))
        used = np.flatnonzero(data.is_used)
        rows = used[np.linspace(0, len(used) - 1, 2 * size).astype(int)]
        self._data = replace(data.take(rows), targets=None, weights=None)
        self._inputs = Inputs(self._data.X, net.device)
        self._rows = [np.arange(number, 2 * size, 2) for number in range(2)]

    def by_skorch(self, number: int) -> Reference:
        net, rows = self._new_net(number), self._rows[number]
        X, y = self._inputs.array, skorch_labels(net, self._data.labels)
        weights = [each.detach().clone() for each in net.module_.parameters()]
        with seeded_globally(0, net.device), _WithoutDropout(), single_precision_outputs(net):
            proba = net.predict_proba(X[rows])
            net.fit_loop(X[rows], y[rows])  # fit would swallow a Ctrl-C
        return Reference(net, weights, proba)

    def passes(
        self, make_step: Callable[[list[Run]], Step], references: Sequence[Reference]
    ) -> bool:
        """Whether the step does what skorch did."""
        rows_of = {number: self._rows[number] for number in range(len(references))}
        try:
            nets = [self._new_net(number) for number in rows_of]
            runs = [
                Run(net, self._inputs, self._data.labels, rows, 0)
                for net, rows in zip(nets, rows_of.values(), strict=True)
            ]
            step = make_step(runs)
            loss = RowLoss(nets[0].criterion_, self._data, self._net.device)
            with seeded_globally(0, self._net.device):
                with _WithoutDropout():
                    proba = predict_proba(nets[0], step, loss, self._inputs, rows_of)
                    train(runs, step, loss)
                agrees = all(
                    _agrees(nets[number], proba[number], reference)
                    for number, reference in enumerate(references)
                )
                step.forward(list(rows_of), self._inputs[np.array([*rows_of.values()])], True)
        except Exception:  # a fault of the net's own shows again in the loop that takes over
            return False
        return agrees

    def new_module(self) -> torch.nn.Module:
        return self._new_net(0).module_

    def _new_net(self, number: int) -> Any:
        with seeded_globally(number, self._net.device):
            net = initialized(new_net(self._net, self._warm_start))
            materialize(net.module_, self._inputs[self._rows[number]])
        return net


def _agrees(net: Any, proba: np.ndarray, reference: Reference) -> bool:
    losses = (each.history[-1, "batches", 0, "train_loss"] for each in (net, reference.net))
    ours, theirs = net.module_, reference.net.module_
    return (
        np.allclose(proba, reference.proba, _TOLERANCE, 1e-4, equal_nan=True)
        and bool(np.isclose(next(losses), next(losses), _TOLERANCE, 1e-4, equal_nan=True))
        and all(
            _is_near(own, other, _TOLERANCE * _size(other) + 1e-6)
            for own, other in zip(ours.buffers(), theirs.buffers(), strict=True)
        )
        and _took_the_same_step(list(ours.parameters()), list(theirs.parameters()), reference)
    )


@torch.no_grad()
def _took_the_same_step(ours: list[Any], theirs: list[Any], reference: Reference) -> bool:
    rounding = 1e-5 * max(_size(each.grad) for each in theirs if each.grad is not None)
    for own, other, before in zip(ours, theirs, reference.weights, strict=True):
        if (own.grad is None) != (other.grad is None):
            return False
        if other.grad is None:
            if not _is_near(own, other, _TOLERANCE * _size(other - before)):
                return False
            continue
        gradient = other.grad.to_dense()
        slack = _TOLERANCE * _size(gradient) + rounding
        if not _is_near(own.grad.to_dense(), gradient, slack):
            return False
        # Adam takes a whole step on a gradient that is mere rounding, as of a bias before a norm.
        is_telling = (gradient.abs() > slack) | ((gradient == 0) & (own.grad.to_dense() == 0))
        slack = _TOLERANCE * _size(other - before) + 1e-6 * _size(other)
        if not _is_near(torch.where(is_telling, own, other), other, slack):
            return False
    return True


def _size(values: Tensor) -> float:
    values = values.to_dense() * 1  # a mask has no abs
    return float(values.abs().nan_to_num(0, 0).max()) if values.numel() else 0


def _is_near(ours: Tensor, theirs: Tensor, slack: float) -> bool:
    return torch.allclose(ours, theirs, 0, slack, equal_nan=True)


class _WithoutDropout(TorchFunctionMode):
    """A stack, or another memory layout, takes its random numbers in another order."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operation_name(func) in DROPOUTS and args:
            return args[0] * 1
        return func(*args, **kwargs or {})
