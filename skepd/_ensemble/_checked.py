"""Models of the checked rows alone, which cannot learn the errors that the given labels share."""

from dataclasses import replace
from typing import Any

import numpy as np

from skepd._data._evidence import TrainingSet
from skepd._ensemble._evaluation import Ensemble
from skepd._ensemble._holdout import plan_members
from skepd._ensemble._progress import progress_bar
from skepd._ensemble._workers import Workers
from skepd._inference._calibration import logarithms
from skepd._learners import Learner, Member
from skepd._warnings import warn
from skepd.exceptions import EstimatorWarning

_FOLDS = 5
_LEAST_ROWS = 30


def checked_rows_scores(
    learner: Learner, data: TrainingSet, n_jobs: int | None, memory: Any, seed: int
) -> np.ndarray | None:
    """Those of the base estimator and the panel, as (judges, classes, rows); None for too few rows.

    They are cross-fitted, so that no row is predicted from its own answer.
    """
    rows = data.checked_rows
    groups = None if data.groups is None else np.unique(data.groups[rows], return_inverse=True)[1]
    if len(rows) < _LEAST_ROWS or (groups is not None and groups.max() + 1 < _FOLDS):
        return None
    others = np.setdiff1d(np.arange(len(data)), rows)
    members = (
        Member(fold.number, np.union1d(others, rows[fold.held_out]), fold.seed)
        for fold in plan_members(data.answers[rows], groups, _FOLDS, 1 / _FOLDS, seed)
    )
    answered = learner.prepare(replace(data.for_learners(), labels=data.answers))
    workers = Workers(learner, answered, n_jobs, memory)
    ensemble = Ensemble(workers, answered, members, _FOLDS, progress_bar(_FOLDS, 0), has_panel=True)
    try:
        proba = ensemble.evaluate(_FOLDS, learner.full_length, learner.full_length).mean_proba
    except ValueError as error:
        warn(
            f"The base estimator could not be trained on the {len(rows)} verified rows alone, so "
            f"they only weigh the other evidence. More rows may help. It said: {error}",
            EstimatorWarning,
        )
        return None
    if ensemble.panel is None:
        return logarithms(proba)[None]
    # On few rows the panel's scores lie close together, and the prior would hold their weight down.
    panel = ensemble.panel.astype(np.float32)
    panel /= panel.std(axis=1).mean(axis=1).clip(1e-6)[:, None, None]
    return np.concatenate([logarithms(proba)[None], panel])
