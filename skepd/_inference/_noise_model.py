"""Random noise: the errors whose chance depends only on a row's true class.

The rows are ranked from clear to vague, and the noise is read from the clear ones.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from skepd._data._evidence import Evidence
from skepd._inference._chance import is_at_chance
from skepd._inference._known import rate_under
from skepd._inference._merging import merged_classes
from skepd._inference._noise import Noise
from skepd._inference._ranking import Ranking, rank_rows
from skepd._inference._rate import RateEstimate
from skepd._inference._transition import (
    error_pattern,
    label_shares,
    transition_matrix,
    with_slips,
)

_ROUNDS = 2
# Rows per class beyond this add nothing to the estimates.
_ROWS_PER_CLASS = 20_000
# A rate per class must find this much more noise than a shared rate does, and the features must
# then misplace at most this share of a class: one without clear rows only looks noisy.
_MORE_NOISE, _MOST_OVERLAP = 0.03, 0.2
# At least this share of that noise must show on rows that are far from the label that they got.
_LEAST_FAR = 0.75
# With less overlap than this, the classes stand apart.
_APART = 0.125
# A class dominates with this share of the rows, and a baseline risk is at most this high.
_DOMINANT, _MOST_BASELINE_RISK = 2 / 3, 0.25
# At chance, the judges still order the rows, but with this weight they flag none.
_WEIGHT_AT_CHANCE = 0.01


@dataclass(frozen=True)
class NoiseModel:
    """What has been learned of the labels, which can be applied to any rows."""

    noise: Noise
    rate: RateEstimate
    supported_rate: float  # the estimate if the data rule out a rate of 0, and otherwise 0
    pattern: np.ndarray | None  # where errors go; None if the whole matrix is known
    class_rates: np.ndarray  # as multiples of the mean rate
    confident_disagreement: float  # on the clearer half of the rows, from noise or overlap
    is_unrecognised: np.ndarray  # for each class, whether its labels cannot be judged
    is_at_chance: bool
    assumed_rate: float = 0  # that of the matrix in noise
    merged_share: float = 0  # of the labels that stand because their classes were merged

    @property
    def is_known(self) -> bool:
        return self.pattern is None

    @property
    def shares(self) -> np.ndarray:
        return label_shares(self.noise.labels, len(self.class_rates))

    @property
    def unexplained(self) -> float:
        """The disagreement on clear rows that may be either noise or overlap."""
        is_noise = self.rate.low > 0 and self.noise.overlap < _APART
        return 0 if is_noise else self.confident_disagreement - self.rate.low

    def prior(self, log_given: np.ndarray) -> np.ndarray:
        """P(true class | x) as (classes, rows), from the pool's log probabilities."""
        prior = self.noise.prior(log_given)
        if (own := self.is_unrecognised).sum() > 1:
            # The matrix cannot tell these classes apart, so the judges share out their probability.
            prior[own] = prior[own].sum(axis=0) * softmax(log_given[own], axis=0)
        if self.is_at_chance:
            prior += (1 - _WEIGHT_AT_CHANCE) * (prior.mean(axis=1, keepdims=True) - prior)
        return prior

    def at_rate(self, rate: float) -> Self:
        """The same model, had this share of the labels been wrong. A known matrix stays."""
        if self.pattern is None or rate == self.assumed_rate:
            return self  # with the calibration that it has fitted
        transition = transition_matrix(rate * self.class_rates, self.pattern)
        noise = replace(self.noise, transition=with_slips(transition, self.shares))
        return replace(self, noise=noise, assumed_rate=rate)


def fit_noise_model(
    log_given: np.ndarray, data: Evidence, known: np.ndarray | None, allows_guesses: bool
) -> NoiseModel:
    """``log_given`` is the pool's, as (classes, rows). ``known`` is the user's matrix."""
    n_classes = len(data.classes)
    # Shuffled, or rows that tie in a ranking would stay sorted by their labels.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(data.is_used))
    rows = rows[: _ROWS_PER_CLASS * n_classes]
    sample, log_given = data.without_features().take(rows), log_given.take(rows, axis=1)
    at_chance = is_at_chance(np.exp(log_given.T), sample)
    if known is None:
        model = _estimated(log_given, sample, at_chance)
        judging_rate = model.supported_rate if allows_guesses else model.rate.median
        return _unmerged(model, sample) if judging_rate else model
    rate = rate_under(known, sample)
    return NoiseModel(
        # An error that the matrix rules out may still be in the labels.
        noise=Noise(log_given, sample.labels, known, known.clip(1e-6)),
        rate=rate,
        supported_rate=0 if at_chance else rate.median,
        pattern=None,
        class_rates=np.ones(n_classes),
        confident_disagreement=0,
        is_unrecognised=np.zeros(n_classes, dtype=bool),
        is_at_chance=at_chance,
    )


def _unmerged(model: NoiseModel, sample: Evidence) -> NoiseModel:
    """If the estimate has merged classes, a finer one; failing that, their labels stand."""
    if not (is_merged := merged_classes(model.noise)).any():
        return model
    finer = _estimated(model.noise.log_given, sample, model.is_at_chance, by_pairs=True)
    # Telling classes apart leaves less disagreement to explain, and never more.
    is_sound = 0 < finer.supported_rate <= model.supported_rate + _MORE_NOISE
    if is_sound and not merged_classes(finer.noise).any():
        return replace(finer, rate=replace(finer.rate, low=min(finer.rate.low, model.rate.low)))
    return replace(
        model,
        rate=replace(model.rate, low=0),  # it has counted the lost rows as errors
        is_unrecognised=model.is_unrecognised | is_merged,
        merged_share=float(np.mean(is_merged[sample.labels] & ~sample.is_trusted)),
    )


def _estimated(
    log_given: np.ndarray, sample: Evidence, at_chance: bool, by_pairs: bool = False
) -> NoiseModel:
    n_classes = len(sample.classes)
    first = rank_rows(np.exp(log_given), sample)
    noise, ranking = _in_turns(log_given, first, by_class=False, by_pairs=by_pairs)
    is_recognised = np.diag(first.confident_counts + ranking.confident_counts) > 0
    own_noise, own_ranking = _in_turns(log_given, ranking, by_class=True, by_pairs=by_pairs)
    rate = ranking.shared_rate()
    # On the ranking that assumes a shared rate, since the other has made the rates come true.
    rates_differ = (
        own_noise.overlap < _MOST_OVERLAP
        and ranking.mean_of_class_rates().low > rate.median + _MORE_NOISE
        and own_ranking.far_share(log_given) > _LEAST_FAR
    )
    # Among many fine grades, the turns can lose sight of the clearest rows.
    may_stray = not rates_differ and noise.overlap >= _APART
    if may_stray and rate.median > first.bound_on_shared_rate() + _MORE_NOISE:
        ranking, rate = first, first.shared_rate()
    rate = _allowing_for_overlap(rate, noise, ranking)
    # Where classes overlap, the interval has to hold whether or not they share a rate.
    low, high = rate.low, max(rate.high, own_ranking.bound_on_class_rates())
    class_rates = np.ones(n_classes)
    if at_chance:
        rate, low, high = RateEstimate(0, 0, 0, 0), 0, 1 - 1 / n_classes
    elif rates_differ:
        noise, ranking = own_noise, own_ranking
        rate = ranking.mean_of_class_rates()
        rate = replace(rate, cautious=rate.median)
        low = rate.low if noise.overlap < _APART else low
        class_rates = _class_rates(ranking) / ranking.confident_disagreement
    model = NoiseModel(
        noise=noise,
        rate=replace(rate, low=low, high=high),
        supported_rate=rate.median * (rate.low > 0),
        pattern=error_pattern(ranking.confident_counts, sample.labels),
        class_rates=class_rates,
        confident_disagreement=ranking.confident_disagreement,
        is_unrecognised=~is_recognised,
        is_at_chance=at_chance,
        assumed_rate=np.nan,
    )
    return model.at_rate(rate.median)


def _in_turns(
    log_given: np.ndarray, ranking: Ranking, by_class: bool, by_pairs: bool
) -> tuple[Noise, Ranking]:
    """Take all the disagreement on clear rows for noise, and rank the rows again under it.

    Under pair noise, a row's two likeliest labels are both signs of one true class.
    """
    labels, shares = ranking.evidence.labels, label_shares(ranking.evidence.labels, len(log_given))
    for _ in range(_ROUNDS):
        rates = _class_rates(ranking) if by_class else ranking.confident_disagreement
        learned = transition_matrix(rates, error_pattern(ranking.confident_counts, labels))
        noise = Noise(log_given, labels, learned, with_slips(learned, shares), by_pairs)
        ranking = rank_rows(noise.prior(), ranking.evidence)
    return noise, ranking


def _allowing_for_overlap(rate: RateEstimate, noise: Noise, ranking: Ranking) -> RateEstimate:
    """Among the clear rows of a dominant class, a few other labels may be a baseline risk.

    So unless the classes stand apart, the noise has to show in the other classes too.
    """
    if noise.overlap < _APART:
        return replace(rate, cautious=rate.median) if rate.low else rate
    largest = np.bincount(ranking.predicted).max() / len(ranking.predicted)
    if largest < _DOMINANT or rate.low > _MOST_BASELINE_RISK:
        return rate
    rate, elsewhere = ranking.shared_rate(1 - largest), ranking.rate_outside_largest_class()
    if elsewhere.cautious:
        return rate
    return RateEstimate(0, 0, rate.median * (elsewhere.median > 0), rate.high)


def _class_rates(ranking: Ranking) -> np.ndarray:
    """Two pseudo-rows at the shared rate steady a small class."""
    sizes, agreeing = ranking.confident_counts.sum(axis=1), np.diag(ranking.confident_counts)
    return (sizes - agreeing + 2 * ranking.confident_disagreement) / (sizes + 2)
