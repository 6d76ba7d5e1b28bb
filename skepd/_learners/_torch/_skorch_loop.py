"""Training through skorch's own loop, for every net that the torch engine cannot reproduce."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from skorch import NeuralNetBinaryClassifier, callbacks
from skorch.dataset import ValidSplit
from torch.utils.data import Dataset, Subset, default_collate

from skepd._compat import shadowed, unshadowed
from skepd._data._evidence import TrainingSet
from skepd._data._rows import is_torch_dataset
from skepd._learners._torch._inputs import Relabelled
from skepd._learners._torch._loss import RowLoss

# Members would overwrite each other's files, flood the logs, or stop at a length of their own.
_NOT_FOR_MEMBERS = (
    *(callbacks.Checkpoint, callbacks.TrainEndCheckpoint, callbacks.LoadInitState),
    *(callbacks.EarlyStopping, callbacks.ProgressBar, callbacks.PrintLog, callbacks.TensorBoard),
    *(callbacks.WandbLogger, callbacks.NeptuneLogger, callbacks.MlflowLogger),
    callbacks.SacredLogger,
)
_BLIND_TO_VALIDATION = (
    *(callbacks.GradientNormClipping, callbacks.ParamMapper, callbacks.InputShapeSetter),
    *(callbacks.ProgressBar, callbacks.PrintLog, callbacks.TrainEndCheckpoint),
)
_HOOKED = ("notify", "get_iterator", "get_loss")


def member_settings(net: Any) -> dict[str, Any]:
    """The net's constructor arguments, less the callbacks that belong to the final fit alone."""
    settings = net.get_params(deep=False)
    if not isinstance(net.callbacks, list):
        return settings
    kept, dropped = [], []
    for item in net.callbacks:
        name, callback = _named(item)
        if issubclass(_class_of(callback), _NOT_FOR_MEMBERS):
            dropped.append(f"callbacks__{name}")
        else:
            kept.append(item)
    for key in [key for key in settings if "__".join(key.split("__")[:2]) in dropped]:
        del settings[key]
    return settings | {"callbacks": kept}


def needs_validation(net: Any) -> bool:
    """Whether a callback may depend on the validation split. Otherwise it only costs rows."""
    for item in net.callbacks if isinstance(net.callbacks, list) else []:
        name, callback = _named(item)
        if isinstance(callback, callbacks.LRScheduler):
            monitor = getattr(net, f"callbacks__{name}__monitor", callback.monitor)
            # A schedule over batches was sized for the rows that the split leaves.
            if monitor != "train_loss" or callback.step_every == "batch":
                return True
        elif not issubclass(_class_of(callback), _BLIND_TO_VALIDATION):
            return True
    return False


def has_own_validation(net: Any) -> bool:
    """Whether the net validates on data of the user's choosing, as with predefined_split."""
    return bool(net.train_split) and not isinstance(net.train_split, ValidSplit)


def _named(item: Any) -> tuple[str, Any]:
    return tuple(item) if isinstance(item, tuple | list) else (_class_of(item).__name__, item)


def _class_of(callback: Any) -> type:
    return callback if isinstance(callback, type) else type(callback)


def fit_with_skorch(
    net: Any, data: TrainingSet, after_epoch: Callable[[int], bool] | None = None
) -> None:
    """Fit ``net`` in place. ``after_epoch`` gets the epochs done and says whether to go on."""
    is_binary = isinstance(net, NeuralNetBinaryClassifier)
    y = data.labels.astype(np.float32 if is_binary else np.int64)
    X = Relabelled(data.X, y) if is_torch_dataset(data.X) else data.X
    hooks = _Hooks(net, data, after_epoch)
    overrides: dict[str, Any] = {"notify": hooks.notify}
    if data.targets is not None or data.weights is not None:
        overrides |= {"get_iterator": hooks.get_iterator, "get_loss": hooks.get_loss}
    with shadowed(net, **overrides):
        net.fit(X, y, **data.params)


class _Hooks:
    """Stand-ins for three methods of a net.

    The criterion stays in place and batches keep hard labels, so validation, scoring callbacks
    and predict_proba work as ever. Only the training loss looks up each row's soft target.
    """

    def __init__(
        self, net: Any, data: TrainingSet, after_epoch: Callable[[int], bool] | None
    ) -> None:
        self.net, self.data, self.after_epoch = net, data, after_epoch
        self.epochs_done = 0
        self.is_inside_epoch = False

    def notify(self, event: str, **details: Any) -> None:
        # skorch ends a fit quietly on KeyboardInterrupt, which is also how a callback asks it to
        # stop. Callbacks do that between epochs; anywhere else it is the user's.
        if event == "on_train_end" and self.is_inside_epoch:
            raise KeyboardInterrupt
        if event == "on_epoch_end":
            self.is_inside_epoch = False
        # A callback may pickle the net, which must not take us, and so the data, along.
        with unshadowed(self.net, _HOOKED):
            self.net.notify(event, **details)
        if event == "on_epoch_begin":
            self.is_inside_epoch = True
        elif event == "on_epoch_end" and self.after_epoch is not None:
            self.epochs_done += 1
            self.is_inside_epoch = True
            goes_on = self.after_epoch(self.epochs_done)
            self.is_inside_epoch = False
            if not goes_on:
                raise KeyboardInterrupt

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        if not training:
            return type(self.net).get_iterator(self.net, dataset)
        if not isinstance(dataset, Subset) and len(dataset) != len(self.data):
            raise ValueError(
                "The net's train_split must return a torch Subset of its dataset, or the whole "
                "of it, so that each row can be matched to its soft target."
            )
        self.loss = RowLoss.build(self.net.criterion_, self.data, self.net.device)
        self.loader = type(self.net).get_iterator(self.net, _Numbered(dataset), training=True)
        self.loader.collate_fn = _NumberedCollate(self.loader.collate_fn or default_collate)
        return self

    def __iter__(self) -> Iterator[Any]:
        for self.rows, batch in self.loader:  # noqa: B020
            yield batch

    def get_loss(self, y_pred: Any, y_true: Any, X: Any = None, training: bool = False) -> Any:
        if not training:
            return type(self.net).get_loss(self.net, y_pred, y_true, X=X, training=False)
        return self.loss(y_pred, self.rows.to(self.loss.coefficients.device))


class _Numbered(Dataset):
    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        self.rows = dataset.indices if isinstance(dataset, Subset) else range(len(dataset))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[int, Any]:
        return int(self.rows[index]), self.dataset[index]


class _NumberedCollate:
    def __init__(self, collate: Callable[[list[Any]], Any]) -> None:
        self.collate = collate

    def __call__(self, items: list[tuple[int, Any]]) -> tuple[torch.Tensor, Any]:
        return torch.tensor([row for row, _ in items]), self.collate([item for _, item in items])
