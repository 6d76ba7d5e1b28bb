"""Notes for an estimator's errors that come from its seeing only part of the rows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from skepd._data._evidence import TrainingSet

_CATEGORY = "A rare category may be in none of them"
_TOO_FEW = "That may be too few for the estimator's settings"
# The libraries raise plain errors, which only their texts tell apart.
_CAUSES = {
    r"unknown categor": f"{_CATEGORY}: set the encoder's handle_unknown",
    r"index \d+ is out of bounds for axis 1": (
        f"{_CATEGORY}: for CategoricalNB, set min_categories to each column's number of categories"
    ),
    r"n_neighbors": f"{_TOO_FEW}: lower the sampler's k_neighbors, or the model's n_neighbors",
    r"n_splits|-fold cross-validation|number of groups|fewer than 2 unique groups"
    r"|classes in training fold": f"{_TOO_FEW}: lower cv",
    r"least populated class|(test|train)_size = ": (
        f"{_TOO_FEW}: turn its early stopping off, or change its validation_fraction"
    ),
    r"n_components|n_clusters": f"{_TOO_FEW}: lower n_components or n_clusters",
    r"covariance.*(ill defined|not full rank)|only 1 sample in class": (
        f"{_TOO_FEW}: regularise the covariance, or use LinearDiscriminantAnalysis"
    ),
    r"worse than random": f"{_TOO_FEW}: boost a stronger estimator, or drop the rarest class",
    r"nu is infeasible": f"{_TOO_FEW}: lower nu, or use SVC",
    r"max_samples": f"{_TOO_FEW}: give max_samples as a fraction",
    r"under-sampling methods|target class is/are not present": (
        f"{_TOO_FEW}: give sampling_strategy as a word or a ratio, not as counts"
    ),
    r"No neighbors found": f"{_TOO_FEW}: raise radius, or set outlier_label='most_frequent'",
    r"min_df|no terms remain": f"{_TOO_FEW}: lower min_df",
    r"at least 2 classes|only one class|greater than one|more than 1 class": (
        f"{_TOO_FEW}: merge or drop the rarest class"
    ),
    r"Invalid classes inferred": (
        "XGBoost takes only the labels 0, 1, 2...: if it got y's own, number them from 0; if a "
        "number is missing, merge or drop the rarest class"
    ),
}


@contextmanager
def advising(data: TrainingSet, is_final: bool) -> Iterator[None]:
    """``data`` is what the model in the block trains on."""
    try:
        yield
    except Exception as error:
        if "'groups' parameter should not be None" in str(error):
            error.add_note(
                "A splitter in the estimator needs groups. Pass groups= to fit. One that lies deep "
                "inside it gets them only with metadata routing turned on."
            )
        causes = (cause for text, cause in _CAUSES.items() if re.search(text, str(error)))
        if (cause := next(causes, None)) is not None:
            error.add_note(_note(data, cause, is_final))
        raise


def _note(data: TrainingSet, cause: str, is_final: bool) -> str:
    rows = f"{data.is_used.sum()} rows"
    if not data.is_numeric:
        counts = np.bincount(data.labels[data.is_used], minlength=len(data.classes))
        rarest = int(np.where(counts > 0, counts, len(data) + 1).argmin())
        name = data.classes.tolist()[rarest]
        rows += f", of which the rarest class, {name!r}, has {counts[rarest]}"
    if is_final:
        return (
            f"The final model trains on the rows whose labels were kept: {rows}. {cause}. Rows "
            "that you mark as trusted are always kept."
        )
    return (
        f"A member trains on only part of the data: {rows}. {cause}. A lower eval_fraction gives "
        "each member more rows."
    )
