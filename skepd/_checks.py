"""Everything that can be refused before training starts."""

import numbers
import os
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_memory, column_or_1d, validate_data

from skepd._data._issues import row_index
from skepd._data._rows import TrainingSet, as_indexable, count_rows, is_torch_dataset
from skepd._ensemble._holdout import members_per_partition
from skepd._learners import Learner
from skepd._training._targets import RULES


def check_settings(epd: Any) -> None:
    if not _is_count(epd.n_members):
        raise ValueError(f"n_members must be a positive integer; got {epd.n_members!r}.")
    if not isinstance(epd.eval_fraction, numbers.Real) or not 0 < float(epd.eval_fraction) < 1:
        raise ValueError(
            f"eval_fraction must be a number above 0 and below 1; got {epd.eval_fraction!r}."
        )
    needed = members_per_partition(float(epd.eval_fraction))
    if epd.n_members < needed:
        raise ValueError(
            f"With eval_fraction={epd.eval_fraction:.3g}, every row gets a vote only from "
            f"{needed} members on; got n_members={epd.n_members}. Set n_members to at least "
            f"{needed}."
        )
    if not _is_count(epd.member_epochs) and not _is_one_of(epd.member_epochs, "auto", "entropy"):
        raise ValueError(
            "member_epochs must be 'auto', 'entropy' or a positive integer; "
            f"got {epd.member_epochs!r}."
        )
    if _is_one_of(epd.member_epochs, "entropy") and epd.n_members < 2 * needed:
        raise ValueError(
            "member_epochs='entropy' needs at least two votes on each row, so set n_members to "
            f"at least {2 * needed}; got {epd.n_members}."
        )
    for name, options in (("targets", RULES), ("engine", ("auto", "skorch"))):
        if not _is_one_of(getattr(epd, name), *options):
            raise ValueError(f"{name} must be one of {options}; got {getattr(epd, name)!r}.")
    limits = np.asarray(epd.thresholds)
    is_pair = limits.shape == (2,) and limits.dtype.kind in "fiu"
    if not is_pair or not 0 <= limits[0] <= limits[1] <= 1:
        raise ValueError(
            f"thresholds must be a pair (T0, T2) with 0 <= T0 <= T2 <= 1; got {epd.thresholds!r}."
        )
    if epd.epoch_param is not None and not isinstance(epd.epoch_param, str):
        raise ValueError(
            f"epoch_param must be 'auto', None or a parameter's name; got {epd.epoch_param!r}."
        )
    if epd.n_jobs is not None and not (isinstance(epd.n_jobs, numbers.Integral) and epd.n_jobs):
        raise ValueError(f"n_jobs must be None or an integer other than 0; got {epd.n_jobs!r}.")
    if not isinstance(epd.verbose, numbers.Integral):
        raise ValueError(f"verbose must be an integer; got {epd.verbose!r}.")


def check_classifier(name: str, estimator: Any) -> None:
    if isinstance(estimator, type) or not all(hasattr(estimator, m) for m in ("fit", "get_params")):
        raise TypeError(
            f"{name} must be a scikit-learn or skorch classifier instance, such as "
            f"LogisticRegression() or skepd.models.make_net(module); got {estimator!r}."
        )
    tags = get_tags(estimator)
    if isinstance(estimator, FrozenEstimator):
        raise ValueError(f"{name} is frozen, but skepd has to train it. Pass the estimator itself.")
    if tags.estimator_type != "classifier" and (
        tags.estimator_type or not hasattr(estimator, "predict")
    ):
        raise ValueError(f"{name} must be a classifier; got {type(estimator).__name__}.")
    if tags.input_tags.pairwise:
        raise ValueError(
            f"{name} takes a precomputed kernel or distance matrix, which skepd does not "
            "support. Give it the features, and a kernel or metric by name."
        )


def check_length_applies(member_epochs: Any, learner: Learner) -> None:
    if learner.full_length is None and not _is_one_of(member_epochs, "auto"):
        raise ValueError(
            f"member_epochs={member_epochs!r} cannot be applied: no parameter of "
            f"{type(learner.estimator).__name__} is known to set its training length. Name one "
            "with epoch_param, or leave member_epochs at 'auto' to fit each member whole."
        )


def check_cache(memory: Any, random_state: Any) -> Any:
    if memory is None:
        return None
    memory = check_memory(os.fspath(memory) if isinstance(memory, os.PathLike) else memory)
    if getattr(memory, "location", True) is None:
        return None
    if random_state is None:
        warnings.warn(
            "With random_state=None each fit draws new members, so memory will never be reused. "
            "Set random_state to an integer.",
            stacklevel=4,
        )
    return memory


def check_training_set(X: Any, y: Any, sample_weight: Any, params: dict[str, Any]) -> TrainingSet:
    X = as_indexable(X)
    if y is None and is_torch_dataset(X):
        y = [np.asarray(X[row][1]).item() for row in range(len(X))]
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    n_rows = count_rows(X)
    if has_columns(X):
        validate_data(BaseEstimator(), X, skip_check_array=True)
    classes, labels = _encode_labels(y, n_rows)
    weights = None if sample_weight is None else _check_weights(sample_weight, n_rows)
    weighted = labels if weights is None else labels[weights > 0]
    if weighted.min() == weighted.max():
        among = "" if weights is None else " among the rows with a weight above zero"
        raise ValueError(
            f"y has only one class{among} ({classes[weighted[:1]].tolist()[0]!r}); "
            "a classifier needs at least two."
        )
    return TrainingSet(X, labels, classes, weights, params)


def warn_of_other_order(
    X: Any, y: Any, sample_weight: Any, groups: Any, trusted: Any, n_rows: int
) -> None:
    """Rows are paired by position, as in scikit-learn, where pandas users expect the index."""
    index = row_index(X, y)
    columns = {"y": y, "sample_weight": sample_weight, "groups": groups, "trusted": trusted}
    if index is None:
        # A mask often comes from a sorted table of issues, whose index counts the rows.
        index, columns = pd.RangeIndex(n_rows), {"trusted": trusted}
    for name, column in columns.items():
        differs = isinstance(column, pd.Series) and not column.index.equals(index)
        if differs and set(column.index) == set(index):
            warnings.warn(
                f"The index of {name} has the rows of X in another order, but rows are paired by "
                f"position. Put {name} in the order of X, or pass {name}.to_numpy() if it is.",
                stacklevel=4,
            )


def has_columns(X: Any) -> bool:
    return len(getattr(X, "shape", ())) > 1


def check_groups(groups: Any, n_rows: int, eval_fraction: float) -> np.ndarray | None:
    """The groups, numbered from 0."""
    if groups is None:
        return None
    groups = _keeping_gaps(groups)
    codes, names = pd.factorize(_one_per_row("groups", groups, n_rows), sort=True)
    if (codes < 0).any():
        raise ValueError(
            f"groups is missing for {np.sum(codes < 0)} rows, first at position "
            f"{codes.argmin()}. Give every row a group."
        )
    needed = members_per_partition(eval_fraction)
    if len(names) < needed:
        fix = f"raise eval_fraction to 1/{len(names)}" if len(names) > 1 else "leave groups out"
        raise ValueError(
            f"eval_fraction={eval_fraction:.3g} needs at least {needed} groups, but there are "
            f"only {len(names)}. Add groups, or {fix}."
        )
    return codes


def check_trusted(trusted: Any, n_rows: int) -> np.ndarray:
    if trusted is None:
        return np.zeros(n_rows, dtype=bool)
    mask = _one_per_row("trusted", trusted, n_rows)
    if pd.isna(mask).any() or not np.isin(mask, (0, 1)).all():
        raise ValueError(
            "trusted must be a boolean mask with True or False for every row, not row numbers "
            "and with no missing values."
        )
    return mask.astype(bool)


def _encode_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    is_missing = pd.isna(_keeping_gaps(y))
    values = np.asarray(y)
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise ValueError(
            f"y should be a 1d array with one label per row; got shape {np.shape(y)}. Multi-label "
            "targets are not supported; turn one-hot labels into classes with y.argmax(axis=1)."
        )
    if is_missing.any():
        raise ValueError(
            f"Input y contains NaN: {is_missing.sum()} labels are missing, first at position "
            f"{is_missing.argmax()}. Drop those rows, or label them."
        )
    values = _one_per_row("y", column_or_1d(values, warn=True), n_rows)
    if n_rows == 0:
        raise ValueError("X and y have 0 rows; a classifier needs some of at least two classes.")
    if values.dtype == object:
        kind = pd.api.types.infer_dtype(values)
        if kind == "boolean":
            values = values.astype(bool)
        elif kind == "integer" and isinstance(y, pd.Series) and y.dtype != object:
            values = values.astype(np.int64)
        elif kind != "string":
            raise ValueError(
                f"Unknown label type: y holds Python objects ({kind}). Convert it to one type, "
                "with y.astype(str) or y.astype(int)."
            )
    if values.dtype.kind not in "biu":
        check_classification_targets(values)
    labels, classes = pd.factorize(values, sort=True)
    if isinstance(classes[0], str) and not classes[0].strip():
        raise ValueError(
            f"y has blank labels, first at position {labels.argmin()}. Drop those rows, or label "
            "them."
        )
    return np.asarray(classes, dtype=values.dtype), labels


def _keeping_gaps(values: Any) -> np.ndarray:
    """NumPy would turn a NaN in a list of strings into the text "nan"."""
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def _check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = _one_per_row("sample_weight", sample_weight, n_rows).astype(float)
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def _one_per_row(name: str, values: Any, n_rows: int) -> np.ndarray:
    array = np.asarray(values)
    if array.shape != (n_rows,):
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but {name} has shape "
            f"{array.shape}. Their lengths must match, with one value per row."
        )
    return array


def _is_count(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) > 0


def _is_one_of(value: Any, *options: str) -> bool:
    return isinstance(value, str) and value in options
