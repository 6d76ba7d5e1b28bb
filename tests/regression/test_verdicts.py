"""What is flagged, and what is left alone."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_friedman3
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from skepd import EPDRegressor, audit_labels
from skepd.exceptions import ChanceLevelWarning, LeakageWarning
from skepd.plotting import ExpectedValueDisplay


def fit(X, y, **options):
    return EPDRegressor(Ridge(), random_state=0, **options).fit(X, y)


@pytest.mark.parametrize("factor", [10, 100, 1000, 0.1, 0.01, 0.001])
def test_a_slip_is_named_and_undone(table, factor):
    X, true, X_new, y_new = table
    model = fit(X, np.r_[true[:18] * factor, true[18:]])
    issues = model.label_issues()
    assert issues.likely_cause.tolist() == [f"x{factor}"] * 18 + [""] * 582
    assert_allclose(issues.corrected_label, true)
    assert model.score(X_new, y_new) > Ridge().fit(X, true).score(X_new, y_new) - 0.001
    assert 0 < model.noise_rate_interval_[0] < 0.03
    assert model.noise_rate_interval_[1] == 1


@pytest.mark.parametrize("factor", [2.2, 1 / 2.54])
def test_another_unit_does_not_pass_for_a_heavy_tail(factor):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 1))
    y = 78 + 10 * X[:, 0] + rng.normal(0, 9, 1000)
    y[:30] *= factor
    is_issue = fit(X, y).label_issues().is_issue
    assert is_issue[:30].mean() > 0.8
    assert is_issue[30:].mean() < 0.005


@pytest.mark.parametrize(("code", "n_rows"), [(-1, 60), (99, 3)])
def test_codes_among_counts_are_found(table, code, n_rows):
    X = table[0]
    y = np.random.default_rng(0).poisson(np.exp(0.7 + 0.6 * X[:, 0]))
    y[:n_rows] = code
    assert_array_equal(fit(X, y).label_issues().likely_cause == "code", y == code)


@pytest.mark.parametrize(("level", "slope"), [(2, 0.8), (1.3, 1.5)])
def test_zeros_are_real_if_the_features_tell_which_rows_have_them(level, slope):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    counts = rng.poisson(np.exp(level + X @ [0.5, 0.3, 0]))
    y = counts * (rng.logistic(1.9, size=2000) > slope * X[:, 2])
    model = fit(X[:1500], y[:1500])
    assert model.label_issues().is_issue.mean() < 0.005
    worse = model.label_issues(X[1500:], np.r_[np.full(30, 999), y[1530:]])
    assert worse.attrs["caveats"] == ("worse_batch",)
    assert not worse.is_issue[worse.given_label == 0].any()
    assert worse.is_issue[30:].mean() < 0.005


def test_zeros_at_random_among_counts_are_a_code():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    y = np.r_[np.zeros(200), rng.poisson(np.exp(2 + X[200:] @ [0.5, 0.3, 0]))]
    assert fit(X, y).label_issues().is_issue[:200].mean() > 0.9


def test_a_scale_that_starts_at_minus_one_has_no_code(table):
    X, y, *_ = table
    assert not fit(X, ((y - 36) / 3).round().clip(-1)).label_issues().is_issue.any()


def test_an_unmarked_subgroup_without_the_effect_is_not_taken_for_swaps():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 5))
    y = 3 * X[:, 0] * (X[:, 1] < 1.4) + rng.normal(0, 0.3, 8000)
    assert fit(X[:, :1], y).label_issues().is_issue.mean() < 0.005


@pytest.mark.parametrize(("slope", "has_words"), [(-1, False), (3, False), (0, False), (-1, True)])
def test_a_subgroup_with_another_slope_is_left_alone(slope, has_words):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 3))
    true = 50 + 3 * X[:, 0] * np.where(X[:, 1] > 1.3, slope, 1) + rng.normal(0, 0.3, 900)
    if has_words:
        X = sparse.csr_array(np.c_[X, np.eye(50)[rng.integers(50, size=900)]])
        X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    model = fit(X[:600], np.r_[true[:6] * 10, -1e5, np.nan, true[8:600]], unlabeled=np.nan)
    assert model.label_issues().query("is_issue").index.tolist() == list(range(7))
    batch = model.label_issues(X[600:], np.r_[np.full(20, 999), true[620:]])
    assert batch.query("is_issue").index.tolist() == list(range(20))


@pytest.mark.parametrize("factor", [10, 2.2, 1 / 18])
def test_one_sites_unit_is_no_subgroup(table, factor):
    X, true, *_ = table
    site = np.arange(600) % 7
    issues = fit(np.c_[X, site], np.where(site == 3, factor * true, true)).label_issues()
    assert issues.is_issue[site == 3].all()
    assert issues.is_issue[site != 3].mean() < 0.005


def test_a_model_at_chance_level_finds_no_swaps_in_a_batch():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(1500, 3))
    y = 10 + (X @ [0.8, 0.6, 0]) ** 2 + rng.normal(0, 0.2, 1500)
    with pytest.warns(ChanceLevelWarning):
        model = fit(X[:1000], y[:1000])
    issues = model.label_issues(X[1000:], y[1000:] + 1)
    assert issues.attrs["caveats"] == ("chance_level", "worse_batch")
    assert issues.is_issue.mean() < 0.005


def test_a_weak_models_misfit_in_few_rows_is_not_taken_for_swaps(data_home):
    X, y = make_friedman3(6000, noise=0.05, random_state=0)
    samples = [(scale(X)[at : at + 30], y[at : at + 30]) for at in (0, 30, 60)]
    table = pd.read_csv(data_home / "regression/cpu-small.tsv.gz", sep="\t").to_numpy(float)
    for seed in range(2):
        rows = np.random.default_rng(seed).permutation(len(table))[:300]
        samples.append((scale(table[rows, :-1]), table[rows, -1]))
    for seed, (X, y) in zip((0, 1, 2, 0, 1), samples, strict=True):
        with warnings.catch_warnings(action="ignore", category=ChanceLevelWarning):
            assert audit_labels(Ridge(), X, y, random_state=seed).is_issue.mean() < 0.04


@pytest.mark.parametrize("code", [0, -1, 999, -999_999])
def test_a_code_is_named_and_replaced(table, code):
    X, true, *_ = table
    issues = fit(X, np.r_[np.full(60, code), true[60:]]).label_issues()
    assert issues.likely_cause.tolist() == ["code"] * 60 + [""] * 540
    assert np.abs(issues.suggested_label - true).max() < 8
    assert issues.attrs["noise_rate"] == pytest.approx(0.1, abs=0.005)


def test_nines_are_a_code_even_where_the_features_predict_them(table):
    X, true, *_ = table
    is_code = true < 43
    issues = fit(X, np.where(is_code, 999, true)).label_issues()
    assert_array_equal(issues.is_issue, is_code)
    assert np.abs(issues.suggested_label - true).max() < 10
    assert issues.attrs["caveats"] == ()


@pytest.mark.parametrize(
    ("codes", "n_rows"), [([999], 90), ([-9], 80), ([-1], 45), ([998, 999], 90)]
)
def test_one_sites_code_is_not_learned_as_its_effect(table, codes, n_rows):
    X, true, *_ = table
    X = np.c_[X, np.arange(600) < 90]
    model = fit(X, np.r_[np.resize(codes, n_rows), true[n_rows:]])
    issues = model.label_issues()
    assert issues.likely_cause.tolist() == ["code"] * n_rows + [""] * (600 - n_rows)
    assert np.abs(issues.suggested_label - true).max() < 8
    assert_allclose(model.estimator_.coef_, Ridge().fit(X[n_rows:], true[n_rows:]).coef_)


def test_a_slip_beside_one_sites_code_does_not_make_it_a_cap(table):
    X, true, *_ = table
    X, true = np.c_[X, np.arange(600) < 90], true + 45
    given = np.r_[np.full(90, 999), true[90:110] * 10, true[110:]]
    assert np.abs(fit(X, given).label_issues().corrected_label - true).max() < 8


def test_a_long_tail_may_be_capped_at_nines(table):
    X, true, *_ = table
    assert not fit(X, np.exp(true / 10).clip(max=999)).label_issues().is_issue.any()


@pytest.mark.parametrize("value", [1e12, -3e5, 113])
def test_a_lone_stray_value_is_found(table, value):
    X, true, X_new, y_new = table
    model = fit(X, np.r_[value, true[1:]])
    assert model.label_issues().query("is_issue").index.tolist() == [0]
    assert model.score(X_new, y_new) > 0.95


def test_a_cap_in_another_unit_is_no_real_point_mass(table):
    X, true, *_ = table
    given = true.clip(max=60)
    given[:48] *= 1e6
    is_issue = fit(X, given).label_issues().is_issue
    assert is_issue[:48].all()
    assert is_issue[48:].mean() < 0.01


def test_swaps_are_trained_through_with_calibrated_probabilities(table):
    X, true, X_new, y_new = table
    given = np.r_[np.roll(true[:120], 1), true[120:]]
    model = fit(X, given)
    plain, best = (Ridge().fit(X, y).score(X_new, y_new) for y in (given, true))
    assert model.score(X_new, y_new) > plain + 0.8 * (best - plain)
    issues = model.label_issues()
    for _, part in issues.assign(is_right=given == true).groupby("is_issue"):
        assert part.label_quality.mean() == pytest.approx(part.is_right.mean(), abs=0.08)


SHAPES = {
    "growing scatter": lambda f, e, X: np.exp(0.6 * f + 0.5 * e),
    "skewed": lambda f, e, X: f + e**2 / 2,
    "stars": lambda f, e, X: np.clip(np.round(3 + 0.3 * f + 0.5 * e), 1, 5),
    "zeros at the floor": lambda f, e, X: np.maximum(f + 0.5 * e, 0),
    "zeros of some rows": lambda f, e, X: (X[:, 2] + X[::-1, 2] > -1.2) * np.exp(3 + f / 4 + e / 4),
    "a cap": lambda f, e, X: np.minimum(np.exp(0.6 * f + 0.3 * e), 2.5),
    "an interaction that the model lacks": lambda f, e, X: f + X[:, 1] * X[:, 2] + 0.1 * e,
    "shares that pile up at both ends": lambda f, e, X: 1 / (1 + np.exp(-2 * f - 3 * e)),
    "a large offset": lambda f, e, X: 1e9 + f + 0.2 * e,
    "a tiny unit": lambda f, e, X: 1e-12 * (9 + f + 0.2 * e),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_clean_values_are_left_alone_and_lie_in_their_range(shape):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(1500, 3))
    y = SHAPES[shape](X @ [0.8, 0.6, 0], rng.normal(size=1500), X)
    model = fit(X, y)
    issues = model.label_issues()
    assert issues.is_issue.mean() <= 0.005
    assert model.score(X, y) > Ridge().fit(X, y).score(X, y) - 0.005
    assert issues.given_label.between(issues.expected_low, issues.expected_high).mean() > 0.94


def test_the_range_follows_the_row(table):
    X, true, *_ = table
    issues = fit(X, np.exp(true / 15).round(1)).label_issues().sort_values("expected_label")
    widths = issues.expected_high - issues.expected_low
    assert widths[-100:].median() > 3 * widths[:100].median()
    assert issues.expected_low.min() >= 0


@pytest.mark.parametrize("name", ["cpu-small", "houses"])
def test_real_zeros_and_caps_are_no_errors(data_home, name):
    table = pd.read_csv(data_home / f"regression/{name}.tsv.gz", sep="\t")
    y = table.pop("target")
    issues = audit_labels(Ridge(), table, y, random_state=0)
    assert issues.is_issue.mean() < 0.01
    assert not issues.is_issue[y.isin([0, 500_001])].any()


def test_features_that_say_nothing_give_a_caveat(table):
    _, y, X, _ = table
    with pytest.warns(ChanceLevelWarning):
        issues = audit_labels(Ridge(), X, y, random_state=0)
    assert issues.attrs["caveats"] == ("chance_level",)
    assert not issues.is_issue.any()


@pytest.mark.parametrize("marker", [np.nan, -999])
def test_rows_without_a_value_get_a_suggestion(table, marker):
    X, true, *_ = table
    given = np.r_[np.full(100, marker), true[100:]]
    model = fit(X, given, unlabeled=marker)
    issues = model.label_issues()[:100]
    assert issues[["given_label", "label_quality"]].isna().all(axis=None)
    assert not issues.is_issue.any()
    assert np.abs(issues.suggested_label - true[:100]).max() < 8
    assert_allclose(model.estimator_.coef_, Ridge().fit(X[100:], true[100:]).coef_)
    assert model.score(X, given) > 0.9
    assert model.label_issues(X[:3], given[:3]).label_quality.isna().all()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda y: np.r_[y[:30] * 100, y[30:]], "x100"),
        (lambda y: y / 10, "x0.1"),
        (lambda y: np.r_[np.full(30, -1), y[30:]], "code"),
        (lambda y: np.r_[np.roll(y[:120], 1), y[120:]], ""),
        (lambda y: y + 5, ""),
    ],
)
def test_a_worse_batch_is_reported(table, spoil, cause):
    X, y, X_new, y_new = table
    issues = fit(X, y).label_issues(X_new, spoil(y_new))
    assert issues.attrs["caveats"] == ("worse_batch",)
    assert issues.likely_cause[:30].eq(cause).all()


def test_three_slips_or_a_fifth_of_swaps_make_a_batch_worse():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4300, 1))
    y = 78 + 12 * X[:, 0] + rng.normal(0, 9, 4300)
    model = fit(X[:300], y[:300])

    def alarms(size, spoil):
        batches = np.arange(300, 300 + 20 * size).reshape(20, size)
        tables = [model.label_issues(X[rows], spoil(y[rows])) for rows in batches]
        return sum(each.attrs["caveats"] == ("worse_batch",) for each in tables)

    assert alarms(200, lambda y: y) <= 1
    assert alarms(100, lambda y: np.r_[y[:3] * 10, y[3:]]) == 20
    assert alarms(200, lambda y: np.r_[np.roll(y[:40], 1), y[40:]]) >= 18


def test_batches_like_the_training_rows_raise_no_alarm(table):
    X, y, X_new, y_new = table
    y[::30] *= 10
    y_new[::30] *= 10
    model, order = fit(X, y), np.argsort(X_new[:, 0])
    for rows in [*np.split(order, 6), np.arange(600), [0], [1]]:
        issues = model.label_issues(X_new[rows], y_new[rows])
        assert issues.attrs["caveats"] == ()
        assert_array_equal(issues.is_issue, np.mod(rows, 30) == 0)
    with pytest.warns(LeakageWarning):
        model.label_issues(X, y)


def test_the_plot_keeps_gross_errors_from_squeezing_the_rest(table):
    X, y, *_ = table
    y[:5] *= 1000
    ax = ExpectedValueDisplay.from_estimator(fit(X, y)).ax_
    assert ax.get_ylim()[1] < 120
    assert [len(each.get_offsets()) for each in ax.collections[1:]] == [595, 0, 5]
    ax.figure.clear()
    with pytest.raises(ValueError, match="LabelQualityDisplay"):
        ExpectedValueDisplay(pd.DataFrame({"given_label": [1]})).plot()


def test_rows_with_doubted_zeros_still_reach_the_final_model(table):
    X, true, *_ = table
    model = fit(X, np.r_[np.zeros(60), true[60:]])
    assert model.label_issues().is_issue[:60].all()
    assert_allclose(model.estimator_.coef_, Ridge().fit(X, model.targets_).coef_)
