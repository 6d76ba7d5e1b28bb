"""The stacked step on a GPU, whose forward and backward passes are replayed from a CUDA graph.

A small net's step is dozens of short kernels, which take longer to launch one by one than to run.
The optimiser stays outside the graph, so that schedules and clipping work as they do on a CPU.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from skepd._learners._torch._loop import Objective
from skepd._learners._torch._stack import StackedStep
from skepd._warnings import filtering


class GraphedStep(StackedStep):
    """One graph, for the first shape of batch that all members have twice in a row."""

    _shape: torch.Size | None = None
    _is_tried = False
    _replay: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] | None = None

    def backward(
        self, members: list[int], X: Tensor, rows: Tensor, objective: Objective
    ) -> tuple[Tensor, Tensor]:
        if len(members) == len(self._optimizers):
            if not self._is_tried and X.shape == self._shape:
                self._is_tried = True
                self._capture(members, X.clone(), rows.clone(), objective)
            if not self._is_tried:
                self._shape = X.shape
            if self._replay is not None and X.shape == self._shape:
                return self._replay(X, rows)
        return super().backward(members, X, rows, objective)

    def close(self) -> None:
        self._replay = None
        super().close()

    def _capture(self, members: list[int], X: Tensor, rows: Tensor, objective: Objective) -> None:
        main, side = torch.cuda.current_stream(X.device), _side_stream(X.device)
        graph, params = torch.cuda.CUDAGraph(), list(self._params.values())
        side.wait_stream(main)
        with torch.cuda.stream(side):
            is_possible = self._never_waits(members, X.clone(), rows, objective)
            if is_possible:
                graph.capture_begin(capture_error_mode="thread_local")
                try:
                    output, losses = super().backward(members, X, rows, objective)
                finally:
                    graph.capture_end()
        main.wait_stream(side)
        gradients = [each.grad for each in params]

        def replay(new_X: Tensor, new_rows: Tensor) -> tuple[Tensor, Tensor]:
            X.copy_(new_X)
            rows.copy_(new_rows)
            graph.replay()
            for each, gradient in zip(params, gradients, strict=True):
                each.grad = gradient
            return output.clone(), losses.clone()

        self._replay = replay if is_possible else None

    def _never_waits(
        self, members: list[int], X: Tensor, rows: Tensor, objective: Objective
    ) -> bool:
        """A dry run. A module that copies from the CPU cannot be captured, and a capture that
        fails leaves the card's random generator unusable."""
        buffers = [(each, each.clone()) for each in self._buffers.values()]
        mode = torch.cuda.get_sync_debug_mode()
        try:
            with filtering("ignore", message="Synchronization debug mode"):
                torch.cuda.set_sync_debug_mode("error")
            super().backward(members, X, rows, objective)
        except RuntimeError:
            return False
        finally:
            torch.cuda.set_sync_debug_mode(mode)
            self.zero_grad()
            for each, before in buffers:
                each.copy_(before)
        return True


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """The default stream cannot be captured, and each new one keeps a workspace for good."""
    return torch.cuda.Stream(device)
