"""What is known of how many labels are wrong, in the sentences of the page and the command."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skepd._data._like_rows import is_part
from skepd.review._issues import has_caveat, is_guessing, share_with_several_answers
from skepd.review._page._numbers import counted, percent, rounded
from skepd.review._planning import rows_needed
from skepd.review._selection import is_unsure, is_verified
from skepd.review._values import is_measurement

_ROUNDING = 1e-9
# The widths of range that are worth aiming for. One that is nearly reached is passed over.
_WIDTHS, _NEARLY = (0.1, 0.04, 0.02), 1.1
_SMALL_BATCH = 100


@dataclass(frozen=True)
class Estimate:
    n_labels: int
    n_unlabelled: int
    n_flagged: int  # among the rows that nobody has checked
    n_checked: int
    n_corrected: int
    n_unsure: int
    has_conflicts: bool  # whether those include rows on which reviewers differ
    rate: float | None  # only where checked rows measure it: without them it is largely a prior
    low: float | None
    high: float | None  # None too where the data give no upper bound
    has_several_answers: bool
    is_blind: bool  # whether neither the model nor a sample of checked rows says anything
    is_guessing: bool  # whether the flags mean nothing
    has_giveaway: bool
    is_one_sided: bool
    width: float | None  # of the next range to aim for
    n_needed: int  # more checked rows, for that width
    agreement: tuple[float, float] | None  # of a new batch with the model, and what was expected
    is_worse: bool
    is_new_batch: bool
    is_measurement: bool

    @property
    def n_at_least(self) -> int:
        return max(math.floor((self.low or 0) * self.n_labels + _ROUNDING), self.n_corrected)

    @property
    def is_complete(self) -> bool:
        return self.n_checked == self.n_labels

    @property
    def headline(self) -> list[str]:
        """One or two sentences."""
        total = f"{self.n_labels:,}"
        if self.is_complete:
            return [f"{self.n_corrected:,} of {total} labels {_are(self.n_corrected)} wrong."]
        if self.is_blind:
            return ["The data cannot tell which labels are wrong."]
        if self.rate is not None:
            if not (count := self._n_estimated):
                return [f"No wrong labels show among {total}, but some may be hidden."]
            share = percent(self.rate)
            return [f"About {count:,} of {total} labels {_are(count)} probably wrong ({share})."]
        n_flagged = f"{self.n_flagged:,}" if self.n_flagged else "none"
        noun = "unchecked label" if self.n_checked else "label"
        labels = counted(self.n_labels - self.n_checked, noun)
        disputes = f"The model disputes {n_flagged} of {labels}."
        if self.is_new_batch:
            verdict = "clearly worse" if self.is_worse else "not clearly worse"
            return [f"These labels are {verdict} than the audited ones.", disputes]
        if n_wrong := self.n_at_least:
            return [disputes, f"At least {n_wrong:,} of the {total} {_are(n_wrong)} wrong."]
        return [disputes, "How many are wrong is not known."]

    @property
    def certainty(self) -> str:
        if self.is_complete:
            return "Every label has been checked."
        return " ".join(filter(None, [self._grounds(), self._unsure()]))

    @property
    def next_step(self) -> str:
        n_left = self.n_labels - self.n_checked - self.n_unsure
        if self.is_complete:
            return "No label is left to check."
        if self.has_giveaway:
            return "Have the audit run again without the column that repeats the label."
        if self.is_new_batch:
            if not self.n_flagged:
                return "No label is disputed, but some may be wrong. The most doubtful are below."
            return "Look at the disputed rows below. A disputed label may be right."
        unclear = f"the {counted(self.n_unsure, 'row')} without a clear answer"
        if not n_left:
            return f"No row is left to ask about. Only a ruling can settle {unclear}."
        if self.width is None:
            return "The range is narrow already. Checking more rows would mend more labels."
        if rounded(self.n_needed) >= n_left or self.n_needed == n_left:
            settled = f"all but {unclear}" if self.n_unsure else "how many are wrong"
            return f"Checking the {counted(n_left, 'unchecked row')} would settle {settled}."
        points = counted(round(50 * self.width), "percentage point")
        rows = counted(rounded(self.n_needed), "more row" if self.n_checked else "row")
        return f"Checking about {rows} would give the share of wrong labels to within {points}."

    @property
    def flags_explained(self) -> str:
        """Why the labels that are disputed are not as many as those said to be wrong."""
        if self.is_guessing or self.is_complete:
            return ""
        if self.rate is None:
            is_short = self.n_at_least > self.n_flagged + self.n_corrected
            return (
                "Fewer are disputed, since the model cannot tell which rows hold the rest."
                * is_short
            )
        if self.n_flagged + self.n_corrected < self._n_estimated:
            return "Fewer are disputed, since some wrong labels look right to the model."
        return "A label that is still disputed may be right." * (self.n_flagged > 0)

    @property
    def _n_estimated(self) -> int:
        return min(max(rounded((self.rate or 0) * self.n_labels), self.n_corrected), self.n_labels)

    def _grounds(self) -> str:
        checked = (
            f"{counted(self.n_checked, 'checked row')}, of which {self.n_corrected:,} had a wrong "
            "label"
        )
        if self.is_one_sided:
            return f"The {checked}, cannot stand for the others, so there is no estimate."
        if self.rate is not None:
            parts = [
                self._span(),
                f"It rests on {checked}",
                self._why_the_sample_differs(self.rate),
            ]
            return ". ".join(filter(None, parts)) + "."
        if self.n_checked:
            return f"This table has {checked}. It lacks the audit's estimate for the other rows."
        if self.is_blind:
            return "Only checking rows can tell how many are wrong."
        if self.is_new_batch:
            return self._comparison()
        if self.is_measurement:
            return (
                "Only checking rows can tell, since neither a steady bias nor a small error shows "
                "in the data. A disputed label may be right."
            )
        if span := self._span():
            assumption = (
                "the annotators do not share their errors. One that they share passes for right"
                if self.has_several_answers
                else "errors are as likely on easy rows as on hard ones. People err most on hard "
                "rows, and then many more may be wrong"
            )
            return f"{span}, if {assumption}. Only checking rows can tell."
        either = "A disputed label may be right, and an undisputed one wrong."
        if self.n_at_least:
            return (
                "That minimum comes from how often labels go against the clearest rows. Many "
                f"more may be wrong, and only checking rows can tell. {either}"
            )
        if self.low is None:
            return f"Only checking rows can tell. {either}"
        return (
            "The data alone set no minimum, yet many may be wrong: only checking rows can tell. "
            f"{either}"
        )

    def _comparison(self) -> str:
        if self.agreement is None:
            more = "clearly more" if self.is_worse else "not clearly more"
            shares = f"The disputed values, or those outside their range, are {more} common here."
        else:
            observed, expected = map(percent, self.agreement)
            shares = (
                f"The model predicts {observed} of them, where labels like the audited ones would "
                f"give {expected}."
            )
        if self.is_worse:
            return f"{shares} Rows that are harder, or of another kind, can cause that too."
        is_small = self.n_labels < _SMALL_BATCH
        return shares + " Among so few labels, only a large fall would show." * is_small

    def _why_the_sample_differs(self, rate: float) -> str:
        share = self.n_corrected / self.n_checked
        if abs(share - rate) < 0.01:
            return ""
        if share > rate:
            return "Doubtful rows were checked more often, and the estimate allows for that"
        return "The estimate is higher, since it allows for which rows were checked"

    def _unsure(self) -> str:
        if not self.n_unsure:
            return ""
        how = "with conflicting or unsure answers" if self.has_conflicts else "answered “not sure”"
        rows = f"{counted(self.n_unsure, 'row')} {how}"
        return f"The {rows} {_are(self.n_unsure)} not counted as checked."

    def _span(self) -> str:
        if self.low is None or self.high is None:
            return ""
        return f"The 95% range is {percent(self.low)} to {percent(self.high)}"


def estimate(issues: pd.DataFrame) -> Estimate:
    quality = issues["label_quality"].dropna()
    has_label = issues["label_quality"].notna().to_numpy()
    is_checked, is_issue = is_verified(issues) & has_label, issues["is_issue"].to_numpy(dtype=bool)
    is_one_sided = bool(is_checked.any()) and has_caveat(issues, "one_sided_review")
    # pandas hands attrs on to a part of the table, of which the audit's figures are not true.
    totals = {} if is_part(issues) else issues.attrs
    rate = totals.get("noise_rate") if is_checked.any() and not is_one_sided else None
    low, high = totals.get("noise_rate_interval") or (None, None)
    is_new_batch = "agreement" in totals
    if is_measurement(issues):
        is_new_batch = "noise_rate" in totals and low is None
        if rate is None:  # true zeros can pass for a code, so even the low end is no proof
            low = high = None
    is_blind = is_guessing(issues) and rate is None
    # An interval that leaves out only the labels known to be right has no upper bound of its own.
    if is_one_sided or (rate is None and (high or 0) > quality.lt(1).mean() - _ROUNDING):
        high = None
    reached = 1 if rate is None or low is None or high is None else high - low
    width = next((each for each in _WIDTHS if _NEARLY * each < reached), None)
    return Estimate(
        n_labels=len(quality),
        n_unlabelled=int(np.sum(~has_label & ~is_verified(issues))),
        n_flagged=int(np.sum(is_issue & ~is_checked)),
        n_checked=int(is_checked.sum()),
        n_corrected=int(np.sum(is_issue & is_checked)),
        n_unsure=int(np.sum(is_unsure(issues) & has_label & ~is_checked)),
        has_conflicts=bool(totals.get("has_conflicts")),
        rate=rate,
        low=None if is_blind else low,
        high=None if is_blind else high,
        has_several_answers=share_with_several_answers(issues) > 0,
        is_blind=is_blind,
        is_guessing=is_guessing(issues),
        has_giveaway=has_caveat(issues, "giveaway"),
        is_one_sided=is_one_sided,
        width=width,
        n_needed=rows_needed(issues, width) if width else 0,
        agreement=totals.get("agreement"),
        is_worse=has_caveat(issues, "worse_batch"),
        is_new_batch=is_new_batch,
        is_measurement=is_measurement(issues),
    )


def _are(count: int) -> str:
    return "is" if count == 1 else "are"
