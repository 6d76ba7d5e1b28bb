"""The errors that a review has taken out of the labels, which the noise model must still count.

A review starts with the clearest errors, and the noise is read from the clearest rows. Once those
are corrected the labels would look clean, and the errors not yet reached would go unflagged.
"""

import numpy as np

from skepd._data._evidence import Evidence


def corrected_by_review(predicted: np.ndarray, place: np.ndarray, data: Evidence) -> np.ndarray:
    """For each row, the chance that its label disagreed with the members until it was reviewed.

    The old labels are gone. But a review of the worst labels passes over the vaguest rows, so
    whatever share of trusted rows a class's confident half has beyond theirs was once wrong.
    """
    trusted, disagrees = data.is_trusted, predicted != data.labels
    is_confident, is_vaguest = place <= 0.5, place > 0.75
    if not trusted.any() or not is_vaguest.any():
        return np.zeros(len(data))

    def share(of: np.ndarray, among: np.ndarray) -> np.ndarray:
        found, total = (np.bincount(predicted, rows * 1.0) for rows in (of & among, among))
        return found / np.maximum(total, 1)

    usual = np.maximum(share(trusted, is_vaguest), trusted[is_vaguest].mean())
    # Someone may have verified the easy rows. They were no noisier than the vague ones are.
    most = share(trusted | disagrees, ~is_confident) - share(disagrees, is_confident)
    beyond = np.minimum(share(trusted, is_confident) - usual, most)
    beyond[np.bincount(predicted, (disagrees & ~trusted) * 1.0) == 0] = 0
    chance = beyond / np.maximum(share(trusted & ~disagrees, is_confident), 1e-9)
    return chance.clip(0, 1)[predicted] * (trusted & ~disagrees & is_confident)
