"""Finding the heartbeats in an ECG."""

import re

import numpy as np

from skepd._extras import needs_extra
from skepd.ecg._recording import plain_name
from skepd.ecg._signals import Signal, stretches

MIN_ECG_RATE = 64

_ECG_NAME = re.compile(r".*e[ck]g.*|(lead|ml)?(i{1,3}|av[rlf]|v[1-6]?)|mcl[1-6]")
_SHORTEST_ECG_SECONDS = 5
_BLOCK_SECONDS, _OVERLAP_SECONDS = 3600, 120
_LEARNING_SECONDS = 2
_QRS_BAND_HZ, _QRS_SECONDS, _REFRACTORY_SECONDS, _T_WAVE_SECONDS = (5, 15), 0.15, 0.2, 0.36
_NEIGHBOURS = 11
_LONG_INTERVAL = 1.3  # times the neighbours' median


def is_ecg_name(name: str) -> bool:
    return _ECG_NAME.fullmatch(plain_name(name)) is not None


def detect_beats(ecg: Signal) -> np.ndarray:
    """Beat times in seconds."""
    # Stretch by stretch, since a gap would drag the detector's thresholds down to the noise.
    found = [
        start + _beats_by_block(ecg.values[start:stop], ecg.rate)
        for start, stop in stretches(ecg.valid, _SHORTEST_ECG_SECONDS * ecg.rate)
    ]
    return np.sort(np.concatenate([[], *found])) / ecg.rate


def _beats_by_block(values: np.ndarray, rate: float) -> np.ndarray:
    """The filters need ten times the memory of their input. Blocks overlap, to let them settle."""
    block, overlap = round(_BLOCK_SECONDS * rate), round(_OVERLAP_SECONDS * rate)
    found = []
    for start in range(0, len(values), block):
        first = max(start - overlap, 0)
        beats = first + _beats(values[first : start + block + overlap].astype(float), rate)
        found.append(beats[(beats >= start) & (beats < start + block)])
    return np.concatenate(found)


def _beats(values: np.ndarray, rate: float) -> np.ndarray:
    with needs_extra("ecg"):
        from sleepecg import detect_heartbeats

    first = _calm_start(values, rate)
    values = values[first:]
    # The detector skips a flat start, and fails if too little is left.
    if len(np.trim_zeros(values - values[0], "f")) < _LEARNING_SECONDS * rate:
        return np.array([], dtype=int)
    beats = detect_heartbeats(values, rate)
    return first + np.append(beats, _wide_beats(values, rate, beats))


def _calm_start(values: np.ndarray, rate: float) -> int:
    """The detector sets its thresholds by its first seconds: an artefact there can blind it."""
    length = round(_LEARNING_SECONDS * rate)
    pieces = values[: len(values) // length * length].reshape(-1, length)
    steepest = np.abs(np.diff(pieces)).max(axis=1)
    calm = steepest <= 2 * np.median(steepest)
    # The next piece counts too, since the filter spreads an artefact backwards.
    return length * int(np.argmax(calm[:-1] & calm[1:]))


def _wide_beats(values: np.ndarray, rate: float, beats: np.ndarray) -> np.ndarray:
    """Beats in long intervals that have at least half the amplitude of their neighbours.

    The detector goes by slope, and so passes over many wide, ectopic beats.
    """
    from scipy.ndimage import median_filter, uniform_filter1d
    from scipy.signal import butter, find_peaks, sosfiltfilt

    band = sosfiltfilt(butter(2, _QRS_BAND_HZ, "bandpass", fs=rate, output="sos"), values)
    power = uniform_filter1d(np.square(band, out=band), round(_QRS_SECONDS * rate))
    usual_power = median_filter(power[beats], _NEIGHBOURS, mode="mirror")
    intervals = np.diff(beats)
    long = intervals > _LONG_INTERVAL * median_filter(intervals, _NEIGHBOURS, mode="mirror")
    t_wave, refractory = round(_T_WAVE_SECONDS * rate), round(_REFRACTORY_SECONDS * rate)
    found: list[int] = []
    for before in np.flatnonzero(long):
        start, stop = beats[before] + t_wave, beats[before + 1] - refractory
        peaks, _ = find_peaks(power[start:stop], usual_power[before] / 4, distance=t_wave)
        found.extend(start + peaks)
    return np.array(found, dtype=int)
