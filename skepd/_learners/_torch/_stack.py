"""Many members trained as one model, whose every tensor has a leading axis of members."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from skepd._compat import keep_freed_memory
from skepd._learners._torch._engine import (
    Inputs,
    epochs_of_batches,
    fuse,
    materialize,
)
from skepd._learners._torch._loss import RowLoss

# On a CPU, stacking saves only the overhead per operation, and loses once a stack leaves the cache.
_CPU_STACK_BYTES = 12 * 2**20
_LARGEST_CPU_STACK = 12
# Fixed, and not read from the card, so that one random_state gives one result.
_GPU_STACK_BYTES = 4 * 2**30
_LARGEST_GPU_STACK = 128


class Stack:
    def __init__(self, modules: Sequence[nn.Module]) -> None:
        self.template = modules[0]
        self.size = len(modules)
        self.params, self.buffers = stack_module_state(list(modules))
        self._forward_all = vmap(self._forward, randomness="different")

    def _forward(self, params: dict[str, Tensor], buffers: dict[str, Tensor], X: Tensor) -> Any:
        return functional_call(self.template, (params, buffers), (X,))

    def forward(self, members: list[int], X: Tensor) -> Any:
        """The outputs of these members, for X of shape (members, batch, ...)."""
        if len(members) == self.size:
            return self._forward_all(self.params, self.buffers, X)
        index = torch.tensor(members, device=X.device)
        buffers = {name: value[index] for name, value in self.buffers.items()}
        params = {name: value.index_select(0, index) for name, value in self.params.items()}
        output = self._forward_all(params, buffers, X)
        for name, updated in buffers.items():
            self.buffers[name][index] = updated
        return output

    def member(self, number: int) -> Callable[[Tensor], Any]:
        """One member as a function, in evaluation mode."""
        self.template.eval()
        params = {name: value[number].detach() for name, value in self.params.items()}
        buffers = {name: value[number] for name, value in self.buffers.items()}
        return partial(self._forward, params, buffers)


def train_stacked(
    nets: Sequence[Any],
    inputs: Inputs,
    loss: RowLoss,
    rows: Sequence[np.ndarray],
    seeds: Sequence[int],
    after_epoch: Callable[[Stack, int, int], bool],
) -> Stack:
    """Train initialised nets together; after_epoch gets the stack, a member and its epochs done.

    Members step in unison but each counts its own epochs, so they may differ in their number of
    rows. One that has finished gets no more gradient, and is not looked at again.
    """
    keep_freed_memory()
    net = nets[0]
    stack = Stack([each.module_ for each in nets])
    options = {"lr": net.lr} | net.get_params_for("optimizer")
    optimizer = net.optimizer(stack.params.values(), **options)
    fuse(optimizer, inputs.device)

    def batches_of(member: int) -> Iterator[Tensor]:
        epochs = epochs_of_batches(net, rows[member], seeds[member])
        for epoch in range(1, net.max_epochs + 1):
            yield from next(epochs)
            if not after_epoch(stack, member, epoch):
                return

    streams = [batches_of(member) for member in range(len(nets))]
    while True:
        # Padding a short batch would change its batch-norm statistics.
        by_size: dict[int, dict[int, Tensor]] = defaultdict(dict)
        for member, stream in enumerate(streams):
            if (batch := next(stream, None)) is not None:
                by_size[batch.shape[0]][member] = batch
        if not by_size:
            return stack
        if not stack.template.training:
            stack.template.train()
        optimizer.zero_grad()
        for batches in by_size.values():
            numbers = torch.stack(list(batches.values()))
            loss(stack.forward(list(batches), inputs[numbers]), numbers).sum().backward()
        optimizer.step()


def best_stack_size(modules: Sequence[nn.Module], batch: Tensor) -> int:
    """How many such members to stack: 1 where that is slower, fails, or changes their outputs.

    ``modules`` are two differently initialised ones, which this uses up.
    """
    for module in modules:
        materialize(module, batch)
    on_cpu = batch.device.type == "cpu"
    convolutions = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
    if on_cpu and any(isinstance(layer, convolutions) for layer in modules[0].modules()):
        return 1
    budget, largest = (
        (_CPU_STACK_BYTES, _LARGEST_CPU_STACK) if on_cpu else (_GPU_STACK_BYTES, _LARGEST_GPU_STACK)
    )
    size = min(budget // max(_training_bytes(modules[0], batch), 1), largest)
    return size if size > 2 and _stacks_faithfully(modules, batch) else 1


def _training_bytes(module: nn.Module, batch: Tensor) -> int:
    """Weights, gradients, two optimiser moments, and the activations kept for the backward pass."""
    sizes = [4 * parameter.nbytes for parameter in module.parameters()]

    def count(saved: Tensor) -> Tensor:
        sizes.append(saved.nbytes)
        return saved

    with torch.autograd.graph.saved_tensors_hooks(count, lambda saved: saved):
        module.eval()(batch.clone())
    return sum(sizes)


def _stacks_faithfully(modules: Sequence[nn.Module], batch: Tensor) -> bool:
    def loose_state() -> list[Any]:
        # State outside parameters and buffers would be shared by all members.
        attributes = [vars(layer).items() for layer in modules[0].modules()]
        return [
            (name, id(value)) for items in attributes for name, value in items if name != "training"
        ]

    if any(getattr(layer, "sparse", False) for layer in modules[0].modules()):
        return False
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "There is a performance drop")
            expected = torch.stack([module.eval()(batch.clone()) for module in modules])
            stack, before = Stack(modules), loose_state()
            matches = torch.allclose(
                stack.forward([0, 1], torch.stack([batch, batch])), expected, 1e-2, 1e-3
            )
            stack.template.train()
            stack.forward([0, 1], torch.stack([batch, batch])).sum().backward()
    except Exception:  # vmap has many ways to refuse; a real fault shows again without it.
        return False
    return matches and loose_state() == before
