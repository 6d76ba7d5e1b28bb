"""The record of an audit of measurements, its issue table, and its caveats."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from skepd._data._like_rows import LIKE_ROWS
from skepd._regression._verdict import Verdict
from skepd._warnings import warn
from skepd.exceptions import ChanceLevelWarning, ReviewWarning

_WARNINGS: dict[str, tuple[type[Warning], str]] = {
    "chance_level": (
        ChanceLevelWarning,
        "The members predicted held-out values no better than chance, so only a value that is "
        "unlike all others can be flagged. Check that X and y are in the same order, that there "
        "are enough rows, and that the base estimator can learn from X.",
    ),
    "steady_bias": (
        ReviewWarning,
        "Most checked values are off in a steady way, so all unchecked values were corrected by a "
        "line through the answers. The final model predicts on the scale of the answers.",
    ),
    "one_sided_review": (
        ReviewWarning,
        "The answers in verified are all corrections of suspect values, or are all confirmations "
        "though errors show elsewhere. So they settle their own rows but teach nothing about the "
        "others. Pass every answer to a batch of skepd.review.next_rows.",
    ),
    "unchecked_band": (
        ReviewWarning,
        "No checked row is like some of the rows, as when only the most doubtful were checked. Any "
        "of those may be wrong, which widens the interval of the noise rate. Have a batch of "
        "skepd.review.next_rows checked.",
    ),
}


@dataclass(frozen=True)
class ValueAudit:
    """A fitted estimator stores these fields, so a new one needs a default."""

    columns: dict[str, np.ndarray]
    noise_rate: float
    interval: tuple[float, float] | None  # new rows have none
    caveats: tuple[str, ...]

    @classmethod
    def of(
        cls,
        verdict: Verdict,
        noise_rate: float,
        interval: tuple[float, float] | None,
        caveats: tuple[str, ...],
        **more_columns: np.ndarray,
    ) -> Self:
        is_issue = (verdict.quality < 0.5) & (verdict.suggested != verdict.given)
        is_kept = ~is_issue & ~np.isnan(verdict.given)
        suggested = np.where(is_kept, verdict.given, verdict.suggested)
        # 9.079e-7 / 10 is 9.079000000000001e-8. An answer keeps all its digits.
        is_slip = is_issue & (suggested == verdict.given / verdict.factor)
        suggested[is_slip] = [float(f"{value:.15g}") for value in suggested[is_slip].tolist()]
        slips = [f"x{factor:g}" for factor in np.nan_to_num(verdict.factor[is_issue]).tolist()]
        causes = np.full(len(is_issue), "", dtype="U6")
        causes[is_issue] = np.where(np.isnan(verdict.factor[is_issue]), "", slips)
        causes[is_issue & verdict.is_code] = "code"
        columns = {
            "given_label": verdict.given,
            "suggested_label": suggested,
            "label_quality": verdict.quality,
            "is_issue": is_issue,
            "expected_low": verdict.low,
            "expected_high": verdict.high,
            "expected_label": verdict.expected,
            "likely_cause": causes,
            "corrected_label": suggested,
        }
        return cls(columns | more_columns, noise_rate, interval, caveats)

    def table(self, index: pd.Index | None) -> pd.DataFrame:
        table = pd.DataFrame(self.columns, index=index)
        table.attrs = {"task": "regression", "noise_rate": self.noise_rate, "caveats": self.caveats}
        table.attrs[LIKE_ROWS] = {"n_rows": len(table)}  # a part of the table has other totals
        if self.interval is not None:
            table.attrs["noise_rate_interval"] = self.interval
        return table

    def warn_of_caveats(self) -> None:
        for category, message in map(_WARNINGS.__getitem__, self.caveats):
            warn(message, category, is_noted=False)
