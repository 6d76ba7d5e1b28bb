"""An audit's caveats, in words for a reader who does not program."""

from collections.abc import Mapping

import pandas as pd

from skepd.review._format import as_text
from skepd.review._issues import is_guessing
from skepd.review._page._names import listed
from skepd.review._values import is_measurement

_MOST_NAMED = 10
_FINDINGS = {
    "chance_level": "The model predicts the labels no better than guessing, so {outcome}.",
    "giveaway": "One column all but repeats the label, so the model agrees with wrong labels too, "
    "and {outcome}.",
    "class_overlap": "The classes are hard to tell apart in these data, so the model also "
    "disputes right labels on hard rows.",
    "unjudged_classes": "The model cannot tell {classes} from other classes, so it disputes no "
    "row with such a label, right or wrong.",
    "one_sided_review": "The checked rows {lacking}are all corrections or "
    "all confirmations, so they say little about the other rows.",
    "steady_bias": "Most checked values were off in a steady way, as from a wrong unit or a badly "
    "set device. So nearly every label is disputed, and the expected ranges follow the answers.",
    "few_checked_rows": "The range now rests on the checked rows alone. They are few, so it is "
    "wide.",
    "unchecked_band": "Many rows are unlike any that was checked, as when only the most doubtful "
    "were checked or rows were added since. Any of them may be wrong, so the range is wide.",
    "trusted_rows": "Some rows were marked as trusted, and few errors show in the rest. If the "
    "trusted rows were corrected earlier, the rest look cleaner than they are.",
    "worse_batch": "These labels agree with the model clearly less often than those that it "
    "learned from. Either they are worse, or the rows are of another kind.",
}
_ON_THE_PAGE = {
    "chance_level": "Ask whoever ran the audit whether the data hold what the labels were based "
    "on, and enough rows.",
    "giveaway": "Whoever ran the audit was told which column it is.",
    "unjudged_classes": "Look for a typo or a frequent mix-up, or check those rows yourself.",
    "one_sided_review": "Answer every row of the next batch, also where the label is right.",
}


def caveats_in_words(issues: pd.DataFrame, advice: Mapping[str, str] = _ON_THE_PAGE) -> list[str]:
    """What each caveat means, and then what ``advice`` says that its reader can do about it."""
    names = [as_text(name) for name in issues.attrs.get("unjudged_classes", ())]
    facts = {
        "classes": listed(names, _MOST_NAMED) or "some classes",
        "lacking": "" if is_measurement(issues) else "leave out a common class, or ",
        "outcome": "its doubts and suggestions mean nothing"
        if is_guessing(issues)
        else "the findings rest on the annotators' answers alone",
    }
    return [
        f"{_FINDINGS[code].format(**facts)} {advice.get(code, '')}".strip()
        for code in _FINDINGS
        if code in issues.attrs.get("caveats", ())
    ]
