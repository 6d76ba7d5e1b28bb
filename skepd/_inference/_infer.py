"""From the judges' predictions and the evidence to a posterior, whatever form the labels have."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skepd._data._evidence import Evidence
from skepd._inference._confusion import Shrinkage
from skepd._inference._crowd import crowd_interval, is_crowd, weigh_crowd
from skepd._inference._guesses import matrix_with_guesses, with_guesses
from skepd._inference._noise_model import NoiseModel, fit_noise_model
from skepd._inference._pool import pooled_log_proba, tempered
from skepd._inference._posterior import Posterior, Sources, pooled_likelihood, posterior_of
from skepd._inference._reviewed import reviewed_posterior, with_measured_rate
from skepd._inference._single_answers import differences, weigh_single_answers
from skepd._sampling._one_sided import SUSPECT, is_one_sided, lacks_corrections

# Annotators' own matrices must find this much more noise than the pool's for the prior to follow.
_MORE_NOISE = 0.03
# Fewer checked rows settle their own labels, but measure the noise too roughly to train by.
_LEAST_ANSWERS = 20


@dataclass(frozen=True)
class Inference:
    held_out_proba: np.ndarray  # of the members
    log_given: np.ndarray  # of all the judges, pooled, as (classes, rows)
    evidence: Evidence
    pseudo: Evidence  # the labels or pseudo-labels that the judges trained on
    noise_model: NoiseModel  # of those labels
    allows_guesses: bool  # whether errors may also fall on the hard items
    checked_scores: np.ndarray | None = None  # of the models of the checked rows alone

    @cached_property
    def is_crowd(self) -> bool:
        return is_crowd(self.evidence)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the evidence says no more than the judges' one label a row."""
        return self.evidence.given_proba is None and not self.is_crowd and not self._shrinkage

    @cached_property
    def is_reviewed(self) -> bool:
        """Whether checked rows teach anything about the others."""
        data = self.evidence
        if not len(data.checked_rows) or is_one_sided(data):
            return False
        # Where errors show and a sample should have met several, less proof is needed.
        level = 0.05 if len(data.checked_rows) * self.noise_model.rate.low > 3 else 0.001
        return not lacks_corrections(data, self.unreviewed.quality < SUSPECT, level)

    @cached_property
    def unreviewed(self) -> Posterior:
        """As if no row had been checked."""
        return replace(self, evidence=replace(self.evidence, verified=None)).posterior

    @cached_property
    def posterior(self) -> Posterior:
        data, sources = self.evidence, self._sources()
        if self.is_reviewed:
            posterior = reviewed_posterior(sources, self.checked_scores, data, allows_slips=False)
        else:
            posterior = posterior_of(sources, data)
        posterior = replace(posterior, guesses=sources.guesses)
        if len(data.checked_rows):
            before = self.unreviewed
            posterior = replace(posterior, quality_before=before.quality)
            if self.is_reviewed or data.is_verified[data.is_used].all():
                return with_measured_rate(posterior, before.quality, data)
            assert before.interval is not None
            known = np.mean(data.answers != data.labels, where=data.is_used)
            low, high = max(before.interval[0], float(known)), before.interval[1]
            rate = posterior.noise_rate
            return replace(posterior, interval=(min(low, rate), max(high, rate)))
        if self.is_crowd:
            posterior = replace(posterior, independence=sources.independence)
            return replace(posterior, interval=crowd_interval(posterior, data))
        # Labels that were mixed up beyond telling stand, but are as likely wrong as right.
        rate = posterior.noise_rate + self.noise_model.merged_share / 2
        low, high = self._random_range(rate)
        high = self._untrusted if self.allows_guesses else high
        return replace(posterior, noise_rate=rate, interval=(low, high))

    @cached_property
    def measured(self) -> Posterior | None:
        """The posterior to train on, if enough answers have shown what the errors are like.

        It needs no prior for guesses, and a reviewer's own slips must not blur it.
        """
        data = self.evidence
        has_errors = (data.answers != data.labels)[data.is_used].any()
        if not (self.is_reviewed and has_errors) or len(data.checked_rows) < _LEAST_ANSWERS:
            return None
        sources = self.sources_under(self.noise_model)
        return reviewed_posterior(sources, self.checked_scores, data, allows_slips=True)

    @cached_property
    def assumed(self) -> NoiseModel:
        """Guesses stand in for the random noise that one label a row cannot establish."""
        model = self.noise_model
        return (
            model.at_rate(model.supported_rate) if self.allows_guesses and self.is_plain else model
        )

    def _sources(self) -> Sources:
        sources = self.sources_under(self.assumed)
        if self.is_crowd or not self.allows_guesses:
            return sources
        return with_guesses(sources, self.noise_model.shares, self.evidence)

    def sources_under(self, noise_model: NoiseModel) -> Sources:
        """Without guesses. Several answers to a row measure their own errors."""
        answers, data = self.evidence.annotations, self.evidence
        if answers is not None and self.is_crowd:
            return weigh_crowd(answers, self.held_out_proba, data)
        if answers is None or self._shrinkage is None:
            return self._pooled(noise_model)
        sources = weigh_single_answers(answers, self._pooled(noise_model), self._shrinkage, data)
        # Differences between annotators can show noise that had passed for overlap.
        shown = posterior_of(sources, self.pseudo).noise_rate
        if shown < noise_model.assumed_rate + _MORE_NOISE:
            return sources
        pooled = self._pooled(noise_model.at_rate(shown))
        return weigh_single_answers(answers, pooled, self._shrinkage, data)

    @property
    def label_matrix(self) -> np.ndarray:
        """P(given label | true class), for labels that arrive later."""
        if self.is_reviewed or not self.is_plain:
            return self.posterior.transition
        model = self.assumed
        return matrix_with_guesses(model.noise.transition, self.posterior.guesses, model.shares)

    def _random_range(self, rate: float) -> tuple[float, float]:
        """Around this rate, if errors are random. Those that richer evidence shows come on top."""
        data, random = self.evidence, self.noise_model.rate
        low, high = random.low, random.high
        if data.given_proba is not None:
            # The judges' labels were drawn, and so are wrong more often than the likeliest.
            low -= float(np.mean(1 - data.given_proba.max(axis=1), where=data.is_used))
        if not self.is_plain:
            high += max(rate - random.median, 0)
        return float(min(max(low, 0), rate)), float(max(min(high, self._untrusted), rate))

    @property
    def _untrusted(self) -> float:
        return float(np.mean(~self.evidence.is_trusted, where=self.evidence.is_used))

    def _pooled(self, noise_model: NoiseModel) -> Sources:
        """As if one matrix held for all annotators."""
        prior = noise_model.prior(self.log_given)
        likelihood = pooled_likelihood(noise_model.noise.transition, prior, self.evidence)
        return Sources(prior, likelihood, noise_model.is_unrecognised)

    @cached_property
    def _shrinkage(self) -> Shrinkage | None:
        data, model = self.evidence, self.noise_model
        if data.annotations is None or model.is_at_chance:
            return None
        # Differences show best if all the disagreement on clear rows is taken for noise.
        model = model.at_rate(max(model.rate.median, model.confident_disagreement))
        return differences(data.annotations, self._pooled(model), data)


def infer(
    proba: np.ndarray,
    evidence: Evidence,
    pseudo: Evidence,
    noise_model: Any,
    panel: np.ndarray | None = None,
    is_outlier: np.ndarray | None = None,
) -> Inference:
    """``proba`` is the members', who trained on ``pseudo``. ``noise_model`` has been checked."""
    known = None if isinstance(noise_model, str) else noise_model
    log_given = pooled_log_proba(proba, panel, pseudo)
    allows_guesses = known is None and noise_model == "any"
    model = fit_noise_model(log_given, pseudo, known, allows_guesses)
    # Only now, since far rows are often the clearest, and show that the judges beat chance.
    if is_outlier is not None:
        log_given = tempered(log_given, is_outlier, pseudo)
    return Inference(proba, log_given, evidence, pseudo, model, allows_guesses)
