"""Nothing about a member's output is taken on trust, and a missing class breaks no setting."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from catboost import CatBoostClassifier
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from skorch.helper import SliceDict

from skepd import EPDClassifier, EPDRegressor, NoiseTransition, audit_labels
from skepd._learners._outputs import held_out_scores
from skepd.exceptions import LeakageWarning

pytestmark = pytest.mark.filterwarnings("ignore::skepd.exceptions.SkepdWarning")
NAMES = np.array(["a", "b", "c"])
QUIET_CATBOOST = {"verbose": False, "allow_writing_files": False, "thread_count": 1}


def xgb(**params):
    return xgboost.XGBClassifier(**{"n_estimators": 4, "max_depth": 2, "n_jobs": 1} | params)


def lgbm(**params):
    return lightgbm.LGBMClassifier(**{"n_estimators": 4, "verbose": -1, "n_jobs": 1} | params)


class Rotated(ClassifierMixin, BaseEstimator):
    """Logistic regression whose first class comes last."""

    def fit(self, X, y, sample_weight=None):
        self.inner_ = LogisticRegression().fit(X, y, sample_weight)
        self.classes_ = np.roll(self.inner_.classes_, -1)
        return self

    def predict(self, X):
        return self.inner_.predict(X)

    def predict_proba(self, X):
        return np.roll(self.inner_.predict_proba(X), -1, axis=1)

    def decision_function(self, X):
        margins = self.inner_.decision_function(X)
        return -margins if margins.ndim == 1 else np.roll(margins, -1, axis=1)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_columns_follow_the_models_own_classes(blobs, n_classes):
    X, y = blobs[0], NAMES[blobs[1] % n_classes]
    rotated = make_pipeline(Rotated()) if n_classes == 2 else Rotated()
    ours, plain = (
        EPDClassifier(base, 3, random_state=0).fit(X, y) for base in (rotated, LogisticRegression())
    )
    assert_allclose(ours.held_out_proba_, plain.held_out_proba_, atol=1e-6)
    assert_array_equal(ours.predict(X), plain.predict(X))
    for method in ("predict_proba", "decision_function"):
        assert_allclose(getattr(ours, method)(X), getattr(plain, method)(X), atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (np.log, "margins or other scores"),
        (lambda proba: 100 * proba, "margins or other scores"),
        (lambda proba: proba / 2, "sums to 0.5"),
        (lambda proba: proba[:, 1], "a column of probabilities for each of its 3"),
        (lambda proba: proba[:, :2], "a column of probabilities for each of its 3"),
        (lambda proba: proba[:1], "1 predictions for 80 rows"),
        (lambda proba: proba * np.nan, "NaN"),
    ],
)
def test_the_first_member_that_gives_no_probabilities_stops_the_fit(blobs, change, message):
    fits = []

    class Changed(GaussianNB):
        def predict_proba(self, X):
            fits.append(1)
            return change(super().predict_proba(X))

    with pytest.raises(ValueError, match=message):
        audit_labels(Changed(), *blobs[:2])
    assert len(fits) == 1


@pytest.mark.parametrize(
    "booster",
    [xgb(objective="binary:logitraw"), lgbm(objective=lambda y, raw: (raw - y, y * 0 + 1))],
)
def test_a_booster_that_gives_margins_is_refused_before_any_member(blobs, booster):
    untrainable = LogisticRegression(C=-1)
    with pytest.raises(ValueError, match="gives margins"):
        EPDClassifier(untrainable, final_estimator=booster).fit(blobs[0], blobs[1] > 0)


class Margins(LogisticRegression):
    def predict_proba(self, X):
        return self.decision_function(X)


@pytest.mark.parametrize(
    "final",
    [Margins(), make_pipeline(Margins()), GridSearchCV(xgb(objective="binary:logitraw"), {}, cv=2)],
)
def test_any_final_estimator_that_gives_margins_is_refused_before_any_member(blobs, final):
    y = blobs[2] > 0 if isinstance(final, GridSearchCV) else blobs[1]
    with pytest.raises(ValueError, match=r"final_estimator cannot be used.*margins"):
        EPDClassifier(LogisticRegression(C=-1), final_estimator=final).fit(blobs[0], y)


def test_a_final_regressor_with_two_outputs_is_refused_before_any_member(blobs):
    class Interval(Ridge):
        def predict(self, X):
            return np.add.outer(super().predict(X), [-1, 1])

    with pytest.raises(ValueError, match="one value for each row"):
        EPDRegressor(Ridge(-1), final_estimator=Interval()).fit(blobs[0], blobs[0][:, 0])


def test_a_final_estimator_that_needs_many_rows_is_not_refused(blobs):
    class Hungry(GaussianNB):
        def fit(self, X, y):
            assert len(X) > 170
            return super().fit(X, y)

    model = EPDClassifier(GaussianNB(), 3, final_estimator=Hungry(), random_state=0)
    assert model.fit(*blobs[:2]).score(blobs[0], blobs[2]) > 0.95


def test_one_against_all_scores_are_probabilities_up_to_their_sum(blobs):
    X, given, true = blobs
    model = EPDClassifier(lgbm(objective="multiclassova"), 3, random_state=0).fit(X, given)
    assert model.score(X, true) > 0.9


def test_decision_values_for_pairs_are_not_read_as_classes(blobs):
    X, _, true = blobs
    search = GridSearchCV(SVC(decision_function_shape="ovo"), {}, cv=2).fit(X, true)
    assert_array_equal(held_out_scores(search, X).argmax(axis=1), search.predict(X))


@pytest.mark.parametrize(
    "base",
    [
        xgb(objective="multi:softprob", num_class=3),
        lgbm(objective="multiclass"),
        VotingClassifier([("one", lgbm(objective="softmax", num_classes=3))], voting="soft"),
        HistGradientBoostingClassifier(max_iter=4, class_weight={0: 2, 1: 1, 2: 1}),
        GaussianNB(priors=[0.2, 0.4, 0.4]),
        make_pipeline(LinearDiscriminantAnalysis(n_components=2), GaussianNB()),
    ],
)
def test_a_fixed_number_of_classes_and_a_class_of_one_row(blobs, base):
    X, true = blobs[0], 1 + (blobs[2] > 0)
    y = np.append(0, true[1:])
    # Under this rule the final fit lacks the class too.
    model = EPDClassifier(base, 3, targets="filter", random_state=0).fit(X, NAMES[y])
    assert model.held_out_proba_[0, 0] < 1e-3
    assert model.sample_weight_[0] == 0
    assert model.score(X, NAMES[true]) > 0.9
    assert model.predict_proba(X).shape == (240, 3)


def test_xgboost_with_a_multiclass_objective_for_two_classes(blobs):
    X, y = blobs[0], blobs[2] > 0
    model = EPDClassifier(xgb(objective="multi:softprob", num_class=2), 3).fit(X, y)
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize(("make", "name"), [(xgb, "xgb_model"), (lgbm, "init_model")])
def test_members_go_on_from_a_trained_start(blobs, make, name):
    X, given, true = blobs
    start = make(n_estimators=10).fit(X, true)
    with pytest.warns(LeakageWarning, match=name):
        model = EPDClassifier(make(n_estimators=2, learning_rate=1e-6), 3).fit(
            X, given, **{name: start}
        )
    assert_allclose(model.held_out_proba_, start.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize(
    ("make", "name", "seen"),
    [
        (lambda n: xgb(n_estimators=n), "xgb_model", slice(240)),
        (lambda n: lgbm(n_estimators=n), "init_model", slice(240, 480)),
        (
            lambda n: make_pipeline(lgbm(n_estimators=n)),
            "lgbmclassifier__init_model",
            slice(120, 360),
        ),
        (lambda n: CatBoostClassifier(n // 2, 0.5, **QUIET_CATBOOST), "init_model", slice(240)),
    ],
)
def test_errors_are_found_despite_a_start_that_has_learned_wrong_labels(make, name, seen):
    """Of all the audited rows, of half of them, or of other rows."""
    X, true = make_blobs(480, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
    given = NoiseTransition("symmetric", 0.15, random_state=0).fit_transform(true)
    start = make(100).fit(X[seen], given[seen])
    start = start[-1] if "__" in name else start
    model = EPDClassifier(make(22), 3, random_state=0)
    expected = model.fit(X[:240], given[:240]).held_out_proba_
    with pytest.warns(LeakageWarning):
        model.fit(X[:240], given[:240], **{name: start})
    if seen.start != 240:
        assert_allclose(model.held_out_proba_, expected)
    assert model.label_issues().is_issue[(given != true)[:240]].mean() > 0.75


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series, lambda y: pd.Series(y).to_numpy()])
@pytest.mark.parametrize("tags", [list, np.array])
def test_tags_as_y_point_to_the_multi_label_form(column, tags):
    y = column([tags(["cough"]), tags(["cough", "fever"])] * 10)
    with pytest.raises(ValueError, match="multi-label"):
        audit_labels(GaussianNB(), np.eye(20), y)


def test_a_slice_dict_stays_one_in_a_pipeline(blobs):
    X, given, true = blobs
    both = SliceDict(a=X[:, :1], b=X[:, 1:])
    join = FunctionTransformer(lambda X: np.hstack([X["a"], X[: len(X)]["b"]]))
    model = EPDClassifier(make_pipeline(join, GaussianNB()), 3).fit(both, given)
    assert model.score(both, true) > 0.95


@pytest.mark.parametrize(
    ("base", "targets", "note"),
    [
        (make_resampling_pipeline(SMOTE(), GaussianNB()), "votes", "member.*2, has 5.*k_neighbors"),
        (
            make_resampling_pipeline(SMOTE(k_neighbors=8), GaussianNB()),
            "auto",
            "final.*k_neighbors",
        ),
        (CategoricalNB(), "auto", "rare category.*min_categories"),
        (KNeighborsClassifier(50), "auto", "member.*40 rows.*n_neighbors.*eval_fraction"),
        (GridSearchCV(GaussianNB(), {}, cv=GroupKFold()), "auto", "Pass groups="),
    ],
)
def test_an_error_from_too_few_rows_names_the_cause_and_the_fix(base, targets, note):
    y = np.repeat([0, 1, 2], [26, 26, 8])
    X = np.column_stack([y, np.arange(60) % 2, np.arange(60) == 0]).astype(float)
    with pytest.raises((ValueError, IndexError), match=note):
        EPDClassifier(base, 3, targets=targets, random_state=0).fit(X, y)


def test_xgboosts_numbers_are_not_taken_for_labels_that_are_digits():
    X, y = make_blobs(240, n_features=8, centers=12, random_state=0)
    y = y.astype(str)  # "10" sorts before "2"
    model = EPDClassifier(xgb(n_estimators=2), random_state=0).fit(X, y)
    assert model.score(X, y) > 0.9
    assert np.mean(model.classes_[model.held_out_proba_.argmax(axis=1)] == y) > 0.8


def test_numbers_that_may_or_may_not_be_the_digits_in_y_are_refused():
    class Numbering(GaussianNB):
        def fit(self, X, y):
            return super().fit(X, np.unique(y, return_inverse=True)[1])

    X, y = make_blobs(120, n_features=8, centers=12, random_state=0)
    with pytest.raises(ValueError, match="Give y as numbers"):
        audit_labels(Numbering(), X, y.astype(str))
    for labels in (y, (y + 1).astype(str), y.clip(max=9).astype(str)):
        assert EPDClassifier(Numbering(), 3, random_state=0).fit(X, labels).score(X, labels) > 0.9


def test_the_validation_labels_are_numbered_for_members_that_are_searches(blobs):
    X, y = blobs[0], NAMES[blobs[1]]
    search = GridSearchCV(xgb(n_estimators=2), {}, cv=2)
    model = EPDClassifier(search, 3, epoch_param="estimator__n_estimators", random_state=0)
    assert model.fit(X, y, eval_set=[(X, y)], verbose=False).score(X, NAMES[blobs[2]]) > 0.8


def test_a_sampler_before_xgboost_keeps_its_class_when_another_is_cleaned_away():
    y = np.append(0, np.arange(90) % 3 + 1)
    X = y.clip(1)[:, None] * 1.0
    sampler = RandomOverSampler(sampling_strategy={2: 99})
    search = GridSearchCV(make_resampling_pipeline(sampler, xgb()), {}, cv=2)
    model = EPDClassifier(GaussianNB(), 3, final_estimator=search, targets="votes", random_state=0)
    rows = model.fit(X, y).estimator_.best_estimator_[0].sample_indices_
    assert np.bincount(y.clip(1)[rows]).tolist() == [0, 31, 99, 30]
