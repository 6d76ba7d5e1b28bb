"""The stages of an estimator's audit, in order: checks, held-out predictions, inference."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from skepd._data._checks import (
    FORMS,
    check_order,
    check_training_set,
)
from skepd._data._evidence import Evidence, TrainingSet
from skepd._data._issues import Audit
from skepd._data._labels import top_class
from skepd._data._renumbered import warn_of_lost_marker
from skepd._ensemble._checked import checked_rows_scores
from skepd._ensemble._evaluation import Ensemble
from skepd._ensemble._holdout import check_enough_groups, members_per_partition, plan_members
from skepd._ensemble._size import needs_more_members
from skepd._ensemble._tallies import Evaluation
from skepd._ensemble._workers import Workers
from skepd._inference._cleaning import cleaned_proba
from skepd._inference._crowd import crowd_pseudo_labels, is_crowd, is_mostly_rules
from skepd._inference._infer import Inference, infer
from skepd._inference._known import check_noise_model
from skepd._inference._pseudo_labels import initial_pseudo_labels
from skepd._inference._record import record
from skepd._learners import Learner, make_learner, without_balancing
from skepd._learners._groups import with_groups
from skepd._neighbors._groups import far_outliers, glance_at, groups_of_copies
from skepd._settings import (
    Settings,
    check_cache,
    check_length_applies,
    check_settings,
)
from skepd._training._targets import paper_targets

# How often a crowd's pseudo-labels are improved before the ensemble trains.
_CROWD_ROUNDS = 4
# With fewer, members could not learn a row from the others, so copies are not held out together.
_DISTINCT_ROWS_PER_CLASS = 20


@dataclass(frozen=True)
class Job:
    """An audit that has passed every check that needs no training."""

    settings: Settings
    data: TrainingSet
    index: pd.Index | None
    learner: Learner
    is_weighted: bool  # whether the base estimator has class weights, which the members lack
    noise_model: str | np.ndarray
    memory: Any
    plan_seed: int
    final_seed: int
    annotator_column: object
    merged_groups: np.ndarray | None  # the user's, joined where they share a copy
    is_outlier: np.ndarray | None


@dataclass(frozen=True)
class Findings:
    """The audit, and what a final fit needs of how it came about."""

    audit: Audit
    evaluation: Evaluation
    inference: Inference
    targets: np.ndarray
    weights: np.ndarray | None  # those of the paper's rules


def prepare(settings: Settings, X: Any, y: Any, params: dict[str, Any], **columns: Any) -> Job:
    """The first stage. ``columns`` are the per-row arguments of ``fit``."""
    check_settings(settings)
    for name in FORMS:
        if settings.targets != "auto" and columns.get(name) is not None:
            raise ValueError(
                f"targets={settings.targets!r} is one of the paper's rules, which know only one "
                f"label a row and would ignore {name}. Leave targets at 'auto'."
            )
    params = with_groups(settings._base(), params, columns.get("groups"))
    data = check_training_set(X, y, params, settings.unlabeled, **columns)
    if columns.get("annotations") is None and columns.get("verified") is None:
        warn_of_lost_marker(data, settings.unlabeled)  # otherwise it may mark their gaps
    index = check_order(len(data), X=X, y=y, **columns)
    check_enough_groups(data.groups, settings.eval_fraction)
    noise_model = check_noise_model(settings.noise_model, data)
    base = settings._base()
    learner = make_learner(base, settings.epoch_param, settings.engine)
    check_length_applies(settings.member_epochs, learner)
    learner.check(data)
    merged, is_outlier = None, None
    # The paper's rules keep the paper's members.
    if settings.targets == "auto":
        learner = make_learner(without_balancing(base), settings.epoch_param, settings.engine)
        data, merged, is_outlier = _with_neighbours(data, settings.eval_fraction)
    memory = check_cache(settings.memory, settings.random_state)
    seeds = check_random_state(settings.random_state).randint(2**31 - 1, size=2).tolist()
    return Job(
        settings=settings,
        data=data,
        index=index,
        learner=learner,
        is_weighted=learner.estimator is not base,
        noise_model=noise_model,
        memory=memory,
        plan_seed=seeds[0],
        final_seed=seeds[1],
        annotator_column=getattr(columns.get("annotators"), "name", None),
        merged_groups=merged,
        is_outlier=is_outlier,
    )


def _with_neighbours(data: TrainingSet, fraction: float) -> tuple[TrainingSet, Any, Any]:
    """The user's own groups stay what the intervals count, and are merged only to be held out."""
    graph, least = glance_at(data.X), members_per_partition(fraction)
    is_outlier = far_outliers(graph)
    if data.groups is not None:
        return data, groups_of_copies(graph, data.groups, least), is_outlier
    least = max(least, _DISTINCT_ROWS_PER_CLASS * len(data.classes))
    return replace(data, groups=groups_of_copies(graph, None, least)), None, is_outlier


def run_audit(job: Job, progress: tqdm, final: Learner | None = None) -> Findings:
    """The other stages: judges predict the rows that they did not train on; then inference.

    ``final`` is the learner that the targets are for, if there is one.
    """
    settings, data = job.settings, job.data
    evaluation, inference = _evaluate(job, progress)
    checked = checked_rows_scores(job.learner, data, settings.n_jobs, job.memory, job.plan_seed)
    inference = replace(inference, checked_scores=checked)
    if settings.targets == "auto":
        stops_early = 2 * (evaluation.epochs or np.inf) <= _longest(job.learner, final)
        targets, weights = cleaned_proba(inference, stops_early), None
    else:
        shares, thresholds = evaluation.vote_shares, settings.thresholds
        targets, weights = paper_targets(settings.targets, shares, data.labels, thresholds)
    # A row that is dropped or settled keeps its label.
    stands = data.is_settled if weights is None else data.is_settled | (weights == 0)
    corrected = np.where(stands, data.answers, top_class(targets, data.answers))
    audit = record(inference, corrected, job.annotator_column)
    return Findings(audit, evaluation, inference, targets, weights)


def _longest(base: Learner, final: Learner | None) -> int:
    """The full training length. The final model's counts too, where it is in the members' unit."""
    alike = [each for each in (base, final) if each and each.epoch_param == base.epoch_param]
    return max(each.full_length or 0 for each in alike)


def _evaluate(job: Job, progress: tqdm) -> tuple[Evaluation, Inference]:
    """With the first members, and with more if those leave the noise rate uncertain."""
    settings, evidence = job.settings, job.data.without_features()
    first, most = settings._sizes()
    progress.total += first
    pseudo = _self_train(job, progress) if is_crowd(evidence) else initial_pseudo_labels(evidence)
    ensemble = _ensemble(job, pseudo, most, job.plan_seed, progress)
    # The paper's rules ignore the panel, but share their cached members with the default's.
    is_auto = settings.targets == "auto"
    ensemble.has_panel = not is_crowd(evidence) and (is_auto or job.memory is not None)
    evaluation = ensemble.evaluate(first, settings.member_epochs, job.learner.full_length)
    panel = ensemble.panel if is_auto else None
    given = (evidence, pseudo, job.noise_model, panel, job.is_outlier)
    inference = infer(evaluation.mean_proba, *given)
    has_panel = panel is not None
    if first < most and needs_more_members(inference.noise_model, evaluation.mean_proba, has_panel):
        progress.total += most - first
        evaluation = ensemble.grow_to(most)
        inference = infer(evaluation.mean_proba, *given)
    return evaluation, inference


def _self_train(job: Job, progress: tqdm) -> Evidence:
    """Self-training: a few members and the annotators' model improve the pseudo-labels in turns."""
    evidence, size = job.data.without_features(), members_per_partition(job.settings.eval_fraction)
    pseudo = crowd_pseudo_labels(None, evidence)
    predictions: list[np.ndarray] = []
    if evidence.annotations is None or is_mostly_rules(evidence.annotations):
        return pseudo  # members would only hand the rules' own votes back
    size *= 2 if job.settings.member_epochs == "entropy" else 1  # it needs two votes a row
    progress.total += _CROWD_ROUNDS * size
    for turn in range(1, _CROWD_ROUNDS + 1):
        ensemble = _ensemble(job, pseudo, size, job.plan_seed + turn, progress)
        members = ensemble.evaluate(size, job.settings.member_epochs, job.learner.full_length)
        predictions = [*predictions[-1:], members.mean_proba]
        pseudo = crowd_pseudo_labels(np.mean(predictions, axis=0), evidence)
    return pseudo


def _ensemble(job: Job, pseudo: Evidence, n_members: int, seed: int, progress: tqdm) -> Ensemble:
    fraction = job.settings.eval_fraction
    data = replace(job.data, labels=pseudo.labels, unlabeled=pseudo.unlabeled)
    data = job.learner.prepare(data.for_learners())
    # Rows without a label are a stratum of their own, so that each member gets as many labels.
    strata = np.where(data.has_label, data.labels, len(data.classes))
    groups = job.data.groups if job.merged_groups is None else job.merged_groups
    return Ensemble(
        Workers(job.learner, data, job.settings.n_jobs, job.memory),
        data,
        plan_members(strata, groups, n_members, fraction, seed),
        members_per_partition(fraction),
        progress,
    )
