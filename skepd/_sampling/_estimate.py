"""Any figure on the true labels, with a 95% interval, from the answers to a sample.

The totals on the given labels are known. The checked rows of each stratum show how the true labels
change them, and a weighted Bayesian bootstrap of those rows gives the interval. Errors of a kind
that the sample happened to miss must widen it too, so each end is drawn with a pseudo-count of the
answer that is worst for that end. Rows for which no answer speaks all take that worst answer.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from skepd._sampling._sample import Sample
from skepd._sampling._statistic import Statistic

TAIL = 0.025
# Between Jeffreys' interval, which has a half, and Clopper and Pearson's, which has one.
_PSEUDO_COUNT = 0.75
_DRAWS = 2000
_MOST_CELLS = 2_000_000  # that are drawn at once


@dataclass(frozen=True)
class Estimator:
    statistic: Statistic
    sample: Sample
    strata: np.ndarray
    labels: np.ndarray
    answers: np.ndarray  # the given label where there is none

    @property
    def observed(self) -> float:
        return float(self.statistic(self._given_totals))

    @property
    def estimate(self) -> float:
        """Where no answer speaks for a row, its given label stands."""
        return float(self.statistic(self._totals))

    @cached_property
    def interval(self) -> tuple[float, float]:
        if np.isnan(self.estimate):
            return self.statistic.limits
        return min(self._end(-1), self.estimate), max(self._end(1), self.estimate)

    @cached_property
    def weights(self) -> np.ndarray:
        """For how many rows each answer counts, its own included."""
        return self._known + self.sample.weights * self._scales[self.strata]

    @cached_property
    def open(self) -> np.ndarray:
        """As in the sample, with the strata that have no answer."""
        return self.sample.open + self.sample.estimated - self._estimated

    @cached_property
    def slopes(self) -> np.ndarray:
        return self.statistic.gradient(self._totals)

    @cached_property
    def influence(self) -> np.ndarray:
        """How much each row would add to the figure if it were of each class."""
        return sum(map(np.multiply, self.statistic.scores, self.slopes), np.zeros(1))

    @cached_property
    def _given_totals(self) -> np.ndarray:
        return self.statistic.totals(self.labels, self.sample.sizes)

    @cached_property
    def _totals(self) -> np.ndarray:
        return self._given_totals + self._changes(self.answers, self.weights)[0]

    @cached_property
    def _known(self) -> np.ndarray:
        return self.sample.sizes - self.sample.estimated - self.sample.open

    @cached_property
    def _estimated(self) -> np.ndarray:
        return self.sample.estimated * (self._sums(self.sample.weights) > 0)[self.strata]

    @cached_property
    def _scales(self) -> np.ndarray:
        return self._sums(self._estimated) / self._sums(self.sample.weights).clip(1e-12)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.strata, values)

    def _means(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._sums(values * weights) / self._sums(weights).clip(1e-12)

    def _changes(
        self, labels: np.ndarray, weights: np.ndarray, parts: np.ndarray | None = None
    ) -> np.ndarray:
        """What these labels add to the totals in place of the given ones, for each part."""
        parts = 0 * labels if parts is None else parts
        rows = np.flatnonzero((labels != self.labels) & (weights > 0))
        changes = np.zeros((parts.max() + 1, *self._given_totals.shape))
        for at, score in enumerate(self.statistic.scores):
            for sign, classes in ((1, labels[rows]), (-1, self.labels[rows])):
                values = sign * weights[rows] * score[rows, classes]
                np.add.at(changes[:, at], (parts[rows], classes), values)
        return changes

    def _end(self, side: int) -> float:
        sample, rows = self.sample, np.arange(len(self.labels))
        effects = side * (self.influence - self.influence[rows, self.labels][:, None])
        most = effects.max(axis=1)
        worst = np.where(most > 0, effects.argmax(axis=1), self.labels)
        totals = self._given_totals + self._changes(self.answers, self._known)
        totals += self._changes(worst, self.open)
        # The pseudo-count is of a row that matters, since a few may matter far more than the rest.
        typical = self._estimated * most
        # How far such a row could move the figure, beyond what its stratum's answers show.
        reach = self._means(most, typical)
        reach = (reach - self._means(effects[rows, self.answers], sample.weights)).clip(0)
        shares = self._sums(sample.variances) * (self._scales * reach) ** 2
        shares = shares / max(shares.sum(), 1e-300)
        if self._estimated.any():
            totals = totals + self._bootstrap(worst, typical, _PSEUDO_COUNT * shares)
        values = np.nan_to_num(self.statistic(totals), nan=self.statistic.limits[side > 0])
        end = np.quantile(values, 0.5 + side * (0.5 - TAIL), method="nearest")
        # The draws are continuous but rows are whole, so half a row is added.
        return float(np.clip(end + side * shares @ reach / 2, *self.statistic.limits))

    @cached_property
    def _parts(self) -> tuple[np.ndarray, np.ndarray]:
        """A stratum's checked rows that make the same change are drawn as one part.

        This is each row's part, and each part's stratum. Part 0 holds all the other rows.
        """
        rows = np.flatnonzero(self.sample.weights > 0)
        pair = self.labels[rows], self.answers[rows]
        change = [*pair, *(score[rows, each] for score in self.statistic.scores for each in pair)]
        keys = np.column_stack([self.strata[rows], np.transpose(change * (pair[0] != pair[1]))])
        keys, places = np.unique(keys, axis=0, return_inverse=True)
        parts = 0 * self.labels
        parts[rows] = 1 + places
        return parts, np.r_[0, keys[:, 0].astype(int)]

    def _bootstrap(
        self, worst: np.ndarray, typical: np.ndarray, pseudo_counts: np.ndarray
    ) -> np.ndarray:
        """Draws of what the estimated rows add to the totals."""
        sample, strata, sizes = self.sample, self.strata, self._sums(self._estimated)
        parts, owners = self._parts
        pseudo = pseudo_counts * self._means(sample.weights, sample.weights)
        spread = self._sums(sample.variances) / self._sums(sample.weights).clip(1e-12)
        means = np.r_[np.bincount(parts, sample.weights), pseudo]
        variances = np.r_[np.bincount(parts, sample.variances), pseudo * spread]
        owners = np.r_[owners, np.arange(len(sizes))]
        changes = np.r_[
            self._changes(self.answers, sample.weights / means.clip(1e-12)[parts], parts),
            self._changes(worst, typical / self._sums(typical).clip(1e-300)[strata], strata),
        ]
        means, variances, owners, changes = (
            each[means > 1e-12] for each in (means, variances, owners, changes)
        )
        members = sparse.csr_array((np.ones(len(means)), (owners, np.arange(len(means)))))
        rng, found = np.random.default_rng(0), []
        for batch in gen_batches(_DRAWS, max(_MOST_CELLS // len(means), 1)):
            shape = (batch.stop - batch.start, len(means))
            draws = (rng.gamma(means**2 / variances, variances / means, shape) + 1e-200 * means).T
            draws *= sizes[owners, None] / (members @ draws)[owners]
            found.append(np.tensordot(draws.T, changes, 1))
        return np.concatenate(found)
