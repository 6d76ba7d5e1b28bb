"""Finding the heartbeats in an ECG."""

import re

import numpy as np

from skepd._extras import needs_extra
from skepd.ecg._recording import plain_name
from skepd.ecg._signals import Signal, stretches

MIN_ECG_RATE = 64

_ECG_NAME = re.compile(r".*e[ck]g.*|(lead|ml)?(i{1,3}|av[rlf]|v[1-6]?)|mcl[1-6]")
_SHORTEST_ECG_SECONDS = 5
_QRS_BAND_HZ, _QRS_SECONDS, _REFRACTORY_SECONDS, _T_WAVE_SECONDS = (5, 15), 0.15, 0.2, 0.36
_NEIGHBOURS = 11
_LONG_INTERVAL = 1.3  # times the neighbours' median


def is_ecg_name(name: str) -> bool:
    return _ECG_NAME.fullmatch(plain_name(name)) is not None


def detect_beats(ecg: Signal) -> np.ndarray:
    """Beat times in seconds."""
    with needs_extra("ecg"):
        from sleepecg import detect_heartbeats

    found = []
    # Stretch by stretch, since a gap would drag the detector's thresholds down to the noise.
    for start, stop in stretches(ecg.valid, _SHORTEST_ECG_SECONDS * ecg.rate):
        values = ecg.values[start:stop].astype(float)
        if np.ptp(values) > 0:
            beats = detect_heartbeats(values, ecg.rate)
            found += [start + beats, start + _wide_beats(values, ecg.rate, beats)]
    return np.sort(np.concatenate([[], *found])) / ecg.rate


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
