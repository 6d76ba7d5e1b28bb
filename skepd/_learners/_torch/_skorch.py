"""Members and final fits for skorch nets."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier
from torch.utils.data import DataLoader

from skepd._compat import shadowed
from skepd._data._evidence import TrainingSet
from skepd._data._rows import count_rows, is_torch_dataset
from skepd._learners._base import Learner, Member, Observer, Outputs, check_proba
from skepd._learners._torch import _engine
from skepd._learners._torch._choice import SKORCH, STACKED, EngineChoice
from skepd._learners._torch._inputs import Relabelled, as_net_input
from skepd._learners._torch._loss import RowLoss, check_width, is_cross_entropy
from skepd._learners._torch._seeding import seeded_globally
from skepd._learners._torch._skorch_loop import (
    fit_with_skorch,
    has_own_validation,
    member_settings,
    needs_validation,
)
from skepd._learners._torch._stack import Stack, train_stacked
from skepd._warnings import warn
from skepd.exceptions import EstimatorWarning, LeakageWarning

_STOCK_NETS = (NeuralNetClassifier, NeuralNetBinaryClassifier)
# A subclass that overrides one of these may use its targets in a way of its own.
_LOSS_METHODS = (
    *("get_loss", "train_step", "train_step_single", "run_single_epoch", "fit_loop"),
    *("get_iterator", "initialize_criterion"),
)


class SkorchLearner(Learner):
    converts_input = True

    def __init__(self, net: Any, epoch_param: str | None, engine: str) -> None:
        if epoch_param not in ("auto", "max_epochs", None):
            raise ValueError(
                f"A skorch net counts its epochs in max_epochs, not in {epoch_param!r}. "
                "Leave epoch_param at 'auto'."
            )
        self.estimator = net
        self.epoch_param = epoch_param and "max_epochs"
        self.full_length = None if epoch_param is None else int(net.max_epochs)
        self.criterion = net.initialized_instance(net.criterion, net.get_params_for("criterion"))
        stock = next((kind for kind in _STOCK_NETS if isinstance(net, kind)), None)
        self.takes_weights = self.takes_soft_targets = (
            stock is not None
            and all(getattr(type(net), name) is getattr(stock, name) for name in _LOSS_METHODS)
            and is_cross_entropy(net, self.criterion)
            and net.iterator_train is DataLoader
        )
        self._engines = EngineChoice(net, engine, self.takes_soft_targets)
        self.needs_one_process = torch.device(net.device or "cpu").type != "cpu"

    def check(self, data: TrainingSet) -> None:
        super().check(data)
        net, n_classes = self.estimator, len(data.classes)
        if isinstance(net, NeuralNetBinaryClassifier) and n_classes != 2:
            raise ValueError(
                f"y has {n_classes} classes, but a NeuralNetBinaryClassifier takes two. "
                "Use NeuralNetClassifier."
            )
        if any(map(net.get_params_for("iterator_train").get, ("sampler", "batch_sampler"))):
            raise ValueError(
                "The net's sampler refers to rows by number, but each member trains on other "
                "rows. Remove it, and pass sample_weight or criterion__weight instead."
            )
        weight = getattr(self.criterion, "weight", None)
        if self.takes_weights and weight is not None and len(weight) != n_classes:
            raise ValueError(
                f"The criterion has {len(weight)} class weights, but y has {n_classes} classes. "
                f"Give one weight for each of {data.classes.tolist()}, in that order."
            )
        _check_label_numbers(net, data.classes)
        if isinstance(net.module, torch.nn.Module) and net.initialized_ and len(net.history):
            warn(
                "This net is already trained and holds a module instance, so every member starts "
                "from its weights. If it has seen these rows, their labels leak into the held-out "
                "predictions. Pass the module's class, or a new net, instead.",
                LeakageWarning,
            )

    def prepare(self, data: TrainingSet) -> TrainingSet:
        data = replace(data, X=as_net_input(self.estimator, data.X))
        self.stack_size = self._engines.stack_size(data)
        return data

    def train_members(
        self, data: TrainingSet, members: Sequence[Member], observers: Sequence[Observer]
    ) -> str:
        engine = self._engines.name(data, len(members))
        if engine == SKORCH:
            return super().train_members(data, members, observers)
        device = self.estimator.device
        inputs = _engine.Inputs(data.X, device)
        loss = RowLoss.build(self.criterion, data, device)
        rows = [self._batchable(member.training_rows(data.is_used), data) for member in members]
        seeds = [member.seed for member in members]
        nets = []
        for seed, observer in zip(seeds, observers, strict=True):
            with seeded_globally(seed, device):
                nets.append(self._member_net(observer).initialize())
                _engine.materialize(nets[-1].module_, inputs[torch.arange(2)])

        def after_epoch(forward: Callable[[], Any], number: int, epoch: int) -> bool:
            held_out = members[number].held_out
            return self._observe(
                observers[number],
                epoch,
                lambda: _engine.predict_proba(
                    nets[0], forward(), loss, inputs, held_out, len(nets)
                ),
                len(data.classes),
            )

        def after_stacked_epoch(stack: Stack, number: int, epoch: int) -> bool:
            return after_epoch(lambda: stack.member(number), number, epoch)

        def after_lone_epoch(epoch: int) -> bool:
            return after_epoch(lambda: nets[0].module_, 0, epoch)

        with seeded_globally(seeds[0] + 1, device):
            if engine == STACKED:
                train_stacked(nets, inputs, loss, rows, seeds, after_stacked_epoch)
            else:
                _engine.train_alone(nets[0], inputs, loss, rows[0], seeds[0], after_lone_epoch)
        return engine

    def train_member(self, train: TrainingSet, X_held: Any, seed: int, observer: Observer) -> str:
        net = self._member_net(observer)
        X_held = _for_prediction(net, X_held)
        n_classes = len(train.classes)
        recorded = [0]

        def after_epoch(epoch: int) -> bool:
            recorded[0] = epoch
            goes_on = self._observe(observer, epoch, lambda: net.predict_proba(X_held), n_classes)
            if not goes_on:
                recorded[0] = net.max_epochs
            return goes_on

        engine = self._train(net, self._batchable_set(train), seed, after_epoch)
        # If a callback of the user's ended the training, the later checkpoints see that model.
        for epoch in range(recorded[0] + 1, net.max_epochs + 1):
            if not after_epoch(epoch):
                break
        return engine

    def fit(self, data: TrainingSet, seed: int) -> tuple[Any, np.ndarray]:
        net = clone(self.estimator)
        data = data.used_rows() if data.is_used.all() else self._batchable_set(data.used_rows())
        if not self.takes_soft_targets:
            data = replace(data, targets=None, weights=None)
        validates = needs_validation(net) or has_own_validation(net)
        with shadowed(net, verbose=0, train_split=net.train_split if validates else None):
            self._train(net, data, seed)
        columns = np.arange(len(data.classes))
        if isinstance(net, NeuralNetClassifier):
            net.classes = columns  # skorch would infer them from the rows that were left
        if len(net.history) and not np.isfinite(net.history[-1].get("train_loss", 0)):
            raise ValueError(
                "The final net's training loss is NaN or infinite. Look for NaN in X, a learning "
                "rate that is too high, or logits under NLLLoss (use CrossEntropyLoss)."
            )
        return net, columns

    def as_input(self, X: Any) -> Any:
        return _for_prediction(self.estimator, X)

    def read_labels(self, outputs: Outputs, columns: np.ndarray) -> np.ndarray:
        if isinstance(self.estimator, NeuralNetBinaryClassifier):
            return outputs("predict")
        return _as_proba(outputs("predict_proba"), len(columns)).argmax(axis=1)

    def read_scores(
        self, method: str, scores: np.ndarray, columns: np.ndarray, n_classes: int
    ) -> np.ndarray:
        return _as_proba(scores, n_classes) if method == "predict_proba" else scores

    def keeping_random_state(self) -> AbstractContextManager[None]:
        # Even a DataLoader that does not shuffle draws from the global generator.
        return seeded_globally(0, self.estimator.device)

    def _batchable(self, rows: np.ndarray, data: TrainingSet) -> np.ndarray:
        """Rows of our choosing, less one of the largest class if a batch would hold it alone.

        Batch normalisation fails on one row, and the user cannot see how many we took.
        """
        size = _engine.batch_size(self.estimator, "iterator_train", len(rows))
        if len(rows) <= size or len(rows) % size != 1:
            return rows
        labels = data.labels[rows]
        return np.delete(rows, np.argmax(labels == np.bincount(labels).argmax()))

    def _batchable_set(self, data: TrainingSet) -> TrainingSet:
        rows = self._batchable(np.arange(len(data)), data)
        return data if len(rows) == len(data) else data.take(rows)

    def _member_net(self, observer: Observer) -> Any:
        net = clone(type(self.estimator)(**member_settings(self.estimator)))
        net.verbose = 0
        if observer.checkpoints:
            net.max_epochs = observer.checkpoints[-1]
        if not needs_validation(net):
            net.train_split = None
        return net

    def _observe(
        self, observer: Observer, epoch: int, predict: Callable[[], np.ndarray], n_classes: int
    ) -> bool:
        if epoch not in (observer.checkpoints or [self.estimator.max_epochs]):
            return True
        return observer.record(epoch, _as_proba(predict(), n_classes))

    def _train(
        self,
        net: Any,
        data: TrainingSet,
        seed: int,
        after_epoch: Callable[[int], bool] | None = None,
    ) -> str:
        data = replace(data, X=as_net_input(net, data.X))
        engine = self._engines.name(data, validates=bool(net.train_split))
        with seeded_globally(seed, net.device):
            if engine != SKORCH:
                inputs = _engine.Inputs(data.X, net.device)
                loss = RowLoss.build(self.criterion, data, net.device)
                rows = np.arange(len(data))
                _engine.train_alone(net.initialize(), inputs, loss, rows, seed, after_epoch)
            else:
                fit_with_skorch(net, data, after_epoch)
        return engine


def _check_label_numbers(net: Any, classes: np.ndarray) -> None:
    """Nets train on indices into the classes. Catch what is still tied to the labels' numbers."""
    if classes.dtype.kind not in "iuf" or np.array_equal(classes, np.arange(len(classes))):
        return
    renumbered = f"The net is trained on the classes {classes[:10].tolist()} as 0, 1, 2..."
    if has_own_validation(net):
        raise ValueError(
            f"{renumbered}, but its train_split may bring labels of its own. Number both y and "
            "the validation labels from 0, without gaps."
        )
    layers = net.module.modules() if isinstance(net.module, torch.nn.Module) else ()
    widths = [layer.out_features for layer in layers if isinstance(layer, torch.nn.Linear)]
    if widths and classes[0] >= 0 and classes[-1] < widths[-1]:
        warn(
            f"{renumbered}. If its module was pretrained with an output for each of those "
            "numbers, the outputs no longer match; give it a new last layer.",
            EstimatorWarning,
        )


def _for_prediction(net: Any, X: Any) -> Any:
    if is_torch_dataset(X):
        return Relabelled(X, np.zeros(count_rows(X), dtype=np.int64))
    return as_net_input(net, X)


def _as_proba(output: np.ndarray, n_classes: int) -> np.ndarray:
    """One column per class. A net's columns go by position, whatever its classes_ say."""
    check_width(output.shape[1], n_classes)
    check_proba(output)
    if output.min() < 0 or not np.allclose(output.sum(axis=1), 1, atol=1e-2):
        raise ValueError(
            "The net's predict_proba does not return probabilities. If the module returns logits "
            "or log probabilities, set criterion=torch.nn.CrossEntropyLoss; with a criterion of "
            "your own, set predict_nonlinearity=torch.nn.Softmax(dim=-1)."
        )
    if output.shape[1] == n_classes:
        return output
    known = output[:, :n_classes] + np.finfo(output.dtype).tiny
    return known / known.sum(axis=1, keepdims=True)
