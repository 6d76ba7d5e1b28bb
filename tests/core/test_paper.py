"""Algorithm 1 and Equations 2 to 5, against cases worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from skepd import EPDClassifier, _audit
from skepd._data._labels import top_class
from skepd._learners import Member
from skepd._training._targets import paper_targets
from tests.doubles import Spy, numbered

LABELS = np.array([0, 0, 1, 2, 1])
SHARES = np.array(
    [[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0], [0.4, 0.35, 0.25], [0.1, 0, 0.9]], dtype=float
)


def test_algorithm_1(monkeypatch):
    # Points on a line. A 1-nearest-neighbour member votes for its nearest training row's label.
    X, y = np.array([[0], [1], [3], [6], [10], [15]]), np.array([0, 0, 1, 0, 1, 1])
    held_out = [[0, 1], [2, 3], [4, 5], [1, 2], [3, 4], [2, 5]]
    votes = [[1, 1], [0, 1], [0, 0], [0, 0], [1, 1], [0, 1]]
    plan = [Member(number, np.array(rows), 0) for number, rows in enumerate(held_out)]
    monkeypatch.setattr(_audit, "plan_members", lambda *_: iter(plan))
    with pytest.warns(UserWarning, match="chance"):
        model = EPDClassifier(KNeighborsClassifier(1), 6, targets="votes").fit(X, y)
    assert np.bincount(np.ravel(held_out), np.ravel(votes)).tolist() == [1, 1, 0, 2, 1, 1]
    assert_array_equal(model.n_votes_, [1, 2, 3, 2, 2, 2])
    assert_allclose(model.evaluation_proba_[:, 1], [1, 0.5, 0, 1, 0.5, 0.5])
    assert_allclose(model.targets_, model.evaluation_proba_)
    assert_allclose(model.sample_weight_, [1, 0.5, 1, 1, 0.5, 0.5])


def test_equation_2_keeps_the_rows_whose_label_wins_or_ties():
    targets, weights = paper_targets("filter", SHARES, LABELS, (0.5, 0.9))
    assert_array_equal(weights, [1, 0, 1, 0, 0])
    assert_array_equal(targets, np.eye(3)[LABELS])


def test_equations_3_and_4_compare_strictly():
    targets, weights = paper_targets("threshold", SHARES, LABELS, (0.5, 0.9))
    assert_array_equal(weights, [1, 1, 1, 0, 1])
    assert_array_equal(targets, np.eye(3)[[0, 1, 1, 2, 1]])


def test_equation_5():
    targets, weights = paper_targets("blend", SHARES, LABELS, (0.5, 0.9))
    assert_allclose(weights, [1, 1, 0.5, 0.4, 0.9])
    assert_allclose(targets[1:], [[0, 1, 0], [0.25, 0.75, 0], [0.16, 0.14, 0.7], [0.09, 0.1, 0.81]])


def test_a_tie_goes_to_the_given_label_only_if_that_is_in_it():
    tied = np.array([[0.5, 0.5, 0]] * 2)
    assert top_class(tied, np.array([1, 2])).tolist() == [1, 0]


@pytest.mark.parametrize("rule", ["auto", "votes", "blend", "threshold", "filter"])
def test_every_rule_recovers_the_truth_from_the_same_votes(blobs, rule):
    X, given, true = blobs
    model = EPDClassifier(LogisticRegression(), targets=rule, random_state=0).fit(X, given)
    assert model.score(X, true) > 0.98
    assert_allclose(model.targets_.sum(axis=1), 1)
    default = EPDClassifier(LogisticRegression(), random_state=0).fit(X, given)
    assert_array_equal(model.evaluation_proba_, default.evaluation_proba_)


def test_the_users_weights_reach_members_and_final_fit():
    y = np.arange(30) % 2
    weights = np.arange(30.0)
    model = EPDClassifier(Spy(), 3, targets="votes").fit(numbered(y), y, sample_weight=weights)
    assert len(Spy.log) == 4
    for fit in Spy.log:
        assert_array_equal(fit["weights"], weights[fit["rows"]])
        assert 0 not in fit["rows"]
    assert_array_equal(model.sample_weight_, weights)


@pytest.mark.parametrize(("copies", "grouped"), [(1, False), (4, True), (4, False)])
def test_random_labels_leak_only_through_ungrouped_copies(copies, grouped):
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(600), copies)
    X, y = rng.normal(size=(600, 5))[rows], rng.integers(2, size=600)[rows]
    model = EPDClassifier(KNeighborsClassifier(1), targets="votes", random_state=0)
    if copies > 1 and not grouped:
        assert model.fit(X, y).evaluation_proba_[np.arange(len(y)), y].mean() > 0.9
        return
    with pytest.warns(UserWarning, match="no better than chance"):
        model.fit(X, y, groups=rows if grouped else None)
    assert model.evaluation_proba_[np.arange(len(y)), y].mean() == pytest.approx(0.5, abs=0.05)
