"""label_issues(X, y) judges rows that arrive after the fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier

from skepd import EPDClassifier
from skepd.exceptions import LeakageWarning, RareClassWarning
from tests.doubles import small_net

NAMES = np.array(["c", "a", "b"])
CENTRES = pd.DataFrame([[0, 0], [3, 0], [0, 3]], index=["x", "y", "z"], dtype=np.float32)


def fitted(blobs, estimator=None):
    X, given, _ = blobs
    return EPDClassifier(estimator or LogisticRegression(), 3, random_state=0).fit(X, NAMES[given])


@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier(max_depth=2), small_net()])
def test_a_few_rows_are_judged_and_keep_their_index(blobs, estimator):
    model = fitted(blobs, estimator)
    before = model.label_issues()
    issues = model.label_issues(CENTRES, ["c", "b", "b"])
    assert issues.index.tolist() == ["x", "y", "z"]
    assert issues.is_issue.tolist() == [False, True, False]
    assert issues.suggested_label.tolist() == ["c", "a", "b"]
    assert issues.dtypes.equals(before.dtypes)
    assert model.label_issues().equals(before)


def test_a_rows_verdict_does_not_depend_on_its_batch(blobs):
    model = fitted(blobs)
    together = model.label_issues(CENTRES, ["a"] * 3)
    alone = pd.concat([model.label_issues(CENTRES[at : at + 1], ["a"]) for at in range(3)])
    assert_allclose(alone.label_quality, together.label_quality, rtol=1e-4)


def test_the_way_that_labels_go_wrong_counts():
    X = np.repeat([[0.0], [1.0]], 300, axis=0) + np.random.default_rng(0).normal(0, 0.1, (600, 1))
    y = np.repeat([0, 1], 300)
    y[:90] = 1
    model = EPDClassifier(LogisticRegression(), 3, random_state=0).fit(X, y)
    quality = model.label_issues([[0.5], [0.5]], [0, 1]).label_quality
    assert quality[0] > 0.9 > quality[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((CENTRES, ["a", "b", "A"]), r"not fitted on: \['A'\]"),
        ((CENTRES, [0, 1, 2]), "not fitted on"),
        ((CENTRES, ["a", "b"]), "3 rows, but y"),
        ((CENTRES, ["a", None, "b"]), "labels are missing"),
        ((CENTRES,), "y is None"),
        ((None, ["a"]), "without X"),
        ((np.zeros((1, 3)), ["a"]), "3 features"),
    ],
)
def test_bad_rows_are_named(blobs, arguments, message):
    with pytest.raises(ValueError, match=message):
        fitted(blobs).label_issues(*arguments)


def test_it_needs_a_fit_with_probabilities(blobs):
    with pytest.raises(NotFittedError):
        EPDClassifier().label_issues(CENTRES, NAMES)
    with pytest.raises(ValueError, match="no predict_proba"):
        fitted(blobs, RidgeClassifier()).label_issues(CENTRES, NAMES)


def test_the_training_rows_are_not_taken_for_new_ones(blobs):
    with pytest.warns(LeakageWarning, match="without arguments"):
        fitted(blobs).label_issues(blobs[0], NAMES[blobs[1]])


@pytest.mark.parametrize("is_from_first_release", [False, True])
def test_a_class_that_nobody_recognised_stays_unjudged(blobs, is_from_first_release):
    X, given, _ = blobs
    with pytest.warns(RareClassWarning):
        model = EPDClassifier(LogisticRegression(), 3, random_state=0).fit(X, np.r_[7, given[1:]])
    if is_from_first_release:
        del model._unrecognised, model.held_out_proba_, model.label_proba_, model.engine_
    issues = pickle.loads(pickle.dumps(model)).label_issues(CENTRES, [7, 0, 2])
    assert issues.label_quality.iloc[0] == 0.5
    assert_array_equal(issues.is_issue, [False, True, False])


def test_a_small_batch_carries_the_fitted_matrix(blobs):
    model = fitted(blobs)
    attrs = model.label_issues(CENTRES[:1], ["a"]).attrs
    assert_array_equal(attrs["noise_transition"], model.noise_transition_)
