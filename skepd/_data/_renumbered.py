"""Signs that y was numbered from 0 on its way here, while the other evidence kept its values.

``cross_val_predict`` does so for probabilities, as do scikit-learn's voting and stacking.
"""

from typing import Any

import numpy as np

from skepd._data._evidence import Evidence
from skepd._data._parameters import as_number
from skepd._warnings import warn
from skepd.exceptions import EstimatorWarning

_STANDARD_ERRORS = 3
RENUMBERED = (
    "cross_val_predict, voting and stacking number the classes of y from 0, and change nothing "
    "else. With those, drop the unlabeled rows and number the classes from 0 throughout."
)


def check_numbered_alike(
    name: str, answers: np.ndarray, labels: np.ndarray, classes: np.ndarray, marker: Any
) -> None:
    """Each answer as it was written, beside the label of its row, which is negative for none."""
    if not _is_numbered(classes) or answers.dtype.kind not in "iuf":
        return
    answers, labels = answers[labels >= 0].astype(np.int64), labels[labels >= 0]
    found, ranks = np.unique(answers, return_inverse=True)
    # If the answers lack a class, y may have counted from 1, or its marker may have become 0.
    candidates = [ranks] * (len(found) == len(classes)) + [answers - 1]
    for numbered in candidates + [answers + 1] * (as_number(marker) < 0):
        agrees = numbered == labels
        gained, lost = np.sum(agrees & (answers != labels)), np.sum(~agrees & (answers == labels))
        is_better = gained - lost > _STANDARD_ERRORS * np.sqrt(gained + lost)
        # Corrections that all lead to one class fit another numbering too.
        if is_better and len(set(labels[agrees])) > 1 and np.isin(numbered, classes).all():
            raise ValueError(
                f"{name} seems to number the classes otherwise than y: its {found[:20].tolist()} "
                f"fit {np.unique(numbered)[:20].tolist()} in y far better. {RENUMBERED} If the "
                "labels really are off in this way, name the classes with text."
            )


def warn_of_lost_marker(given: Evidence, marker: Any) -> None:
    """Nothing tells a marker that has become a class from a y without gaps, so this is no error."""
    classes = given.classes
    is_lost = marker is not None and given.unlabeled is None
    if is_lost and len(classes) > 2 and _is_numbered(classes):
        warn(
            f"unlabeled={marker!r}, but y has no such row. If it had some, they are now taken for "
            f"a class: {RENUMBERED} Where y has no gaps, leave unlabeled at None.",
            EstimatorWarning,
        )


def _is_numbered(classes: np.ndarray) -> bool:
    return classes.dtype.kind == "i" and np.array_equal(classes, np.arange(len(classes)))
