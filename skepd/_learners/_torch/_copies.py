"""New nets to train, which start where a fit of the user's own net would start."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from typing import Any

import torch
from sklearn.base import clone
from skorch import callbacks
from torch import Tensor, nn, optim

from skepd._learners._torch._callbacks import LOGGERS, named_callbacks, named_loggers, settings_with
from skepd._learners._torch._seeding import draw_as_a_loader


class WarmStart:
    """What a net with warm_start=True would go on from, and a clone of it loses."""

    def __init__(self, net: Any) -> None:
        self.module, self.history = net.module_, net.history
        self.states = {
            name: part.state_dict()
            for name, part in vars(net).items()
            if name.endswith("_") and name != "module_" and _has_learned(part, net)
        }

    @classmethod
    def of(cls, net: Any) -> "WarmStart | None":
        return cls(net) if net.warm_start and net.initialized_ else None

    def load_into(self, net: Any) -> None:
        with overridden(net, verbose=0):
            net.initialize()
        # The module itself, since its owner may have frozen or replaced some of its layers.
        net.module_, net.history = deepcopy(self.module), deepcopy(self.history)
        net.initialize_optimizer()
        for name, state in self.states.items():
            getattr(net, name).load_state_dict(deepcopy(state))


def _has_learned(part: Any, net: Any) -> bool:
    if isinstance(part, optim.Optimizer):
        return bool(part.state or len(net.history))
    return isinstance(part, nn.Module) and any(True for _ in part.parameters())


def new_net(unfitted: Any, warm_start: WarmStart | None) -> Any:
    """A clone, which is initialised only if it has a warm start."""
    net = _clone(unfitted)
    for callback in named_callbacks(net).values():
        if isinstance(callback, callbacks.LoadInitState):
            # Its checkpoint is now a copy, which the net will not initialise.
            callback.checkpoint.initialize()
    if warm_start is not None:
        warm_start.load_into(net)
    return net


def _clone(net: Any) -> Any:
    """Its loggers write to where the original's do."""
    shared = tuple(f"callbacks__{name}__" for name in named_loggers(net))
    if not shared:
        return clone(net)

    def copied(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(copied, value))
        return copy(value) if isinstance(value, LOGGERS) else clone(value, safe=False)

    settings = net.get_params(deep=False).items()
    return type(net)(**{k: v if k.startswith(shared) else copied(v) for k, v in settings})


def for_a_worker(net: Any) -> Any:
    """The net in a form that can be pickled. Workers train members, which need no loggers."""
    if loggers := named_loggers(net):
        others = {k: v for k, v in named_callbacks(net).items() if k not in loggers}
        return clone(type(net)(**settings_with(net, others)))
    # skorch pickles an initialised net in a way that cannot take a class in __main__ along.
    return clone(net) if net.initialized_ else net


def initialized(net: Any) -> Any:
    return net if net.initialized_ else net.initialize()


def materialize(module: nn.Module, sample: Tensor) -> None:
    """Give lazy layers their shapes."""
    if any(map(nn.parameter.is_lazy, [*module.parameters(), *module.buffers()])):
        draw_as_a_loader()  # in skorch, they get their weights from the first batch
        with torch.no_grad():
            module.eval()(sample.clone())


@contextmanager
def overridden(net: Any, **settings: Any) -> Iterator[None]:
    """Other settings for a while. set_params would initialise the net again."""
    own = {name: getattr(net, name) for name in settings if hasattr(net, name)}
    for name, value in settings.items():
        setattr(net, name, value)
    try:
        yield
    finally:
        for name in settings:
            if name in own:
                setattr(net, name, own[name])
            else:
                delattr(net, name)
