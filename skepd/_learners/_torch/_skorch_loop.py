"""Training through skorch's own loop, for every net that the fast engine does not take."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from copy import copy
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback
from torch import Tensor
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.utils.data import DataLoader, Dataset, Subset, default_collate

from skepd._data._evidence import TrainingSet
from skepd._data._rows import is_torch_dataset
from skepd._learners._torch._batches import skorch_labels
from skepd._learners._torch._copies import overridden
from skepd._learners._torch._inputs import Relabelled, single_precision_outputs
from skepd._learners._torch._loss import RowLoss, is_row_wise
from skepd._warnings import warn
from skepd.exceptions import EstimatorWarning


def fit_with_skorch(
    net: Any, data: TrainingSet, after_epoch: Callable[[int], bool] | None = None
) -> None:
    """Fit ``net`` in place. ``after_epoch`` gets the epochs done and says whether to go on."""
    y = skorch_labels(net, data.labels)
    X = Relabelled(data.X, y) if is_torch_dataset(data.X) else data.X
    guard, hooks = _InterruptGuard(), _BatchHooks(shapes_targets=data.is_numeric)
    first, last = [guard, hooks], list[Callback]([_EpochObserver(guard, after_epoch)])
    if data.targets is not None or data.weights is not None:
        last.append(numbers := _RowNumbers(len(data)))
        hooks.loss_ = (_WeightedValues if data.is_numeric else _SoftTargets)(data, numbers)
    own, settings = net.callbacks or [], {}
    if own == "disable":
        own, settings = [], {f"callbacks__{name}": None for name, _ in net.get_default_callbacks()}
    with overridden(net, callbacks=[*first, *own, *last], **settings):
        if net.initialized_:  # a warm start, whose fit keeps the callbacks that it has
            net.initialize_callbacks()
        net.fit(X, y, **data.params)
    net.callbacks_ = [item for item in net.callbacks_ if not isinstance(item[1], _Guest)]


class _Guest(Callback):
    """A callback of ours in the user's net. Its attributes end in _, so they are no parameters."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Another callback may pickle the net, which must not take us, and so the data, along.
        return Callback, ()


class _InterruptGuard(_Guest):
    """skorch ends a fit quietly on KeyboardInterrupt, which is also how a callback asks it to stop.

    Callbacks do that between epochs; anywhere else it is the user's.
    """

    is_inside_epoch_ = False

    def on_epoch_end(self, net: Any, **details: Any) -> None:
        self.is_inside_epoch_ = False

    def on_train_end(self, net: Any, **details: Any) -> None:
        if self.is_inside_epoch_:
            raise KeyboardInterrupt


class _EpochObserver(_Guest):
    def __init__(self, guard: _InterruptGuard, after_epoch: Callable[[int], bool] | None) -> None:
        self.guard_, self.after_epoch_, self.epochs_done_ = guard, after_epoch, 0

    def on_epoch_begin(self, net: Any, **details: Any) -> None:
        self.guard_.is_inside_epoch_ = True

    def on_epoch_end(self, net: Any, **details: Any) -> None:
        self.epochs_done_ += 1
        self.guard_.is_inside_epoch_ = True
        goes_on = self.after_epoch_ is None or self.after_epoch_(self.epochs_done_)
        self.guard_.is_inside_epoch_ = False
        if not goes_on:
            raise KeyboardInterrupt


class _BatchHooks(_Guest):
    """They last for one batch, so that a checkpoint saves none of them.

    The criterion stays in place and batches keep their labels, so validation, scoring callbacks
    and predict_proba work as ever.
    """

    # During a training step, it replaces the criterion's result.
    loss_: Callable[[Any, Any, Tensor], Tensor] | None = None

    def __init__(self, shapes_targets: bool) -> None:
        self.shapes_targets_, self.hooks_ = shapes_targets, ExitStack()

    def on_batch_begin(self, net: Any, training: bool, **details: Any) -> None:
        self.hooks_.enter_context(single_precision_outputs(net))
        if self.shapes_targets_:
            self.hooks_.enter_context(
                net.criterion_.register_forward_pre_hook(_with_shaped_targets)
            )
        if training and self.loss_ is not None:
            self.hooks_.enter_context(net.criterion_.register_forward_hook(self.loss_))

    def on_batch_end(self, net: Any, **details: Any) -> None:
        self.hooks_.close()


def _with_shaped_targets(criterion: Any, given: Any) -> Any:
    """Against a module's flat output, torch would broadcast a column of targets to a square."""
    if len(given) != 2 or not all(map(torch.is_tensor, given)):
        return given
    output, y = given
    if y.dtype == torch.float64 != output.dtype:
        y = y.float()  # torch 2.6 cannot take the gradient across two precisions
    return output, y.reshape(output.shape) if y.numel() == output.numel() else y


def shaping_targets() -> AbstractContextManager[Any]:
    """For nets that another estimator clones and fits, which no callback of ours reaches."""
    return register_module_forward_pre_hook(
        lambda part, given: _with_shaped_targets(part, given) if is_row_wise(part) else None
    )


class _RowNumbers(_Guest):
    """Stands in for the training DataLoader, and knows which rows its latest batch holds."""

    def __init__(self, n_rows: int) -> None:
        self.n_rows_ = n_rows

    def on_train_begin(self, net: Any, **details: Any) -> None:
        def numbered_loader(dataset: Any, **options: Any) -> _RowNumbers:
            net.iterator_train = DataLoader  # skorch asks once, before the first epoch
            if not isinstance(dataset, Subset) and len(dataset) != self.n_rows_:
                raise ValueError(
                    "The net's train_split must return a torch Subset of its dataset, or the whole "
                    "of it, so that each row can be matched to its soft target."
                )
            options["collate_fn"] = _NumberedCollate(options.get("collate_fn"))
            self.loader_ = DataLoader(_Numbered(dataset), **options)
            return self

        net.iterator_train = numbered_loader

    def __iter__(self) -> Iterator[Any]:
        for rows, batch in self.loader_:
            self.rows_ = np.array(rows, dtype=int)
            yield batch


class _SoftTargets:
    """The loss of the soft targets.

    Once a dataset or collate_fn hands over other labels than the rows', those are what its owner
    wants learned, and the criterion's own result stands.
    """

    def __init__(self, data: TrainingSet, numbers: _RowNumbers) -> None:
        self.data, self.numbers, self.knows_rows = data, numbers, True
        self.loss: RowLoss | None = None

    def __call__(self, criterion: Any, given: Any, hard_loss: Tensor) -> Tensor:
        (output, labels), rows = given, self.numbers.rows_
        self.loss = self.loss or RowLoss(criterion, self.data, output.device)
        if self.knows_rows and not np.array_equal(labels.cpu(), self.data.labels[rows]):
            self.knows_rows = False
            if _has_users_weights(self.data):
                warn(
                    "The net's dataset or collate_fn changes the labels, or reorders the rows at "
                    "random, so they cannot be matched to their weights. The net is trained "
                    "without weights. To use them, move that step out of the net.",
                    EstimatorWarning,
                )
        return self.loss.in_place_of_criterion(output, rows) if self.knows_rows else hard_loss


class _WeightedValues:
    """Weights each row's training loss. At mean 1, the weights leave the step size alone."""

    def __init__(self, data: TrainingSet, numbers: _RowNumbers) -> None:
        weights = np.asarray(data.weights)
        self.values, self.weights, self.numbers = data.labels, weights / weights.mean(), numbers

    def __call__(self, criterion: Any, given: Any, unweighted: Tensor) -> Tensor:
        rows, values = self.numbers.rows_, given[1].flatten()
        if not torch.equal(values, values.new_tensor(self.values[rows])):
            raise ValueError(
                "The net's dataset or collate_fn changes the values or reorders the rows, so they "
                "cannot be matched to sample_weight. Move that step out of the net."
            )
        by_row = copy(criterion)
        by_row.reduction = "none"
        losses = by_row.forward(*given).flatten() * values.new_tensor(self.weights[rows])
        return losses.mean() if criterion.reduction == "mean" else losses.sum()


def _has_users_weights(data: TrainingSet) -> bool:
    if data.weights is None or data.rule_weights is None:
        return data.weights is not None
    return not np.array_equal(data.weights, data.rule_weights)


class _Numbered(Dataset):
    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        self.rows = np.arange(len(dataset))
        while isinstance(dataset, Subset):
            self.rows, dataset = np.asarray(dataset.indices)[self.rows], dataset.dataset

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[int, Any]:
        return int(self.rows[index]), self.dataset[index]


class _NumberedCollate:
    """Gives a batch, and its rows' numbers in the batch's order; none if that cannot be told."""

    def __init__(self, collate: Callable[[list[Any]], Any] | None) -> None:
        self.collate = collate

    def __call__(self, numbered: list[tuple[int, Any]]) -> tuple[list[int], Any]:
        rows, items = zip(*numbered, strict=True)
        if self.collate is None:
            return list(rows), default_collate(list(items))
        batch = self.collate(list(items))
        return [rows[at] for at in _collated_order(self.collate, items)], batch


def _collated_order(collate: Callable[[list[Any]], Any], items: Any) -> list[int]:
    """Where each row of the batch comes from, found by collating positions in place of labels."""
    try:
        marked = [(X, y * 0 + at) for at, (X, y) in enumerate(items)]
        order = torch.as_tensor(collate(marked)[1]).flatten().tolist()
    except Exception:  # it reads the labels, and finds no sense in positions
        return []
    return [int(at) for at in order] if set(order) <= set(range(len(items))) else []
