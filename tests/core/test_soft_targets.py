"""The default rule's final fit, and the interval around the noise rate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import make_blobs
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skepd import EPDClassifier, NoiseTransition, audit_proba
from tests.doubles import small_net

pytestmark = pytest.mark.filterwarnings("ignore::skepd.exceptions.ClassOverlapWarning")


def risks(n_rows, rate, seed=0, slope=3):
    """X, the given labels, the true ones, and the probability of the true class 1."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 1))
    risk = expit(slope * X[:, 0])
    true = (rng.random(n_rows) < risk).astype(int)
    return X, true ^ (rng.random(n_rows) < rate), true, risk


def ideal_members(risk, rate):
    given = rate + (1 - 2 * rate) * risk
    return np.column_stack([1 - given, given])


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "final",
    [
        LogisticRegression(),
        make_pipeline(StandardScaler(), LogisticRegression()),
        LogisticRegressionCV(Cs=[1], cv=2),
        HistGradientBoostingClassifier(max_depth=2, min_samples_leaf=200),
        small_net(module__n_in=1, max_epochs=10, batch_size=256, lr=0.02),
    ],
    ids=["copies", "pipeline", "weights", "boosting", "net"],
)
def test_probabilities_are_those_of_the_true_class(final):
    X, given, _, risk = risks(6000, 0.2, slope=6)
    model = EPDClassifier(LogisticRegression(), 3, final_estimator=final, random_state=0)
    error = np.abs(model.fit(X, given).predict_proba(X)[:, 1] - risk).mean()
    assert error < np.abs(ideal_members(risk, 0.2)[:, 1] - risk).mean() / 3


def test_a_row_is_copied_three_times_at_most():
    X, true = make_blobs(3000, 10, centers=3.5 * np.eye(10), random_state=0)
    given = NoiseTransition("symmetric", 0.3, random_state=0).fit_transform(true)
    model = EPDClassifier(LogisticRegression(), 3, random_state=0).fit(X, given)
    assert np.count_nonzero(model.targets_, axis=1).max() == 3
    assert_allclose(model.targets_.sum(axis=1), 1)


def test_an_estimator_without_weights_loses_the_flagged_rows(blobs):
    X, given, true = blobs
    model = EPDClassifier(KNeighborsClassifier(25), random_state=0).fit(X, given)
    assert model.estimator_.n_samples_fit_ == model.sample_weight_.sum()
    assert np.mean(model.sample_weight_ == (given == true)) > 0.98


@pytest.mark.parametrize(
    ("estimator", "n_columns"),
    [
        (LogisticRegression(), 150),
        (HistGradientBoostingClassifier(learning_rate=0.5, max_iter=32), 5),
    ],
    ids=["fitted whole", "peaks early"],
)
def test_a_model_that_memorises_is_spared_the_unexpected_labels(estimator, n_columns):
    X, y = make_blobs(4000, centers=1.5 * np.eye(5, n_columns), random_state=0)
    model = EPDClassifier(estimator, 6, random_state=0).fit(X[:800], y[:800])
    plain = estimator.fit(X[:800], y[:800])
    assert model.score(X[800:], y[800:]) > plain.score(X[800:], y[800:]) + 0.01


@pytest.mark.parametrize(("rate", "slope", "widest"), [(0, 3, 0.1), (0.2, 6, 0.15), (0.2, 1, 0.5)])
def test_the_interval_holds_the_truth(rate, slope, widest):
    holds, widths = [], []
    for seed in range(20):
        _, given, true, risk = risks(2000, rate, seed, slope)
        attrs = audit_proba(given, ideal_members(risk, rate), noise_model="random").attrs
        low, high = attrs["noise_rate_interval"]
        assert low <= attrs["noise_rate"] <= high
        holds.append(low <= np.mean(given != true) <= high)
        widths.append(high - low)
    assert np.mean(holds) >= 0.85
    assert np.mean(widths) < widest


def test_noise_in_one_class_alone_is_found():
    X, true = make_blobs(2000, centers=[[0], [5]], random_state=0)
    given = true | (np.random.default_rng(0).random(2000) < 0.3)
    model = EPDClassifier(LogisticRegression(), 3, random_state=0).fit(X, given)
    assert_allclose(model.noise_transition_, [[0.7, 0.3], [0, 1]], atol=0.04)
    assert model.noise_rate_interval_[0] < 0.15 < model.noise_rate_interval_[1]


def test_rows_of_one_group_are_worth_less_than_independent_ones():
    _, given, _, risk = risks(400, 0.2, slope=10)
    rows = np.repeat(np.arange(400), 20)
    proba = ideal_members(risk, 0.2)[rows]
    alone, grouped = (
        audit_proba(given[rows], proba, groups=groups, noise_model="random").attrs[
            "noise_rate_interval"
        ]
        for groups in (None, rows)
    )
    assert grouped[0] <= alone[0] < alone[1] < grouped[1] - 0.03


def test_the_order_of_the_rows_does_not_pass_for_clearness():
    true = np.repeat([0, 1], 1000)
    given = true ^ (np.arange(2000) % 1000 >= 800)
    assert_array_equal(audit_proba(given, ideal_members(true, 0.2)).is_issue, given != true)
