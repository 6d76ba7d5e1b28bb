"""Which rows the page holds besides the batch."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pandas as pd

from skepd.review._selection import is_unsure, is_verified, unchecked

_PER_LINK = 20
_UNLABELLED_SHARE = 0.25


def other_rows(
    issues: pd.DataFrame, batch: np.ndarray, linked: Sequence[np.ndarray], n_rows: int
) -> np.ndarray:
    """Their positions, with those first that a full page can least do without."""
    numbered = issues.set_axis(range(len(issues)))
    worst = unchecked(numbered)["label_quality"].sort_values(kind="stable").index.to_numpy()
    # The findings take turns, so that each of their links leads to some rows.
    turns = zip_longest(*(worst[np.isin(worst, rows)][:_PER_LINK] for rows in linked))
    of_findings = [row for turn in turns for row in turn if row is not None]
    unlabelled = np.flatnonzero(issues["label_quality"].isna().to_numpy() & ~is_handed_in(issues))
    n_sure = int(_UNLABELLED_SHARE * n_rows)
    wanted = np.r_[batch, of_findings, unlabelled[:n_sure], worst[:n_rows], unlabelled[:n_rows]]
    return pd.unique(wanted.astype(int))[len(batch) : n_rows]


def is_handed_in(issues: pd.DataFrame) -> np.ndarray:
    """Whether the audit has an answer to the row, if only "not sure"."""
    return is_verified(issues) | is_unsure(issues)
