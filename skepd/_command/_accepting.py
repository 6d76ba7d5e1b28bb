"""``--accept``: which suggestions go into the corrected file, and how many of them are wrong."""

import numpy as np
import pandas as pd
from scipy import stats

from skepd._command._corrected import SUGGESTION
from skepd.review._page._numbers import counted

# The probabilities are fitted on few checked rows, so the high count allows for half as many again.
_MARGIN = 1.5
_BARS = {
    "chance_level": "the model predicts the labels no better than guessing",
    "giveaway": "a column gives the label away",
    "one_sided_review": "the checked rows say little about the others",
}


def accept_suggestions(
    issues: pd.DataFrame, proba: pd.DataFrame, least: float
) -> tuple[pd.DataFrame, list[str]]:
    """The table with those suggestions as final labels, and what to say of them."""
    for code in issues.attrs["caveats"]:
        if code in _BARS:
            return issues, [f"No suggestion was accepted, since {_BARS[code]}."]
    suggested = proba.columns.get_indexer(issues["suggested_label"])
    chances = proba.to_numpy()[np.arange(len(issues)), suggested]
    # Whatever a person has settled, edited or puzzled over stays as it is.
    is_free = issues["label_source"].eq("given") & ~issues["is_unsure"]
    is_taken = is_free & issues["suggested_label"].ne(issues["final_label"]) & (chances >= least)
    if not is_taken.any():
        return issues, [f"No suggestion has a probability of {least:g} or more."]
    accepted = issues.copy()
    accepted.loc[is_taken, "final_label"] = issues["suggested_label"][is_taken]
    accepted.loc[is_taken, "label_source"] = SUGGESTION
    expected = np.sum(1 - chances[is_taken])
    most = min(max(int(stats.poisson.ppf(0.975, _MARGIN * expected)), 1), is_taken.sum())
    return accepted, [
        f"That includes {counted(is_taken.sum(), 'suggestion')} that nobody has checked. By the "
        f"model's own probabilities about {expected:,.0f} of them will be wrong, and perhaps as "
        f"many as {most:,}."
    ]
