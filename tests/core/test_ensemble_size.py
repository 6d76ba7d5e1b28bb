"""n_members="auto": one partition, and more only where the verdict is in doubt."""

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.ensemble import GradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from skepd import EPDClassifier, NoiseTransition, audit_labels

pytestmark = pytest.mark.filterwarnings("ignore::skepd.exceptions.SkepdWarning")

X, TRUE = make_blobs(600, centers=[[0, 0], [4, 0]], random_state=0)
MILD, SEVERE = (
    NoiseTransition("symmetric", rate, random_state=0).fit_transform(TRUE) for rate in (0.1, 0.47)
)
BOOSTING = GradientBoostingClassifier(n_estimators=8, subsample=0.5, max_features=1)


def without_panel(base):
    """The panel stays out where an ensemble hides a Pipeline."""
    return VotingClassifier([("only", make_pipeline(base))], voting="soft")


@pytest.mark.parametrize(
    ("base", "y", "expected"),
    [
        (LogisticRegression(), TRUE, 3),
        (BOOSTING, SEVERE, 3),
        (without_panel(BOOSTING), MILD, 3),
        (without_panel(BOOSTING), SEVERE, 12),
        (without_panel(DecisionTreeClassifier()), TRUE, 12),
    ],
)
def test_it_equals_the_size_that_it_chose(base, y, expected):
    chosen, fixed = (EPDClassifier(base, n, random_state=0).fit(X, y) for n in ("auto", expected))
    assert chosen.n_members_ == fixed.n_members_ == expected
    assert_array_equal(chosen.n_votes_, expected // 3)
    assert chosen.label_issues().equals(fixed.label_issues())
    assert_array_equal(chosen.predict_proba(X), fixed.predict_proba(X))


@pytest.mark.parametrize(
    ("options", "y", "expected"),
    [
        ({"targets": "votes"}, MILD, 12),
        ({"targets": "votes", "eval_fraction": 1 / 20}, MILD, 20),
        ({"member_epochs": "entropy"}, MILD, 12),
        ({"eval_fraction": 1 / 5}, MILD, 5),
        ({"n_members": 4}, SEVERE, 4),
    ],
)
def test_other_settings(options, y, expected):
    assert EPDClassifier(BOOSTING, random_state=0, **options).fit(X, y).n_members_ == expected


@pytest.mark.parametrize(
    ("rate", "options", "expected"),
    [(0.4, {}, 3), (0.6, {}, 12), (0.6, {"eval_fraction": 1 / 5}, 15)],
)
def test_mostly_wrong_labels_get_more_members(rate, options, expected):
    X, y = make_blobs(3000, n_features=10, centers=10, random_state=0)
    y = NoiseTransition("symmetric", rate, random_state=0).fit_transform(y)
    assert EPDClassifier(GaussianNB(), random_state=0, **options).fit(X, y).n_members_ == expected


def test_a_trees_own_mistakes_do_not_pass_for_wrong_labels():
    X, y = make_blobs(2000, centers=[[0, 0], [2.5, 0]], random_state=0)
    model = EPDClassifier(DecisionTreeClassifier(), random_state=0, noise_model="random").fit(X, y)
    assert model.noise_rate_interval_[0] == 0
    assert model.label_issues().is_issue.mean() < 0.05


def test_nor_do_they_where_the_panel_misses_the_shape():
    X = np.random.default_rng(0).normal(size=(1500, 20))
    y = (X[:, 0] > 0.3) ^ (X[:, 1] > 0.3) ^ (X[:, 2] > 0.5)
    issues = audit_labels(DecisionTreeClassifier(), X, y, random_state=0)
    assert issues.attrs["noise_rate_interval"][0] == 0
    assert_array_equal(issues.corrected_label, y)


def test_the_size_does_not_depend_on_the_workers():
    base = without_panel(GaussianNB())
    with parallel_config("threading"):
        one, two = (EPDClassifier(base, n_jobs=n, random_state=0) for n in (1, 2))
        assert one.fit(X, SEVERE).n_members_ == two.fit(X, SEVERE).n_members_ == 12
    assert_array_equal(one.held_out_proba_, two.held_out_proba_)


@pytest.mark.parametrize(("y", "total"), [(MILD, "3/3"), (SEVERE, "12/12")])
def test_the_progress_bar_ends_full(y, total, capsys):
    audit_labels(without_panel(GaussianNB()), X, y, verbose=1, random_state=0)
    assert total in capsys.readouterr().err.split("\r")[-1]


def test_another_word_is_refused():
    with pytest.raises(ValueError, match="'auto' or a positive integer"):
        EPDClassifier(GaussianNB(), "all").fit(X, TRUE)
