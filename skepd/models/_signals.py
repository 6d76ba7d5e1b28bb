"""The input that the networks for signals share."""

from torch import Tensor


def as_signals(X: Tensor) -> Tensor:
    """Return the batch as (n, channels, samples); a 2-D batch is one channel."""
    if X.ndim not in (2, 3):
        raise ValueError(
            "This network takes windows of shape (n, channels, samples) or (n, samples); "
            f"got a batch of shape {tuple(X.shape)}."
        )
    return X if X.ndim == 3 else X.unsqueeze(1)
