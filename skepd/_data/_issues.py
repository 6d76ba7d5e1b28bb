"""The label-issue table."""

from typing import Any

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
    marker: Any,
    extras: dict[str, np.ndarray],
) -> pd.DataFrame:
    """A row whose quality is NaN has no label, and shows ``marker`` in its place."""
    has_label = ~np.isnan(quality)
    columns = {
        "given_label": _with_gaps(classes[given], has_label, marker),
        "suggested_label": classes[suggested],
        "label_quality": quality,
        "is_issue": has_label & (suggested != given),
    }
    table = pd.DataFrame(columns | extras, index=index)
    table.attrs = {
        "classes": SharedTuple(classes.tolist()),
        "noise_rate": noise_rate,
        "noise_transition": SharedTuple(map(tuple, noise_transition.tolist())),
    }
    if interval is not None:
        table.attrs["noise_rate_interval"] = interval
    return table


def _with_gaps(labels: np.ndarray, has_label: np.ndarray, marker: Any) -> Any:
    if has_label.all():
        return labels
    return pd.Series(labels, dtype=object).where(has_label, marker).infer_objects().to_numpy()
