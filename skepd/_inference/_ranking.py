"""Rows in order of how clearly the members see their class, and what their labels say then."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skepd._data._evidence import Evidence
from skepd._inference._rate import RateEstimate, read_rate
from skepd._inference._trusted import corrected_by_review


@dataclass(frozen=True)
class Ranking:
    evidence: Evidence
    predicted: np.ndarray
    margin: np.ndarray  # the log odds of the predicted class against the next
    place: np.ndarray  # among the rows of its predicted class, from 0 (the clearest) to 1
    corrected: np.ndarray  # the chance that a review has already corrected the label

    @cached_property
    def confident_counts(self) -> np.ndarray:
        """The labels, before any review, of the clearer half of each predicted class."""
        n_classes, labels = len(self.evidence.classes), self.evidence.labels
        pairs, is_confident = self.predicted * n_classes + labels, self.place <= 0.5

        def count(weights: np.ndarray) -> np.ndarray:
            return np.bincount(pairs, weights * 1.0, n_classes**2).reshape(n_classes, n_classes)

        counts = count(is_confident * (1 - self.corrected))
        if self.corrected.any():
            contrary = count((self.predicted != labels) & ~self.evidence.is_trusted)
            corrected = np.bincount(self.predicted, self.corrected, n_classes)
            counts += contrary * (corrected / np.maximum(contrary.sum(axis=1), 1))[:, None]
        return counts

    @property
    def confident_disagreement(self) -> float:
        return float(1 - np.trace(self.confident_counts) / self.confident_counts.sum())

    def one_rate(self, is_overconfident: bool) -> RateEstimate:
        """If all classes share a rate, those without pure rows can borrow it from the others."""
        minority = 1 - np.bincount(self.predicted).max() / len(self.predicted)
        return self._read(-self.margin, minority, is_overconfident)

    def mean_of_class_rates(self) -> RateEstimate:
        """Every class has its share of each bin, so the level is the mean of their rates."""
        return self._read(self.place, 0.5, False)

    def _read(self, key: np.ndarray, minority: float, is_overconfident: bool) -> RateEstimate:
        order, data = np.argsort(key, kind="stable"), self.evidence
        disagrees = (self.predicted != data.labels) + self.corrected
        groups = None if data.groups is None else data.groups[order]
        return read_rate(disagrees[order], groups, minority, len(data.classes), is_overconfident)


def rank_rows(proba: np.ndarray, evidence: Evidence) -> Ranking:
    """``proba`` is (classes, rows). Tied rows keep their order, so they should come shuffled."""
    predicted = proba.argmax(axis=0)
    second, first = np.log(np.partition(proba, -2, axis=0)[-2:])
    margin = first - second
    sizes = np.bincount(predicted)
    place = np.empty(len(predicted))
    before = np.arange(len(predicted)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    place[np.lexsort((-margin, predicted))] = (before + 0.5) / np.repeat(sizes, sizes)
    corrected = corrected_by_review(predicted, place, evidence)
    return Ranking(evidence, predicted, margin, place, corrected)
