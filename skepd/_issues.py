"""The label-issue table, and whether there is any ground for it."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from skepd._rows import TrainingSet

# Members vote on each other's training rows, which widens the spread under chance by about this.
_CROSS_VALIDATION_SPREAD = np.sqrt(2)
_STANDARD_ERRORS = 2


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


def warn_if_at_chance(mean_proba: np.ndarray, data: TrainingSet, groups: np.ndarray | None) -> None:
    """Test whether a class's held-out probability ranks its own rows above the others.

    Accuracy would not do: on imbalanced data, good members may always vote for the largest class.
    """
    rows = np.flatnonzero(data.is_used)
    rows = rows[:: max(1, mean_proba.size // 2_000_000)]
    labels, n_rows = data.labels[rows], len(rows)
    ranks = rankdata(mean_proba[rows], axis=0) / (n_rows + 1) - 0.5
    own_ranks = ranks[np.arange(n_rows), labels]
    shares = np.bincount(labels, minlength=len(data.classes)) / n_rows
    # The variance of that sum when the labels are shuffled.
    variance = np.sum(ranks**2 @ shares - (ranks @ shares) ** 2)
    if groups is not None:
        # Rows of one group rise and fall together, so they are worth fewer independent ones.
        gains = own_ranks - ranks @ shares
        variance = max(variance, np.sum(np.bincount(groups[rows], gains - gains.mean()) ** 2))
    if own_ranks.sum() <= _STANDARD_ERRORS * _CROSS_VALIDATION_SPREAD * np.sqrt(max(variance, 0)):
        warnings.warn(
            "The members predicted held-out labels no better than chance, so the label issues, "
            "the noise estimates and the final model mean nothing. Check that X and y are in the "
            "same order, that there are enough rows, and that the base estimator can learn from X.",
            stacklevel=4,
        )
