"""audit_proba takes held-out probabilities that were made anywhere."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skepd import EPDClassifier, audit_labels, audit_proba
from skepd.exceptions import ChanceLevelWarning, RowOrderWarning
from tests.doubles import Spy, numbered

NAMES = np.array(["a", "b", "c"])


@pytest.fixture
def held_out(blobs):
    X, given, _ = blobs
    return NAMES[given], cross_val_predict(LogisticRegression(), X, given, method="predict_proba")


def test_it_finds_the_errors_and_their_rate(blobs, held_out):
    is_wrong = blobs[1] != blobs[2]
    issues = audit_proba(*held_out)
    assert f1_score(is_wrong, issues.is_issue) > 0.95
    assert issues.attrs["noise_rate"] == pytest.approx(is_wrong.mean(), abs=0.02)
    assert issues.attrs["classes"] == ("a", "b", "c")


def test_it_is_the_classifiers_own_inference_where_there_is_no_panel(blobs):
    X, given = blobs[0][:, :, None], blobs[1]
    base = make_pipeline(FunctionTransformer(np.squeeze), LogisticRegression())
    base = GridSearchCV(base, {"logisticregression__C": [1]}, cv=2)
    trusted = np.arange(len(X)) < 30
    model = EPDClassifier(base, 3, random_state=0).fit(X, given, trusted=trusted)
    issues = audit_proba(given, model.held_out_proba_, trusted=trusted)
    pd.testing.assert_frame_equal(issues, model.label_issues(), atol=1e-3)
    assert_allclose(issues.attrs["noise_transition"], model.noise_transition_, atol=1e-3)
    assert_allclose(model.label_proba_[np.arange(len(X)), given], issues.label_quality, atol=1e-3)
    assert_allclose(model.label_proba_.sum(axis=1), 1, atol=1e-6)


def test_columns_are_matched_by_name(held_out):
    y, proba = held_out
    expected, order = audit_proba(y, proba), [2, 0, 1]
    table = pd.DataFrame(proba[:, order], columns=NAMES[order])
    pd.testing.assert_frame_equal(audit_proba(y, table), expected, atol=1e-3)
    named = audit_proba(y, proba[:, order], classes=NAMES[order])
    pd.testing.assert_frame_equal(named, expected, atol=1e-3)


def test_a_class_may_have_a_column_and_no_row(held_out):
    y, proba = held_out
    wider = np.column_stack([proba, np.zeros(len(y))])
    issues = audit_proba(y, wider, classes=[*"abcd"])
    assert issues.is_issue.equals(audit_proba(y, proba).is_issue)


def test_rounded_probabilities_are_taken(held_out):
    y, proba = held_out
    assert (audit_proba(y, proba.round(2)).is_issue == audit_proba(y, proba).is_issue).mean() > 0.98


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p * 0.8, "must sum to 1"),
        (lambda p: p[:, :2], "must sum to 1"),
        (lambda p: np.log(p), "logits"),
        (lambda p: 5 * p - 1, "logits"),
        (lambda p: 100 * p, "percentages"),
        (lambda p: p[:, 0], "column per class"),
        (lambda p: p[1:], "inconsistent numbers"),
        (lambda p: np.where(p == p.max(), np.nan, p), "missing"),
        (lambda p: np.column_stack([p, 0 * p]), "6 columns of proba do not match the 3 classes"),
        (lambda p: p[:, [1, 0, 2]], "do not seem to match the classes"),
        (lambda p: pd.DataFrame(p, columns=[*"abx"]), "do not match the classes in y"),
    ],
)
def test_what_is_not_a_table_of_probabilities_is_named(held_out, spoil, message):
    y, proba = held_out
    with pytest.raises(ValueError, match=message):
        audit_proba(y, spoil(proba))


@pytest.mark.parametrize(
    ("classes", "message"), [("abx", "match no column"), ("aab", "twice"), ("ab", "do not match")]
)
def test_classes_that_do_not_fit_are_named(held_out, classes, message):
    with pytest.raises(ValueError, match=message):
        audit_proba(*held_out, classes=list(classes))


def test_probabilities_that_know_nothing_get_a_warning_and_no_error(held_out):
    y, _ = held_out
    with pytest.warns(ChanceLevelWarning):
        audit_proba(y, np.random.default_rng(0).dirichlet(np.ones(3), len(y)))


def test_the_index_is_kept_and_checked(held_out):
    y, proba = held_out
    y = pd.Series(y, index=np.arange(len(y)) + 100)
    assert audit_proba(y, proba).index.equals(y.index)
    with pytest.warns(RowOrderWarning, match="index of proba"):
        audit_proba(y, pd.DataFrame(proba, index=y.index[::-1]))


def test_the_table_survives_what_users_do_with_tables(held_out):
    issues = audit_proba(*held_out)
    assert len(pd.concat([issues, audit_proba(*held_out)])) == 2 * len(issues)
    assert issues.query("is_issue").attrs == issues.attrs
    stored = pickle.dumps(issues)
    assert b"skepd" not in stored
    assert pickle.loads(stored).attrs == issues.attrs


def test_audit_labels_passes_fit_parameters_on():
    y = np.arange(30) % 2
    issues = audit_labels(Spy(), numbered(y), y, n_members=3, params={"extra": np.arange(30) + 5})
    assert [fit["extra"].tolist() for fit in Spy.log] == [(f["rows"] + 5).tolist() for f in Spy.log]
    assert len(Spy.log) == 3
    assert np.shape(issues.attrs["noise_transition"]) == (2, 2)
    with pytest.raises(ValueError, match=r"pass params=\{'extra'"):
        audit_labels(Spy(), numbered(y), y, extra=y)
