"""Inputs on which cleaning is a mistake, and the default has to see that."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from imblearn import FunctionSampler
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.datasets import load_digits, load_wine, make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from benchmarks.harm_problems import grades
from skepd import EPDClassifier, NoiseTransition, audit_labels
from skepd.exceptions import ChanceLevelWarning, ClassOverlapWarning
from tests.doubles import Dense, small_net

pytestmark = pytest.mark.filterwarnings("ignore::skepd.exceptions.SkepdWarning")
few_steps = partial(small_net, batch_size=250)


def flipped(y, rate, seed=0):
    return NoiseTransition("symmetric", rate, random_state=seed).fit_transform(y)


def shifted(n_rows, share, distance, seed=0):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, 5)), (rng.random(n_rows) < share).astype(int)
    X[:, 0] += distance * y
    return X, y


def table(data_home, name, n_rows):
    X = pd.read_csv(data_home / "tabular" / f"{name}.tsv.gz", sep="\t")
    y = X.pop("target").to_numpy()
    return train_test_split(scale(X.to_numpy(float)), y, train_size=n_rows, random_state=0)


def assert_is_plain(estimator, X, y, both=True):
    """Under both assumptions, which train alike. Returns the model for random noise."""
    plain = clone(estimator).fit(X, y).predict_proba(X)
    for noise_model in ("any", "random") if both else ("random",):
        model = EPDClassifier(estimator, random_state=0, noise_model=noise_model).fit(X, y)
        assert_allclose(model.predict_proba(X), plain)
        assert_array_equal(model.label_issues().corrected_label, y)
        assert model.noise_rate_interval_[0] == 0
    return model


@pytest.mark.parametrize("n_rows", [3000, 30_000])
def test_grades_are_not_errors(n_rows):
    X, y = grades(5, 0.7, None, np.random.default_rng(0), n_rows)
    with pytest.warns(ClassOverlapWarning):
        model = assert_is_plain(LogisticRegression(), X, y, both=n_rows == 3000)
    assert model.label_issues().is_issue.mean() < 0.01
    assert model.noise_rate_ < 0.02


@pytest.mark.parametrize(
    ("n_grades", "spread", "n_rows", "rate"),
    [
        (4, 0.4, 4000, 0),
        (5, 0.3, 2000, 0),
        (7, 0.2, 2000, 0),
        (10, 0.1, 500, 0),
        (10, 0.3, 2000, 0.2),
    ],
)
def test_grades_that_the_features_predict_well_are_not_spoiled(n_grades, spread, n_rows, rate):
    X, y = grades(n_grades, spread, None, np.random.default_rng(2), n_rows)
    given = NoiseTransition("pair", rate, random_state=0).fit_transform(y)
    issues = audit_labels(LogisticRegression(), X, given, random_state=0)
    assert np.mean(issues.corrected_label != y) <= np.mean(given != y)
    assert issues.attrs["noise_rate_interval"][0] <= np.mean(given != y)


@pytest.mark.parametrize(
    ("name", "estimator"),
    [
        ("phoneme", LogisticRegression()),
        ("spambase", GaussianNB()),
        ("satimage", GaussianNB()),
        ("satimage", DecisionTreeClassifier(max_depth=3, random_state=0)),
    ],
)
def test_a_weak_models_mistakes_are_not_label_errors(data_home, name, estimator):
    X, _, y, _ = table(data_home, name, 2700)
    model = assert_is_plain(estimator, X, y)
    assert model.label_issues().is_issue.mean() < 0.03
    assert model.noise_rate_ < 0.06


@pytest.mark.parametrize(
    ("name", "estimator", "rate"),
    [("adult", LogisticRegression(), 0.4), ("spambase", GaussianNB(), 0.2)],
)
@pytest.mark.parametrize("seed", range(2))
def test_cleaning_does_not_lose_to_plain_training(data_home, name, estimator, rate, seed):
    X, X_test, y, y_test = table(data_home, name, 4000 if name == "adult" else 2000)
    given = flipped(y, rate, seed)
    model = EPDClassifier(estimator, random_state=0).fit(X, given)
    plain = clone(estimator).fit(X, given)
    assert model.score(X_test, y_test) > plain.score(X_test, y_test) - 0.01
    ours, theirs = (log_loss(y_test, each.predict_proba(X_test)) for each in (model, plain))
    assert ours < 1.05 * theirs


@pytest.mark.parametrize(("share", "distance", "visible"), [(0.04, 0.5, 1), (0.12, 1.5, 0.6)])
@pytest.mark.parametrize("seed", range(3))
def test_a_baseline_risk_is_not_noise(share, distance, visible, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(4000, 5)), (rng.random(4000) < share).astype(int)
    X[:, 0] += distance * y * (rng.random(4000) < visible)
    assert_is_plain(LogisticRegression(), X, y, both=seed == 0)


@pytest.mark.parametrize("seed", range(2))
def test_a_forests_mistakes_on_a_weak_signal_are_not_noise(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(1000, 10)), rng.integers(2, size=1000)
    X[:, 0] += 0.5 * y
    issues = audit_labels(RandomForestClassifier(20), X, y, random_state=0)
    assert issues.is_issue.mean() <= 0.05
    assert issues.attrs["noise_rate_interval"][0] == 0


@pytest.mark.parametrize("seed", [2, 13, 20])
def test_few_rows_with_nearly_half_their_labels_wrong_do_not_collapse(seed):
    X, y = load_wine(return_X_y=True)
    X, X_test, y, y_test = train_test_split(
        scale(X), y, test_size=0.3, stratify=y, random_state=seed
    )
    given, base = (
        NoiseTransition("pair", 0.4, random_state=seed).fit_transform(y),
        KNeighborsClassifier(15),
    )
    model = EPDClassifier(base, random_state=seed).fit(X, given)
    assert model.score(X_test, y_test) > base.fit(X, given).score(X_test, y_test) - 0.05


def test_a_few_clean_rows_for_each_class_are_left_alone():
    X, y = load_digits(return_X_y=True)
    assert_is_plain(LogisticRegression(), X[:50] / 16, y[:50])
    assert_is_plain(GaussianNB(), *make_blobs(500, 10, centers=100, cluster_std=4, random_state=0))


@pytest.mark.parametrize(
    ("weighted", "unweighted"),
    [
        (LogisticRegression(class_weight="balanced"), LogisticRegression()),
        (GaussianNB(priors=[0.5, 0.5]), GaussianNB()),
        (XGBClassifier(n_estimators=4, scale_pos_weight=19), XGBClassifier(n_estimators=4)),
        (
            LGBMClassifier(n_estimators=4, is_unbalance=True, verbose=-1, n_jobs=1),
            LGBMClassifier(n_estimators=4, verbose=-1, n_jobs=1),
        ),
        (
            make_sampling_pipeline(RandomOverSampler(), GaussianNB()),
            make_pipeline("passthrough", GaussianNB()),
        ),
        (few_steps(criterion__weight=torch.tensor([1.0, 19])), few_steps()),
        (
            few_steps(criterion=torch.nn.CrossEntropyLoss(torch.tensor([1.0, 19]))),
            few_steps(criterion=torch.nn.CrossEntropyLoss()),
        ),
    ],
    ids=["class_weight", "priors", "xgboost", "lightgbm", "sampler", "net", "criterion"],
)
def test_class_weights_shape_the_final_model_and_not_the_audit(weighted, unweighted):
    X, y = shifted(2000, 0.05, 1.5)
    X = X[:, :2]
    models = [EPDClassifier(each, 3, random_state=0).fit(X, y) for each in (weighted, unweighted)]
    assert_allclose(models[0].held_out_proba_, models[1].held_out_proba_, atol=1e-5)
    assert models[0].label_issues().is_issue.mean() < 0.03
    assert models[0].predict_proba(X)[:, 1].mean() > models[1].predict_proba(X)[:, 1].mean() + 0.03


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_a_copy_does_not_vouch_for_its_row(kind):
    X, true = load_digits(n_class=5, return_X_y=True)
    given, rows = flipped(true, 0.2), np.repeat(np.arange(len(X)), 2)
    forest = RandomForestClassifier(20)
    issues = audit_labels(forest, kind(X[rows]), given[rows], n_members=3, random_state=0)
    assert issues.is_issue[(given != true)[rows]].mean() > 0.85


def test_a_table_of_a_few_categories_still_learns_from_identical_rows():
    levels = np.random.default_rng(0).integers(3, size=(900, 2))
    true = levels.sum(axis=1) % 2
    given = flipped(true, 0.2)
    issues = audit_labels(DecisionTreeClassifier(), levels, given, random_state=0)
    assert_array_equal(issues.is_issue, given != true)


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_class_that_is_found_well_is_not_at_chance(seed):
    X, true = shifted(5000, 0.01, 5, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("error", ChanceLevelWarning)
        given = flipped(true, 0.1, seed)
        issues = audit_labels(LogisticRegression(), X, given, n_members=3, random_state=0)
    assert (given != true)[issues.is_issue].mean() > 0.9


def test_members_at_chance_change_nothing():
    X, y = shifted(300, 0.5, 0)
    model = assert_is_plain(KNeighborsClassifier(), X, y)
    assert not model.label_issues().is_issue.any()
    assert model.noise_rate_interval_ == (0, 0.5)
    X, y = shifted(1000, 0.05, 0)
    issues = audit_labels(LogisticRegression(), X, y, random_state=0)
    assert not issues.is_issue.any()


def test_a_row_that_recurs_often_is_a_pattern_to_learn():
    X, y = shifted(600, 0.5, 4)
    X[:60], y[:60] = [0, 9, 0, 0, 0], 1
    model = EPDClassifier(RandomForestClassifier(20), 3, random_state=0).fit(X, y)
    assert not model.label_issues().is_issue[:60].any()
    assert model.predict(X[:1]) == 1


@pytest.mark.parametrize("cell", [["a", "b"], np.ones(2), {"a": 1}, b"\xff", "\ud800", {1}, None])
def test_copies_are_found_whatever_a_column_holds(cell):
    X, true = shifted(200, 0.5, 6)
    given, rows = flipped(true, 0.2), np.repeat(np.arange(200), 2)
    table = pd.DataFrame({"x": X[rows, 0], "other": pd.Series([cell] * 400, dtype=object)})
    numbers = FunctionTransformer(lambda table: table[["x"]])
    model = EPDClassifier(make_pipeline(numbers, KNeighborsClassifier(1)), 3, random_state=0)
    agreement = model.fit(table, given[rows]).evaluation_proba_[np.arange(400), given[rows]]
    assert agreement.mean() < 0.75


def test_a_sampler_that_drops_outliers_stays_in_the_members():
    X, true = shifted(600, 0.5, 5)
    X[:12, 0] = 1e6 * (0.5 - true[:12])
    sampler = FunctionSampler(func=lambda X, y: (X[abs(X[:, 0]) < 99], y[abs(X[:, 0]) < 99]))
    pipeline = make_sampling_pipeline(sampler, GaussianNB())
    model = EPDClassifier(pipeline, 3, random_state=0).fit(X, flipped(true, 0.2))
    assert model.noise_rate_ == pytest.approx(0.2, abs=0.05)


def test_a_users_own_priors_are_not_taken_for_class_priors():
    class Module(Dense):
        def __init__(self, priors):
            super().__init__(n_out=len(priors))

    X, y = shifted(200, 0.5, 4)
    net = small_net(Module, module__priors=[0.5, 0.5])
    assert EPDClassifier(net, 3, random_state=0).fit(X[:, :2], y).score(X[:, :2], y) > 0.9


def test_trusted_rows_are_outside_the_interval():
    X, y = shifted(300, 0.5, 1)
    model = EPDClassifier(GaussianNB(), 3).fit(X, y, trusted=np.arange(300) >= 3)
    assert model.noise_rate_interval_[1] <= 0.01


def test_a_risk_at_both_ends_of_a_column_does_not_pass_for_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 20))
    y = (abs(X[:, 0]) + rng.normal(0, 0.3, 1500) > 1) | (abs(X[:, 1]) > 1.5)
    issues = audit_labels(DecisionTreeClassifier(max_depth=5), X, y, random_state=0)
    assert issues.attrs["noise_rate_interval"][0] == 0
    assert_array_equal(issues.corrected_label, y)
