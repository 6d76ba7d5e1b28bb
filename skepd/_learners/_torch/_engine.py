"""The torch engine: skorch's training, step for step, without its cost per row and per batch."""

import time
import warnings
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn, optim

from skepd._compat import keep_freed_memory
from skepd._learners._torch._loss import RowLoss

_FUSED_OPTIMIZERS = (optim.Adam, optim.AdamW, optim.SGD)


class Inputs:
    """X as one tensor: shared with the array on a CPU, and copied once to a GPU if it fits."""

    def __init__(self, X: np.ndarray, device: Any) -> None:
        self.device = torch.device(device or "cpu")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            self.tensor = torch.from_numpy(np.ascontiguousarray(X))
        if self.device.type == "cuda" and X.nbytes < torch.cuda.mem_get_info(self.device)[0] / 4:
            self.tensor = self.tensor.to(self.device)

    def __getitem__(self, rows: Tensor) -> Tensor:
        """A copy of the rows, so that a module which works in place cannot alter X."""
        batch = self.tensor.index_select(0, rows.reshape(-1).to(self.tensor.device))
        return batch.reshape(*rows.shape, *batch.shape[1:]).to(self.device)


def batch_size(net: Any, iterator: str, n_rows: int) -> int:
    size = net.get_params_for(iterator).get("batch_size", net.batch_size)
    return n_rows if size == -1 else size


def epochs_of_batches(net: Any, rows: np.ndarray, seed: int) -> Iterator[tuple[Tensor, ...]]:
    """Each epoch's batches of row numbers. They depend on the seed alone, not on stacking."""
    options = net.get_params_for("iterator_train")
    size = batch_size(net, "iterator_train", len(rows))
    n_used = len(rows) - len(rows) % size if options.get("drop_last") else len(rows)
    if n_used == 0:
        raise ValueError(
            f"drop_last leaves no batch of {size} from {len(rows)} rows. Lower batch_size."
        )
    rng = np.random.default_rng(seed)
    while True:
        order = rng.permutation(rows) if options.get("shuffle") else rows
        yield torch.as_tensor(order[:n_used], device=net.device).split(size)


def materialize(module: nn.Module, sample: Tensor) -> None:
    """Give lazy layers their shapes."""
    if any(map(nn.parameter.is_lazy, [*module.parameters(), *module.buffers()])):
        with torch.no_grad():
            module.eval()(sample.clone())


def fuse(optimizer: optim.Optimizer, device: torch.device) -> None:
    for group in optimizer.param_groups:
        is_unset = group.get("fused") is None and group.get("foreach") is None
        if type(optimizer) in _FUSED_OPTIMIZERS and is_unset and device.type in ("cpu", "cuda"):
            group["fused"] = True


def takes_channels_last(module: nn.Module, sample: Tensor) -> bool:
    """Whether the module convolves images and survives the faster layout; .view does not."""
    if not any(isinstance(layer, nn.Conv2d) for layer in module.modules()):
        return False
    try:
        with torch.no_grad():
            deepcopy(module).to(memory_format=torch.channels_last).eval()(sample.clone())  # type: ignore[call-overload]
    except RuntimeError:
        return False
    return True


def predict_proba(
    net: Any,
    forward: Callable[[Tensor], Any],
    loss: RowLoss,
    inputs: Inputs,
    rows: np.ndarray,
    stack_size: int,
) -> np.ndarray:
    """One member predicts at a time, so it has the room of all its stack's batches."""
    numbers = torch.tensor(rows)
    with torch.no_grad():
        batches = numbers.split(stack_size * batch_size(net, "iterator_valid", len(rows)))
        outputs = [forward(inputs[batch]) for batch in batches]
        output = torch.cat([out[0] if isinstance(out, tuple) else out for out in outputs])
        if type(net.criterion_) is not nn.NLLLoss:
            output = loss.log_proba(output.reshape(-1, 1) if loss.is_binary else output).exp()
    return output.cpu().numpy()


def train_alone(
    net: Any,
    inputs: Inputs,
    loss: RowLoss,
    rows: np.ndarray,
    seed: int,
    after_epoch: Callable[[int], bool] | None = None,
) -> None:
    """Train an initialised net in place, for its max_epochs or until after_epoch says no."""
    keep_freed_memory()
    module, optimizer = net.module_, net.optimizer_
    sample = inputs[torch.tensor(rows[:2])]
    materialize(module, sample)
    is_channels_last = takes_channels_last(module, sample)
    if is_channels_last:
        module.to(memory_format=torch.channels_last)
    own_fused = [group.get("fused") for group in optimizer.param_groups]
    if not any(getattr(layer, "sparse", False) for layer in module.modules()):
        fuse(optimizer, inputs.device)
    epochs = zip(range(1, net.max_epochs + 1), epochs_of_batches(net, rows, seed), strict=False)
    for epoch, batches in epochs:
        start, total = time.perf_counter(), torch.zeros((), device=inputs.device)
        module.train()
        for batch in batches:
            optimizer.zero_grad()
            value = loss(module(inputs[batch]), batch)
            value.backward()
            optimizer.step()
            total.add_(value.detach(), alpha=len(batch))
        mean = total.item() / sum(map(len, batches))
        net.history.append(
            {"epoch": epoch, "train_loss": mean, "dur": time.perf_counter() - start, "batches": []}
        )
        module.eval()
        if after_epoch is not None and not after_epoch(epoch):
            break
    for group, fused in zip(optimizer.param_groups, own_fused, strict=True):
        if "fused" in group:
            group["fused"] = fused
    if is_channels_last:
        module.to(memory_format=torch.contiguous_format)
        for state in optimizer.state.values():
            state.update({k: v.contiguous() for k, v in state.items() if torch.is_tensor(v)})
