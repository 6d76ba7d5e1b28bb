"""The given labels in each of their forms: one a row, several answers, soft, or missing."""

from dataclasses import replace
from typing import Any

import numpy as np

from skepd._data._annotations import check_annotations, check_annotators
from skepd._data._answer_checks import (
    check_classes_of_answers,
    check_minus_one,
    warn_if_at_odds_with_y,
    warn_of_copied_columns,
    with_y_as_annotator,
)
from skepd._data._evidence import Evidence
from skepd._data._labels import encode_with_gaps, places_among, with_more_classes
from skepd._data._probabilities import check_given_proba
from skepd._data._renumbered import check_numbered_alike


def check_given(
    y: Any,
    n_rows: int,
    marker: Any = None,
    *,
    annotators: Any = None,
    annotations: Any = None,
    given_proba: Any = None,
) -> Evidence:
    """``marker`` is the value that means no label."""
    forms = {"annotators": annotators, "annotations": annotations, "given_proba": given_proba}
    if len(passed := [name for name, form in forms.items() if form is not None]) > 1:
        raise ValueError(
            f"{passed[0]} and {passed[1]} each say where the labels came from, so both would count "
            "the same answers twice. Pass one; annotations holds the most."
        )
    if y is None and (annotations is not None or given_proba is not None):
        labels, classes = np.full(n_rows, -1), np.array([])
    else:
        labels, classes = encode_with_gaps(y, n_rows, marker)
    if annotations is not None:
        return _with_annotations(labels, classes, annotations, marker)
    if given_proba is not None:
        soft, labels, classes = check_given_proba(given_proba, labels, classes)
        tells = soft.max(axis=1) > soft.min(axis=1)
        labels = np.where((labels < 0) & tells, soft.argmax(axis=1), labels)
        is_hard = np.all(soft[np.arange(n_rows), labels] == 1)
        return replace(labelled(labels, classes), given_proba=None if is_hard else soft)
    if not len(classes):
        raise ValueError(f"Every row of y is {marker!r}, which means no label. Label some rows.")
    given = labelled(labels, classes)
    if annotators is None:
        return given
    return replace(given, annotations=check_annotators(annotators, labels, given.has_label))


def labelled(labels: np.ndarray, classes: np.ndarray) -> Evidence:
    """A negative label is none."""
    is_gap = labels < 0
    return Evidence(
        labels=labels.clip(0), classes=classes, unlabeled=is_gap if is_gap.any() else None
    )


def _with_annotations(labels: np.ndarray, known: np.ndarray, given: Any, marker: Any) -> Evidence:
    answers, found = check_annotations(given, len(labels), marker, known)
    check_numbered_alike("annotations", found[answers.labels], labels[answers.rows], known, marker)
    check_minus_one(answers, found, known)
    classes = with_more_classes(known, found, "annotations")
    check_classes_of_answers(answers, found, known)
    answers = replace(answers, labels=places_among(classes, found)[answers.labels])
    labels = np.append(places_among(classes, known), -1)[labels]
    warn_if_at_odds_with_y(answers, labels)
    warn_of_copied_columns(answers)
    answers = with_y_as_annotator(answers, labels, len(classes))
    labels = np.where((labels < 0) & (answers.per_row > 0), answers.majority(len(classes)), labels)
    return replace(labelled(labels, classes), annotations=answers)
