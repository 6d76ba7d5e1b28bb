import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from skepd import EPDClassifier
from skepd.diagnostics import RedundancyCurve, redundancy_curve

X, Y = make_blobs(400, centers=[[0, 0], [2, 2]], random_state=0)
TEST_SET = {"X_test": X[:100], "y_test": Y[:100]}


def patterns(n_patterns, n_rows, rng):
    """Rows that repeat some patterns, each with a label that can only be memorised."""
    which = rng.integers(n_patterns, size=n_rows)
    return np.random.default_rng(0).normal(size=(n_patterns, 8))[which], which % 2


@pytest.mark.parametrize(
    ("n_patterns", "share", "verdict"), [(10, 0.1, "Saturated: 10%"), (600, 1, "Not saturated")]
)
def test_repeated_patterns_saturate_and_varied_ones_do_not(n_patterns, share, verdict):
    rng = np.random.default_rng(1)
    X_test, y_test = patterns(n_patterns, 300, rng)
    curve = redundancy_curve(
        KNeighborsClassifier(1),
        *patterns(n_patterns, 1000, rng),
        X_test=X_test,
        y_test=y_test,
        fractions=[0.5, 0.005, 0.1],
        n_inits=1,
        random_state=0,
    )
    assert curve.train_sizes.tolist() == [5, 100, 500, 1000]
    assert curve.saturation_fraction == share
    assert verdict in str(curve)


@pytest.mark.parametrize("scoring", ["accuracy", "f1_macro", "roc_auc", "neg_log_loss"])
def test_a_model_that_learns_nothing_is_not_called_saturated(scoring):
    options = {"scoring": scoring, "fractions": [0.5], "n_subsets": 1, "n_inits": 1, "cv": 2}
    y = np.random.default_rng(0).permutation(Y)
    assert "No verdict" in str(redundancy_curve(GaussianNB(), X, y, random_state=0, **options))
    assert "No verdict" not in str(redundancy_curve(GaussianNB(), X, Y, random_state=0, **options))


def test_the_full_score_is_scikit_learns():
    folds = KFold(3)
    curve = redundancy_curve(GaussianNB(), X, Y, cv=folds, fractions=[], scoring="f1")
    expected = cross_val_score(GaussianNB(), X, Y, cv=folds, scoring="f1")
    np.testing.assert_allclose(curve.scores[-1], np.tile(expected[:, None, None], (1, 3, 2)))


class RandomThreshold(ClassifierMixin, BaseEstimator):
    """Depends on its seed, and not at all on the rows."""

    def __init__(self, random_state=0):
        self.random_state = random_state

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.threshold_ = np.random.default_rng(self.random_state).uniform(0, 3)
        return self

    def predict(self, X):
        return (X[:, 0] > self.threshold_).astype(int)


def test_the_two_spreads_are_kept_apart():
    options = {"fractions": [0.02], "n_subsets": 12, "n_inits": 4, "random_state": 0} | TEST_SET
    by_rows = redundancy_curve(GaussianNB(), X, Y, **options)
    by_seed = redundancy_curve(RandomThreshold(), X, Y, **options)
    assert by_rows.init_std[0] == pytest.approx(0)
    assert by_rows.subset_std[0] > 0.02
    assert by_rows.subset_std[-1] == pytest.approx(0)
    assert by_seed.init_std[0] > 0.05
    assert by_seed.subset_std[0] < by_seed.init_std[0] / 3


def test_spreads_and_saturation_by_hand():
    scores = np.array([[[[0.5, 0.7], [0.9, 1.1]]], [[[0.8, 0.82], [0.8, 0.82]]]])
    curve = RedundancyCurve(np.array([0.5, 1]), np.array([1, 2]), scores, 0.1, 0.01, "score")
    np.testing.assert_allclose(curve.init_std**2, [0.02, 0.0002])
    np.testing.assert_allclose(curve.subset_std**2, [0.08 - 0.02 / 2, 0])
    assert curve.saturation_fraction == 0.5


def test_subsets_are_stratified_and_keep_a_rare_class():
    seen, y = [], np.repeat(["common", "less", "rare"], [300, 99, 1])

    class Spy(GaussianNB):
        def fit(self, X, y):
            seen.append(pd.Series(y).value_counts().tolist())
            return super().fit(X, y)

    redundancy_curve(Spy(), X, y, X_test=X, y_test=y, fractions=[0.1025], n_inits=1)
    assert seen == [[30, 10, 1]] * 3 + [[300, 99, 1]]


def test_test_rows_without_a_label_are_not_scored_as_errors():
    model, gaps = EPDClassifier(GaussianNB(), unlabeled=-1), np.where(np.arange(400) % 4, Y, -1)
    with pytest.raises(ValueError, match="100 rows of y_test are -1"):
        redundancy_curve(model, X, Y, X_test=X, y_test=gaps, fractions=[], n_inits=1)


def test_groups_keep_a_subject_out_of_its_own_test():
    subjects = np.repeat(np.arange(40), 10)
    X, y = np.random.default_rng(0).normal(size=(40, 8))[subjects], subjects % 2
    options = {"fractions": [], "n_inits": 1, "random_state": 0}
    assert redundancy_curve(KNeighborsClassifier(1), X, y, **options).mean[-1] == 1
    assert (
        redundancy_curve(KNeighborsClassifier(1), X, y, groups=subjects, **options).mean[-1] < 0.7
    )


def test_default_fractions_suit_small_data():
    curve = redundancy_curve(KNeighborsClassifier(), X[:100], Y[:100], n_subsets=1, n_inits=1)
    assert curve.fractions.tolist() == [0.25, 0.5, 1]


@pytest.mark.filterwarnings("ignore:Only one class", "ignore:The groups parameter")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fractions": [5]}, "0.2 for 20%"),
        ({"fractions": [0.001]}, "cannot hold each of the 2 classes"),
        ({"n_subsets": 0}, "n_subsets"),
        ({"tolerance": -1}, "tolerance"),
        ({"scoring": ["f1", "accuracy"]}, "one scorer"),
        ({"X_test": X}, "both X_test and y_test"),
        ({"X_test": X, "y_test": Y[:5]}, "400 rows, but y_test"),
        ({"X_test": X, "y_test": Y.astype(str)}, "shares no class"),
        ({"X_test": X, "y_test": 0 * Y, "scoring": "roc_auc"}, "score is nan"),
        ({"groups": Y} | TEST_SET, "there is none with X_test"),
        ({"groups": Y}, "a fold has none to train on"),
        ({"cv": []}, "no splits"),
        ({"groups": 0 * Y}, "only one subject"),
        ({"groups": np.arange(400) % 7, "cv": KFold()}, "both sides"),
    ],
)
def test_bad_input_is_refused_before_any_fit(options, message):
    with pytest.raises(ValueError, match=message):
        redundancy_curve(LogisticRegression(C="cannot be fitted"), X, Y, **options)


def test_a_failed_fit_says_how_few_rows_it_had():
    with pytest.raises(ValueError) as raised:
        redundancy_curve(LogisticRegression(C=-1), X, Y, fractions=[0.01], **TEST_SET)
    assert "subset of 4 rows" in raised.value.__notes__[0]


@pytest.mark.parametrize(
    ("shares", "means", "spread", "verdict"),
    [
        ([0.25, 0.5, 1], [0.761, 0.773, 0.782], 0, "Not saturated.*still rising"),
        ([0.01, 0.1, 1], [0.761, 0.773, 0.782], 0, "Not saturated.*still rising"),
        ([0.5, 0.9, 1], [0.761, 0.779, 0.782], 0, "Not saturated.*still rising"),
        ([0.25, 0.5, 1], [0.761, 0.781, 0.782], 0, "Saturated: 50%"),
        ([0.1, 0.5, 1], [0.774, 0.780, 0.782], 0, "Saturated: 10%"),
        ([0.25, 0.5, 1], [0.761, 0.781, 0.782], 0.03, "No verdict.*vary"),
        ([0.1, 0.25, 0.5, 1], [0.781, 0.75, 0.781, 0.782], 0, "No verdict.*vary"),
    ],
)
def test_only_a_curve_that_has_levelled_off_is_called_saturated(shares, means, spread, verdict):
    scores = np.reshape(means, (-1, 1, 1, 1)) + np.reshape([-spread, spread], (2, 1))
    scores[-1] = means[-1]
    curve = RedundancyCurve(np.array(shares), np.array(shares) * 100, scores, 0.5, 0.01, "score")
    assert re.match(verdict, str(curve).splitlines()[-1])
