import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from skepd.diagnostics import SplitGap, split_gap

SUBJECTS = np.repeat(np.arange(20), 20)


def unrelated_subjects(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=len(SUBJECTS))
    return rng.normal(y[:, None], size=(len(y), 2)), y


def test_a_model_that_recognises_subjects_has_a_gap():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 8))[SUBJECTS] + rng.normal(scale=0.1, size=(400, 8))
    y = np.array(["apnea", "normal"])[SUBJECTS % 2]
    result = split_gap(KNeighborsClassifier(), X, y, SUBJECTS, random_state=0)
    assert result.random_score == 1
    assert 0 < result.interval[0] < 0.5 < result.interval[1]
    assert result.gap == 1 - result.subject_score
    # 20 coin tosses, however many windows each subject has.
    assert result.standard_error == pytest.approx(0.5 / 20**0.5, rel=0.25)
    assert "Random splits flatter" in str(result)


class Erratic(ClassifierMixin, BaseEstimator):
    """Each fit is lucky or unlucky as a whole, as an unstable net is."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.threshold_ = np.random.default_rng(self.random_state).uniform(1, 4)
        return self

    def predict(self, X):
        return (X.sum(axis=1) > self.threshold_).astype(int)


@pytest.mark.parametrize("model", [GaussianNB(), Erratic()])
def test_no_gap_is_found_where_there_is_none(model):
    def accuracy(model, rows, y):
        return np.mean(model.predict(rows) == y)

    results = [
        split_gap(model, *unrelated_subjects(seed), SUBJECTS, scoring=accuracy, random_state=seed)
        for seed in range(30)
    ]
    assert sum(not result.interval[0] <= 0 <= result.interval[1] for result in results) <= 3
    assert np.mean([result.standard_error for result in results]) < 0.06
    assert "No clear sign" in str(results[0])


def test_the_subject_score_is_that_of_the_pooled_predictions():
    X, y = unrelated_subjects(0)
    subjects = SUBJECTS // 7
    result = split_gap(GaussianNB(), X, y, subjects, scoring="f1_macro")
    predicted = cross_val_predict(GaussianNB(), X, y, groups=subjects, cv=LeaveOneGroupOut())
    assert result.subject_score == f1_score(y, predicted, average="macro")


@pytest.mark.parametrize("model", [GaussianNB(), LogisticRegression()])
def test_auc_works_when_each_fold_has_one_class(model):
    y = np.array(["a", "b"])[SUBJECTS // 4 % 2]
    X = np.random.default_rng(0).normal(4.0 * (y == "b"))[:, None]
    assert split_gap(model, X, y, SUBJECTS // 4, scoring="roc_auc").subject_score > 0.98


def test_a_class_of_one_subject_keeps_the_other_columns_in_place():
    y = np.where(SUBJECTS == 0, 0, 1 + np.arange(400) % 2)
    X = np.random.default_rng(0).normal(20.0 * y)[:, None]

    def proba_of_label(model, rows, y):
        return model.predict_proba(rows)[np.arange(len(y)), y].mean()

    result = split_gap(GaussianNB(), X, y, SUBJECTS, scoring=proba_of_label, random_state=0)
    assert (result.random_score, result.subject_score) == pytest.approx((1, 0.95))


def test_a_gap_clearly_below_zero_has_its_own_verdict():
    result = SplitGap(0.7, 0.8, 0.01, (-0.12, -0.08), np.full(9, 5), "accuracy")
    assert "did better on unseen subjects" in str(result)


def test_a_score_that_needs_a_missing_method_names_the_estimator():
    with pytest.raises(AttributeError, match=r"SVC has none .* predict_proba"):
        split_gap(SVC(), *unrelated_subjects(0), SUBJECTS, scoring="neg_log_loss")


def test_a_subject_with_a_single_window_is_mentioned():
    subjects = np.append(SUBJECTS[1:], 99)
    result = split_gap(GaussianNB(), *unrelated_subjects(0), subjects)
    assert "1 subject(s) with a single window" in str(result)


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (np.zeros(400), {}, "only one subject"),
        (np.arange(400), {}, "Every subject has a single window"),
        (None, {}, "groups is None"),
        (SUBJECTS[:9], {}, "there are 400 rows"),
        (["a", "b"] * 199 + ["a", np.nan], {}, "missing for 1 rows"),
        (unrelated_subjects(0)[1], {}, "so few subjects"),
        (SUBJECTS, {"cv": 1}, "at least 2"),
        (SUBJECTS, {"scoring": "acuracy"}, "acuracy"),
        (SUBJECTS, {"scoring": f1_score}, "make_scorer"),
    ],
)
def test_bad_input_is_refused_before_any_fit(groups, options, message):
    with pytest.raises(ValueError, match=message):
        split_gap(LogisticRegression(C="unusable"), *unrelated_subjects(0), groups, **options)
