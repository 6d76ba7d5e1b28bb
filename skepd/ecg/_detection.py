"""Finding the heartbeats in an ECG.

sleepecg's detector proposes them, piece by piece. Its thresholds carry over from beat to beat, so
an artefact can blind it, and it searches back until it finds something, be it a P wave. So each
proposal is then held against the usual QRS complex of the seconds around it.
"""

from functools import cache

import numpy as np

from skepd._extras import needs_extra
from skepd.ecg._signals import Signal, stretches

MIN_ECG_RATE = 64

_SHORTEST_ECG_SECONDS = 5
_WORKING_RATE = 100  # at least; a QRS complex has little above 25 Hz
_PIECE_SECONDS, _OVERLAP_SECONDS, _LEARNING_SECONDS = 1800, 15, 2
_QRS_BAND_HZ, _QRS_SECONDS, _REFRACTORY_SECONDS, _T_WAVE_SECONDS = (8, 25), 0.1, 0.2, 0.36
_P_WAVE_SECONDS = 0.2  # before its complex
_LEVEL_STEP_SECONDS, _LEVEL_STEPS = 2, 9
_NEIGHBOURS = 11
_LONG_INTERVAL = 1.3  # times the neighbours' median
# Shares of the usual complex's power.
_TOO_FAINT, _ENOUGH_IN_A_LONG_INTERVAL = 0.08, 0.1
_T_WAVE_SHARE = 0.5  # of the power of the beat next to it


def detect_beats(ecg: Signal) -> np.ndarray:
    """Beat times in seconds."""
    step = max(int(ecg.rate // _WORKING_RATE), 1)
    piece, overlap = round(_PIECE_SECONDS * ecg.rate), round(_OVERLAP_SECONDS * ecg.rate)
    found = [np.empty(0)]
    # Stretch by stretch, since a gap has no usual complex.
    for first, last in stretches(ecg.valid, _SHORTEST_ECG_SECONDS * ecg.rate):
        for start in range(first, last, piece):
            low, high = max(start - overlap, first), min(start + piece + overlap, last)
            means = _means_of(ecg.values[low:high], step)
            beats = low + step * _beats(means, ecg.rate / step) + (step - 1) / 2
            found.append(beats[(beats >= start) & (beats < start + piece)])
    times = np.concatenate(found) / ecg.rate
    # Two pieces can each place one beat on their own side of the seam.
    return times[np.diff(times, prepend=-1) > _QRS_SECONDS]


def _means_of(values: np.ndarray, step: int) -> np.ndarray:
    if step == 1:
        return values.astype(float)
    whole = len(values) // step * step
    return np.sum([values[first:whole:step] for first in range(step)], axis=0, dtype=float) / step


def _beats(values: np.ndarray, rate: float) -> np.ndarray:
    """Positions in samples, which may lie between two."""
    from scipy.signal import sosfiltfilt

    with needs_extra("ecg"):
        from sleepecg import detect_heartbeats

    # The detector skips a flat start, and fails if too little is left.
    if np.all(values[: -round(_LEARNING_SECONDS * rate)] == values[0]):
        return np.empty(0)
    proposed = detect_heartbeats(values, rate)
    band = sosfiltfilt(_qrs_filter(rate), values)
    power = _relative_power(band, rate)
    # A P wave that was taken for a beat hides the complex just after it.
    beats = np.unique(_highest_near(power, proposed, round(_P_WAVE_SECONDS * rate)))
    beats = _without_t_waves(beats[power[beats] >= _TOO_FAINT], power, rate)
    beats = np.union1d(beats, _passed_over(beats, power, rate))
    return _r_peaks(band, beats, rate) if len(beats) else beats


@cache
def _qrs_filter(rate: float) -> np.ndarray:
    from scipy.signal import butter

    return butter(2, _QRS_BAND_HZ, "bandpass", fs=rate, output="sos")


def _relative_power(band: np.ndarray, rate: float) -> np.ndarray:
    """Power as a share of the usual complex's: the running median of every two seconds' peak."""
    from scipy.ndimage import median_filter, uniform_filter1d

    power = uniform_filter1d(np.square(band), round(_QRS_SECONDS * rate) | 1)
    step = round(_LEVEL_STEP_SECONDS * rate)
    peaks = np.maximum.reduceat(power, np.arange(0, len(power), step))
    usual = median_filter(peaks, _LEVEL_STEPS, mode="mirror")
    return power / np.repeat(np.where(usual > 0, usual, np.inf), step)[: len(power)]


def _highest_near(values: np.ndarray, places: np.ndarray, reach: int) -> np.ndarray:
    around = np.add.outer(places, np.arange(-reach, reach + 1))
    highest = places - reach + values.take(around, mode="clip").argmax(axis=1)
    return highest.clip(0, len(values) - 1)


def _without_t_waves(beats: np.ndarray, power: np.ndarray, rate: float) -> np.ndarray:
    """Of two that are close, drop one that is much fainter; of two in one complex, the fainter."""
    apart, heights = np.diff(beats) / rate, power[beats]
    share = np.select([apart < _REFRACTORY_SECONDS, apart < _T_WAVE_SECONDS], [1, _T_WAVE_SHARE])
    dropped = np.zeros(len(beats), bool)
    dropped[1:] = heights[1:] <= share * heights[:-1]
    dropped[:-1] |= heights[:-1] < share * heights[1:]
    return beats[~dropped]


def _passed_over(beats: np.ndarray, power: np.ndarray, rate: float) -> np.ndarray:
    """Complexes in long intervals: wide, ectopic ones, and those after an artefact."""
    from scipy.ndimage import median_filter
    from scipy.signal import find_peaks

    t_wave = round(_T_WAVE_SECONDS * rate)
    peaks, _ = find_peaks(power, _ENOUGH_IN_A_LONG_INTERVAL, distance=t_wave)
    edges = np.r_[-t_wave, beats, len(power) + t_wave]
    intervals, before = np.diff(edges), np.searchsorted(edges, peaks) - 1
    is_long = intervals > _LONG_INTERVAL * median_filter(intervals, _NEIGHBOURS, mode="mirror")
    is_free = np.minimum(peaks - edges[before], edges[before + 1] - peaks) >= t_wave
    return peaks[is_free & is_long[before]]


def _r_peaks(band: np.ndarray, beats: np.ndarray, rate: float) -> np.ndarray:
    """Each complex's extreme in the lead's usual direction, by a parabola through three samples."""
    reach = round(_QRS_SECONDS / 2 * rate)
    complexes = band.take(np.add.outer(beats, np.arange(-reach, reach + 1)), mode="clip")
    if np.median(complexes.max(axis=1) + complexes.min(axis=1)) < 0:
        band = -band
    peaks = _highest_near(band, beats, reach)
    left, top, right = band.take(np.add.outer([-1, 0, 1], peaks), mode="clip")
    bend = left - 2 * top + right
    shift = np.divide(left - right, 2 * bend, out=np.zeros(len(peaks)), where=bend < 0)
    return peaks + shift.clip(-0.5, 0.5)
