"""Where members are looked at as they train, when a pilot stops, and which length wins."""

from collections.abc import Sequence

import numpy as np

# Held-out log loss has to fall by this much, in nats, to count as progress.
_PROGRESS = 0.002


def checkpoints_up_to(length: int) -> tuple[int, ...]:
    """1, 2, 3, 4, 6, 8, 11, 16...: two per doubling, so a long run costs few predictions."""
    steps = {round(2 ** (half / 2)) for half in range(2 * length.bit_length())}
    return (*sorted(step for step in steps if step < length), length)


def has_peaked(epochs: Sequence[int], agreement: Sequence[float], loss: Sequence[float]) -> bool:
    """Whether the last half of the training improved on nothing.

    The loss is watched too, because agreement stays flat for as long as a slow starter predicts
    the largest class.
    """
    n_early = int(np.searchsorted(epochs, epochs[-1] / 2, side="right"))
    if n_early < 2:
        return False
    agrees_more = agreement[-1] > max(agreement[:n_early]) + _PROGRESS
    return not agrees_more and min(loss[n_early:]) > min(loss[:n_early]) - _PROGRESS


def best_checkpoint(agreement: np.ndarray) -> int:
    padded = np.pad(agreement, 1, mode="edge")
    return int(np.argmax(np.convolve(padded, [1, 2, 1], mode="valid")))
