"""Choosing the model that predicts held-out labels best, from a few that suit a table."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from skepd._command._features import Features
from skepd._data._labels import log_losses

_TRIAL_ROWS = 10_000
_FOLDS = 3
# Boosting grows a tree for each class in every round, and searches every column.
_MOST_CLASSES_FOR_TREES = 20
_MOST_COLUMNS_FOR_TREES = 500
_LEAST_ROWS_FOR_TREES = 200
# The search for neighbours takes time with the square of the rows.
_MOST_ROWS_FOR_NEIGHBOURS = 20_000
_MOST_NEIGHBOURS = 30
_FEW_ROWS = 20_000
_TEXT_FOLDS = 10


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
        has_choice = is_possible and len(candidates) > 1
        return min(candidates, key=self._loss) if has_choice else candidates[0]

    def _held_out_loss(self, candidate: Candidate) -> float:
        X, y = candidate.X[self._rows], self._y
        proba = cross_val_predict(candidate.estimator, X, y, cv=self._folds, method="predict_proba")
        return log_losses(proba, y).mean()


class _Neighbours(KNeighborsClassifier):
    """Fewer neighbours where the rows are few, as those of a first review are."""

    def fit(self, X: Any, y: np.ndarray) -> Self:
        self.n_neighbors = min(_MOST_NEIGHBOURS, math.isqrt(len(y)))
        return super().fit(X, y)


def choose_model(features: Features, labels: pd.Series, groups: pd.Series | None) -> Candidate:
    trial = Trial(labels, groups)
    linear = _best_linear(trial, features.for_linear_model())
    rivals = _text_votes(trial, linear, features.n_terms) + _trees(features, labels)
    return trial.best([linear, *rivals])


def member_options(features: Features, n_rows: int, groups: pd.Series | None) -> dict[str, Any]:
    """Options for ``audit_labels``."""
    if n_rows > _FEW_ROWS:  # members of many rows differ little, so few votes are enough
        return {"n_members": 6 if n_rows <= 50_000 else 3}
    if features.is_text_only and (groups is None or groups.nunique() >= _TEXT_FOLDS):
        # Most words are rare, so members gain from seeing more of the rows.
        return {"n_members": _TEXT_FOLDS, "eval_fraction": 1 / _TEXT_FOLDS}
    return {"n_members": 12}


def _best_linear(trial: Trial, X: Any) -> Candidate:
    models = (LogisticRegression(C=strength, solver="newton-cg") for strength in (1, 0.2, 5))
    return trial.best([Candidate("logistic regression", each, X) for each in models])


def _text_votes(trial: Trial, linear: Candidate, n_terms: int) -> list[Candidate]:
    """These models err on different texts, so their mean is seldom both sure and wrong."""
    if not n_terms:
        return []

    def of_terms(name: str, model: Any) -> Candidate:
        terms = ColumnTransformer([("terms", "passthrough", slice(n_terms))], sparse_threshold=1)
        return Candidate(name, make_pipeline(terms, model), linear.X)

    bayes = [of_terms("naive Bayes", MultinomialNB(alpha=alpha)) for alpha in (0.3, 0.1, 1)]
    voters = [linear, trial.best(bayes)]
    if linear.X.shape[0] <= _MOST_ROWS_FOR_NEIGHBOURS:
        voters.append(of_terms("nearest neighbours", _Neighbours(metric="cosine")))
    vote = VotingClassifier([(each.name, each.estimator) for each in voters], voting="soft")
    return [Candidate(" + ".join(each.name for each in voters), vote, linear.X)]


def _trees(features: Features, labels: pd.Series) -> list[Candidate]:
    is_too_few = labels.count() < _LEAST_ROWS_FOR_TREES
    if features.is_text_only or is_too_few or labels.nunique() > _MOST_CLASSES_FOR_TREES:
        return []
    X, is_category = features.for_trees()
    if X.shape[1] > _MOST_COLUMNS_FOR_TREES:
        return []
    trees = HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_iter=60,
        max_leaf_nodes=16,
        l2_regularization=10,
        categorical_features=is_category,
        early_stopping=False,
        random_state=0,
    )
    return [Candidate("boosted trees", trees, X)]
