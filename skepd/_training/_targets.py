"""From evaluation probabilities to the targets and weights of the final fit."""

import numpy as np

from skepd._data._evidence import Evidence
from skepd._data._labels import one_hot, top_class
from skepd._warnings import warn
from skepd.exceptions import RareClassWarning

RULES = ("auto", "votes", "blend", "threshold", "filter")


def final_targets(
    rule: str,
    shares: np.ndarray,
    posterior: np.ndarray,
    data: Evidence,
    thresholds: tuple[float, float],
    is_soft: bool,
) -> tuple[np.ndarray, np.ndarray]:
    if rule == "auto":
        targets, weights = auto_targets(posterior, data.labels, is_soft)
    else:
        targets, weights = paper_targets(rule, shares, data.labels, thresholds)
    keep_given(data.is_trusted, data.labels, targets, weights)
    rescue_classes(data.labels, data.classes, targets, weights, data.is_used)
    return targets, weights if data.weights is None else weights * data.weights


def auto_targets(
    posterior: np.ndarray, labels: np.ndarray, is_soft: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior, for a loss that takes it; else the rows whose label is the likeliest one."""
    if is_soft:
        return posterior.copy(), posterior.max(axis=1)
    is_kept = top_class(posterior, labels) == labels
    return one_hot(labels, posterior.shape[1]), is_kept.astype(float)


def paper_targets(
    rule: str, shares: np.ndarray, labels: np.ndarray, thresholds: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Equations 2 to 5, with weights that are not yet divided by their sum."""
    n_classes = shares.shape[1]
    largest, winner = shares.max(axis=1), top_class(shares, labels)
    if rule == "votes":
        return shares.copy(), largest
    if rule == "blend":
        share = largest[:, None]
        return (1 - share) * one_hot(labels, n_classes) + share * shares, largest
    if rule == "threshold":
        drop_below, relabel_above = thresholds
        relabelled = np.where(largest > relabel_above, winner, labels)
        return one_hot(relabelled, n_classes), (largest >= drop_below).astype(float)
    return one_hot(labels, n_classes), (winner == labels).astype(float)


def keep_given(
    rows: np.ndarray, labels: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> None:
    """Put these rows back, in place, to their given label at full weight."""
    targets[rows] = one_hot(labels[rows], targets.shape[1])
    weights[rows] = 1


def rescue_classes(
    labels: np.ndarray,
    classes: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    used: np.ndarray,
) -> None:
    """Warn of classes that were voted out, and restore them where nothing could be fitted."""
    is_left = np.zeros(len(classes), dtype=bool)
    is_left[top_class(targets, labels)[used & (weights > 0)]] = True
    lost = np.setdiff1d(labels[used], np.flatnonzero(is_left))
    if not len(lost):
        return
    message = f"The members outvoted every row of the classes {classes[lost[:10]].tolist()}"
    if is_left.sum() < 2:
        # The surviving class may itself live only on rows that it took from the lost ones.
        is_kept = top_class(targets, labels) == labels
        lost = np.setdiff1d(labels[used], labels[used & is_kept & (weights > 0)])
        keep_given(np.isin(labels, lost), labels, targets, weights)
        message += ", which left nothing to learn, so those rows keep their given labels."
    else:
        message += ", so the final model is unlikely to predict them."
    warn(f"{message} To keep them, mark some of their rows as trusted.", RareClassWarning)
