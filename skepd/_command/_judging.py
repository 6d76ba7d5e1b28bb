"""The audit itself, with the model that suits the table."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from threadpoolctl import threadpool_limits

from skepd._classifier import EPDClassifier
from skepd._command._columns import Column
from skepd._command._dataset import Dataset
from skepd._command._embedding import Embedder
from skepd._command._features import Blocks, Features
from skepd._command._model import choose_model, member_options
from skepd._command._saved_model import SavedModel, deployed
from skepd._command._vectors import is_unseen, with_vectors
from skepd._data._batches import ANSWER
from skepd._regressor import EPDRegressor
from skepd._warnings import warn
from skepd.exceptions import RareClassWarning
from skepd.review._values import CAUSE

_MEGABYTES_OF_DISTANCES = 32


@dataclass(frozen=True)
class Judged:
    issues: pd.DataFrame  # the table of ``label_issues``
    proba: pd.DataFrame | None  # of each row's true class, under the classes' names, if any
    model: SavedModel | None  # None where there are only the annotators' answers
    columns: list[Column]  # with the embeddings of texts and images as their ``vectors``
    blocks: Blocks | None  # the same, as the numbers that the model's X is made of


def judge(
    data: Dataset,
    columns: list[Column],
    embedders: dict[str, Embedder],
    answers: pd.DataFrame,
    seed: int,
    progress: Callable[[str], None],
) -> Judged:
    if not columns:
        return _by_answers_alone(data, answers, seed)
    columns = with_vectors(columns, data, embedders)
    if (unseen := is_unseen(columns)).all():
        raise ValueError("No row's image can be read. Check the paths, and that they are images.")
    # Sums over several threads would make the result depend on the number of cores.
    with threadpool_limits(1), config_context(working_memory=_MEGABYTES_OF_DISTANCES):
        progress("Choosing a model")
        features, blocks = Features.fit(columns, 1 if data.is_measured else data.labels.nunique())
        choice = choose_model(features, blocks, _targets(data), data.groups)
        progress(f"Judging each label with {choice.name}")
        estimator = (EPDRegressor if data.is_measured else EPDClassifier)(
            choice.estimator,
            **member_options(blocks, len(data.labels), data.groups),
            final_estimator=choice.final,
            random_state=seed,
            verbose=1,
            unlabeled=np.nan if data.labels.hasnans else None,
        )
        _fit(estimator, features.matrix(blocks, choice.form), data, answers)
    issues = estimator.label_issues()
    if data.annotations is None:  # or the answers alone can dispute a label
        _leave_unjudged(issues, unseen)
    proba = None
    if isinstance(estimator, EPDClassifier):
        proba = pd.DataFrame(estimator.label_proba_, issues.index, estimator.classes_)
    model = deployed(estimator, features, choice.form, columns, data, embedders)
    return Judged(issues, proba, model, columns, blocks)


def _by_answers_alone(data: Dataset, answers: pd.DataFrame, seed: int) -> Judged:
    marker = np.nan if data.labels.hasnans else None
    classifier = EPDClassifier(DummyClassifier(), n_members=3, random_state=seed, unlabeled=marker)
    _fit(classifier, np.arange(len(data.labels))[:, None], data, answers)
    issues = classifier.label_issues()
    proba = pd.DataFrame(classifier.label_proba_, issues.index, classifier.classes_)
    return Judged(issues, proba, None, [], None)


def _targets(data: Dataset) -> pd.Series:
    return data.labels.astype(float) if data.is_measured else data.labels


def _fit(estimator: Any, X: Any, data: Dataset, answers: pd.DataFrame) -> None:
    evidence = {"groups": data.groups}
    if not data.is_measured:  # the page alone compares those who gave a measurement
        evidence["annotators"] = data.annotators
    if data.annotations is not None:
        evidence |= {"annotators": None, "annotations": data.annotations.tolist()}
    classes = pd.CategoricalDtype(pd.concat([data.labels, answers[ANSWER]]).dropna().unique())
    kind = float if data.is_measured else classes
    evidence["verified"] = answers.astype({ANSWER: kind}) if len(answers) else None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        estimator.fit(X, _targets(data), **evidence)
    # A fit keeps its notes to itself. That on rare classes advises what the command does not offer.
    for each in caught:
        if str(each.message) in estimator._warnings and each.category is not RareClassWarning:
            warn(str(each.message), each.category)


def _leave_unjudged(issues: pd.DataFrame, rows: np.ndarray) -> None:
    """Nothing speaks against these labels, so each is as likely right as the average one."""
    rows = rows & issues["given_label"].notna() & ~np.asarray(issues.get("is_verified", False))
    if rows.any():
        issues.loc[rows, "label_quality"] = max(0.5, issues["label_quality"][~rows].mean())
        issues.loc[rows, "is_issue"] = False
        if CAUSE in issues:
            issues.loc[rows, CAUSE] = ""
        for name in "suggested_label", "corrected_label":
            issues.loc[rows, name] = issues["given_label"][rows]
