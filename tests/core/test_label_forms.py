"""Soft labels, missing labels, and several tags to a row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skepd import EPDClassifier, NoiseTransition, audit_proba, multilabel_issues
from skepd.diagnostics import split_gap, true_accuracy
from skepd.exceptions import EstimatorWarning, ReviewWarning
from skepd.review import next_rows
from tests.doubles import Spy, numbered, small_net

N = 600
X, TRUE = make_blobs(N, centers=[[0, 0], [4, 0], [0, 4]], random_state=0)
GIVEN = NoiseTransition("symmetric", 0.2, random_state=0).fit_transform(TRUE)
NAMES = np.array(["cat", "dog", "fox"])
IS_GAP = np.arange(N) % 3 == 0
WITH_GAPS = np.where(IS_GAP, -1, GIVEN)
HELD_OUT = cross_val_predict(GaussianNB(), X, GIVEN, method="predict_proba")
# The wrong labels are the unsure ones.
SOFT = np.where(
    (GIVEN == TRUE)[:, None], 0.05 + 0.85 * np.eye(3)[GIVEN], 0.3 + 0.1 * np.eye(3)[GIVEN]
)


def model(base=None, **options):
    return EPDClassifier(base or LogisticRegression(), 3, random_state=0, **options)


def test_one_hot_soft_labels_are_hard_labels():
    hard, soft = model().fit(X, GIVEN), model().fit(X, given_proba=np.eye(3)[GIVEN])
    assert soft.label_issues().equals(hard.label_issues())
    assert_array_equal(soft.predict_proba(X), hard.predict_proba(X))


@pytest.mark.parametrize("base", [LogisticRegression(), KNeighborsClassifier()])
def test_soft_labels_tell_which_rows_to_doubt(base):
    vague = make_blobs(N, centers=[[0, 0], [2, 0], [0, 2]], random_state=0)[0]
    random = model(base).set_params(noise_model="random")
    fits = (random.fit(vague, GIVEN, given_proba=each) for each in (None, SOFT))
    right = [np.mean(each.label_issues().suggested_label == TRUE) for each in fits]
    assert right[1] > right[0] + 0.01
    soft = model(base).fit(X, GIVEN, given_proba=SOFT)
    assert soft.noise_rate_ == pytest.approx(0.2, abs=0.03)
    assert soft.noise_rate_interval_[0] <= np.mean(GIVEN != TRUE) <= soft.noise_rate_interval_[1]
    assert soft.score(X, TRUE) > 0.94
    other = model(base).fit(X, TRUE, given_proba=SOFT)
    assert_array_equal(other.predict_proba(X), soft.predict_proba(X))


def test_soft_labels_go_by_their_column_names():
    table = pd.DataFrame(SOFT, columns=NAMES, index=np.arange(N) + 1000)
    expected = audit_proba(GIVEN, HELD_OUT, given_proba=SOFT)
    for y in (None, NAMES[GIVEN]):
        issues = audit_proba(y, HELD_OUT, given_proba=table[["fox", "cat", "dog"]])
        assert_allclose(issues.label_quality, expected.label_quality, atol=1e-6)
        assert_array_equal(issues.given_label, NAMES[GIVEN])
        assert issues.index.equals(table.index)


def test_an_even_soft_label_is_no_label():
    soft = np.where(IS_GAP[:, None], 1 / 3, np.eye(3)[GIVEN])
    even, missing = model().fit(X, given_proba=soft), model(unlabeled=-1).fit(X, WITH_GAPS)
    assert_allclose(even.label_proba_[~IS_GAP], missing.label_proba_[~IS_GAP], atol=1e-6)
    assert not even.label_issues().is_issue[IS_GAP].any()


@pytest.mark.parametrize(
    ("y", "soft", "message"),
    [
        (GIVEN, SOFT * 5, "divide percentages or counts"),
        (GIVEN, SOFT[:, 0], "a column per class"),
        (GIVEN, SOFT[1:], "one value for each row"),
        (GIVEN, SOFT[:, [1, 2, 0]], "another order fits"),
        (GIVEN, np.where(IS_GAP[:, None], np.nan, SOFT), "one-hot, for a hard label"),
        (NAMES[GIVEN], np.c_[SOFT, np.zeros(N)], "named after the classes"),
        (GIVEN, pd.DataFrame(SOFT, columns=NAMES), "do not match the classes in y"),
    ],
)
def test_bad_soft_labels(y, soft, message):
    with pytest.raises(ValueError, match=message):
        model().fit(X, y, given_proba=soft)


@pytest.mark.parametrize(
    ("y", "marker", "classes"),
    [
        (WITH_GAPS, -1, np.arange(3)),
        (np.where(IS_GAP, np.nan, GIVEN), np.nan, np.arange(3)),
        (pd.Series(GIVEN, dtype="Int64").mask(IS_GAP), np.nan, np.arange(3)),
        (np.where(IS_GAP, None, NAMES[GIVEN]).tolist(), np.nan, NAMES),
        (pd.Series(NAMES[GIVEN], dtype="category").mask(IS_GAP), np.nan, NAMES),
        (np.where(IS_GAP, "?", NAMES[GIVEN]), "?", NAMES),
        (np.where(IS_GAP, -1, NAMES[GIVEN].astype(object)), -1, NAMES),
    ],
)
def test_unlabeled_rows_get_a_label_and_are_never_an_issue(y, marker, classes):
    fitted = model(unlabeled=marker).fit(X, y)
    issues = fitted.label_issues()
    assert_array_equal(fitted.classes_, classes)
    assert np.mean((issues.suggested_label == classes[TRUE])[IS_GAP]) > 0.92
    assert not issues.is_issue[IS_GAP].any()
    assert_array_equal(issues.label_quality.isna(), IS_GAP)
    assert_array_equal(issues.given_label.isna() | issues.given_label.isin([marker]), IS_GAP)
    assert fitted.noise_rate_ == pytest.approx(np.mean((GIVEN != TRUE)[~IS_GAP]), abs=0.04)
    assert fitted.score(X, y) == fitted.score(X[~IS_GAP], classes[GIVEN][~IS_GAP])
    new = fitted.label_issues(X[:30], y[:30])
    assert_array_equal(new.label_quality.isna(), IS_GAP[:30])


def test_minus_one_is_a_class_unless_declared():
    assert model().fit(X, GIVEN - 1).classes_.tolist() == [-1, 0, 1]
    with pytest.raises(ValueError, match=r"unlabeled=np\.nan"):
        model().fit(X, np.where(IS_GAP, np.nan, GIVEN))
    with pytest.raises(ValueError, match="Label some rows"):
        model(unlabeled=-1).fit(X, np.full(N, -1))
    with pytest.raises(ValueError, match="unlabeled"):
        model(unlabeled=IS_GAP).fit(X, GIVEN)
    fitted = model(unlabeled=-1).fit(X, WITH_GAPS)
    expected = fitted.score(X[~IS_GAP], GIVEN[~IS_GAP])
    assert true_accuracy(fitted, X, WITH_GAPS).agreement == pytest.approx(expected)


class Witness(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        assert not IS_GAP[X[:, 0]].any()
        return self

    def transform(self, X):
        return X


@pytest.mark.parametrize("targets", ["auto", "votes"])
def test_no_step_trains_on_an_unlabeled_row(targets):
    base = make_pipeline(Witness(), Spy())
    fitted = model(base, unlabeled=-1, targets=targets).fit(numbered(TRUE), WITH_GAPS)
    assert len(Spy.log) == 4
    assert not any(IS_GAP[entry["rows"]].any() for entry in Spy.log)
    assert not fitted.sample_weight_[IS_GAP].any()


@pytest.mark.parametrize("base", [KNeighborsClassifier(), small_net()], ids=["no weights", "net"])
def test_mostly_unlabeled(base):
    y = np.where(np.arange(N) < 150, TRUE, -1)
    fitted = model(base, unlabeled=-1).fit(X.astype(np.float32), y)
    assert np.mean(fitted.label_issues().suggested_label == TRUE) > 0.92


def test_a_reviewer_may_label_an_unlabeled_row():
    verified = np.where(np.arange(N) < 150, TRUE, None)
    fitted = model(unlabeled=-1).fit(X, WITH_GAPS, verified=verified)
    issues = fitted.label_issues()
    assert_array_equal(issues.suggested_label[:150], TRUE[:150])
    assert_array_equal(fitted.sample_weight_[IS_GAP] > 0, np.arange(N)[IS_GAP] < 150)
    assert not issues.is_issue[IS_GAP].any()
    low, high = fitted.noise_rate_interval_
    assert low < np.mean((GIVEN != TRUE)[~IS_GAP]) < high
    batch = next_rows(issues, 30, random_state=0)
    assert not IS_GAP[batch.index].any()
    assert batch.is_issue.mean() > 1.4 * issues.is_issue[~IS_GAP].mean()


def test_unlabeled_rows_need_no_annotator():
    who = np.where(IS_GAP, None, NAMES[np.arange(N) % 2])
    issues = audit_proba(WITH_GAPS, HELD_OUT, unlabeled=-1, annotators=who)
    assert [each["n_labels"] for each in issues.attrs["annotators"]] == [200, 200]


def test_soft_and_missing_labels_under_cross_validation():
    groups, verified = np.arange(N) // 50, np.where(np.arange(N) % 7 == 0, TRUE, None)
    params = {"groups": groups, "verified": verified}
    soft = cross_val_score(model(), X, GIVEN, cv=2, params=params | {"given_proba": SOFT})
    gaps = cross_val_score(model(unlabeled=-1), X, WITH_GAPS, cv=KFold(2), params=params)
    assert min(*soft, *gaps) > 0.72


def test_multilabel_issues_by_row_and_label():
    tags = pd.DataFrame(np.random.default_rng(0).integers(2, size=(N, 3)), columns=NAMES)
    features = tags + np.random.default_rng(1).normal(0, 0.1, tags.shape)
    features.index = pd.Index([f"r{row}" for row in range(N)], name="id")
    tags.loc[4, "fox"], tags.loc[9, "cat"] = 1 - tags.fox[4], 1 - tags.cat[9]
    tags.loc[7, "dog"] = -1
    scaler = StandardScaler().set_output(transform="pandas")
    fitted = make_pipeline(scaler, MultiOutputClassifier(model(unlabeled=-1))).fit(features, tags)
    issues = multilabel_issues(fitted, tags.columns)
    assert issues.query("is_issue").index.tolist() == [("r4", "fox"), ("r9", "cat")]
    assert issues.index.names == ["id", "label"]
    assert_array_equal(issues.given_label, tags.to_numpy().ravel())
    assert list(issues.attrs["noise_rate"]) == list(NAMES)
    assert fitted.predict(features).shape == tags.shape
    with pytest.raises(ValueError, match="each of the 3 columns"):
        multilabel_issues(fitted, ["a", "b"])
    with pytest.raises(ValueError, match="MultiOutputClassifier"):
        multilabel_issues(model().fit(X, GIVEN))


def test_calibrated_soft_labels_are_not_made_surer():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 1))
    risk = expit(x[:, 0] + rng.normal(size=1000) - 1.5)
    fitted = model().fit(x, given_proba=np.c_[1 - risk, risk])
    assert fitted.predict_proba(x)[:, 1].mean() == pytest.approx(risk.mean(), abs=0.02)
    assert np.abs(fitted.label_proba_[:, 1] - risk).mean() < 0.03


def test_vote_shares_are_not_outweighed_by_vague_features():
    rng = np.random.default_rng(0)
    true = rng.integers(2, size=1000)
    share = np.mean(true[:, None] ^ (rng.random((1000, 5)) < 0.25), axis=1)
    vague = rng.normal(size=(1000, 2)) + np.eye(2)[true]
    issues = model().fit(vague, given_proba=np.c_[1 - share, share]).label_issues()
    assert np.mean(issues.suggested_label == true) >= np.mean((share > 0.5) == true)


def test_soft_labels_that_never_favour_a_class_still_teach_it():
    risk = 0.4 * (TRUE == 1)
    fitted = model().fit(X, given_proba=np.c_[1 - risk, risk])
    assert fitted.predict_proba(X)[TRUE == 1, 1].mean() == pytest.approx(0.4, abs=0.1)


def test_soft_labels_follow_classes_and_a_files_header():
    expected = audit_proba(GIVEN, HELD_OUT, given_proba=SOFT).label_quality
    backwards = audit_proba(GIVEN, HELD_OUT[:, ::-1], classes=[2, 1, 0], given_proba=SOFT[:, ::-1])
    read = audit_proba(GIVEN, HELD_OUT, given_proba=pd.DataFrame(SOFT, columns=["0", "1", "2"]))
    assert_allclose(backwards.label_quality, expected, atol=1e-6)
    assert_allclose(read.label_quality, expected, atol=1e-6)


@pytest.mark.parametrize("marker", [9, -1])
def test_the_marker_for_no_label_is_no_answer_of_a_reviewer(marker):
    is_checked = np.arange(N) < 20
    found, expected = (
        audit_proba(GIVEN, HELD_OUT, verified=np.where(is_checked, TRUE, gap), unlabeled=marker)
        for gap in (marker, None)
    )
    assert found.equals(expected)


def test_diagnostics_do_not_score_unlabeled_rows_as_errors():
    with pytest.raises(ValueError, match="200 rows of y are -1"):
        split_gap(make_pipeline(model(unlabeled=-1)), X, WITH_GAPS, np.arange(N) % 10)


@pytest.mark.parametrize("name", ["verified", "annotations"])
@pytest.mark.parametrize(
    ("classes", "lacking", "marker"),
    [([1, 2, 3], 9, None), ([1, 2, 3], 2, None), ([-1, 0, 1], 9, None), ([-1, 0, 1], 9, -1)],
)
def test_answers_are_refused_once_y_has_been_renumbered(name, classes, lacking, marker):
    answers = np.where(IS_GAP & (lacking != TRUE), np.take(classes, TRUE), None)
    params = {name: answers if name == "verified" else answers[:, None]}
    y = np.take(classes, GIVEN)
    with pytest.raises(ValueError, match=f"{name} seems to number.*cross_val_predict"):
        cross_val_predict(model(unlabeled=marker), X, y, method="predict_proba", params=params)


def test_corrections_that_all_go_one_way_are_not_taken_for_another_numbering():
    for step in (1, 2):
        verified = np.where(IS_GAP, (GIVEN + step) % 3, None)
        with pytest.warns(ReviewWarning):
            assert audit_proba(GIVEN, HELD_OUT, verified=verified).is_issue[IS_GAP].all()


@pytest.mark.filterwarnings("error::skepd.exceptions.EstimatorWarning")
def test_a_marker_that_was_renumbered_into_a_class_is_noticed():
    with pytest.raises(EstimatorWarning, match=r"unlabeled=-1.*cross_val_predict"):
        cross_val_predict(model(unlabeled=-1), X, WITH_GAPS, method="predict_proba")
