"""skorch has no random_state, so nets draw from the global generators, borrowed and put back."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

# The generators belong to the process, so two threads cannot both borrow them.
_BORROWED = threading.RLock()


def as_device(device: Any) -> torch.device:
    """A net's device. 0 is the first card, and None the CPU."""
    return torch.device("cpu" if device is None else device)


def draw_as_a_loader() -> None:
    """A DataLoader draws a seed for each pass. Drawing it too keeps later draws as in skorch."""
    torch.empty((), dtype=torch.int64).random_()


@contextmanager
def seeded_globally(seed: int, device: Any) -> Iterator[None]:
    device = as_device(device)
    cards = [device] if device.type in ("cuda", "mps") else []
    with _BORROWED, torch.random.fork_rng(cards, device_type=device.type if cards else "cuda"):
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            torch.default_generator.manual_seed(seed)
            if device.type == "cuda":
                with torch.cuda.device(device):
                    torch.cuda.manual_seed(seed)
            if device.type == "mps":
                torch.mps.manual_seed(seed)
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
