"""Reading a fitted model's outputs, of which nothing is taken on trust."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import is_regressor

from skepd._data._labels import places_among
from skepd._learners._base import OutputError, as_column, check_proba, spread_columns
from skepd._learners._boosters import scores_each_class_alone
from skepd._learners._numbering import gets_numbers

# Room for probabilities that were rounded, or computed in half precision.
_SUM_TOLERANCE = 0.025
_FIX = (
    "Use a loss that gives probabilities, or a subclass whose predict_proba converts its scores, "
    "as scipy.special.softmax does."
)


def held_out_scores(model: Any, X: Any) -> np.ndarray:
    """Probabilities in the order of model.classes_, or the nearest thing that the model has."""
    if is_regressor(model):
        return model.predict(X)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    if hasattr(model, "decision_function") and not _compares_pairs(model):
        margins = np.asarray(model.decision_function(X))
        if margins.shape[1:] in ((), (1,)):
            margins = np.column_stack([-margins, margins]) / 2
        return softmax(margins, axis=1)
    return np.eye(len(model.classes_))[predicted_columns(model, model.predict(X))]


def _compares_pairs(model: Any) -> bool:
    """Whether its decision values are for pairs of classes, of which three classes have three."""
    params = getattr(model, "best_estimator_", model).get_params()
    return any(key.endswith("decision_function_shape") and params[key] == "ovo" for key in params)


def output_classes(model: Any, classes: np.ndarray, trained_on: np.ndarray) -> np.ndarray:
    """The class of each of the model's columns, or -1 for one that y lacks.

    ``trained_on`` are the ascending numbers of the classes that its rows had.
    """
    # The numbers that XGBoost got must not be matched to labels such as "2" and "10".
    if getattr(model, "classes_", None) is None or gets_numbers(model):
        return trained_on
    own = np.asarray(model.classes_)
    for kind in (object, str):
        places = places_among(classes.astype(kind), own.astype(kind))
        if set(trained_on.tolist()) <= set(places.tolist()):
            _check_digits(model, own, places, trained_on)
            return places
    if len(np.unique(own)) != len(own) or len(own) != len(trained_on):
        raise OutputError(
            f"{type(model).__name__} was trained on the classes "
            f"{classes[trained_on][:20].tolist()}, but its classes_ is {own[:20].tolist()}. It "
            "must name the class of each column of the model's output."
        )
    # It numbers the classes, or was given their numbers.
    return trained_on[np.argsort(np.argsort(own))]


def _check_digits(model: Any, own: np.ndarray, places: np.ndarray, trained_on: np.ndarray) -> None:
    """A classes_ of 0, 1, 2... may be labels read as numbers, or their places in sorted order."""
    is_numbered = own.tolist() == list(range(len(trained_on)))
    if is_numbered and not np.array_equal(places, trained_on):
        raise OutputError(
            f"The labels are digits stored as text, but the classes_ of {type(model).__name__} "
            "are numbers, so its 2 may be the label '2' or the third in sorted order, '10'. "
            "Give y as numbers."
        )


def predicted_columns(model: Any, predictions: Any) -> np.ndarray:
    """Where each predicted label stands in model.classes_."""
    own, labels = np.asarray(model.classes_), np.ravel(predictions)
    order = np.argsort(own)
    places = order[np.searchsorted(own[order], labels).clip(max=len(own) - 1)]
    if (is_unknown := own[places] != labels).any():
        raise ValueError(
            f"{type(model).__name__} predicted {labels[is_unknown][:1].tolist()[0]!r}, which is "
            f"not in its classes_, {own[:20].tolist()}. Set it to give every row one of those."
        )
    return places


def aligned_proba(model: Any, output: Any, columns: np.ndarray, n_classes: int) -> np.ndarray:
    """The output of predict_proba, with a column for each of y's classes, in their order."""
    proba = np.asarray(output)
    if proba.shape[1:] == (n_classes,) != columns.shape and _is_indexed_by_label(model, columns):
        return proba
    if proba.shape[1:] != columns.shape:
        raise OutputError(
            f"predict_proba of {type(model).__name__} must give a column of probabilities for each "
            f"of its {len(columns)} classes_, but gave shape {proba.shape}. {_FIX}"
        )
    proba = spread_columns(proba, columns, n_classes)
    return proba / proba.sum(axis=1, keepdims=True) if columns.min() < 0 else proba


def _is_indexed_by_label(model: Any, columns: np.ndarray) -> bool:
    """A net keeps the column of a class that its rows lacked, though classes_ leaves it out."""
    return np.asarray(getattr(model, "classes_", ())).tolist() == columns.tolist()


def member_proba(
    model: Any, output: Any, columns: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    if is_regressor(model):
        return as_column(model, output, shape[0])
    proba = aligned_proba(model, output, columns, shape[1])
    if len(proba) != shape[0]:
        raise OutputError(
            f"{type(model).__name__} gave {len(proba)} predictions for {shape[0]} rows. It must "
            "give one for each row, in their order."
        )
    return as_proba(model, proba)


def as_proba(model: Any, proba: np.ndarray) -> np.ndarray:
    """Refuse scores that are no probabilities."""
    proba = proba if proba.dtype.kind == "f" else proba.astype(float)
    sums = proba @ np.ones(proba.shape[1], proba.dtype)
    if proba.min() >= 0 and np.abs(sums - 1).max() <= _SUM_TOLERANCE:
        return proba
    check_proba(proba)
    name = f"predict_proba of {type(model).__name__}"
    if proba.min() < -1e-6 or proba.max() > 1 + _SUM_TOLERANCE:
        raise OutputError(
            f"{name} gave values from {proba.min():.3g} to {proba.max():.3g}, which are margins or "
            f"other scores, and not probabilities. {_FIX}"
        )
    worst = sums[np.abs(sums - 1).argmax()]
    if abs(worst - 1) > _SUM_TOLERANCE and not scores_each_class_alone(model):
        raise OutputError(
            f"{name} gave a row that sums to {worst:.3g}, but probabilities sum to 1. {_FIX}"
        )
    return proba.clip(0) / sums[:, None]
