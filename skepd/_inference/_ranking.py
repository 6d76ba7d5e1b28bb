"""Rows in order of how clearly the judges see their class, and what their labels say then."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skepd._data._evidence import Evidence
from skepd._data._labels import count_pairs
from skepd._inference._rate import RateEstimate, read_rate, upper_bound

# The share of a class's rows that are far from another class.
_FAR = 0.25


@dataclass(frozen=True)
class Ranking:
    evidence: Evidence
    predicted: np.ndarray
    margin: np.ndarray  # the log odds of the predicted class against the next
    place: np.ndarray  # among the rows of its predicted class, from 0 (the clearest) to 1

    @cached_property
    def confident_counts(self) -> np.ndarray:
        """The labels of the clearer half of each predicted class."""
        data, is_clear = self.evidence, self.place <= 0.5
        return count_pairs(self.predicted[is_clear], data.labels[is_clear], len(data.classes))

    @property
    def confident_disagreement(self) -> float:
        return float(1 - np.trace(self.confident_counts) / self.confident_counts.sum())

    def shared_rate(self, minority: float = 0.5) -> RateEstimate:
        """If all classes share a rate, those without clear rows can borrow it from the others."""
        return self._read(np.argsort(-self.margin, kind="stable"), minority)

    def bound_on_shared_rate(self) -> float:
        """It holds whatever has ranked the rows, since random errors cannot be foreseen."""
        return self._bound(np.argsort(-self.margin, kind="stable"))

    def rate_outside_largest_class(self) -> RateEstimate:
        order = np.argsort(-self.margin, kind="stable")
        order = order[self.predicted[order] != np.bincount(self.predicted).argmax()]
        return self._read(order, 0.5) if len(order) else RateEstimate(0, 0, 0, 1)

    def mean_of_class_rates(self) -> RateEstimate:
        """Every class has its share of each bin, so the level is the mean of their rates."""
        return self._read(np.argsort(self.place, kind="stable"), 0.5)

    def bound_on_class_rates(self) -> float:
        """The high end of that mean, which is far quicker to find than its posterior."""
        return self._bound(np.argsort(self.place, kind="stable"))

    def far_share(self, log_given: np.ndarray) -> float:
        """How much of the confident disagreement remains on rows that are least like their label.

        A middle grade has no row that is far from both its neighbours, and so no clear one. But
        random errors would give it the higher grade on its lowest rows too.
        """
        n_errors = 0
        for own in np.unique(self.predicted):
            rows = np.flatnonzero(self.predicted == own)
            odds, labels = log_given[:, rows] - log_given[own, rows], self.evidence.labels[rows]
            is_far = odds[labels, np.arange(len(rows))] <= np.quantile(odds, _FAR, axis=1)[labels]
            n_errors += int(np.sum(is_far & (labels != own)))
        return n_errors / (_FAR * len(self.predicted)) / max(self.confident_disagreement, 1e-9)

    def _read(self, order: np.ndarray, minority: float) -> RateEstimate:
        data = self.evidence.take(order)
        disagrees = self.predicted[order] != data.labels
        rate = read_rate(disagrees, data.groups, len(data.classes), minority)
        return replace(rate, high=self._bound(order)) if data.is_trusted.any() else rate

    def _bound(self, order: np.ndarray) -> float:
        data = self.evidence.take(order)
        # Any trusted label may be one that a review has corrected, starting on the clear rows.
        high = upper_bound((self.predicted[order] != data.labels) | data.is_trusted, data.groups)
        return high if data.is_trusted.any() else min(high, 1 - 1 / len(data.classes))


def rank_rows(proba: np.ndarray, evidence: Evidence) -> Ranking:
    """``proba`` is (classes, rows). Tied rows keep their order, so they should come shuffled."""
    predicted = proba.argmax(axis=0)
    second, first = np.log(np.partition(proba, -2, axis=0)[-2:])
    margin = first - second
    sizes = np.bincount(predicted)
    place = np.empty(len(predicted))
    before = np.arange(len(predicted)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    place[np.lexsort((-margin, predicted))] = (before + 0.5) / np.repeat(sizes, sizes)
    return Ranking(evidence, predicted, margin, place)
