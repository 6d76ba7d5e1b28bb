"""From held-out probabilities and the evidence to a verdict, whatever form the labels have."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skepd._data._evidence import Evidence
from skepd._inference._confusion import Shrinkage
from skepd._inference._crowd import crowd_interval, is_crowd, weigh_crowd
from skepd._inference._noise_model import NoiseModel
from skepd._inference._reviewed import reviewed_verdict
from skepd._inference._single_answers import differences, weigh_single_answers
from skepd._inference._verdict import Sources, Verdict, judge

# Annotators' own matrices must find this much more noise than the pool's for the prior to follow.
_MORE_NOISE = 0.03


@dataclass(frozen=True)
class Inference:
    held_out_proba: np.ndarray
    evidence: Evidence
    lesson: Evidence  # what the members learned from
    noise_model: NoiseModel  # of the lesson's labels
    checked_proba: np.ndarray | None = None

    @cached_property
    def is_crowd(self) -> bool:
        return is_crowd(self.evidence)

    @cached_property
    def is_plain(self) -> bool:
        """Whether the evidence says no more than the lesson's one label a row."""
        return self.evidence.given_proba is None and not self.is_crowd and not self._shrinkage

    @cached_property
    def verdict(self) -> Verdict:
        data, sources = self.evidence, self._sources()
        if len(data.checked_rows):
            unchecked = replace(data.without_features(), verified=None)
            before = sources if self.is_plain else replace(self, evidence=unchecked)._sources()
            quality = judge(before, unchecked).quality
            return reviewed_verdict(quality, sources, self.checked_proba, data)
        verdict = judge(sources, data)
        if self.is_crowd:
            verdict = replace(verdict, independence=sources.independence)
            return replace(verdict, interval=crowd_interval(verdict, data))
        return replace(verdict, interval=self.noise_model.interval(verdict, data, self.is_plain))

    def at_rate(self, rate: float) -> Verdict:
        """The verdict, had this share of the lesson's labels been wrong."""
        return judge(self._under(self.noise_model.at_rate(rate)), self.evidence)

    def _sources(self) -> Sources:
        answers = self.evidence.annotations
        if answers is not None and self.is_crowd:
            return weigh_crowd(answers, self.held_out_proba, self.evidence)
        return self._under(self.noise_model)

    def _under(self, noise_model: NoiseModel) -> Sources:
        data = self.evidence
        pooled = noise_model.sources(self.held_out_proba, data)
        if data.annotations is None or self._shrinkage is None:
            return pooled
        sources = weigh_single_answers(data.annotations, pooled, self._shrinkage, data)
        # Differences between annotators can show noise that had passed for overlap.
        shown = judge(sources, self.lesson).noise_rate
        if shown < np.mean(noise_model.noise.rates) + _MORE_NOISE:
            return sources
        pooled = noise_model.at_rate(shown).sources(self.held_out_proba, data)
        return weigh_single_answers(data.annotations, pooled, self._shrinkage, data)

    @cached_property
    def _shrinkage(self) -> Shrinkage | None:
        data, model = self.evidence, self.noise_model
        if data.annotations is None or model.is_at_chance:
            return None
        # Differences show best if all the disagreement on clear rows is taken for noise.
        model = model.at_rate(max(model.rate.median, model.confident_disagreement))
        return differences(data.annotations, model.sources(self.held_out_proba, data), data)
