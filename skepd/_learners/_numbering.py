"""XGBoost takes only the labels 0, 1, 2..., so the estimators around it see those too."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.metrics import get_scorer

from skepd._compat import positive_label
from skepd._learners._parts import is_from, parts, receiver_of_labels


def gets_numbers(estimator: Any) -> bool:
    return is_from(receiver_of_labels(estimator), "xgboost") and not is_regressor(estimator)


def with_numbered_validation(fit_params: dict[str, Any], classes: np.ndarray) -> dict[str, Any]:
    """The validation labels have to be numbered as y is."""
    return fit_params | {
        name: [(X, _numbered(y, classes)) for X, y in sets]
        for name, sets in fit_params.items()
        if name.rpartition("__")[2] == "eval_set" and sets
    }


def _numbered(y: Any, classes: np.ndarray) -> np.ndarray:
    if not np.isin(y, classes).all():
        raise ValueError(
            f"The labels in eval_set must be among those that the model trains on, "
            f"{classes.tolist()}. Give them as they are in y."
        )
    return np.searchsorted(classes, y)


def check_named_classes(estimator: Any, classes: np.ndarray) -> None:
    """A setting that names a class would come to mean another one, or none."""
    changed = [label for number, label in enumerate(classes.tolist()) if label != number]
    for name, label in _named_classes(estimator, is_binary=len(classes) == 2):
        if label in changed:
            raise ValueError(
                f"{type(estimator).__name__}'s {name} refers to the class {label!r}, but the "
                "XGBoost model inside it takes only the labels 0, 1, 2... Number y from 0 with a "
                f"LabelEncoder, and use those numbers in {name}."
            )


def _named_classes(estimator: Any, is_binary: bool) -> Iterator[tuple[str, Any]]:
    for prefix, part in parts(estimator).items():
        for name, value in part.get_params(deep=False).items():
            if name in ("class_weight", "sampling_strategy") and isinstance(value, dict):
                yield from ((prefix + name, label) for label in value)
            elif name == "pos_label":
                yield prefix + name, value
            elif name == "scoring" and is_binary:
                yield from ((prefix + name, positive_label(each)) for each in _scorers(value))


def _scorers(scoring: Any) -> list[Any]:
    if isinstance(scoring, dict):
        scoring = list(scoring.values())
    several = scoring if isinstance(scoring, list | tuple | set) else [scoring]
    return [get_scorer(each) for each in several]
