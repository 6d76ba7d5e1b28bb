"""Settings that expect every class, for a model whose rows lack one."""

from dataclasses import replace
from typing import Any

import numpy as np

from skepd._data._evidence import TrainingSet
from skepd._learners._numbering import gets_numbers
from skepd._learners._parts import parts, sklearn_family

# Enough for each fold of a search or a calibration around the model.
_PLACEHOLDERS = 5
# These number the classes that they find before any weight is looked up.
_NUMBERING = (
    *("HistGradientBoostingClassifier", "VotingClassifier", "StackingClassifier"),
    "BaggingClassifier",
)


def present_classes(data: TrainingSet) -> np.ndarray:
    return np.empty(0, int) if data.is_numeric else np.flatnonzero(np.bincount(data.labels))


def with_placeholders(data: TrainingSet) -> TrainingSet:
    """Rows of weight zero for each absent class, so that the model counts it and learns nothing."""
    absent = np.delete(np.arange(len(data.classes)), present_classes(data)).repeat(_PLACEHOLDERS)
    weights = np.ones(len(data)) if data.weights is None else data.weights
    copied = np.arange(len(absent)) * len(data) // len(absent)
    return replace(
        data.take(np.append(np.arange(len(data)), copied)),
        labels=np.append(data.labels, absent),
        weights=np.append(weights, np.zeros(len(absent))),
    )


def present_class_settings(model: Any, data: TrainingSet) -> dict[str, Any]:
    """The parameters with an entry for each class, without those that these rows lack."""
    present = present_classes(data)
    if len(present) == len(data.classes):
        return {}
    changes: dict[str, Any] = {}
    # The key of each class that is present, and the one under which it will be looked up.
    labels = {label: label for label in data.classes[present].tolist()}
    places = {number: place for place, number in enumerate(present.tolist())}
    found, numbers = parts(model), range(len(data.classes))
    numbering = tuple(prefix for prefix in found if sklearn_family(found[prefix], *_NUMBERING))
    if gets_numbers(model):  # and so does all that is inside it
        numbering = ("",)
    for prefix, part in found.items():
        for name, value in part.get_params(deep=False).items():
            if name in ("class_weight", "sampling_strategy") and isinstance(value, dict):
                is_numbered = prefix.startswith(numbering) and set(value) <= set(numbers)
                keys = places if is_numbered else labels
                changes[prefix + name] = {keys[key]: value[key] for key in value if key in keys}
            elif name in ("priors", "class_prior") and np.shape(value) == data.classes.shape:
                priors = np.asarray(value, dtype=float)[present]
                changes[prefix + name] = priors / priors.sum()
        if sklearn_family(part, "LinearDiscriminantAnalysis") and part.n_components is not None:
            changes[f"{prefix}n_components"] = min(part.n_components, max(len(present) - 1, 1))
    return changes
