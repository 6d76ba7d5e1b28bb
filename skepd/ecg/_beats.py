"""Heartbeats, and the series of intervals between them."""

import re

import numpy as np

from skepd._extras import needs_extra
from skepd.ecg._recording import Marks, plain_name
from skepd.ecg._signals import Signal, stretches

# WFDB's codes for beats. The others mark artefacts, rhythms, waves and comments.
BEAT_SYMBOLS = list("NLRBAaJSVrFejnE/fQ?")
MIN_ECG_RATE = 64

_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 0.2, 3.0
_RUNNING_MEDIAN_BEATS = 11
_SHORTEST_ECG_SECONDS = 5
_ECG_NAME = re.compile(r".*e[ck]g.*|(lead|ml)?(i{1,3}|av[rlf]|v[1-6]?)|mcl[1-6]")


def is_ecg_name(name: str) -> bool:
    return _ECG_NAME.fullmatch(plain_name(name)) is not None


def annotated_beats(marks: Marks) -> np.ndarray:
    return np.unique(marks.onsets[np.isin(marks.symbols, BEAT_SYMBOLS)])


def detect_beats(ecg: Signal) -> np.ndarray:
    """Beat times in seconds."""
    with needs_extra("ecg"):
        from sleepecg import detect_heartbeats

    # Stretch by stretch, since a gap would drag the detector's thresholds down to the noise.
    beats = [
        start + detect_heartbeats(ecg.values[start:stop].astype(float), ecg.rate)
        for start, stop in stretches(ecg.valid, _SHORTEST_ECG_SECONDS * ecg.rate)
        if np.ptp(ecg.values[start:stop]) > 0
    ]
    return np.concatenate([[], *beats]) / ecg.rate


def interval_series(
    beats: np.ndarray, seconds: float, rate: float, tolerance: float | None
) -> Signal:
    """Each interval placed at the beat that ends it, with straight lines in between."""
    times = np.arange(max(np.ceil(seconds * rate), 1)) / rate
    intervals = np.diff(beats)
    kept = (intervals >= _SHORTEST_INTERVAL) & (intervals <= _LONGEST_INTERVAL)
    if tolerance is not None and kept.any():
        from scipy.ndimage import median_filter

        usual = median_filter(intervals[kept], _RUNNING_MEDIAN_BEATS, mode="mirror")
        kept[kept] = np.abs(intervals[kept] - usual) <= tolerance * usual
    if not kept.any():
        return Signal(np.zeros(len(times), np.float32), np.zeros(len(times), bool), rate)
    values = np.interp(times, beats[1:][kept], intervals[kept]).astype(np.float32)
    return Signal(values, np.r_[False, kept, False][np.searchsorted(beats, times, "right")], rate)
