"""The errors that a review has taken out of the labels, which the noise matrix must still count.

A review starts with the clearest errors, and the noise is read from the clearest rows. Once those
are corrected the labels would look clean, and the errors not yet reached would go unflagged.
"""

import numpy as np


def counts_before_review(proba: np.ndarray, labels: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """The labels that each predicted class's more confident half had before any was corrected.

    The old labels are gone. But a review of the worst labels passes over the vaguest rows, so
    whatever share of trusted rows the confident ones have beyond theirs was once wrong.
    """
    n_classes = len(proba)
    predicted, confidence = proba.argmax(axis=0), proba.max(axis=0)
    order = np.lexsort((confidence, predicted))
    by_class = np.split(order, np.cumsum(np.bincount(predicted, minlength=n_classes))[:-1])
    vaguest = [trusted[rows[: len(rows) // 4 + 1]] for rows in by_class]
    overall = np.concatenate(vaguest).mean()
    counts = np.zeros((n_classes, n_classes))
    for true_class, rows in enumerate(by_class):
        vague, confident = np.split(rows, [len(rows) // 2])
        counts[true_class] = np.bincount(labels[confident], minlength=n_classes)
        contrary = labels[rows[(labels[rows] != true_class) & ~trusted[rows]]]
        if not len(contrary) or not len(vague):
            continue
        beyond = trusted[confident].mean() - max(overall, vaguest[true_class].mean())
        # Someone may have verified the easy rows. They were no noisier than the vague ones are.
        most = np.mean(trusted[vague] | (labels[vague] != true_class))
        share = min(beyond, most - np.mean(labels[confident] != true_class))
        corrected = max(share, 0) * len(confident)
        counts[true_class] += corrected * np.bincount(contrary, minlength=n_classes) / len(contrary)
        counts[true_class, true_class] -= corrected
    return counts
