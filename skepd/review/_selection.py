"""Which rows are worth a reviewer's time."""

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from skepd._data._parameters import check_count

BATCH = 100
_RANDOM_SHARE = 1 / 3


def next_rows(
    issues: pd.DataFrame,
    n_rows: int = BATCH,
    *,
    random_state: int | np.random.RandomState | None = None,
) -> pd.DataFrame:
    """Choose the rows to check next: the likeliest errors, and a third at random.

    The likeliest errors correct the most labels. The random rows show what the model cannot see,
    and are what narrows ``noise_rate_interval_``.

    Parameters
    ----------
    issues : DataFrame
        From ``label_issues``, ``audit_labels`` or ``audit_proba``. Verified rows are passed over,
        and so are rows without a label.
    n_rows : int, default=100
        How many rows to choose, if that many are left.
    random_state : int, RandomState instance or None, default=None
        Fixes the random part.

    Returns
    -------
    rows : DataFrame
        Those rows of ``issues``, shuffled, so that a review that stops early has both kinds.

    See Also
    --------
    write_sheet : Puts the chosen rows in a sheet for a reviewer.

    Examples
    --------
    >>> import pandas as pd
    >>> from skepd.review import next_rows
    >>> issues = pd.DataFrame({"label_quality": [0.9, 0.1, 0.8, 0.2]}, index=list("abcd"))
    >>> sorted(next_rows(issues, 2).index)
    ['b', 'd']
    """
    check_count("n_rows", n_rows)
    if "label_quality" not in getattr(issues, "columns", ()):
        raise ValueError(
            "issues must be a table with a label_quality column, such as model.label_issues()."
        )
    rng = check_random_state(random_state)
    left = unchecked(issues)
    order = np.argsort(left["label_quality"].to_numpy(), kind="stable")
    n_worst = n_rows - int(_RANDOM_SHARE * n_rows)
    chosen = np.r_[order[:n_worst], rng.permutation(order[n_worst:])[: n_rows - n_worst]]
    return left.iloc[rng.permutation(chosen)]


def unchecked(issues: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a label which nobody has verified."""
    return issues[issues["label_quality"].notna().to_numpy() & ~is_verified(issues)]


def is_verified(issues: pd.DataFrame) -> np.ndarray:
    if "is_verified" not in issues:
        return np.zeros(len(issues), dtype=bool)
    return issues["is_verified"].eq(True).to_numpy(dtype=bool, na_value=False)
