"""The values inside a skorch net as it predicts."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.utils.parametrize import is_parametrized

from skepd._learners._torch._inputs import as_net_input
from skepd._learners._torch._seeding import seeded_globally


def layer_features(net: Any, X: Any, layer: str | None) -> tuple[np.ndarray, str]:
    """The output of the named layer, or else the input of the last one that has weights."""
    modules = {name: module for name, module in net.module_.named_modules() if name}
    if layer is None:
        # The last to be entered, which need not be the last to be defined. The last to return
        # could be the whole net, if that holds a parameter such as a position embedding.
        watched = {
            name: module
            for name, module in net.module_.named_modules()
            if _has_weights(module) and "parametrizations" not in name.split(".")
        }
    elif layer in modules:
        watched = {layer: modules[layer]}
    else:
        raise ValueError(f"The net has no layer {layer!r}. Choose from: {', '.join(modules)}.")
    calls: list[tuple[str, torch.Tensor]] = []

    def record(name: str, module: Any, args: tuple, kwargs: dict, output: Any = None) -> None:
        if layer is None:
            calls.clear()
            output = (*args, *kwargs.values())
        # A copy, since the next layer may work in place.
        calls.append((name, _first_tensor(output).detach().to("cpu", torch.float32, copy=True)))

    batches = []
    with ExitStack() as stack:
        stack.enter_context(seeded_globally(0, net.device))
        for name, module in watched.items():
            register = module.register_forward_hook if layer else module.register_forward_pre_hook
            stack.enter_context(register(partial(record, name), with_kwargs=True))
        for output in net.forward_iter(as_net_input(net, X), training=False):
            if len(calls) != 1:
                raise ValueError(
                    f"The layer {layer!r} runs {len(calls)} times in a prediction. Name one that "
                    "runs once."
                )
            name, values = calls.pop()
            if len(values) != len(_first_tensor(output)):
                raise ValueError(
                    f"The values at the layer {name!r} have shape {tuple(values.shape)}, whose "
                    "first axis is not the batch. Name another layer."
                )
            batches.append(values.reshape(len(values), -1).numpy())
    side = "input" if layer is None else "output"
    where = f"the layer {name!r}" if name else "the net"
    return np.concatenate(batches), f"the {side} of {where}"


def _has_weights(module: torch.nn.Module) -> bool:
    return is_parametrized(module) or bool(list(module.parameters(recurse=False)))


def _first_tensor(value: Any) -> torch.Tensor:
    return _first_tensor(value[0]) if isinstance(value, tuple | list) else value
