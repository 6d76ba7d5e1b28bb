"""The label-issue table."""

import numpy as np
import pandas as pd

from skepd._compat import SharedTuple


def issue_table(
    classes: np.ndarray,
    given: np.ndarray,
    suggested: np.ndarray,
    quality: np.ndarray,
    index: pd.Index | None,
    noise_rate: float,
    interval: tuple[float, float] | None,
    noise_transition: np.ndarray,
    is_verified: np.ndarray | None,
) -> pd.DataFrame:
    columns = {
        "given_label": classes[given],
        "suggested_label": classes[suggested],
        "label_quality": quality,
        "is_issue": suggested != given,
    }
    if is_verified is not None:
        columns["is_verified"] = is_verified
    table = pd.DataFrame(columns, index=index)
    table.attrs = {
        "classes": SharedTuple(classes.tolist()),
        "noise_rate": noise_rate,
        "noise_transition": SharedTuple(map(tuple, noise_transition.tolist())),
    }
    if interval is not None:
        table.attrs["noise_rate_interval"] = interval
    return table
