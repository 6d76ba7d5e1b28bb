"""The eager step: one net's own module and optimiser."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from skepd._learners._torch._loop import Run, module_output


class EagerStep:
    def __init__(self, run: Run, fused: bool, channels_last: bool) -> None:
        self._net, self._is_binary = run.net, run.is_binary
        self._fused, self._channels_last = fused, channels_last
        if channels_last:
            run.net.module_.to(memory_format=torch.channels_last)
        if fused:
            set_fused(run.net.optimizer_, True)

    def zero_grad(self) -> None:
        self._net.optimizer_.zero_grad()

    def forward(self, members: list[int], X: Tensor, training: bool) -> Tensor:
        self._net.module_.train(training)
        return module_output(self._net.module_(X[0]), self._is_binary)[None]

    def update(self, members: list[int], on_grad_computed: Callable[[], None]) -> None:
        on_grad_computed()
        self._net.optimizer_.step()

    def close(self) -> None:
        module, optimizer = self._net.module_, self._net.optimizer_
        module.eval()
        if self._fused:
            set_fused(optimizer, None)
        if self._channels_last:
            module.to(memory_format=torch.contiguous_format)
            for state in optimizer.state.values():
                state.update({k: v.contiguous() for k, v in state.items() if torch.is_tensor(v)})


def set_fused(optimizer: Any, value: bool | None) -> None:
    for group in optimizer.param_groups:
        group["fused"] = value
