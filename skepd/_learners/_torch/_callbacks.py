"""A net's callbacks as skorch will run them, and which of them a member needs."""

import glob
import re
from collections import Counter
from copy import copy
from pathlib import Path
from typing import Any

from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier, callbacks
from skorch.dataset import ValidSplit
from torch.optim.lr_scheduler import ReduceLROnPlateau

STOCK_NETS = (NeuralNetClassifier, NeuralNetBinaryClassifier)
# These write to the history, and leave the weights alone.
RECORDING = (
    *(callbacks.EpochTimer, callbacks.PassthroughScoring),
    *(callbacks.EpochScoring, callbacks.BatchScoring),
)
# These show the history to somebody.
REPORTING = (
    *(callbacks.PrintLog, callbacks.ProgressBar, callbacks.TensorBoard),
    *(callbacks.NeptuneLogger, callbacks.SacredLogger),
)
# These hold a writer or a run. It cannot be copied, or its copy would log to nobody.
LOGGERS = (
    *(callbacks.TensorBoard, callbacks.NeptuneLogger, callbacks.SacredLogger),
    *(callbacks.WandbLogger, callbacks.MlflowLogger),
)
# Members would overwrite each other's files, flood the logs, or stop at a length of their own.
_NOT_FOR_MEMBERS = (
    *(callbacks.Checkpoint, callbacks.TrainEndCheckpoint, callbacks.EarlyStopping),
    *(*REPORTING, *LOGGERS),
)
_BLIND_TO_VALIDATION = (
    *(callbacks.GradientNormClipping, callbacks.ParamMapper, callbacks.InputShapeSetter),
    *(callbacks.ProgressBar, callbacks.PrintLog, callbacks.TrainEndCheckpoint),
    *(callbacks.EpochTimer, callbacks.LoadInitState),
)
_BLIND_TO_BATCHES = (
    *(callbacks.EpochTimer, callbacks.PassthroughScoring),
    *(callbacks.PrintLog, callbacks.EarlyStopping),
)
_SHOWING_BATCHES = (callbacks.ProgressBar, callbacks.NeptuneLogger, callbacks.SacredLogger)


def named_callbacks(net: Any) -> dict[str, Any]:
    """Each callback or its class, the default ones included, under the name that skorch gives it.

    The net's own initialize_callbacks would tell, but it makes folders and writes to logs.
    """
    if net.callbacks == "disable":
        return {}
    items = [
        tuple(item) if isinstance(item, tuple | list) else (class_of(item).__name__, item)
        for item in [*net.get_default_callbacks(), *(net.callbacks or [])]
    ]
    total, seen = Counter(name for name, _ in items), Counter[str]()
    named = {}
    for name, callback in items:
        seen[name] += 1
        unique = name if total[name] == 1 else f"{name}_{seen[name]}"
        named[unique] = getattr(net, f"callbacks__{unique}", callback)
    return {name: callback for name, callback in named.items() if callback is not None}


def class_of(callback: Any) -> type:
    return callback if isinstance(callback, type) else type(callback)


def configured(net: Any, kind: Any) -> list[Any]:
    """Copies of the net's callbacks of this kind, with its callbacks__name__ settings applied."""
    found = []
    for name, callback in named_callbacks(net).items():
        if issubclass(class_of(callback), kind):
            settings = net.get_params_for(f"callbacks__{name}")
            found.append(callback(**settings) if isinstance(callback, type) else copy(callback))
            vars(found[-1]).update(settings)
    return found


def policy_of(scheduler: Any) -> Any:
    return scheduler.initialize().policy_


def member_settings(net: Any) -> dict[str, Any]:
    """The net's constructor arguments, less the callbacks that belong to the final fit alone."""
    named = named_callbacks(net)
    kept = {k: v for k, v in named.items() if not issubclass(class_of(v), _NOT_FOR_MEMBERS)}
    if not _may_read_history(net, kept):
        kept = {name: each for name, each in kept.items() if class_of(each) not in RECORDING}
    return settings_with(net, kept)


def named_loggers(net: Any) -> dict[str, Any]:
    return {k: v for k, v in named_callbacks(net).items() if issubclass(class_of(v), LOGGERS)}


def settings_with(net: Any, kept: dict[str, Any]) -> dict[str, Any]:
    """The net's constructor arguments, with only these of its named callbacks."""
    settings = net.get_params(deep=False)
    if net.callbacks == "disable":
        return settings
    # Callbacks are listed again under their names, so that leaving one out renumbers no other.
    defaults = dict(net.get_default_callbacks())
    for key in [key for key in settings if key.startswith("callbacks__")]:
        name, _, setting = key.removeprefix("callbacks__").partition("__")
        is_listed_again = not setting and name not in defaults
        if name not in kept or is_listed_again:
            del settings[key]
    settings |= {f"callbacks__{name}": None for name in defaults if name not in kept}
    return settings | {"callbacks": [item for item in kept.items() if item[0] not in defaults]}


def _may_read_history(net: Any, named: dict[str, Any]) -> bool:
    known = (*RECORDING, callbacks.LRScheduler, callbacks.GradientNormClipping)
    if type(net) not in STOCK_NETS or any(class_of(each) not in known for each in named.values()):
        return True
    policies = map(policy_of, configured(net, callbacks.LRScheduler))
    return any(
        not isinstance(policy, type) or issubclass(policy, ReduceLROnPlateau) for policy in policies
    )


def watches_batches(net: Any) -> bool:
    """Whether a callback of this initialised net does anything with a training batch."""
    return not all(
        type(each) in _BLIND_TO_BATCHES
        or (type(each) is callbacks.LRScheduler and each.step_every == "epoch")
        or (type(each) in RECORDING and not each.on_train)
        for _, each in net.callbacks_
    )


def reads_batch_losses(net: Any) -> bool:
    """Whether one needs each batch's loss before the epoch has ended."""
    return any(
        isinstance(each, _SHOWING_BATCHES)
        or (
            isinstance(getattr(each, "lr_scheduler_", None), ReduceLROnPlateau)
            and each.step_every == "batch"
        )
        for _, each in net.callbacks_
    )


def needs_validation(net: Any) -> bool:
    """Whether a callback may depend on the validation split. Otherwise it only costs rows."""
    # skorch's default scores are there whether or not anybody wants them.
    unasked = {name for name, each in net.get_default_callbacks() if type(each) in RECORDING}
    known = (*_BLIND_TO_VALIDATION, callbacks.LRScheduler)
    for name, callback in named_callbacks(net).items():
        is_unasked = name in unasked and not hasattr(net, f"callbacks__{name}")
        if not is_unasked and not issubclass(class_of(callback), known):
            return True
    # A schedule over batches was sized for the rows that the split leaves.
    return any(
        scheduler.monitor != "train_loss" or scheduler.step_every == "batch"
        for scheduler in configured(net, callbacks.LRScheduler)
    )


def weights_files(checkpoint: Any) -> set[Path]:
    """The files that a checkpoint has saved weights to, whatever fields its pattern has."""
    pattern = Path(checkpoint.dirname, f"{checkpoint.fn_prefix}{checkpoint.f_params}")
    parts = re.split(r"\{.*?\}", str(pattern))
    return {Path(name).resolve() for name in glob.glob("*".join(map(glob.escape, parts)))}


def loaded_files(net: Any) -> set[Path]:
    loaders = configured(net, callbacks.LoadInitState)
    return {path for loader in loaders for path in weights_files(loader.checkpoint)}


def has_own_validation(net: Any) -> bool:
    """Whether the net validates on data of the user's choosing, as with predefined_split."""
    return bool(net.train_split) and not isinstance(net.train_split, ValidSplit)
