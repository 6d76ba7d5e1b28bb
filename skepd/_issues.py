"""The label-issue table."""

from typing import Any

import numpy as np
import pandas as pd


def row_index(X: Any, y: Any) -> pd.Index | None:
    indexed = (each for each in (X, y) if isinstance(each, pd.DataFrame | pd.Series))
    return next((each.index.copy() for each in indexed), None)


def issue_table(
    classes: np.ndarray,
    given: np.ndarray,
    suggested: np.ndarray,
    quality: np.ndarray,
    index: pd.Index | None,
) -> pd.DataFrame:
    columns = {
        "given_label": classes[given],
        "suggested_label": classes[suggested],
        "label_quality": quality,
        "is_issue": suggested != given,
    }
    return pd.DataFrame(columns, index=index)
