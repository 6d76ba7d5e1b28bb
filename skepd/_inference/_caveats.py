"""Warnings for results that would otherwise look more certain than they are."""

from skepd._inference._infer import Inference
from skepd._inference._reviewed import is_one_sided
from skepd._warnings import warn
from skepd.exceptions import (
    ChanceLevelWarning,
    ClassOverlapWarning,
    RareClassWarning,
    ReviewWarning,
)

# Overlap is worth a warning if it leaves this share of the labels in doubt.
_NOTABLE_DOUBT = 0.1


def warn_of_caveats(inference: Inference) -> None:
    model, verdict, data = inference.noise_model, inference.verdict, inference.evidence
    if model.is_at_chance:
        outcome = "rest on the answers alone" if inference.is_crowd else "mean nothing"
        warn(
            "The members predicted held-out labels no better than chance, so the label issues and "
            f"the noise estimates {outcome}. Check that X and y are in the same order, that "
            "there are enough rows, and that the base estimator can learn from X.",
            ChanceLevelWarning,
        )
        return
    if len(verdict.unrecognised):
        warn(
            f"The labels of the classes {data.classes[verdict.unrecognised[:10]].tolist()} "
            "could not be checked, because no member recognised those classes. Their rows are kept "
            "and not flagged, with a label quality of 0.5. Check them for typos, or add rows.",
            RareClassWarning,
        )
    looks_clean = model.rate.median == 0 or model.corrected > verdict.noise_rate
    # Checked rows, or annotators who check each other, measure the noise without the features.
    is_measured = inference.is_crowd or data.is_verified.any()
    if looks_clean and 0 < data.is_trusted.mean() < 1 and not is_measured:
        warn(
            "Few errors show beside the trusted rows. If those were corrected in a review, it took "
            "the errors that were easiest to see, and the rest look cleaner than they are. Keep "
            "the original labels in y, and pass the reviewer's answers as verified.",
            ReviewWarning,
        )
    if is_one_sided(data):
        warn(
            "The answers in verified lack a common class, or are all corrections, so they settle "
            "their own rows but teach nothing about the others. Include the rows that were "
            "confirmed, and have some rows checked at random.",
            ReviewWarning,
        )
    if model.confident_disagreement - model.rate.low > _NOTABLE_DOUBT and not is_measured:
        warn(
            "The classes overlap in X, as the members see it, and overlap cannot be told from "
            f"wrong labels: from {model.rate.low:.0%} to {model.rate.high:.0%} may be wrong. Few "
            "flags do not mean clean labels. Have skepd.review.next_rows checked, and pass the "
            "answers as verified.",
            ClassOverlapWarning,
        )
