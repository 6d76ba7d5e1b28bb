"""Finding the gaps in a signal, bridging them, and changing its sampling rate."""

import re
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from skepd.ecg._names import plain_name

_OXIMETRY_NAME = re.compile(
    r"(?!.*(pleth|wave|stat|pulse(?!ox)|rate))"
    r".*(s[ap]?[o0]2|osat|o2sat|satura|s(ä|ae)ttig|ox[iy]met|oxygen(sat|$)|^sat$)"
)
_NO_READING_CODES = [-1, 0, 127, 255]
_ZERO_SATURATION = 0.005  # of the highest, since EDF's scaling seldom gives exactly 0
_DEAD_AFTER_SECONDS = 10
# Nobody rests at one saturation below 70% for a minute. Zeros in an EDF file read as 50%.
_LOW_SATURATION, _LOW_FOR_SECONDS = 0.7, 60


class Signal(NamedTuple):
    values: np.ndarray  # finite everywhere
    valid: np.ndarray  # False where the sensor was off or dead
    rate: float


def clean_signal(values: np.ndarray, rate: float, name: str) -> Signal:
    """Mark what is not a measurement, and bridge the gaps in ``values`` in place."""
    if _OXIMETRY_NAME.match(plain_name(name)):
        # An oximeter may rightly hold a value for minutes.
        measured = valid = _is_a_saturation(values, rate)
    else:
        measured = np.isfinite(values)
        valid = measured & ~_is_held(values, _DEAD_AFTER_SECONDS * rate)
    if not measured.any():
        values[:] = 0
    elif not measured.all():
        gaps = stretches(~measured)
        rims = np.unique(np.clip(gaps - [1, 0], 0, len(values) - 1))
        rims = rims[measured[rims]]
        missing = np.flatnonzero(~measured)
        values[missing] = np.interp(missing, rims, values[rims])
    return Signal(values, valid, rate)


def _is_held(values: np.ndarray, samples: float) -> np.ndarray:
    """Where one value repeats for at least so many samples."""
    is_held = np.zeros(len(values), bool)
    for first, last in stretches(values[1:] == values[:-1], max(samples - 1, 1)):
        is_held[first : last + 1] = True
    return is_held


def _is_a_saturation(values: np.ndarray, rate: float) -> np.ndarray:
    """Without a reading, an oximeter reports 0 or another value that no saturation can have."""
    sample = values[:: max(len(values) // 10_000, 1)]
    sample = sample[np.isfinite(sample)]
    for full in (100, 1):  # in percent, or as a share
        readings = sample[~np.isin(np.rint(sample * (100 / full)), _NO_READING_CODES)]
        if len(readings) and 0.5 * full <= np.median(readings) <= 1.005 * full:
            is_stuck = (values < _LOW_SATURATION * full) & _is_held(values, _LOW_FOR_SECONDS * rate)
            return (values > 0.015 * full) & (values <= 1.005 * full) & ~is_stuck
    if np.isin(np.rint(sample), _NO_READING_CODES).all():
        return np.zeros(len(values), bool)
    size = np.abs(values)  # uncalibrated
    return size > _ZERO_SATURATION * np.fmax.reduce(size)


def stretches(mask: np.ndarray, at_least: float = 1) -> np.ndarray:
    """Rows of (start, stop) for the runs of True."""
    runs = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return runs[runs[:, 1] - runs[:, 0] >= at_least]


def resample(signal: Signal, rate: float) -> Signal:
    """Sample ``k`` of the result lies at ``k / result.rate`` seconds.

    Its rate is within 0.05% of the one asked for, and exact for the usual ones.
    """
    if rate > signal.rate:
        positions = np.arange(round(len(signal.values) * rate / signal.rate)) * (signal.rate / rate)
        values = np.interp(positions, np.arange(len(signal.values)), signal.values)
        return Signal(values.astype(np.float32), signal.valid[positions.astype(np.intp)], rate)
    step = Fraction(signal.rate / rate).limit_denominator(1000)
    if step == 1:
        return signal
    values = _low_pass(signal.values, step)
    edges = np.arange(len(values)) * step.numerator // step.denominator
    # A sharp filter rings at a step. Holding each result within the range of the samples around
    # it removes that, and leaves smooth signals as they are.
    low, high = _around(np.minimum, signal.values, edges), _around(np.maximum, signal.values, edges)
    valid = _around(np.logical_and, signal.valid, edges)
    return Signal(np.clip(values, low, high), valid, signal.rate / float(step))


def _around(combine: np.ufunc, samples: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """For each edge, the samples from the edge before it to the one after, combined."""
    result = combine.reduceat(samples, edges)
    result[1:] = combine(result[1:], result[:-1])
    result[:-1] = combine(result[:-1], samples[edges[1:]])
    return result


def _low_pass(values: np.ndarray, step: Fraction) -> np.ndarray:
    from scipy.signal import firwin, resample_poly

    # Down to about eight times the final rate, a filter a fifth as long is enough.
    coarse = next(
        (factor for factor in range(int(step / 8), 1, -1) if step.numerator % factor == 0), 1
    )
    if coarse > 1:
        taps = firwin(4 * coarse + 1, 1 / coarse, window=("kaiser", 5.0)).astype(np.float32)
        values = resample_poly(values, 1, coarse, window=taps, padtype="edge")
    # The filter's gain at 0 Hz varies a little from sample to sample, so an offset would ripple.
    offset = values.mean()
    up, down = step.denominator, step.numerator // coarse
    return resample_poly(values - offset, up, down, padtype="edge") + offset
