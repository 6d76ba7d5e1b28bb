"""The sleep recordings as the benchmarks prepare them."""

from pathlib import Path

import numpy as np
import pandas as pd

from skepd.ecg import ECGWindowizer

# About the spread of a sleeper's intervals, so that the net sees values near 1.
RR_SCALE_SECONDS = 0.08
BEATS = {"apnea-ecg": "qrs", "slpdb": "ecg"}


def load_rr(
    data: Path, database: str = "apnea-ecg", context_seconds: int = 60
) -> tuple[np.ndarray, pd.DataFrame]:
    """Each labelled minute's RR intervals, (n, 1, 180) by default, and the table of those minutes.

    They are at 1 Hz with context on each side, without intervals that are 30% off
    their running median, centred on each window's median and divided by a fixed scale.
    """
    windowizer = ECGWindowizer(
        ["RR"],
        context_seconds=context_seconds,
        standardize="center",
        beats=BEATS[database],
        rr_tolerance=0.3,
    )
    windows = windowizer.list_windows(Path(data) / database, labels=database)
    return windowizer.fit_transform(windows) / np.float32(RR_SCALE_SECONDS), windows


def in_test_set(windows: pd.DataFrame) -> np.ndarray:
    """Which minutes are of Apnea-ECG's official test nights, x01 to x35."""
    return np.array([Path(record).name.startswith("x") for record in windows["record"]])


def load_waveform(records: Path | list[Path], channel: str, labels: str):
    """One signal as the EPD paper prepares it, (n, 1, 60): z-scored and at 1 Hz; and its table."""
    windowizer = ECGWindowizer([channel])
    windows = windowizer.list_windows(records, labels=labels)
    return windowizer.fit_transform(windows), windows
