"""The default rule's final fit, which cleans as much as the estimator turns out to need.

Too little cleaning costs less than too much, so the targets assume a cautious noise rate. But an
unexpected label misleads a model that memorises it, whether or not it is wrong. Such a model gets
a bold rate.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skepd._data._evidence import TrainingSet
from skepd._data._rows import take_rows
from skepd._inference._infer import Inference
from skepd._inference._lesson import surest
from skepd._inference._reviewed import is_one_sided
from skepd._learners import Learner, make_learner
from skepd._training._final import FinalModel, fit_final
from skepd._training._targets import auto_targets, given_targets

_ROWS_CHECKED = 1_000
# A bold rate counts this share of the confident rows' disagreement as noise.
_BOLD_SHARE = 0.75
# Below this rate, boldness has little to gain.
_LEAST_BOLD = 0.05
# A fit has memorised if it does this much better on its own rows than the members did.
_MEMORISED = 0.12
# Fewer answers than this measure the noise too roughly to replace a bold rate.
_LEAST_ANSWERS_IF_BOLD = 30


@dataclass
class AutoFit:
    learner: Learner
    data: TrainingSet
    inference: Inference
    seed: int

    def run(self, member_epochs: int | None, is_base: bool, is_weighted: bool) -> FinalModel:
        """The members speak for the final model if it is the base estimator; and for its
        probabilities too, unless class weights were taken out of them."""
        model = self.inference.noise_model
        is_whole = member_epochs is None
        if member_epochs is None:
            may_memorise = model.is_overconfident
        else:
            may_memorise = 2 * member_epochs <= (self.learner.full_length or 0)
        may_be_bold = may_memorise and self._may_be_bold()
        least_answers = _LEAST_ANSWERS_IF_BOLD if may_be_bold else 1
        if self.inference.is_crowd or self._is_taught_by_a_review(least_answers):
            return self._as_measured()
        if may_be_bold and not is_whole and model.rate.median > model.confident_disagreement / 2:
            # Most of the disagreement is noise, so a trial fit would only cost time.
            return self._at_rate(self._bold_rate)
        final = self._at_rate(model.rate.cautious)
        if not is_base or not hasattr(final.estimator, "predict_proba"):
            return final
        if may_be_bold and self._has_memorised(final):
            return self._favouring_sure_rows() if is_whole else self._at_rate(self._bold_rate)
        is_comparable = is_whole and not is_weighted and model.rate.cautious > 0
        if is_comparable and not self._follows_its_targets(final):
            return self._at_rate(0)
        return final

    def _is_taught_by_a_review(self, least_answers: int) -> bool:
        has_errors = (self.data.answers != self.data.labels)[self.data.is_used].any()
        has_enough = self.data.is_verified.sum() >= least_answers
        return bool(has_errors and has_enough) and not is_one_sided(self.data)

    def _as_measured(self) -> FinalModel:
        """A reviewer or other annotators have found errors, so the noise needs no caution."""
        form = self.learner.target_form(len(self.data))
        targets, weights = auto_targets(self.inference.verdict, self._labels, form)
        if self.inference.noise_model.is_overconfident:
            weights *= targets.max(axis=1) ** 3
        return fit_final(self.learner, self.data, targets, weights, self.seed)

    @property
    def _bold_rate(self) -> float:
        most = self.inference.noise_model.confident_disagreement
        return min(max(self.inference.noise_model.rate.bold, _BOLD_SHARE * most), most)

    def _may_be_bold(self) -> bool:
        model = self.inference.noise_model
        is_bolder = self._bold_rate > max(model.rate.cautious, _LEAST_BOLD)
        return is_bolder and not model.has_few_rows and not model.is_at_chance

    def _targets(self, rate: float) -> tuple[np.ndarray, np.ndarray]:
        if rate == 0 and self.inference.is_plain:
            return given_targets(self._labels, len(self.data.classes))
        form = self.learner.target_form(len(self.data))
        verdict = self.inference.at_rate(rate)
        targets, weights = auto_targets(verdict, self._labels, form)
        if form == "rows" and self.data.given_proba is not None:
            # Without weights, a doubtful soft label would count as much as a sure one.
            weights *= surest(verdict.proba, self.data).has_label
        return targets, weights

    @cached_property
    def _labels(self) -> np.ndarray:
        """One for each row. Where y is not the evidence, it must not be learned either."""
        if self.inference.is_crowd:
            return self.inference.verdict.suggested
        soft = self.data.given_proba
        return self.inference.lesson.labels if soft is None else soft.argmax(axis=1)

    def _at_rate(self, rate: float) -> FinalModel:
        return fit_final(self.learner, self.data, *self._targets(rate), self.seed)

    def _favouring_sure_rows(self) -> FinalModel:
        """A model that can fit every row would memorise a doubtful soft target too."""
        targets, weights = self._targets(self.inference.noise_model.confident_disagreement)
        weights *= targets[np.arange(len(targets)), self._labels] ** 2
        return fit_final(self.learner, self.data, targets, weights, self.seed)

    def _has_memorised(self, final: FinalModel) -> bool:
        labels, own = self._labels[self._rows], self._own_proba(final)
        agreement = np.mean(self.inference.held_out_proba[self._rows].argmax(axis=1) == labels)
        right_and_sure = min(np.mean(own.argmax(axis=1) == labels), own.max(axis=1).mean())
        return right_and_sure > agreement + _MEMORISED

    def _follows_its_targets(self, final: FinalModel) -> bool:
        """Naive Bayes, for one, moves away from cleaned targets as its classes get narrower."""
        mass = final.targets[self._rows] * final.weights[self._rows, None]
        own, members = self._own_proba(final), self.inference.held_out_proba[self._rows]
        return bool(np.sum(mass * np.log(own.clip(1e-7) / members.clip(1e-7))) >= 0)

    @cached_property
    def _rows(self) -> np.ndarray:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(self.inference.lesson.is_used))
        return np.sort(rows[:_ROWS_CHECKED])

    def _own_proba(self, final: FinalModel) -> np.ndarray:
        learner, X = make_learner(final.estimator, None), take_rows(self.data.X, self._rows)
        with learner.keeping_random_state():
            return learner.scores("predict_proba", X, final.columns, len(self.data.classes))
