"""The label-issue table."""

from typing import Any

import numpy as np
import pandas as pd

# The name and values of each level. A pandas Index would tie a pickle to pandas' own layout.
Levels = list[tuple[Any, np.ndarray]]


def row_index(X: Any, y: Any) -> pd.Index | None:
    indexed = (each for each in (X, y) if isinstance(each, pd.DataFrame | pd.Series))
    return next((each.index for each in indexed), None)


def index_levels(index: pd.Index | None) -> Levels:
    if index is None:
        return []
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    return [(level.name, level.to_numpy(copy=True)) for level in levels]


def _index(levels: Levels) -> pd.Index | None:
    each = [pd.Index(values, name=name, tupleize_cols=False) for name, values in levels]
    return pd.MultiIndex.from_arrays(each) if len(each) > 1 else next(iter(each), None)


def issue_table(
    classes: np.ndarray,
    given: np.ndarray,
    suggested: np.ndarray,
    quality: np.ndarray,
    levels: Levels,
) -> pd.DataFrame:
    columns = {
        "given_label": classes[given],
        "suggested_label": classes[suggested],
        "label_quality": quality,
        "is_issue": suggested != given,
    }
    return pd.DataFrame(columns, index=_index(levels))
