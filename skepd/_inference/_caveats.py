"""Why a result may be less certain than it looks: short codes, and the warnings that word them."""

import numpy as np

from skepd._data._issues import Audit
from skepd._inference._infer import Inference
from skepd._sampling._sample import LEAST_ANSWERS, NOTABLY_OPEN
from skepd._warnings import warn
from skepd.exceptions import (
    ChanceLevelWarning,
    ClassOverlapWarning,
    RareClassWarning,
    ReviewWarning,
)

# Overlap gets a caveat if it leaves this share of the labels unexplained.
_NOTABLE_OVERLAP = 0.1
# An interval of this width, from fewer checked rows than this, is explained.
_WIDE, _FEW_ROWS = 0.2, 40
_WARNINGS: dict[str, tuple[type[Warning], str]] = {
    "chance_level": (
        ChanceLevelWarning,
        "The members predicted held-out labels no better than chance, so the label issues and the "
        "noise estimates {outcome}. Check that X and y are in the same order, that there are "
        "enough rows, and that the base estimator can learn from X.",
    ),
    "unjudged_classes": (
        RareClassWarning,
        "The labels of the classes {classes} could not be checked, because the members cannot "
        "tell those classes from others. Their rows are kept and not flagged, with a label quality "
        "of 0.5. Look for typos and for classes that are often mixed up. Add rows, or have "
        "skepd.review.next_rows checked.",
    ),
    "trusted_rows": (
        ReviewWarning,
        "Few errors show beside the trusted rows. If those were corrected in a review, it took the "
        "errors that were easiest to see, and the rest look cleaner than they are. Keep the "
        "original labels in y, and pass the reviewer's answers as verified.",
    ),
    "one_sided_review": (
        ReviewWarning,
        "The answers in verified lack a common class, are all corrections, or are all "
        "confirmations though errors show elsewhere. So they settle their own rows but teach "
        "nothing about the others. Pass every answer to a batch of next_rows, with the original "
        "labels in y. Rows that were corrected in y go in trusted instead.",
    ),
    "few_checked_rows": (
        ReviewWarning,
        "The interval of the noise rate now rests on the checked rows alone, and assumes nothing "
        "of how errors arise. They are few, so it is wide, and may be wider than without them. "
        "skepd.review.rows_needed says how many more would narrow it.",
    ),
    "unchecked_band": (
        ReviewWarning,
        "No checked row is like {open_share:.0%} of the rows, as when only the most doubtful were "
        "checked, or rows were added since. Any of those may be wrong, which widens the interval "
        "of the noise rate. Have a batch of skepd.review.next_rows checked.",
    ),
    "class_overlap": (
        ClassOverlapWarning,
        "The classes overlap in X, and overlap cannot be told from wrong labels. A flag may be a "
        "hard row, and few flags do not mean clean labels. Have skepd.review.next_rows checked, "
        "and pass the answers as verified.",
    ),
}


def find_caveats(inference: Inference) -> tuple[str, ...]:
    model, data = inference.noise_model, inference.evidence
    if model.is_at_chance:
        return ("chance_level",)
    # Checked rows, or annotators who check each other, measure the noise without the features.
    is_measured = inference.is_crowd or inference.is_reviewed or model.is_known
    is_clean = model.supported_rate == 0
    is_open = (
        inference.posterior.open_share > NOTABLY_OPEN and len(data.checked_rows) >= LEAST_ANSWERS
    )
    applies = {
        "unjudged_classes": len(inference.posterior.unjudged) > 0,
        "trusted_rows": not is_measured and is_clean and 0 < data.is_trusted.mean() < 1,
        "one_sided_review": len(data.checked_rows) > 0 and not inference.is_reviewed,
        "few_checked_rows": inference.is_reviewed and not is_open and _are_few(inference),
        "unchecked_band": is_open,
        "class_overlap": not is_measured and model.unexplained > _NOTABLE_OVERLAP,
    }
    return tuple(code for code in applies if applies[code])


def _are_few(inference: Inference) -> bool:
    """Too few for their number, or to match the interval that assumptions gave without them."""
    now, before = (
        np.ptp(each.interval or 0) for each in (inference.posterior, inference.unreviewed)
    )
    return bool(now > _WIDE and (len(inference.evidence.checked_rows) < _FEW_ROWS or now > before))


def warn_of_caveats(audit: Audit, inference: Inference) -> None:
    facts = {
        "outcome": "rest on the answers alone" if inference.is_crowd else "mean nothing",
        "open_share": inference.posterior.open_share,
        "classes": audit.classes[audit.unjudged[:10]].tolist(),
    }
    for category, message in map(_WARNINGS.__getitem__, audit.caveats):
        warn(message.format(**facts), category, is_noted=False)
