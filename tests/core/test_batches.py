"""Rows drawn with known chances, and the noise rate that their answers measure."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate

from skepd import EPDClassifier, NoiseTransition, audit_proba
from skepd.exceptions import ReviewWarning
from skepd.review import next_rows, read_sheet, rows_needed, write_sheet

pytestmark = pytest.mark.filterwarnings("ignore::skepd.exceptions.ClassOverlapWarning")

TABLE = {"n_informative": 6, "n_classes": 3, "n_clusters_per_class": 1, "class_sep": 1.5}
X, TRUE = (each[:2000] for each in make_classification(6000, **TABLE, random_state=1))
GIVEN = NoiseTransition("symmetric", 0.2, random_state=0).fit_transform(TRUE)
WRONG = np.mean(GIVEN != TRUE)


def model():
    return EPDClassifier(LogisticRegression(), 3, random_state=0)


@pytest.fixture(scope="module")
def fitted():
    return model().fit(X, GIVEN)


@pytest.fixture(scope="module")
def issues(fitted):
    return fitted.label_issues()


@pytest.fixture(scope="module")
def audit(fitted):
    return lambda verified, y=GIVEN: audit_proba(y, fitted.held_out_proba_, verified=verified)


def answered(batch):
    return batch.assign(answer=TRUE[batch.index])


def bare(batch):
    return batch["answer"].reindex(range(2000)).to_numpy()


def holds(table, rate=WRONG):
    low, high = table.attrs["noise_rate_interval"]
    return low <= rate <= high


def width(table):
    return np.ptp(table.attrs["noise_rate_interval"])


@pytest.mark.parametrize("goal", ["both", "measure", "correct"])
def test_rows_are_drawn_as_often_as_their_chances_say(goal):
    table = pd.DataFrame({"label_quality": np.linspace(0, 1, 30), "is_verified": np.arange(30) < 2})
    batches = pd.concat([next_rows(table, 18, random_state=s, goal=goal) for s in range(400)])
    chances = batches.groupby(level=0)["chance"].first()
    assert chances.index.tolist() == list(range(2, 30))
    assert chances.sum() == pytest.approx(18)
    assert_allclose(batches.index.value_counts().sort_index() / 400, chances, atol=0.09)
    assert (batches["drawn_from"] == 28).all()


def test_a_batch_is_shuffled_and_richer_in_errors(issues):
    batch = next_rows(issues, 200, random_state=0)
    assert np.mean((GIVEN != TRUE)[batch.index]) > 1.4 * WRONG
    assert abs(np.corrcoef(batch["label_quality"], range(200))[0, 1]) < 0.2
    assert len(next_rows(issues, 5000)) == 2000
    assert next_rows(issues[:0]).empty
    with pytest.raises(ValueError, match="label_quality column"):
        next_rows(model())
    with pytest.raises(ValueError, match="goal"):
        next_rows(issues, goal="fix")


@pytest.mark.parametrize("form", [lambda batches: batches, bare], ids=["batches", "bare"])
def test_the_rate_is_unbiased_over_rounds(issues, audit, form):
    found = []
    for seed in range(8):
        table, batches = issues, []
        for goal in ("both", "correct", "measure"):
            batches.append(answered(next_rows(table, 80, random_state=seed, goal=goal)))
            table = audit(form(pd.concat(batches)))
        found.append([table.attrs["noise_rate"], holds(table), width(table)])
    assert [batch["round"].iloc[0] for batch in batches[:2]] == [1, 2]
    rate, coverage, mean_width = np.mean(found, axis=0)
    assert rate == pytest.approx(WRONG, abs=0.015)
    assert coverage > 0.85
    assert mean_width < np.ptp(binomtest(48, 240).proportion_ci(method="wilson"))


CHANGES = {
    "stopped early": lambda batch: batch[:60],
    "gaps": lambda batch: batch.assign(answer=batch["answer"].where(np.arange(200) < 60)),
    "worst first": lambda batch: batch.nsmallest(100, "label_quality"),
    "one label": lambda batch: batch[batch["given_label"] != 0],
    "listed twice": lambda batch: pd.concat([batch, batch[::-1]]),
    "answers alone": lambda batch: batch[["answer"]],
}


@pytest.mark.filterwarnings("ignore::skepd.exceptions.ReviewWarning")
@pytest.mark.parametrize("change", CHANGES)
def test_a_batch_that_was_answered_in_part_does_not_mislead(issues, audit, change):
    assert holds(audit(CHANGES[change](answered(next_rows(issues, 200, random_state=0)))))


def test_a_batch_speaks_only_for_the_rows_that_it_was_drawn_from(issues, audit):
    y = np.where(np.arange(2000) < 600, TRUE, GIVEN)
    old = answered(next_rows(audit(None, y)[:700], 200, random_state=0))
    with pytest.warns(ReviewWarning, match="rows were added"):
        table = audit(old, y)
    assert holds(table, np.mean(y != TRUE))
    table = audit(pd.concat([old, answered(next_rows(table, 200, random_state=0))]), y)
    assert holds(table, np.mean(y != TRUE))
    assert width(table) < 0.15


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_sheet_carries_the_chances(issues, audit, tmp_path, suffix):
    batch = next_rows(issues, 150, random_state=0)
    path = write_sheet(batch, tmp_path / f"batch.{suffix}")
    sheet = pd.read_csv(path) if suffix == "csv" else pd.read_excel(path)
    done = sheet.assign(answer=TRUE[sheet["row"]])[["answer", "skepd_key"]][::-1]
    done.to_csv(tmp_path / "done.csv", index=False)
    back = read_sheet(tmp_path / "done.csv", issues, as_frame=True)
    assert_allclose(back["chance"], batch["chance"].sort_index(), rtol=1e-5)
    expected = audit(answered(batch)).attrs["noise_rate"]
    for verified in (back, read_sheet(tmp_path / "done.csv", issues)):
        assert audit(verified).attrs["noise_rate"] == pytest.approx(expected, abs=1e-4)


def test_a_model_remembers_the_rounds(issues):
    reviewed = model().fit(X, GIVEN, verified=answered(next_rows(issues, random_state=0)))
    table = pickle.loads(pickle.dumps(reviewed)).label_issues()
    assert table["chance"].notna().equals(table["is_verified"])
    assert (next_rows(table)[["round", "drawn_from"]] == [2, 1900]).all(axis=None)


def test_under_cross_validation_batches_are_joined_by_name(issues):
    params = {"verified": answered(next_rows(issues, 300, random_state=0))}
    with config_context(enable_metadata_routing=True):
        found = cross_validate(
            model(), X, pd.Series(GIVEN), params=params, cv=2, return_estimator=True
        )
        with pytest.raises(ValueError, match="Make y a Series"):
            cross_validate(model(), X, GIVEN, params=params, cv=2, error_score="raise")
    tables = [each.label_issues() for each in found["estimator"]]
    # An interval is for the fold's own rows.
    assert all(holds(table, np.mean((GIVEN != TRUE)[table.index])) for table in tables)
    assert sum(table["is_verified"].sum() for table in tables) == 300


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda batch: batch.drop(columns="answer"), "needs one named 'answer'"),
        (lambda batch: batch.drop(columns="round"), "Keep all three"),
        (lambda batch: batch.assign(chance=batch["chance"] * 100), "Keep all three"),
        (lambda batch: batch.reset_index(drop=True), "that the batch was drawn from"),
        (lambda batch: pd.concat([batch, batch.assign(answer=0)]), "different answers"),
    ],
)
def test_a_damaged_batch_is_refused(issues, audit, change, message):
    with pytest.raises(ValueError, match=message):
        audit(change(answered(next_rows(issues, random_state=0))))


@pytest.mark.parametrize("mistake", ["corrected in y", "confirmations", "corrections"])
def test_answers_that_were_kept_for_what_they_say_hide_no_errors(issues, audit, mistake):
    batch, y = answered(next_rows(issues, 200, random_state=0)), GIVEN.copy()
    if mistake == "corrected in y":
        y[batch.index] = batch["answer"]
        with pytest.raises(ValueError, match="as trusted"):
            audit(batch, y)
        forms = [bare(batch)]
    else:
        batch = batch[(batch["answer"] == batch["given_label"]) == (mistake == "confirmations")]
        forms = [batch, bare(batch)]
    for verified in forms:
        with pytest.warns(ReviewWarning, match="teach nothing"):
            table = audit(verified, y)
        assert table["is_issue"][y != TRUE].mean() > 0.85
        assert holds(table, np.mean(y != TRUE))


def test_a_review_that_confirms_the_suspects_clears_them(issues, audit):
    batch = next_rows(issues, 200, random_state=0)
    table = audit(batch.assign(answer=batch["given_label"]))
    assert table.attrs["noise_rate_interval"][1] < 0.04


def test_a_reviewer_who_errs_does_no_harm():
    rng, gains = np.random.default_rng(0), []
    for seed in range(5):
        points, true = make_classification(6000, **TABLE, random_state=seed)
        y = NoiseTransition("symmetric", 0.2, random_state=seed).fit_transform(true[:2000])
        slips = (rng.random(2000) < 0.1) * rng.integers(1, 3, 2000)
        answers = np.where(rng.permutation(2000) < 300, (true[:2000] + slips) % 3, None)
        fits = [model().fit(points[:2000], y, verified=each) for each in (None, answers)]
        gains.append(np.diff([fit.score(points[2000:], true[2000:]) for fit in fits]))
    assert np.mean(gains) > -0.003


def test_a_wide_range_from_few_rows_is_explained():
    true = np.arange(2000) % 40
    y = NoiseTransition("symmetric", 0.2, random_state=0).fit_transform(true)
    with pytest.warns(ReviewWarning, match="They are few"):
        table = audit_proba(
            y, 0.005 + 0.8 * np.eye(40)[true], verified=np.where(np.arange(2000) < 20, true, None)
        )
    assert "few_checked_rows" in table.attrs["caveats"]


def test_the_rows_needed_reach_the_width(issues, audit):
    first = answered(next_rows(issues, 100, random_state=0))
    table = audit(first)
    assert rows_needed(table, 0.5) == 0
    more = answered(next_rows(table, rows_needed(table, 0.06), random_state=0))
    assert 0.02 < width(audit(pd.concat([first, more]))) < 0.06
