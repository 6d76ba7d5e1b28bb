"""Checks of a window table, and of the labels that go with one."""

import numpy as np
import pandas as pd

_PLACE_COLUMNS = ["record", "start_seconds", "duration_seconds"]


def check_windows(windows: object) -> pd.DataFrame:
    """The columns that say where each window is, checked."""
    if not isinstance(windows, pd.DataFrame) or not set(_PLACE_COLUMNS) <= set(windows.columns):
        got = list(windows.columns) if isinstance(windows, pd.DataFrame) else type(windows).__name__
        raise ValueError(
            f"Expected a pandas table with the columns {', '.join(_PLACE_COLUMNS)}; got {got}. "
            "Make one with ECGWindowizer.list_windows(records)."
        )
    times = windows[_PLACE_COLUMNS[1:]].apply(pd.to_numeric, errors="coerce").astype(float)
    wrong = (windows["record"].isna() | ~(np.isfinite(times) & (times >= 0)).all(axis=1)).to_numpy()
    if wrong.any():
        raise ValueError(
            f"Row {windows.index[wrong.argmax()]} of the window table needs a record, and times of "
            f"0 seconds or more; it has {windows[_PLACE_COLUMNS].iloc[wrong.argmax()].tolist()}."
        )
    return times.assign(record=windows["record"].astype(str).to_numpy())[_PLACE_COLUMNS]
