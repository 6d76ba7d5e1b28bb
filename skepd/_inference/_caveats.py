"""Why a result may be less certain than it looks: short codes, and the warnings that word them."""

from skepd._data._issues import Audit
from skepd._inference._infer import Inference
from skepd._warnings import warn
from skepd.exceptions import (
    ChanceLevelWarning,
    ClassOverlapWarning,
    RareClassWarning,
    ReviewWarning,
)

# Overlap is worth a caveat if it leaves this share of the labels in doubt.
_NOTABLE_DOUBT = 0.1
_WARNINGS: dict[str, tuple[type[Warning], str]] = {
    "chance_level": (
        ChanceLevelWarning,
        "The members predicted held-out labels no better than chance, so the label issues and the "
        "noise estimates {outcome}. Check that X and y are in the same order, that there are "
        "enough rows, and that the base estimator can learn from X.",
    ),
    "unjudged_classes": (
        RareClassWarning,
        "The labels of the classes {classes} could not be checked, because no member recognised "
        "those classes. Their rows are kept and not flagged, with a label quality of 0.5. Check "
        "them for typos, or add rows.",
    ),
    "trusted_rows": (
        ReviewWarning,
        "Few errors show beside the trusted rows. If those were corrected in a review, it took the "
        "errors that were easiest to see, and the rest look cleaner than they are. Keep the "
        "original labels in y, and pass the reviewer's answers as verified.",
    ),
    "one_sided_review": (
        ReviewWarning,
        "The answers in verified lack a common class, or are all corrections, so they settle their "
        "own rows but teach nothing about the others. Include the rows that were confirmed, and "
        "have some rows checked at random.",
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
    is_measured = inference.is_crowd or data.is_verified.any() or model.is_known
    is_clean = model.supported_rate == 0
    applies = {
        "unjudged_classes": len(inference.verdict.unrecognised) > 0,
        "trusted_rows": not is_measured and is_clean and 0 < data.is_trusted.mean() < 1,
        "one_sided_review": len(data.checked_rows) > 0 and not inference.is_reviewed,
        "class_overlap": not is_measured and model.unexplained > _NOTABLE_DOUBT,
    }
    return tuple(code for code in applies if applies[code])


def warn_of_caveats(audit: Audit, is_crowd: bool) -> None:
    facts = {
        "outcome": "rest on the answers alone" if is_crowd else "mean nothing",
        "classes": audit.classes[audit.unjudged[:10]].tolist(),
    }
    for category, message in map(_WARNINGS.__getitem__, audit.caveats):
        warn(message.format(**facts), category, is_noted=False)
