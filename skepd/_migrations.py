"""An EPDClassifier's pickled state, brought from an earlier release's form to today's."""

from typing import Any

import numpy as np

from skepd._data._issues import likeliest_other
from skepd._data._labels import top_class
from skepd._inference._new_rows import count_by_prediction

# 0.2.0 kept its caveats as the text of their warnings.
_CAVEATS = {
    "no better than chance": "chance_level",
    "could not be checked": "unjudged_classes",
    "beside the trusted rows": "trusted_rows",
    "The answers in verified lack": "one_sided_review",
    "The classes overlap": "class_overlap",
}


def migrated(state: dict[str, Any]) -> dict[str, Any]:
    # Before this parameter, all noise was taken to be random.
    state = {"noise_model": "random"} | state
    if "_label_quality" in state and "_unrecognised" not in state:
        _from_first_release(state)
    if "_label_quality" in state:
        _from_second_release(state)
    return state


def _from_first_release(state: dict[str, Any]) -> None:
    labels, quality = state["_given_labels"], state["_label_quality"]
    # The rows of an unrecognised class have a quality of 0.5, or of 1 if they are trusted.
    judged = labels[~np.isin(quality, (0.5, 1))]
    state["_unrecognised"] = np.setdiff1d(labels[quality == 0.5], judged)
    state["n_members_"] = state["n_members"]


def _from_second_release(state: dict[str, Any]) -> None:
    given, suggested, quality = map(
        state.pop, ("_given_labels", "_suggested_labels", "_label_quality")
    )
    votes, has_label = state["evaluation_proba_"], ~np.isnan(quality)
    proba = np.where(quality[:, None] == 1, votes, state.get("label_proba_", votes))
    is_kept = has_label & (suggested == given)
    is_trained_on = state["sample_weight_"] > 0
    corrected = np.where(is_trained_on, top_class(state["targets_"], given), given)
    messages = state.pop("_caveats", ())
    codes = {text: _CAVEATS[words] for text in messages for words in _CAVEATS if words in text}
    state["caveats_"] = tuple(codes.values())
    state["_warnings"] = tuple(text for text in messages if text not in codes)
    state["_audit"] = {
        "classes": state["classes_"],
        "given": given,
        "suggested": suggested,
        "alternative": np.where(is_kept, likeliest_other(proba, given, has_label), suggested),
        "corrected": np.where(has_label, corrected, suggested),
        "quality": quality,
        "transition": state["noise_transition_"],
        "noise_rate": state["noise_rate_"],
        "interval": state.get("noise_rate_interval_"),
        "caveats": state["caveats_"],
        "unjudged": state.pop("_unrecognised"),
        "more_columns": state.pop("_extra_columns", {}),
        "annotators": state.pop("_annotators", None),
    }
    state["_for_new_rows"] = {
        "matrix": state["noise_transition_"],
        "calibration": np.zeros(len(state["classes_"]) + 1),
        "held_out_counts": count_by_prediction(votes[has_label], given[has_label]),
    }
