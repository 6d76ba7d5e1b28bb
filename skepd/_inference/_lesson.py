"""The one label a row that members learn, where the evidence is something richer."""

from dataclasses import replace

import numpy as np
import pandas as pd

from skepd._data._evidence import Evidence

# Members learn from the rows that are this sure, and at least from the surer part of each class.
_SURE, _LEAST_SHARE = 0.8, 0.5


def lesson_as_given(data: Evidence) -> Evidence:
    """Without any model of the annotators."""
    if data.given_proba is not None:
        return _drawn(data.given_proba, data)
    if data.annotations is None:
        return data
    return _taught(data.annotations.majority(len(data.classes)), data.annotations.per_row > 0, data)


def _drawn(soft: np.ndarray, data: Evidence) -> Evidence:
    """One label from each soft label. The likeliest would teach members to be too sure."""
    return _taught(drawn_labels(soft), soft.max(axis=1) > soft.min(axis=1), data)


def drawn_labels(proba: np.ndarray) -> np.ndarray:
    chance = np.random.default_rng(0).random((len(proba), 1))
    return np.argmax(proba.cumsum(axis=1) > chance * proba.sum(axis=1, keepdims=True), axis=1)


def surest(proba: np.ndarray, data: Evidence) -> Evidence:
    """``proba`` is (rows, classes). A doubtful label would teach members the annotators' errors."""
    labels, is_told = proba.argmax(axis=1), ~data.is_silent & data.has_weight
    tops = pd.Series(np.where(is_told, proba.max(axis=1), np.nan))
    # A class may be large only because a broad rule or a spammer favours it.
    sizes = np.bincount(labels, is_told)
    wanted = np.ceil(_LEAST_SHARE * np.minimum(sizes, is_told.sum() / proba.shape[1]))[labels]
    place = tops.groupby(labels).rank(method="min", ascending=False)
    return _taught(labels, ((tops >= _SURE) | (place <= wanted)).to_numpy(), data)


def _taught(labels: np.ndarray, is_taught: np.ndarray, data: Evidence) -> Evidence:
    is_taught = is_taught | data.is_trusted
    return replace(
        data,
        labels=np.where(data.is_trusted, data.labels, labels * is_taught),
        unlabeled=None if is_taught.all() else ~is_taught,
        annotations=None,
        given_proba=None,
    )
