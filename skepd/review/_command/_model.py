"""Choosing the model that predicts held-out labels best, from a few that suit a table."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.naive_bayes import MultinomialNB

from skepd._data._labels import log_losses
from skepd.review._command._features import Features

_TRIAL_ROWS = 10_000
_FOLDS = 3
# Boosting grows a tree for each class in every round, and searches every column.
_MOST_CLASSES_FOR_TREES = 20
_MOST_COLUMNS_FOR_TREES = 500
_LEAST_ROWS_FOR_TREES = 200


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    estimator: Any
    X: Any


class Trial:
    """Cross-validation on a sample of the given labels."""

    def __init__(self, labels: pd.Series, groups: pd.Series | None) -> None:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(labels.notna()))[:_TRIAL_ROWS]
        self._rows, self._y, self._folds = rows, pd.factorize(labels.iloc[rows])[0], []
        self._loss = cache(self._held_out_loss)
        units = rows if groups is None else pd.factorize(groups.iloc[rows])[0]
        if len(np.unique(units)) >= _FOLDS:
            splitter = GroupKFold(_FOLDS, shuffle=True, random_state=0)
            self._folds = list(splitter.split(rows, groups=units))

    def best(self, candidates: list[Candidate]) -> Candidate:
        """The first, where the rows are too few to tell."""
        is_possible = self._folds and all(np.ptp(self._y[train]) for train, _ in self._folds)
        return min(candidates, key=self._loss) if is_possible else candidates[0]

    def _held_out_loss(self, candidate: Candidate) -> float:
        X, y = candidate.X[self._rows], self._y
        proba = cross_val_predict(candidate.estimator, X, y, cv=self._folds, method="predict_proba")
        return log_losses(proba, y).mean()


def choose_model(features: Features, labels: pd.Series, groups: pd.Series | None) -> Candidate:
    trial = Trial(labels, groups)
    linear = _best_linear(trial, features.for_linear_model())
    if features.is_text_only:
        return trial.best([linear, _with_naive_bayes(trial, linear)])
    if labels.count() < _LEAST_ROWS_FOR_TREES or labels.nunique() > _MOST_CLASSES_FOR_TREES:
        return linear
    X, is_category = features.for_trees()
    if X.shape[1] > _MOST_COLUMNS_FOR_TREES:
        return linear
    trees = HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_iter=60,
        max_leaf_nodes=16,
        l2_regularization=10,
        categorical_features=is_category,
        early_stopping=False,
        random_state=0,
    )
    return trial.best([linear, Candidate("boosted trees", trees, X)])


def _best_linear(trial: Trial, X: Any) -> Candidate:
    models = (LogisticRegression(C=strength, solver="newton-cg") for strength in (1, 0.2, 5))
    return trial.best([Candidate("logistic regression", each, X) for each in models])


def _with_naive_bayes(trial: Trial, linear: Candidate) -> Candidate:
    """The two err on different texts, so their mean is seldom both sure and wrong."""
    models = (MultinomialNB(alpha=pseudo_count) for pseudo_count in (0.3, 0.1, 1))
    bayes = trial.best([Candidate("naive Bayes", each, linear.X) for each in models])
    vote = VotingClassifier(
        [("linear", linear.estimator), ("bayes", bayes.estimator)], voting="soft"
    )
    return Candidate(f"{linear.name} and {bayes.name}", vote, linear.X)
