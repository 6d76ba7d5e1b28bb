"""Whether members may go on from a model that the user trained, on rows that nobody knows."""

import numpy as np

from skepd._data._evidence import TrainingSet

# Of the labels that the features speak against, a start may be right about some, but not more.
_MOST_REPEATED = 0.25


def is_sound_start(continued: np.ndarray, fresh: np.ndarray, data: TrainingSet) -> bool:
    """From the held-out probabilities of the same members, with the start and without it.

    A start that has seen the rows repeats their wrong labels. One that has overfitted other rows
    makes mistakes, which further rounds do not undo and which pass for overlap.
    """
    labels, continued, fresh = (each[data.is_used] for each in (data.labels, continued, fresh))
    if data.is_numeric:
        with_start, without = (np.abs(each[:, 0] - labels) for each in (continued, fresh))
        is_doubted = without >= np.quantile(without, 0.95)
        is_repeated = (with_start < without / 2)[is_doubted]
        return bool(is_repeated.mean() <= _MOST_REPEATED and with_start.sum() <= without.sum())
    agrees = continued.argmax(axis=1) == labels
    # Against the class's share, so that members which have learned nothing doubt nothing.
    shares = np.bincount(labels) / len(labels)
    is_doubted = fresh[np.arange(len(labels)), labels] < shares[labels] / 2
    repeats_labels = agrees[is_doubted].sum() > _MOST_REPEATED * is_doubted.sum()
    is_worse = agrees.sum() < np.sum(fresh.argmax(axis=1) == labels)
    return not repeats_labels and not is_worse
