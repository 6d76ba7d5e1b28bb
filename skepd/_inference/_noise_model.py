"""The simplest noise that the held-out predictions call for: none, one rate, or one per class."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skepd._data._evidence import Evidence
from skepd._inference._calibration import calibrate, calibrated, logarithms
from skepd._inference._chance import is_at_chance
from skepd._inference._noise import Noise
from skepd._inference._ranking import Ranking, rank_rows
from skepd._inference._rate import RateEstimate
from skepd._inference._transition import error_pattern, transition_matrix
from skepd._inference._verdict import Sources, Verdict, label_likelihood, pooled_likelihood

_ROUNDS = 2
# Rows per class beyond this add nothing to the estimates.
_ROWS_PER_CLASS = 20_000
# With fewer rows, in all or per class, members are much weaker than a model of all the rows.
_LEAST_ROWS, _LEAST_ROWS_PER_CLASS = 400, 30
# Members are overconfident if they expect less than this share of the disagreement that they meet.
_OVERCONFIDENT = 0.8
# Classes stand apart if the features leave less doubt than this about a row's class.
_APART = 0.05
# A rate per class must find this much more noise than one rate does. Unless the classes stand
# apart, it must also predict better, by this many nats a row, and leave at most this doubt.
_MORE_NOISE, _BETTER, _MOST_DOUBT = 0.03, 0.0075, 0.14


@dataclass(frozen=True)
class NoiseModel:
    """What inference has learned, which can be applied to any rows."""

    as_given: np.ndarray  # the calibration of the members' probabilities to the given labels
    noise: Noise
    rate: RateEstimate
    corrected: float  # the part of that rate which a review has already put right
    confident_disagreement: float  # on the clearer half of the rows, from noise or overlap
    is_unrecognised: np.ndarray  # for each class, whether its labels cannot be judged
    is_at_chance: bool
    is_overconfident: bool
    has_few_rows: bool

    def prior(self, held_out_proba: np.ndarray) -> np.ndarray:
        """P(true class | x), as (classes, rows)."""
        return self.noise.prior(_log_given(logarithms(held_out_proba), self.as_given))

    def sources(self, held_out_proba: np.ndarray, evidence: Evidence) -> Sources:
        prior = self.prior(held_out_proba)
        likelihood = pooled_likelihood(self.noise.transition, prior, evidence)
        return Sources(prior, likelihood, self.is_unrecognised)

    def interval(self, verdict: Verdict, evidence: Evidence, is_plain: bool) -> tuple[float, float]:
        """Around the verdict's rate. Errors that richer evidence shows come on top of the doubt."""
        rate = verdict.noise_rate
        low, high = self.rate.low - self.corrected, self.rate.high - self.corrected
        if evidence.given_proba is not None:
            # The members' labels were drawn, and so are wrong more often than the likeliest.
            low -= float(np.mean(1 - evidence.given_proba.max(axis=1), where=evidence.is_used))
        if not is_plain:
            high += max(rate - self.rate.median, 0)
        untrusted = float(np.mean(~evidence.is_trusted, where=evidence.is_used))
        return min(max(low, 0.0), rate), max(min(high, untrusted), rate)

    def at_rate(self, rate: float) -> Self:
        """The same model, had this share of the labels been wrong."""
        rates = self.noise.rates
        scaled = rate if np.ndim(rates) == 0 else rates * rate / self.rate.median
        return replace(self, noise=replace(self.noise, rates=scaled))


def fit_noise_model(held_out_proba: np.ndarray, evidence: Evidence) -> NoiseModel:
    n_classes = len(evidence.classes)
    # Shuffled, or rows that tie in a ranking would stay sorted by their labels.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(evidence.is_used))
    rows = rows[: _ROWS_PER_CLASS * n_classes]
    sample, proba = evidence.without_features().take(rows), held_out_proba[rows]
    at_chance = is_at_chance(proba, sample)
    is_overconfident = _is_overconfident(proba, sample.labels)
    has_few_rows = len(rows) < max(_LEAST_ROWS, _LEAST_ROWS_PER_CLASS * n_classes)

    log_given = logarithms(proba)
    as_given = calibrate(log_given, label_likelihood(np.eye(n_classes), sample.labels))
    log_given = _log_given(log_given, as_given)
    noise, ranking, is_recognised = _rank_by_true_class(log_given, sample)
    counts, disagreement = ranking.confident_counts, ranking.confident_disagreement

    rate, class_rates = ranking.one_rate(is_overconfident), ranking.mean_of_class_rates()
    class_rates_find_more = class_rates.low > rate.median + _MORE_NOISE
    # The upper end allows for a rate per class, even where the data do not call for one.
    rate = replace(rate, high=max(rate.high, class_rates.high))
    if at_chance:
        rate = RateEstimate(0.0, 0.0, 0.0, 0.0, 1 - 1 / n_classes)
    elif _stand_apart(noise):
        rate = _without_overlap(rate, disagreement, counts.sum(), has_few_rows)
    elif has_few_rows:
        rate = replace(rate, cautious=rate.low)
    noise = replace(noise, pattern=error_pattern(counts, sample.labels), rates=rate.median)
    # Wrong labels are learned along with the rest, so members that did not expect them are weak.
    if not at_chance and not is_overconfident and class_rates_find_more:
        by_class = _as_if_all_noise(log_given, ranking, by_class=True)
        by_class = _as_if_all_noise(log_given, rank_rows(by_class.prior(), sample), by_class=True)
        if _is_called_for(by_class, noise, ranking):
            noise, rate = by_class, class_rates
    return NoiseModel(
        as_given,
        noise,
        rate,
        float(ranking.corrected.mean()),
        disagreement,
        ~is_recognised,
        at_chance,
        is_overconfident,
        has_few_rows,
    )


def _rank_by_true_class(
    log_given: np.ndarray, sample: Evidence
) -> tuple[Noise, Ranking, np.ndarray]:
    """Estimate the noise and the ranking in turns. Also say which classes any turn recognised.

    Under pair noise, a row's two likeliest labels are both signs of one true class.
    """
    ranking = rank_rows(np.exp(log_given), sample)
    is_recognised = np.diag(ranking.confident_counts) > 0
    for _ in range(_ROUNDS):
        noise = _as_if_all_noise(log_given, ranking, by_class=False)
        ranking = rank_rows(noise.prior(), sample)
        is_recognised |= np.diag(ranking.confident_counts) > 0
    return noise, ranking, is_recognised


def _as_if_all_noise(log_given: np.ndarray, ranking: Ranking, by_class: bool) -> Noise:
    """The noise, if all the disagreement on the clearer half of each class came from it."""
    counts, labels = ranking.confident_counts, ranking.evidence.labels
    rates: np.ndarray | float = ranking.confident_disagreement
    if by_class:
        # Two pseudo-rows at the common rate steady a small class.
        rates = (counts.sum(axis=1) - np.diag(counts) + 2 * rates) / (counts.sum(axis=1) + 2)
    pattern = error_pattern(counts, labels)
    return Noise(log_given, labels, transition_matrix(rates, pattern), pattern, rates)


def _stand_apart(noise: Noise) -> bool:
    return noise.doubt < _APART


def _without_overlap(
    rate: RateEstimate, disagreement: float, n_rows: float, has_few_rows: bool
) -> RateEstimate:
    """Where the classes stand apart, only noise is left to explain the disagreement."""
    whole = min(disagreement, rate.high)
    low = min(max(rate.low, whole - _APART - 2 * np.sqrt(whole / n_rows)), whole)
    cautious = 0.0 if has_few_rows and rate.median == 0 else whole
    return RateEstimate(float(low), cautious, whole, whole, rate.high)


def _is_called_for(by_class: Noise, one_rate: Noise, ranking: Ranking) -> bool:
    """A class with no pure rows looks noisy, so class rates need classes that hardly overlap."""
    predicted, agrees = ranking.predicted, ranking.predicted == ranking.evidence.labels

    def log_likelihood(noise: Noise) -> float:
        of_agreeing = label_likelihood(noise.transition, predicted)
        expected = np.einsum("kn,kn->n", noise.prior(), of_agreeing)
        return np.log(np.where(agrees, expected, 1 - expected).clip(1e-4)).mean()

    # Each further rate costs a nat, as in Akaike's criterion.
    gain = log_likelihood(by_class) - log_likelihood(one_rate) - len(by_class.aims) / len(agrees)
    return _stand_apart(by_class) or (gain > _BETTER and by_class.doubt < _MOST_DOUBT)


def _is_overconfident(proba: np.ndarray, labels: np.ndarray) -> bool:
    expected, met = 1 - proba.max(axis=1).mean(), np.mean(proba.argmax(axis=1) != labels)
    return bool(expected < _OVERCONFIDENT * met)


def _log_given(scores: np.ndarray, as_given: np.ndarray) -> np.ndarray:
    proba = calibrated(scores, as_given)
    proba += np.float32(1e-6)
    return np.log(proba, out=proba)
