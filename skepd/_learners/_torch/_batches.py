"""Batches taken from an array by indexing, in place of a DataLoader's row-by-row copying."""

from typing import Any

import numpy as np
import torch
from skorch import NeuralNetBinaryClassifier
from torch import Tensor

from skepd._learners._torch._inputs import float_type
from skepd._learners._torch._seeding import as_device, draw_as_a_loader


class Inputs:
    """X, which stays where it is on a CPU, and is copied once to a GPU if it fits."""

    def __init__(self, X: np.ndarray, device: Any) -> None:
        self.array, self.device = np.ascontiguousarray(X), as_device(device)
        is_gpu = self.device.type == "cuda"
        fits = is_gpu and X.nbytes < torch.cuda.mem_get_info(self.device)[0] / 4
        self._on_device = torch.tensor(self.array, device=self.device) if fits else None

    def __getitem__(self, rows: np.ndarray) -> Tensor:
        """A copy of the rows, so that a module which works in place cannot alter X."""
        if self._on_device is not None:
            return self._on_device[torch.tensor(rows)]
        return torch.from_numpy(self.array.take(rows, axis=0)).to(self.device)


def skorch_labels(net: Any, labels: np.ndarray) -> np.ndarray:
    return labels.astype(
        float_type(net) if isinstance(net, NeuralNetBinaryClassifier) else np.int64
    )


def batch_size(net: Any, iterator: str, n_rows: int) -> int:
    size = getattr(net, f"{iterator}__batch_size", net.batch_size)
    return n_rows if size == -1 else size


def batches(net: Any, iterator: str, rows: np.ndarray) -> list[np.ndarray]:
    """One pass over the rows, in their order, cut as the net's DataLoader would cut it."""
    size = batch_size(net, iterator, len(rows))
    drops_last = getattr(net, f"{iterator}__drop_last", False)
    n_used = len(rows) - len(rows) % size if drops_last else len(rows)
    if n_used == 0:
        raise ValueError(
            f"drop_last leaves no batch of {size} from {len(rows)} rows. Lower batch_size."
        )
    draw_as_a_loader()
    return [rows[start : start + size] for start in range(0, n_used, size)]
