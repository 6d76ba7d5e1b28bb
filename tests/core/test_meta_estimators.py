"""Weights and groups reach the estimators inside the base estimator."""

from typing import ClassVar

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, PredefinedSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from skepd import EPDClassifier, audit_labels

pytestmark = pytest.mark.filterwarnings("ignore::skepd.exceptions.SkepdWarning")
ROWS = np.arange(60)
Y = ROWS % 2
X = np.column_stack([ROWS, Y + np.random.default_rng(0).normal(0, 0.1, 60)])
WEIGHTS, GROUPS = ROWS + 2.0, np.array([f"patient {row // 6}" for row in ROWS])


class Weighed(GaussianNB):
    log: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        self.log.append((X[:, 0].astype(int), sample_weight))
        return super().fit(X, y, sample_weight)


class Watched(GroupKFold):
    log: ClassVar[list] = []

    def split(self, X, y=None, groups=None):
        self.log.append((X[:, 0].astype(int), groups))
        return super().split(X, y, groups)


def fit(base, **arguments):
    Weighed.log.clear()
    Watched.log.clear()
    # This rule gives each row of these clear classes the weight 1.
    return EPDClassifier(base, 3, targets="filter", random_state=0).fit(X, Y, **arguments)


def assert_all_got(log, values):
    assert {len(rows) == 60 for rows, _ in log} == {False, True}  # members, and the final fit
    for rows, got in log:
        assert_array_equal(got, values[rows])


def search(inner, cv=2):
    return GridSearchCV(inner, {}, cv=cv, scoring=["accuracy"], refit="accuracy")


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "base",
    [
        VotingClassifier([("one", Weighed()), ("none", "drop")], voting="soft"),
        StackingClassifier([("one", Weighed())], GaussianNB(), cv=2),
        make_pipeline(search(make_pipeline(Weighed()))),
    ],
)
def test_weights_reach_the_inner_classifier(base, routing):
    with config_context(enable_metadata_routing=routing):
        fit(base, sample_weight=WEIGHTS)
    assert_all_got(Weighed.log, WEIGHTS)


def test_weights_that_cannot_reach_it_are_refused():
    for base in (search(KNeighborsClassifier()), OneVsRestClassifier(Weighed())):
        with pytest.raises(ValueError, match=r"cannot be trained with weights.*routing"):
            fit(base, sample_weight=WEIGHTS)
    with config_context(enable_metadata_routing=True):
        fit(OneVsRestClassifier(Weighed()), sample_weight=WEIGHTS)
    assert_all_got(Weighed.log, WEIGHTS)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "base",
    [
        search(Weighed(), Watched(2)),
        make_pipeline(search(Weighed(), Watched(2))),
        CalibratedClassifierCV(Weighed(), cv=Watched(2), ensemble=False),
        make_pipeline(StackingClassifier([("one", Weighed())], GaussianNB(), cv=Watched(2))),
        make_pipeline(RFECV(RidgeClassifier(), min_features_to_select=2, cv=Watched(2)), Weighed()),
    ],
)
def test_groups_reach_the_splitter(base, routing):
    with config_context(enable_metadata_routing=routing):
        model = fit(base, groups=GROUPS, sample_weight=WEIGHTS)
    assert_all_got(Watched.log, GROUPS)
    assert_all_got(Weighed.log, WEIGHTS)
    assert not isinstance(getattr(model.estimator_, "cv", None), list)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_groups_do_not_make_a_scorer_refuse_the_weights():
    base = LogisticRegressionCV(Cs=2, cv=Watched(2))
    with config_context(enable_metadata_routing=True):
        assert fit(base, groups=GROUPS, sample_weight=WEIGHTS).score(X, Y) == 1
    assert_all_got(Watched.log, GROUPS)


def test_a_search_over_the_balance_of_classes_leaves_it_out_of_the_members():
    pipeline = make_resampling_pipeline(SMOTE(), LogisticRegression())
    grid = {"smote__k_neighbors": [2], "logisticregression__class_weight": [{0: 99, 1: 1}]}
    balanced, plain = (
        EPDClassifier(base, 3, random_state=0).fit(X, Y)
        for base in (GridSearchCV(pipeline, grid, cv=2), LogisticRegression())
    )
    assert_allclose(balanced.held_out_proba_, plain.held_out_proba_)
    assert balanced.estimator_.best_params_["smote__k_neighbors"] == 2


def test_xgboost_in_a_search_takes_text_labels():
    labels = np.array(["well", "ill"])[Y]
    model = EPDClassifier(search(XGBClassifier(n_estimators=3, n_jobs=1)), 3).fit(X, labels)
    assert_array_equal(model.predict(X), labels)


def test_splits_by_row_number_are_refused():
    for cv in (PredefinedSplit(Y), [(ROWS[:10], ROWS[10:20])]):
        with pytest.raises(ValueError, match="refers to rows by number"):
            fit(make_pipeline(search(Weighed(), cv)))


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline, search])
def test_a_request_for_no_weights_or_for_others_is_honoured(wrap):
    with config_context(enable_metadata_routing=True):
        fit(wrap(Weighed().set_fit_request(sample_weight=False)), sample_weight=WEIGHTS)
        assert all(weights is None for _, weights in Weighed.log)
        aliased = wrap(Weighed().set_fit_request(sample_weight="cost"))
        fit(aliased, sample_weight=WEIGHTS, cost=1 / WEIGHTS)
        assert_all_got(Weighed.log, 1 / WEIGHTS)
        Weighed.log.clear()
        audit_labels(aliased, X, Y, params={"cost": WEIGHTS}, n_members=3)
        assert_allclose(Weighed.log[0][1], WEIGHTS[Weighed.log[0][0]])
