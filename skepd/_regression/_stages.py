"""The stages in order: checks, rounds of members and verdicts, checked rows, and the final fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from skepd._compat import interruptible
from skepd._data._batches import draw_columns
from skepd._data._checks import check_order
from skepd._data._evidence import TrainingSet
from skepd._data._identity import index_for_answers
from skepd._data._rows import take_rows
from skepd._data._values import check_answers, check_regression_set
from skepd._ensemble._evaluation import Ensemble
from skepd._ensemble._holdout import check_enough_groups, members_per_partition, plan_members
from skepd._ensemble._tallies import Evaluation
from skepd._ensemble._workers import Workers
from skepd._learners import Learner, make_learner
from skepd._learners._advice import advising
from skepd._learners._base import check_values
from skepd._learners._groups import with_groups
from skepd._learners._seeding import numpy_seeded
from skepd._neighbors._groups import glance_at, groups_of_copies
from skepd._regression._bins import rank_correlation
from skepd._regression._checked import Review, review
from skepd._regression._misfit import FeatureSample, is_misfit
from skepd._regression._new_rows import Reference
from skepd._regression._record import ValueAudit
from skepd._regression._recurring import LEAST_SHARE, plain_codes, within_fences
from skepd._regression._verdict import ErrorModel, Verdict, fit_error_model
from skepd._sampling._sample import NOTABLY_OPEN
from skepd._settings import (
    RegressionSettings,
    check_cache,
    check_length_applies,
    check_regression_settings,
)

_MOST_ROUNDS = 4
# The rounds end once the targets move by less than this share of the members' squared error.
_SETTLED = 0.1
_STRATA = 10
# With fewer distinct rows, members could not learn a row from the others.
_LEAST_DISTINCT = 200


@dataclass(frozen=True)
class Job:
    """An audit that has passed every check that needs no training."""

    settings: RegressionSettings
    data: TrainingSet
    index: pd.Index | None
    answers: np.ndarray | None
    draws: np.ndarray | None
    together: np.ndarray | None  # the groups that members hold out: the user's, and copies
    sample: FeatureSample | None  # None if the rows cannot be read as numbers
    learner: Learner
    memory: Any
    plan_seed: int
    final_seed: int


@dataclass(frozen=True)
class Findings:
    audit: ValueAudit
    evaluation: Evaluation
    model: ErrorModel
    unreviewed: Verdict
    review: Review | None
    has_misfit: bool

    @property
    def targets(self) -> np.ndarray:
        return (self.unreviewed if self.review is None else self.review.verdict).targets


def prepare(
    settings: RegressionSettings,
    X: Any,
    y: Any,
    params: dict[str, Any],
    *,
    sample_weight: Any,
    groups: Any,
    verified: Any,
) -> Job:
    check_regression_settings(settings)
    base, marker = settings._base(), settings.unlabeled
    data = check_regression_set(
        X, y, with_groups(base, params, groups), marker, sample_weight, groups
    )
    answers, draws = None, None
    if verified is not None:
        answers, draws = check_answers(
            verified, data.labels, index_for_answers(verified, X, y), marker
        )
    columns = {"sample_weight": sample_weight, "groups": groups, "verified": verified}
    index = check_order(len(data), X=X, y=y, **columns)
    check_enough_groups(data.groups, settings.eval_fraction)
    learner = make_learner(base, settings.epoch_param)
    check_length_applies(settings.member_epochs, learner)
    learner.check(data)
    least = max(
        members_per_partition(settings.eval_fraction), _LEAST_DISTINCT * (data.groups is None)
    )
    graph = glance_at(data.X)
    together = groups_of_copies(graph, data.groups, least)
    sample = None if graph is None else FeatureSample.of(graph, data.is_used, together)
    memory = check_cache(settings.memory, settings.random_state)
    seeds = check_random_state(settings.random_state).randint(2**31 - 1, size=2).tolist()
    return Job(settings, data, index, answers, draws, together, sample, learner, memory, *seeds)


def run_audit(job: Job, progress: tqdm) -> Findings:
    data = job.data
    ensemble, evaluation, model = _rounds(job, False, progress)
    if has_misfit := is_misfit(model, data.labels, evaluation.mean_proba[:, 0], job.sample):
        ensemble, evaluation, model = _rounds(job, True, progress)
    if (n_members := _n_members(job.settings)) > ensemble.n_pilots:
        progress.total += n_members - ensemble.n_pilots
        evaluation = ensemble.grow_to(n_members)
        model = _judge(data, evaluation, model.has_real_zeros, has_misfit)[0]
    predicted = evaluation.mean_proba[:, 0]
    verdict, checked = model.judge(data.labels, predicted), None
    if job.answers is not None and not np.isnan(job.answers).all():
        checked = review(verdict, data, job.answers, job.draws)
    audit = _record(job, verdict, checked, predicted)
    audit.warn_of_caveats()
    return Findings(audit, evaluation, model, verdict, checked, has_misfit)


def _rounds(job: Job, has_misfit: bool, progress: tqdm) -> tuple[Ensemble, Evaluation, ErrorModel]:
    """Each round's members train on the values as the round before has cleaned them."""
    data, settings = job.data, job.settings
    y, rows = data.labels, data.is_used
    targets, is_code = within_fences(y, y[rows]), _has_plain_code(data)
    has_real_zeros = None  # not asked until zeros are doubted
    for _ in range(_MOST_ROUNDS):
        ensemble = _ensemble(job, job.learner, _without_codes(data), targets, progress)
        evaluation = ensemble.evaluate(
            ensemble.n_pilots, settings.member_epochs, job.learner.full_length
        )
        model, verdict = _judge(data, evaluation, has_real_zeros, has_misfit)
        if has_real_zeros is None and _doubts_common_zeros(y[rows], verdict.quality[rows]):
            has_real_zeros = _are_zeros_predictable(job, verdict, progress)
            model, verdict = _judge(data, evaluation, has_real_zeros, has_misfit)
        moved, error = (
            np.mean((verdict.targets - each)[rows & ~is_code] ** 2)
            for each in (targets, evaluation.mean_proba[:, 0])
        )
        targets = verdict.targets
        if moved <= _SETTLED * error:
            break
    return ensemble, evaluation, model


def _has_plain_code(data: TrainingSet) -> np.ndarray:
    return np.isin(data.labels, plain_codes(data.labels[data.is_used]))


def _without_codes(data: TrainingSet) -> TrainingSet:
    """A plain code is no label. What stood in for it could be learned, as the effect of its site.

    Doubted zeros stay, with their suggestions: they may be real, and a model's only extreme rows.
    """
    is_code = _has_plain_code(data)
    return replace(data, unlabeled=is_code | ~data.has_label) if is_code.any() else data


def _doubts_common_zeros(y: np.ndarray, quality: np.ndarray) -> bool:
    return bool(np.mean(y == 0) >= LEAST_SHARE and np.mean(quality[y == 0] < 0.5) >= LEAST_SHARE)


def _are_zeros_predictable(job: Job, verdict: Verdict, progress: tqdm) -> bool:
    """Whether members can learn which rows are 0, as in a hurdle model. A code strikes any row."""
    data, is_zero = job.data, job.data.labels == 0
    # Two usual values stand for no and yes, since a model of positive values would refuse a 0.
    usual = np.quantile(np.unique(verdict.targets[data.is_used & ~is_zero]), [0.25, 0.75])
    ensemble = _ensemble(job, job.learner, data, usual[1 * is_zero], progress)
    found = ensemble.evaluate(
        ensemble.n_pilots, job.settings.member_epochs, job.learner.full_length
    )
    # Near 0, real zeros may lie among codes. Only those that look out of place are in question.
    gaps = np.abs(verdict.expected)
    rows = data.is_used & (gaps >= np.quantile(gaps[data.is_used], 0.25))
    is_zero, scores = is_zero[rows], found.mean_proba[rows, 0]
    groups = None if job.together is None else job.together[rows]
    correlation, error = rank_correlation(is_zero, scores, groups)
    is_likelier = scores > np.median(scores)
    return bool(correlation > 3 * error and is_zero @ (1 * is_likelier) > 2 / 3 * is_zero.sum())


def _n_members(settings: RegressionSettings) -> int:
    n_members = settings.n_members
    return (
        members_per_partition(settings.eval_fraction) if isinstance(n_members, str) else n_members
    )


def _strata(data: TrainingSet) -> np.ndarray:
    edges = np.quantile(data.labels[data.has_label], np.arange(1, _STRATA) / _STRATA)
    return np.searchsorted(edges, data.labels)


def _ensemble(
    job: Job, learner: Learner, data: TrainingSet, targets: np.ndarray, progress: tqdm
) -> Ensemble:
    settings, fraction = job.settings, job.settings.eval_fraction
    # Rows without a label are a stratum of their own, so that each member gets as many labels.
    strata = np.where(data.has_label, _strata(data), _STRATA)
    members = plan_members(strata, job.together, _n_members(settings), fraction, job.plan_seed)
    taught = learner.prepare(replace(data.for_learners(), labels=np.nan_to_num(targets)))
    progress.total += (size := members_per_partition(fraction))
    workers = Workers(learner, taught, settings.n_jobs, job.memory)
    return Ensemble(workers, taught, members, size, progress)


def _judge(
    data: TrainingSet, evaluation: Evaluation, has_real_zeros: bool | None, has_misfit: bool
) -> tuple[ErrorModel, Verdict]:
    predicted = evaluation.mean_proba[:, 0]
    model = fit_error_model(
        data.labels[data.is_used], predicted[data.is_used], bool(has_real_zeros), has_misfit
    )
    return model, model.judge(data.labels, predicted)


def _record(
    job: Job, verdict: Verdict, checked: Review | None, predicted: np.ndarray
) -> ValueAudit:
    data, rows = job.data, job.data.is_used
    groups = job.together if data.groups is None else data.groups
    measured = rows & ~verdict.is_code
    groups = None if groups is None else groups[measured]
    correlation, error = rank_correlation(data.labels[measured], predicted[measured], groups)
    # Members predict each other's training rows, which widens the spread under chance.
    caveats = ("chance_level",) * bool(correlation <= 2 * np.sqrt(2) * error)
    columns = {} if job.answers is None else {"is_verified": ~np.isnan(job.answers)}
    if checked is None:
        rate = float(np.mean(1 - verdict.quality[rows]))
        # Only errors with a cause are sure not to be the model's misfit, and none bound the rest.
        has_cause = (verdict.is_code | ~np.isnan(verdict.factor)) & (verdict.quality < 0.1)
        n_sure = np.sum(1 - verdict.quality[rows & has_cause])
        low = float(max(n_sure - 2 * np.sqrt(n_sure), 0) / rows.sum())
        return ValueAudit.of(verdict, rate, (low, 1.0), caveats, **columns)
    applies = {
        "steady_bias": checked.bias is not None,
        "one_sided_review": checked.is_one_sided,
        "unchecked_band": not checked.is_one_sided and checked.open_share > NOTABLY_OPEN,
    }
    caveats += tuple(code for code in applies if applies[code])
    columns["quality_before"] = verdict.quality
    columns |= {} if job.draws is None else draw_columns(job.draws)
    return ValueAudit.of(checked.verdict, checked.noise_rate, checked.interval, caveats, **columns)


def fit_final(
    job: Job, learner: Learner, params: dict[str, Any], found: Findings, progress: tqdm
) -> tuple[Any, Reference]:
    """The final model, and what it needs to judge new rows."""
    data = replace(job.data, params=params)
    taught = _without_codes(data)
    has_evidence = taught.has_label | (False if job.answers is None else ~np.isnan(job.answers))
    final = replace(data.for_learners(), labels=found.targets, unlabeled=None)
    final = final if has_evidence.all() else final.take(np.flatnonzero(has_evidence))
    with interruptible(), numpy_seeded(job.final_seed), advising(final, is_final=True):
        estimator = learner.fit(final, job.final_seed)[0]
    fitted = make_learner(estimator, None)
    with fitted.keeping_random_state():
        check_values(fitted.predict_values(take_rows(final.X, np.arange(min(len(final), 8)))))
    progress.update()

    model, verdict, checked = found.model, found.unreviewed, found.review
    bias, evaluation = None if checked is None else checked.bias, found.evaluation
    is_like_members = evaluation.epochs == learner.full_length and bias is None
    if job.settings.final_estimator is not None or not is_like_members:
        # New rows meet the final model, whose scatter is not that of members that stopped early.
        ensemble = _ensemble(job, learner, taught, found.targets, progress)
        length = learner.full_length
        evaluation = ensemble.evaluate(ensemble.n_pilots, length, length)
        model, verdict = _judge(data, evaluation, model.has_real_zeros, found.has_misfit)
    predicted, kept = evaluation.mean_proba[:, 0], 1 - found.audit.noise_rate
    return estimator, Reference.of(model, verdict, predicted, data, bias, kept)
