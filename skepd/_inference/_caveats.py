"""Warnings for results that would otherwise look more certain than they are."""

import numpy as np
from scipy.stats import rankdata

from skepd._data._evidence import Evidence
from skepd._inference._verdict import Verdict
from skepd._warnings import warn
from skepd.exceptions import ChanceLevelWarning, ClassOverlapWarning, RareClassWarning

# Members vote on each other's training rows, which widens the spread under chance by about this.
_CROSS_VALIDATION_SPREAD = np.sqrt(2)
_STANDARD_ERRORS = 2
# Overlap is worth a warning from this noise rate on, and from this share of the disagreement.
_NOTABLE_NOISE = 0.05
_NOTABLE_OVERLAP = 0.2


def warn_of_caveats(mean_proba: np.ndarray, verdict: Verdict, data: Evidence) -> None:
    if _is_at_chance(mean_proba, data):
        warn(
            "The members predicted held-out labels no better than chance, so the label issues, "
            "the noise estimates and the final model mean nothing. Check that X and y are in the "
            "same order, that there are enough rows, and that the base estimator can learn from X.",
            ChanceLevelWarning,
        )
        return
    if len(verdict.unrecognised):
        warn(
            f"The labels of the classes {data.classes[verdict.unrecognised[:10]].tolist()} "
            "could not be checked, because no member recognised those classes. Their rows are kept "
            "and not flagged, with a label quality of 0.5. Check them for typos, or add rows.",
            RareClassWarning,
        )
    if verdict.noise_rate > _NOTABLE_NOISE and _classes_overlap(mean_proba, data):
        warn(
            "The classes overlap in X, and overlap cannot be told from wrong labels. Any part of "
            f"the estimated noise rate of {verdict.noise_rate:.0%} may be right labels on "
            "ambiguous rows, and predict_proba will be overconfident. Have a sample of the "
            "flagged rows checked, and calibrate on verified labels.",
            ClassOverlapWarning,
        )


def _classes_overlap(mean_proba: np.ndarray, data: Evidence) -> bool:
    """Whether labels still get purer within the confident half, from which the noise is read.

    Random errors are as common on the clearest rows as on the next clearest. Overlap is not.
    """
    predicted, confidence = mean_proba.argmax(axis=1), mean_proba.max(axis=1)
    rows = np.flatnonzero(data.is_used)
    rows = rows[np.lexsort((-confidence[rows], predicted[rows]))]
    sizes = np.bincount(predicted[rows])
    place = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    quarter = 4 * place // np.repeat(sizes, sizes)
    disagrees = predicted[rows] != data.labels[rows]
    clearest, next_clearest = disagrees[quarter == 0], disagrees[quarter == 1]
    if not len(next_clearest):
        return False
    rise, level = next_clearest.mean() - clearest.mean(), disagrees[quarter < 2].mean()
    error = np.sqrt(level * (1 - level) * (1 / len(clearest) + 1 / len(next_clearest)))
    return rise > max(_STANDARD_ERRORS * error, _NOTABLE_OVERLAP * level)


def _is_at_chance(mean_proba: np.ndarray, data: Evidence) -> bool:
    """Test whether a class's held-out probability ranks its own rows above the others.

    Accuracy would not do: on imbalanced data, good members may always vote for the largest class.
    """
    rows = np.flatnonzero(data.is_used)
    rows = rows[:: max(1, mean_proba.size // 2_000_000)]
    labels, n_rows = data.labels[rows], len(rows)
    ranks = rankdata(mean_proba[rows], axis=0) / (n_rows + 1) - 0.5
    own_ranks = ranks[np.arange(n_rows), labels]
    shares = np.bincount(labels, minlength=len(data.classes)) / n_rows
    # The variance of that sum when the labels are shuffled.
    variance = np.sum(ranks**2 @ shares - (ranks @ shares) ** 2)
    if data.groups is not None:
        # Rows of one group rise and fall together, so they are worth fewer independent ones.
        gains = own_ranks - ranks @ shares
        variance = max(variance, np.sum(np.bincount(data.groups[rows], gains - gains.mean()) ** 2))
    return own_ranks.sum() <= _STANDARD_ERRORS * _CROSS_VALIDATION_SPREAD * np.sqrt(
        max(variance, 0)
    )
