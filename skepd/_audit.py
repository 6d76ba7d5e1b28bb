"""The audit: its stages in order, and the two functions that run them without a final model."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from tqdm.auto import tqdm

from skepd._data._checks import check_evidence, check_order, check_training_set
from skepd._data._copies import groups_of_copies
from skepd._data._evidence import Evidence, TrainingSet
from skepd._data._identity import row_index
from skepd._data._labels import places_among
from skepd._data._probabilities import check_probabilities
from skepd._ensemble._checked import checked_rows_proba
from skepd._ensemble._evaluation import Ensemble, Evaluation
from skepd._ensemble._holdout import check_enough_groups, members_per_partition, plan_members
from skepd._ensemble._workers import Workers
from skepd._inference._caveats import warn_of_caveats
from skepd._inference._noise_model import NoiseModel, fit_noise_model
from skepd._inference._reviewed import reviewed_verdict
from skepd._inference._verdict import Verdict
from skepd._learners import Learner, make_learner, without_balancing
from skepd._learners._base import spread_columns
from skepd._settings import Settings, check_cache, check_length_applies, check_settings


@dataclass(frozen=True)
class Job:
    """An audit that has passed every check that needs no training."""

    settings: Settings
    data: TrainingSet
    index: pd.Index | None
    learner: Learner
    is_weighted: bool  # whether the base estimator has class weights, which the members lack
    memory: Any
    plan_seed: int
    final_seed: int


def prepare(settings: Settings, X: Any, y: Any, params: dict[str, Any], **columns: Any) -> Job:
    """The first stage. ``columns`` are the per-row arguments of ``check_evidence``."""
    check_settings(settings)
    data = check_training_set(X, y, params, **columns)
    index = check_order(len(data), X=X, y=y, **columns)
    check_enough_groups(data.groups, settings.eval_fraction)
    base = settings._base()
    learner = make_learner(base, settings.epoch_param, settings.engine)
    check_length_applies(settings.member_epochs, learner)
    learner.check(data)
    # The paper's rules keep the paper's members.
    if settings.targets == "auto":
        learner = make_learner(without_balancing(base), settings.epoch_param, settings.engine)
        if data.groups is None:
            data = replace(data, groups=groups_of_copies(data))
    memory = check_cache(settings.memory, settings.random_state)
    seeds = check_random_state(settings.random_state).randint(2**31 - 1, size=2).tolist()
    return Job(settings, data, index, learner, learner.estimator is not base, memory, *seeds)


def evaluate(job: Job, progress: tqdm) -> Evaluation:
    """The second stage: members train, and predict the rows that they did not see."""
    n_members, fraction = job.settings.n_members, job.settings.eval_fraction
    data = job.learner.prepare(job.data.for_learners())
    return Ensemble(
        Workers(job.learner, data, job.settings.n_jobs, job.memory),
        data,
        plan_members(data.labels, job.data.groups, n_members, fraction, job.plan_seed),
        n_members,
        members_per_partition(fraction),
        progress,
    ).evaluate(job.settings.member_epochs, job.learner.full_length)


def evaluate_checked(job: Job) -> np.ndarray | None:
    """The second stage again, for the verified rows alone."""
    return checked_rows_proba(job.learner, job.data, job.settings.n_jobs, job.memory, job.plan_seed)


def infer(
    held_out_proba: np.ndarray, evidence: Evidence, checked_proba: np.ndarray | None = None
) -> tuple[NoiseModel, Verdict]:
    """The third stage, which needs arrays only."""
    model = fit_noise_model(held_out_proba, evidence)
    if len(evidence.checked_rows):
        verdict = reviewed_verdict(model, held_out_proba, checked_proba, evidence)
    else:
        verdict = model.apply(held_out_proba, evidence)
    warn_of_caveats(model, verdict, evidence)
    return model, verdict


def progress_bar(n_fits: int, verbose: int) -> tqdm:
    return tqdm(total=n_fits, desc="members", unit="fit", disable=verbose < 1)


def audit_labels(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    trusted: Any = None,
    verified: Any = None,
    params: dict[str, Any] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Find the labels that are probably wrong, and suggest others.

    This is ``EPDClassifier.label_issues`` without the final fit.

    Parameters
    ----------
    estimator : classifier or None
        The base estimator of the members, or an ``EPDClassifier`` whose settings to use.
    X : array-like, sparse matrix, DataFrame, list, dict of arrays or torch Dataset
        Anything that the estimator takes, with one entry per row.
    y : array-like of shape (n_samples,)
        The given labels.
    sample_weight, groups, trusted, verified : array-like of shape (n_samples,), default=None
        As in ``EPDClassifier.fit``.
    params : dict, default=None
        Passed to the estimator's ``fit``. Values with one entry per row are sliced along with X.
    **options : dict
        Parameters of ``EPDClassifier``, such as ``n_members``, ``n_jobs`` and
        ``random_state``.

    Returns
    -------
    issues : DataFrame
        A row per row of X, in order, with the index of X (or else of y). The columns are
        ``given_label``, ``suggested_label``, ``label_quality`` (the probability that the given
        label is right) and ``is_issue`` (another label is more probable), and, with
        ``verified``, ``is_verified``. ``issues.attrs`` holds
        ``noise_rate``, ``noise_rate_interval``, ``noise_transition`` and the ``classes`` of its
        rows and columns.

    See Also
    --------
    audit_proba : The same, from held-out probabilities that you already have.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skepd import audit_labels
    >>> X, y = load_iris(return_X_y=True)
    >>> y[7] = 2
    >>> issues = audit_labels(LogisticRegression(max_iter=500), X, y, random_state=0)
    >>> issues.nsmallest(1, "label_quality")[["given_label", "suggested_label"]]
       given_label  suggested_label
    7            2                0
    """
    settings = _settings_for(estimator, options)
    columns = {
        "sample_weight": sample_weight,
        "groups": groups,
        "trusted": trusted,
        "verified": verified,
    }
    job = prepare(settings, X, y, dict(params or {}), **columns)
    with progress_bar(settings.n_members, settings.verbose) as progress:
        evaluation = evaluate(job, progress)
    _, verdict = infer(evaluation.mean_proba, job.data, evaluate_checked(job))
    return verdict.table(job.data, job.index)


def audit_proba(
    y: Any,
    proba: Any,
    *,
    classes: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    trusted: Any = None,
    verified: Any = None,
) -> pd.DataFrame:
    """Find the labels that are probably wrong, from held-out probabilities made anywhere.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The given labels.
    proba : array-like or DataFrame of shape (n_samples, n_classes)
        Each row's class probabilities, from a model that was trained on labels like these but
        not on that row, as ``cross_val_predict(..., method="predict_proba")`` gives them.
    classes : array-like of shape (n_classes,), default=None
        The class of each column. None takes a DataFrame's column names, or else the sorted
        labels of y.
    sample_weight : array-like of shape (n_samples,), default=None
        Rows of weight zero are judged, but have no say in the noise estimate.
    groups, trusted, verified : array-like of shape (n_samples,), default=None
        As in ``EPDClassifier.fit``. Groups widen the interval and the test against chance.

    Returns
    -------
    issues : DataFrame
        The table of ``audit_labels``, with the index of y (or else of proba).

    See Also
    --------
    audit_labels : Makes the held-out probabilities too.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import cross_val_predict
    >>> from skepd import audit_proba
    >>> X, y = load_iris(return_X_y=True)
    >>> y[7] = 2
    >>> proba = cross_val_predict(LogisticRegression(max_iter=500), X, y, method="predict_proba")
    >>> audit_proba(y, proba).nsmallest(1, "label_quality")[["given_label", "suggested_label"]]
       given_label  suggested_label
    7            2                0
    """
    labels, classes, values = check_probabilities(y, proba, classes)
    columns = {
        "sample_weight": sample_weight,
        "groups": groups,
        "trusted": trusted,
        "verified": verified,
    }
    evidence = check_evidence(labels, classes, row_index(y, proba), **columns)
    index = check_order(len(evidence), y=y, proba=proba, **columns)
    values = spread_columns(values, places_among(evidence.classes, classes), len(evidence.classes))
    _, verdict = infer(values, evidence)
    return verdict.table(evidence, index)


def _settings_for(estimator: Any, options: dict[str, Any]) -> Settings:
    if isinstance(estimator, Pipeline) and isinstance(estimator[-1], Settings):
        raise ValueError(
            "This Pipeline ends in an EPDClassifier, so every member would train an ensemble of "
            "its own. Use pipeline.fit(X, y)[-1].label_issues(), or end it in the base estimator."
        )
    given = estimator if isinstance(estimator, Settings) else Settings(estimator)
    own = given.get_params(deep=False)
    for name in options:
        if name.partition("__")[0] not in own:
            raise ValueError(
                f"Invalid parameter {name!r}: the options are {', '.join(own)}. If it is meant "
                f"for the estimator's fit, pass params={{{name!r}: ...}}."
            )
    # Not a clone, which would hide that a net has been trained already.
    return type(given)(**deepcopy(own)).set_params(**options)
