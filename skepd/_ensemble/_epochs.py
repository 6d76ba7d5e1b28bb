"""Where members are looked at as they train, when a pilot stops, and which length wins."""

from collections.abc import Sequence

import numpy as np

# Progress is a gain of this much in agreement or, in nats, in held-out log loss...
_PROGRESS = 0.002
# ...or this share of all the fall in loss so far, which lets a slow learner go on.
_SHARE_OF_THE_FALL = 0.1
# On little data an epoch is a step or two, so a net that has not begun looks finished.
_LEAST_ROWS_SEEN = 5_000


def checkpoints_up_to(length: int) -> tuple[int, ...]:
    """1, 2, 3, 4, 6, 8, 11, 16...: two per doubling, so a long run costs few predictions."""
    steps = {round(2 ** (half / 2)) for half in range(2 * length.bit_length())}
    return (*sorted(step for step in steps if step < length), length)


def has_peaked(
    epochs: Sequence[int], agreement: Sequence[float], loss: Sequence[float], n_rows: int
) -> bool:
    """Whether the last half of the training on ``n_rows`` improved on nothing.

    The loss is watched too, because agreement stays flat for as long as a slow starter predicts
    the largest class.
    """
    n_early = int(np.searchsorted(epochs, epochs[-1] / 2, side="right"))
    if n_early < 2 or epochs[-1] * n_rows < _LEAST_ROWS_SEEN:
        return False
    agrees_more = agreement[-1] > max(agreement[:n_early]) + _PROGRESS
    needed = min(_PROGRESS, _SHARE_OF_THE_FALL * (loss[0] - min(loss)))
    return not agrees_more and min(loss[:n_early]) - min(loss[n_early:]) <= needed


def unexplained_share(predicted: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
    """1 - R², a regressor's loss, which does not depend on the unit of y."""
    variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    return float(np.average((y - predicted) ** 2, weights=weights) / (variance or 1))


def best_checkpoint(agreement: np.ndarray, loss: np.ndarray, n_rows: int) -> int:
    """The least loss among the checkpoints within a standard error of the best agreement.

    On imbalanced data, members that have learned nothing agree as often as any.
    """
    smooth = np.convolve(np.pad(agreement, 1, mode="edge"), [0.25, 0.5, 0.25], mode="valid")
    best = min(smooth.max(), 1)
    is_tied = smooth >= best - np.sqrt(best * (1 - best) / n_rows)
    return int(np.argmin(np.where(is_tied, loss, np.inf)))
