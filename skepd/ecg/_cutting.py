"""Cutting one channel into standardised windows."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skepd.ecg._signals import Signal

_SAMPLES_PER_BATCH = 2**20


def cut_into(
    output: np.ndarray,
    rows: np.ndarray,
    signal: Signal,
    starts: np.ndarray,
    standardize: str | None,
) -> None:
    """Fill ``output[rows]`` with the signal from ``starts`` on, which may lie outside it."""
    values, length = signal.values, output.shape[1]
    if standardize == "record":
        values = _z_score(values, values[signal.valid] if signal.valid.any() else values)
    firsts = np.floor(starts * signal.rate + 0.5).astype(np.intp)
    before, after = max(-firsts.min(), 0), max(firsts.max() + length - len(values), 0)
    views = sliding_window_view(np.pad(values, (before, after), mode="edge"), length)
    # In batches, so that overlapping windows need no second copy of the output.
    batch = max(_SAMPLES_PER_BATCH // length, 1)
    for first in range(0, len(rows), batch):
        windows = views[firsts[first : first + batch] + before]
        if standardize == "window":
            windows = _z_score(windows, windows)
        elif standardize == "center":
            windows -= np.median(windows, axis=1, keepdims=True)
        output[rows[first : first + batch]] = windows


def _z_score(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    mean = reference.mean(axis=-1, keepdims=True, dtype=float)
    spread = reference.std(axis=-1, keepdims=True, dtype=float)
    # What varies by no more than float32's rounding is constant, and must not be blown up.
    spread[spread <= 1e-6 * np.abs(mean)] = np.inf
    return (values - mean.astype(np.float32)) / spread.astype(np.float32)
