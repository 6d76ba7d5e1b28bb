"""What is known of how many labels are wrong, in the sentences of the page and the command."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skepd.review._issues import is_guessing, share_with_several_answers
from skepd.review._page._numbers import counted, percent
from skepd.review._selection import is_verified

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Estimate:
    n_labels: int
    n_unlabelled: int
    n_flagged: int  # among the rows that nobody has checked
    n_checked: int
    n_corrected: int
    rate: float | None  # only with checked rows: without them it is largely a prior
    low: float | None
    high: float | None  # None too where the data give no upper bound
    has_several_answers: bool
    is_blind: bool  # whether neither the model nor a person has told any labels apart

    @property
    def n_at_least(self) -> int:
        return math.floor((self.low or 0) * self.n_labels + _ROUNDING)

    @property
    def headline(self) -> list[str]:
        """One or two sentences."""
        total = f"{self.n_labels:,}"
        if self.is_blind:
            return ["The data cannot tell which labels are wrong."]
        if self.n_checked == self.n_labels:
            return [f"{self.n_corrected:,} of {total} labels {_are(self.n_corrected)} wrong."]
        if self.rate is not None:
            count = round(self.rate * self.n_labels)
            if not count:
                return [f"No wrong labels show among {total}, but some may be hidden."]
            rounded = min(int(float(f"{count:.2g}")), self.n_labels)
            share = percent(self.rate)
            return [f"About {rounded:,} of {total} labels {_are(count)} probably wrong ({share})."]
        n_flagged = f"{self.n_flagged:,}" if self.n_flagged else "none"
        labels = "unchecked labels" if self.n_checked else "labels"
        disputes = f"The model disputes {n_flagged} of {self.n_labels - self.n_checked:,} {labels}."
        if n_wrong := self.n_at_least or self.n_corrected:
            return [disputes, f"At least {n_wrong:,} of the {total} {_are(n_wrong)} wrong."]
        return [disputes, "How many are wrong is not known."]

    @property
    def certainty(self) -> str:
        if self.is_blind:
            return "Only checking rows can tell how many are wrong."
        if self.n_checked == self.n_labels:
            return "Every label has been checked."
        if self.n_checked:
            rows = counted(self.n_checked, "checked row")
            span = self._span or "There is no range"
            return f"{span}. It rests on {rows}, of which {self.n_corrected:,} had a wrong label."
        if self._span:
            assumption = (
                "the annotators do not share their errors. One that they share passes for right"
                if self.has_several_answers
                else "errors are as likely on easy rows as on hard ones. People err most on hard "
                "rows, and then many more may be wrong"
            )
            return f"{self._span}, if {assumption}. Only checking rows can tell."
        either = "A disputed label may be right, and an undisputed one wrong."
        if self.n_at_least:
            return (
                "That minimum takes the labels that go against the clearest rows for errors. Many "
                f"more may be wrong, and only checking rows can tell. {either}"
            )
        if self.low is None:
            return f"Only checking rows can tell. {either}"
        return (
            "The data alone set no minimum, yet many may be wrong: only checking rows can tell. "
            f"{either}"
        )

    @property
    def _span(self) -> str | None:
        if self.low is None or self.high is None:
            return None
        return f"The 95% range is {percent(self.low)} to {percent(self.high)}"


def estimate(issues: pd.DataFrame) -> Estimate:
    quality = issues["label_quality"].dropna()
    has_label = issues["label_quality"].notna().to_numpy()
    is_checked, is_issue = is_verified(issues) & has_label, issues["is_issue"].to_numpy(dtype=bool)
    is_measured = bool(is_checked.any())
    low, high = issues.attrs.get("noise_rate_interval") or (None, None)
    # An interval that leaves out only the labels known to be right has no upper bound of its own.
    if not is_measured and high is not None and high > quality.lt(1).mean() - _ROUNDING:
        high = None
    return Estimate(
        n_labels=len(quality),
        n_unlabelled=int(np.sum(~has_label)),
        n_flagged=int(np.sum(is_issue & ~is_checked)),
        n_checked=int(is_checked.sum()),
        n_corrected=int(np.sum(is_issue & is_checked)),
        rate=issues.attrs.get("noise_rate") if is_measured else None,
        low=low,
        high=high,
        has_several_answers=share_with_several_answers(issues) > 0,
        is_blind=is_guessing(issues) and not is_measured,
    )


def _are(count: int) -> str:
    return "is" if count == 1 else "are"
