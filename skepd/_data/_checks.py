"""From the user's arguments to checked records, before any training starts."""

import numbers
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skepd._data._evidence import Evidence, TrainingSet
from skepd._data._given import check_given, labelled
from skepd._data._identity import (
    index_for_answers,
    row_index,
    warn_of_other_order,
    warn_of_other_rows,
)
from skepd._data._labels import encode_as, encode_column, one_per_row
from skepd._data._rows import as_indexable, count_rows, has_columns, is_torch_dataset
from skepd._data._verified import with_answers

# The per-row arguments of check_given. The others are check_evidence's.
FORMS = ("annotators", "annotations", "given_proba")


def check_training_set(
    X: Any, y: Any, params: dict[str, Any], marker: Any = None, **columns: Any
) -> TrainingSet:
    """``columns`` are the per-row arguments of ``check_given`` and ``check_evidence``."""
    forms = {name: columns.pop(name, None) for name in FORMS}
    tables = forms["annotations"], forms["given_proba"]
    index = index_for_answers(columns.get("verified"), X, y, *tables)
    X = check_features(X)
    if y is None and forms["annotations"] is None and forms["given_proba"] is None:
        y = own_labels(X)
    check_trust_has_labels(y, forms["annotations"], columns.get("trusted"))
    given = check_given(y, count_rows(X), marker, **forms)
    evidence = check_evidence(given, index, marker, **columns)
    return TrainingSet(X=X, params=params, **vars(evidence))


def check_features(X: Any) -> Any:
    X = as_indexable(X)
    if has_columns(X):
        validate_data(BaseEstimator(), X, skip_check_array=True)
    return X


def check_new_labels(X: Any, y: Any, classes: np.ndarray, marker: Any) -> Evidence:
    """The labels of rows that arrive after a fit, which may all be of one class."""
    y, n_rows = own_labels(X) if y is None else y, count_rows(as_indexable(X))
    return labelled(encode_as(classes, y, n_rows, "the model was not fitted on", marker), classes)


def own_labels(X: Any) -> list[Any] | None:
    """The labels that a torch Dataset holds."""
    if not is_torch_dataset(X):
        return None
    return [np.asarray(X[row][1]).item() for row in range(len(X))]


def check_evidence(
    given: Evidence,
    index: pd.Index | None,
    marker: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    trusted: Any = None,
    verified: Any = None,
) -> Evidence:
    given = with_weights_and_groups(given, sample_weight, groups)
    used = given.labels[given.is_used]
    if used.min() == used.max() and given.given_proba is None:
        among = "" if sample_weight is None else " among the rows with a weight above zero"
        source = "y has" if given.annotations is None else "The rows' labels have"
        raise ValueError(
            f"{source} only one class{among} ({given.classes[used[:1]].tolist()[0]!r}); "
            "a classifier needs at least two."
        )
    return replace(
        given if verified is None else with_answers(given, verified, index, marker),
        trusted=None if trusted is None else _check_trusted(trusted, len(given)) & given.has_label,
    )


def with_weights_and_groups(given: Evidence, sample_weight: Any, groups: Any) -> Evidence:
    given = replace(
        given,
        weights=None if sample_weight is None else check_weights(sample_weight, len(given)),
        groups=None if groups is None else encode_column("groups", groups, len(given))[0],
    )
    if not given.is_used.any():
        raise ValueError("No row has both a label and a weight above zero. Give some rows both.")
    return given


def check_trust_has_labels(y: Any, annotations: Any, trusted: Any) -> None:
    if y is None and annotations is not None and trusted is not None:
        raise ValueError(
            "trusted marks the labels in y that are right, but y is None. Pass the right labels of "
            "those rows as verified."
        )


def check_order(n_rows: int, **inputs: Any) -> pd.Index | None:
    """The index of the first input, or else of the labels. Warns of others in another order."""
    owner, other, *_ = inputs
    index = row_index(*map(inputs.get, (owner, other, "annotations", "given_proba")))
    if isinstance(inputs.get("verified"), pd.DataFrame):
        del inputs["verified"]  # batches are always joined by their index
    if index is None:
        # These often come from a sorted table of issues, whose index counts the rows.
        reviewed = {name: inputs.get(name) for name in ("trusted", "verified")}
        warn_of_other_order(pd.RangeIndex(n_rows), owner, **reviewed)
    else:
        if not isinstance(row_index(inputs.get("verified")), pd.RangeIndex):
            inputs.pop("verified", None)  # it has been joined by its index
        warn_of_other_order(index, owner, **inputs)
        warn_of_other_rows(index, owner, **{name: inputs.get(name) for name in FORMS})
    return index


def _check_trusted(trusted: Any, n_rows: int) -> np.ndarray:
    mask = one_per_row("trusted", trusted, n_rows)
    if pd.isna(mask).any() or not np.isin(mask, (0, 1)).all():
        raise ValueError(
            "trusted must be a boolean mask with True or False for every row, not row numbers "
            "and with no missing values."
        )
    return mask.astype(bool)


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = one_per_row("sample_weight", sample_weight, n_rows).astype(float)
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights
