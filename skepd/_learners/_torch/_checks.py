"""Refusals and warnings about a net, before it trains."""

from typing import Any

import numpy as np
import torch
from skorch import NeuralNetBinaryClassifier, callbacks

from skepd._compat import has_gradient_hooks
from skepd._learners._torch._callbacks import (
    configured,
    has_own_validation,
    loaded_files,
    weights_files,
)
from skepd._learners._torch._skorch_loop import collated_order
from skepd._warnings import warn
from skepd.exceptions import EstimatorWarning, LeakageWarning

_OUT_OF_ORDER = (
    "The net's iterator_valid__{} reorders or drops rows, so its predictions cannot be matched to "
    "them. Set it for iterator_train alone."
)


def check_net(net: Any, criterion: Any, classes: np.ndarray) -> None:
    """``criterion`` is None unless it is a stock one."""
    n_classes = len(classes)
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
    weight = getattr(criterion, "weight", None)
    if weight is not None and len(weight) != n_classes:
        raise ValueError(
            f"The criterion has {len(weight)} class weights, but y has {n_classes} classes. "
            f"Give one weight for each of {classes.tolist()}, in that order."
        )
    for option in ("shuffle", "drop_last"):
        if net.get_params_for("iterator_valid").get(option):
            raise ValueError(_OUT_OF_ORDER.format(option))
    module = net.module_ if net.warm_start and net.initialized_ else net.module
    _check_label_numbers(net, module, classes)
    _check_start(net, module)


def check_prediction_order(net: Any, X: Any) -> None:
    collate = net.get_params_for("iterator_valid").get("collate_fn")
    if collate is not None:
        dataset = net.get_dataset(X)
        order = collated_order(collate, [dataset[row] for row in range(min(len(dataset), 64))])
        if order != sorted(order):
            raise ValueError(_OUT_OF_ORDER.format("collate_fn"))


def _check_start(net: Any, module: Any) -> None:
    """Every member starts from a module instance's weights, or from a checkpoint's."""
    is_instance = isinstance(module, torch.nn.Module)
    if is_instance and net.initialized_ and len(net.history):
        warn(
            "This net is already trained, and holds a module instance or has warm_start=True, so "
            "every member starts from its weights. If it has seen these rows, their labels leak "
            "into the held-out predictions. Pass a new net with the module's class instead.",
            LeakageWarning,
        )
    if is_instance and any(map(has_gradient_hooks, module.parameters())):
        warn(
            "The module's parameters have gradient hooks, which torch does not copy, so the "
            "members and the final net train without them. Register them in the module's "
            "__init__, and pass its class.",
            EstimatorWarning,
        )
    for saver in configured(net, (callbacks.Checkpoint, callbacks.TrainEndCheckpoint)):
        if both := weights_files(saver) & loaded_files(net):
            warn(
                f"LoadInitState starts every member from {min(both)}, which this net's own fits "
                "write. If one of them has seen these rows, their labels leak into the held-out "
                "predictions. Delete the file, or save under another fn_prefix.",
                LeakageWarning,
            )


def _check_label_numbers(net: Any, module: Any, classes: np.ndarray) -> None:
    """Nets train on indices into the classes. Catch what is still tied to the labels' numbers."""
    if classes.dtype.kind not in "iuf" or np.array_equal(classes, np.arange(len(classes))):
        return
    renumbered = f"The net is trained on the classes {classes[:10].tolist()} as 0, 1, 2..."
    if has_own_validation(net):
        raise ValueError(
            f"{renumbered}, but its train_split may bring labels of its own. Number both y and "
            "the validation labels from 0, without gaps."
        )
    layers = module.modules() if isinstance(module, torch.nn.Module) else ()
    widths = [layer.out_features for layer in layers if isinstance(layer, torch.nn.Linear)]
    if widths and classes[0] >= 0 and classes[-1] < widths[-1]:
        warn(
            f"{renumbered}. If its module was pretrained with an output for each of those "
            "numbers, the outputs no longer match; give it a new last layer.",
            EstimatorWarning,
        )
