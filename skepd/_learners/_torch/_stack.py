"""The stacked step: many members run as one model, whose tensors have a leading axis of members."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from skorch.callbacks import GradientNormClipping, LRScheduler
from torch import Tensor
from torch.func import functional_call, stack_module_state, vmap
from torch.overrides import TorchFunctionMode

from skepd._learners._torch._batches import sent
from skepd._learners._torch._eager import set_fused
from skepd._learners._torch._loop import Run, module_output
from skepd._learners._torch._survey import loose_state, operation_name


def are_one_model(runs: Sequence[Run]) -> bool:
    """Members that drew other layers or constants when they were built cannot be stacked."""
    if len(runs) == 1:
        return True
    first, *others = (
        (loose_state(module), [(each.shape, each.requires_grad) for each in module.parameters()])
        for module in (run.net.module_ for run in runs)
    )
    return all(each == first for each in others)


class StackedStep:
    """Each member's own weights become a slice of the stack's, so its net is always up to date.

    One optimiser steps the whole stack for as long as the members' own would all do the same.
    From the moment that one stops, or their learning rates part, each steps its own slice.
    """

    def __init__(self, runs: Sequence[Run], fused: bool, is_perceptron: bool) -> None:
        nets = [run.net for run in runs]
        self._template, self._is_binary = nets[0].module_, runs[0].is_binary
        self._params, self._buffers = stack_module_state([net.module_ for net in nets])
        self._own_params = [dict(net.module_.named_parameters()) for net in nets]
        for number, net in enumerate(nets):
            own = self._own_params[number] | dict(net.module_.named_buffers())
            for name, stacked in (self._params | self._buffers).items():
                own[name].data, own[name].grad = stacked.detach()[number], None
        self._optimizers = [net.optimizer_ for net in nets]
        for optimizer in self._optimizers if fused else ():
            set_fused(optimizer, True)
        self._joint = None if self._optimizers[0].state else self._joint_optimizer()
        kinds = {type(callback) for _, callback in nets[0].callbacks_}
        self._clips = GradientNormClipping in kinds
        self._is_scheduled = LRScheduler in kinds
        self._never_stepped = self._optimizers.copy() if self._is_scheduled else []
        with_vmap = vmap(self._forward_one, randomness="different")
        self._forward_all = self._forward_perceptrons if is_perceptron else with_vmap

    def zero_grad(self) -> None:
        for stacked in self._params.values():
            stacked.grad = None

    def forward(self, members: list[int], X: Tensor, training: bool) -> Tensor:
        self._template.train(training)
        if len(members) == len(self._optimizers):
            return self._forward_all(self._params, self._buffers, X)
        index = sent(members, X.device)
        buffers = {name: value[index] for name, value in self._buffers.items()}
        params = {name: value.index_select(0, index) for name, value in self._params.items()}
        output = self._forward_all(params, buffers, X)
        for name, updated in buffers.items():
            self._buffers[name][index] = updated
        return output

    def update(self, members: list[int], on_grad_computed: Callable[[], None]) -> None:
        if self._joint is not None and not self._are_in_unison(members):
            self._hand_out_state(self._joint)
            self._joint = None
        while self._never_stepped:
            # A scheduler warns of an optimiser that has never stepped. It has no gradients yet.
            self._never_stepped.pop().step()
        if self._joint is None or self._clips:
            self._hand_out_gradients()
        on_grad_computed()
        if self._joint is None:
            for number in members:
                self._optimizers[number].step()
            return
        own_groups = self._optimizers[0].param_groups
        for group, own in zip(self._joint.param_groups, own_groups, strict=True):
            group.update(own, params=group["params"])
        self._joint.step()

    def close(self) -> None:
        self._hand_out_gradients()

    def _forward_one(self, params: dict[str, Tensor], buffers: dict[str, Tensor], X: Tensor) -> Any:
        output = functional_call(self._template, (params, buffers), (X,))
        return module_output(output, self._is_binary)

    def _forward_perceptrons(self, params: dict[str, Tensor], buffers: Any, X: Tensor) -> Any:
        with _StackedLayers({own: params[name] for name, own in self._own_params[0].items()}):
            output = self._template(X)
        return output.squeeze(2) if self._is_binary else output

    def _joint_optimizer(self) -> Any:
        stacked = {own: self._params[name] for name, own in self._own_params[0].items()}
        groups = [
            group | {"params": [stacked[own] for own in group["params"]]}
            for group in self._optimizers[0].param_groups
        ]
        return type(self._optimizers[0])(groups)

    def _are_in_unison(self, members: list[int]) -> bool:
        first, *others = (
            [group | {"params": None} for group in optimizer.param_groups]
            for optimizer in self._optimizers[: None if self._is_scheduled else 1]
        )
        return len(members) == len(self._optimizers) and all(each == first for each in others)

    def _hand_out_gradients(self) -> None:
        for name, stacked in self._params.items():
            for number, own in enumerate(self._own_params):
                own[name].grad = None if stacked.grad is None else stacked.grad[number]

    def _hand_out_state(self, joint: Any) -> None:
        for name, stacked in self._params.items():
            for number, optimizer in enumerate(self._optimizers):
                # An entry without axes, such as the count of steps, is the same for all.
                optimizer.state[self._own_params[number][name]] = {
                    key: value[number] if value.dim() else value.clone()
                    for key, value in joint.state[stacked].items()
                }


class _StackedLayers(TorchFunctionMode):
    """Runs one perceptron's forward on (members, rows, features), with every member's weights.

    This skips vmap's bookkeeping, and one pass over each layer's output. It takes flatten and
    softmax to work within a row; where they do not, the trial fails and vmap runs.
    """

    def __init__(self, stacked: dict[Any, Tensor]) -> None:
        super().__init__()
        self._stacked = stacked

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = operation_name(func)
        if name == "linear":
            X, weight, bias = args
            if bias is None:
                return (self._stacked[weight] @ X.mT).mT
            return torch.baddbmm(self._stacked[bias][..., None], self._stacked[weight], X.mT).mT
        if name == "flatten":
            return args[0].flatten(2)
        if name in ("softmax", "log_softmax"):
            return getattr(args[0].mT, name)(dim=1).mT
        return func(*args, **kwargs or {})
