"""verified=, for measurements."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from skepd import EPDRegressor, audit_labels
from skepd.exceptions import ReviewWarning
from skepd.review import next_rows


def fit(X, y, verified=None):
    return EPDRegressor(Ridge(), random_state=0).fit(X, y, verified=verified)


def checked(X, given, true, n_rows=100):
    batch = next_rows(audit_labels(Ridge(), X, given, random_state=0), n_rows, random_state=0)
    return batch.assign(answer=true[batch.index])


def test_batches_settle_their_rows_and_measure_errors_that_the_model_misses(table):
    X, true, *_ = table
    given = np.r_[true[:30] * 10, true[30:120] + np.tile([1, -1], 45), true[120:]]
    assert fit(X, given).noise_rate_ < 0.06
    batch = checked(X, given, true, 150)
    model = fit(X, given, pd.read_csv(StringIO(batch.to_csv()), index_col=0))
    issues = model.label_issues()
    low, high = model.noise_rate_interval_
    assert 0.1 < low < 0.2 < high < 0.3
    assert model.caveats_ == ()
    assert_allclose(issues.corrected_label[batch.index], batch.answer)
    assert_array_equal(issues.is_issue[batch.index], batch.index < 120)
    assert issues.label_quality[120:][~issues.is_verified[120:]].mean() < 0.9
    second = next_rows(issues, 50, random_state=0)
    assert second["round"].eq(2).all()
    assert not second.index.isin(batch.index).any()


@pytest.mark.parametrize("form", ["batch", "series", "array"])
def test_a_steady_bias_shows_only_to_checked_rows_and_is_corrected(table, form):
    X, true, X_new, y_new = table
    given = pd.Series(1.2 * true + 4)
    given[:12] *= 10
    unchecked = fit(X, given)
    assert unchecked.label_issues().is_issue.sum() == 12
    assert unchecked.score(X_new, y_new) < 0
    answers = pd.Series(true)[::20]
    forms = {"series": answers, "array": answers.reindex(given.index).to_numpy()}
    with pytest.warns(ReviewWarning, match="steady"):
        model = fit(X, given, forms.get(form, checked(X, given, true, 40)))
    assert model.caveats_ == ("steady_bias",)
    assert model.noise_rate_ > 0.95
    assert model.score(X_new, y_new) > 0.95
    assert_allclose(model.label_issues().corrected_label, true)
    new = model.label_issues(X_new, 1.2 * y_new + 4)
    assert new.attrs["caveats"] == ("steady_bias",)
    assert_allclose(new.suggested_label, y_new)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda y, rng: y + rng.normal(0, 3, 600),
        lambda y, rng: y + rng.normal(0, 3, 600) * (rng.random(600) < 0.6),
        lambda y, rng: y * np.where(rng.random(600) < 0.6, 1.1, 1),
    ],
    ids=["noise", "noise in some rows", "a bias in some rows"],
)
def test_what_is_not_steady_rewrites_no_value(table, spoil):
    X, true, *_ = table
    given = spoil(true, np.random.default_rng(1))
    model = fit(X, given, checked(X, given, true))
    unchecked = model.label_issues().query("not is_verified")
    assert model.caveats_ == ()
    assert not unchecked.is_issue.any()
    assert unchecked.label_quality.mean() == pytest.approx(np.mean(given == true), abs=0.1)


def test_corrections_alone_teach_nothing(table):
    X, true, *_ = table
    given = np.r_[np.roll(true[:120], 1), true[120:]]
    with pytest.warns(ReviewWarning, match="all corrections"):
        model = fit(X, given, np.where(np.arange(600) < 60, true, np.nan))
    assert model.caveats_ == ("one_sided_review",)
    assert_array_equal(model.targets_, np.r_[true[:60], fit(X, given).targets_[60:]])


def test_confirmed_flags_clear_their_kind_and_no_other(table):
    X, true, *_ = table
    true[:60] = 0
    given = np.r_[true[:-12], true[-12:] * 10]
    issues = fit(X, given, checked(X, given, true, 60)).label_issues()
    assert issues.query("is_issue").index.tolist() == list(range(588, 600))


def test_an_answer_that_rounds_to_the_given_value_confirms_it(table):
    X, true, *_ = table
    model = fit(X, true.round(), checked(X, true.round(), true))
    assert model.noise_rate_ == 0


@pytest.mark.parametrize(
    ("verified", "message"),
    [
        (np.arange(600) < 9, "True and False"),
        (["high"] + [None] * 599, "'high'"),
        ([np.inf] + [None] * 599, "infinity"),
        (pd.DataFrame({"given_label": [1.0], "answer": [2.0]}), "another value in y"),
    ],
)
def test_bad_answers_are_refused(table, verified, message):
    with pytest.raises(ValueError, match=message):
        fit(*table[:2], verified)
