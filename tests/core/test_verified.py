"""A reviewer's answers, beside the original labels."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.problems import load_problem
from skepd import EPDClassifier, audit_labels, audit_proba
from skepd._data._evidence import Evidence, TrainingSet
from skepd._ensemble._checked import checked_rows_scores
from skepd._inference._stack import _true_by_given
from skepd._learners import make_learner
from skepd._sampling._error_rate import error_rate
from skepd._sampling._sample import sample_of
from skepd.exceptions import EstimatorWarning, ReviewWarning, RowOrderWarning
from tests.doubles import small_net

# The labellers call everything left of x = 1 class 0, where the truth turns at 0.
X = np.random.default_rng(0).uniform(-2, 2, (900, 2)).astype(np.float32)
TRUE, GIVEN = (np.array(["no", "yes"])[(X[:, 0] > edge) * 1] for edge in (0, 1))
WRONG, ROWS = np.mean(TRUE != GIVEN), np.arange(900)
TABLE = pd.DataFrame(X, index=[f"r{row}" for row in ROWS])


def answers(rows, truth=TRUE):
    return np.where(np.isin(ROWS, rows), truth, None)


def model(estimator=None, **options):
    return EPDClassifier(estimator or LogisticRegression(), 3, random_state=0, **options)


@pytest.mark.parametrize(
    "estimator",
    [None, small_net(), KNeighborsClassifier(), make_pipeline(StandardScaler(), small_net())],
    ids=["copies", "net", "no weights", "pipeline"],
)
def test_checked_rows_reveal_an_error_that_the_members_have_learned(estimator):
    fitted = model(estimator).fit(X, GIVEN, verified=answers(range(150)))
    assert fitted.score(X, TRUE) > 0.92 > 1 - WRONG + 0.1
    assert fitted.noise_rate_interval_[0] < WRONG < fitted.noise_rate_interval_[1]
    issues = fitted.label_issues()
    assert_array_equal(issues.given_label, GIVEN)
    assert_array_equal(issues.is_verified, ROWS < 150)
    assert_array_equal(issues.suggested_label[:150], TRUE[:150])
    assert_array_equal(issues.label_quality[:150], (TRUE == GIVEN)[:150])
    assert_array_equal(fitted.targets_[:150, 1], TRUE[:150] == "yes")
    assert not np.shares_memory(fitted.targets_, fitted.label_proba_)
    assert issues.equals(pickle.loads(pickle.dumps(fitted)).label_issues())


def test_the_functions_take_the_answers_too():
    verified = answers(range(150))
    fitted = model().fit(X, GIVEN, verified=verified)
    pd.testing.assert_frame_equal(
        audit_labels(model(), X, GIVEN, verified=verified), fitted.label_issues()
    )
    attrs = audit_proba(GIVEN, fitted.held_out_proba_, verified=verified).attrs
    assert attrs["noise_rate"] == pytest.approx(WRONG, abs=0.04)


def test_without_answers_nothing_changes():
    plain = model().fit(X, GIVEN)
    assert "is_verified" not in plain.label_issues()
    assert_allclose(model().fit(X, GIVEN, verified=answers([])).targets_, plain.targets_)
    assert_allclose(model().fit(X, TRUE, verified=answers(range(50))).score(X, TRUE), 1, atol=0.01)


@pytest.mark.parametrize("rule", ["votes", "filter"])
def test_the_papers_rules_train_on_the_answers(rule):
    fitted = model(targets=rule).fit(X, GIVEN, verified=answers(range(50)))
    assert_array_equal(fitted.targets_[:50, 1], TRUE[:50] == "yes")
    assert (fitted.sample_weight_[:50] == 1).all()


@cache
def with_ninety_answers():
    return audit_labels(model(), TABLE, GIVEN, verified=answers(range(90)))


@pytest.mark.parametrize(
    "verified",
    [
        pd.Series(TRUE[:90], TABLE.index[:90])[::-1],
        pd.Series(answers(range(90)), TABLE.index)[::-1],
        pd.Series(answers(range(90)), pd.CategoricalIndex(TABLE.index))[::-1],
        pd.Series(answers(range(90)), dtype="string"),
        pd.Series(answers(range(90)), TABLE.index, dtype="category"),
        [*TRUE[:90], *[np.nan, "", " ? "] * 270],
    ],
    ids=["only the checked", "in another order", "categorical index", "NA", "category", "blanks"],
)
@pytest.mark.filterwarnings("error::skepd.exceptions.RowOrderWarning")
def test_answers_in_any_form_give_the_same_result(verified):
    expected = with_ninety_answers()
    pd.testing.assert_frame_equal(audit_labels(model(), TABLE, GIVEN, verified=verified), expected)


def test_numbers_with_gaps_stay_the_same_classes():
    y = (GIVEN == "yes") * 5
    fitted = model().fit(X, y, verified=np.where(ROWS < 90, (TRUE == "yes") * 5, np.nan))
    assert fitted.classes_.tolist() == [0, 5]
    assert fitted.predict(X).dtype == y.dtype


@pytest.mark.parametrize(
    ("data", "verified", "message"),
    [
        (X, pd.Series(TRUE[:9]), r"reindex\(range\(900\)\)"),
        (X, TRUE[:9], "900 rows, but verified"),
        (TABLE, pd.Series(TRUE[:9]), "such as 0, is among"),
        (TABLE, pd.Series(["no", "yes"], ["r1", "r1"]), "occurs twice"),
        (X, ROWS < 9, "For a mask"),
        (X, answers(range(9), ROWS), "another type"),
        (X, [*TRUE[:899], "Yes "], "'Yes ', which y spells 'yes'"),
        (X, answers(range(9), np.char.add(TRUE, "!")), "Most answers"),
        (X, np.where(ROWS < 90, TRUE, "todo"), "Most answers .* 'todo'"),
    ],
)
def test_bad_answers_are_named(data, verified, message):
    with pytest.raises(ValueError, match=message):
        model().fit(data, GIVEN, verified=verified)


def test_a_code_for_unchecked_is_not_taken_for_a_class():
    with pytest.raises(ValueError, match="None or NaN"):
        model().fit(X, ROWS % 2, verified=np.where(ROWS < 90, ROWS % 2, -1))


def test_answers_from_a_sorted_table_get_a_warning():
    with pytest.warns(RowOrderWarning, match="index of verified"):
        model().fit(X, GIVEN, verified=pd.Series(answers(range(9)))[::-1])


@pytest.mark.parametrize("estimator", [None, small_net()], ids=["sklearn", "net"])
def test_an_answer_may_be_a_class_that_y_never_had(estimator):
    points, true = make_blobs(900, centers=[[0, 0], [5, 0], [0, 5]], random_state=0)
    truth = np.array(["b", "c", "a new one"])[true]
    given = np.array(["b", "c"])[true % 2]
    fitted = model(estimator).fit(points, given, verified=answers(range(150), truth))
    assert fitted.classes_.tolist() == ["a new one", "b", "c"]
    assert fitted.score(points, truth) > 0.95
    issues = audit_proba(given, np.eye(2)[true % 2], verified=answers(range(150), truth))
    assert_array_equal(issues.suggested_label[:150], truth[:150])


@pytest.mark.parametrize(
    ("routing", "form"), [(False, "series"), (True, "array"), (True, "series")]
)
def test_under_cross_validation_in_a_pipeline_with_groups(routing, form):
    verified = answers(range(200)) if form == "array" else pd.Series(TRUE[:200], TABLE.index[:200])
    params, groups = {"verified": verified, "groups": ROWS % 30}, None
    if not routing:
        params, groups = {f"epdclassifier__{k}": v for k, v in params.items()}, ROWS % 30
    pipeline, y = make_pipeline(StandardScaler(), model()), pd.Series(GIVEN, TABLE.index)
    with config_context(enable_metadata_routing=routing):
        found = cross_validate(
            pipeline,
            TABLE,
            y,
            groups=groups,
            params=params,
            cv=GroupKFold(2),
            return_estimator=True,
        )
    assert [fit[-1].label_issues().is_verified.sum() for fit in found["estimator"]] == [100, 100]
    assert min(fit.score(TABLE, TRUE) for fit in found["estimator"]) > 0.9


def test_no_source_has_seen_the_answer_that_weighs_it():
    random = np.where(ROWS < 400, np.random.default_rng(0).integers(2, size=900), -1)
    data = TrainingSet(X=X, labels=ROWS % 2, classes=np.arange(2), verified=random)
    scores = checked_rows_scores(make_learner(KNeighborsClassifier(1)), data, 1, None, 0)
    assert len(scores) == 4
    assert np.mean(scores.argmax(axis=1)[:, :400] == random[:400], axis=1).max() < 0.6
    other = Evidence(
        labels=ROWS % 2, classes=np.arange(2), verified=np.r_[1 - random[0], random[1:]]
    )
    assert_allclose(_true_by_given(data)[:, 0], _true_by_given(other)[:, 0], rtol=1e-5)


def test_an_estimator_that_needs_more_rows_than_were_checked_still_fits():
    with pytest.warns(EstimatorWarning, match="40 verified rows alone"):
        fitted = model(KNeighborsClassifier(50)).fit(X, GIVEN, verified=answers(range(40)))
    assert fitted.noise_rate_ > 0.1


@pytest.mark.parametrize(
    ("worst", "random", "best", "widest"),
    [(0, 300, 0, 0.12), (0, 20, 0, 0.45), (300, 0, 0, 1), (200, 100, 0, 0.4), (0, 0, 300, 1)],
)
def test_the_interval_holds_however_the_rows_were_chosen(worst, random, best, widest):
    rng, quality, holds, widths = np.random.default_rng(0), np.linspace(0, 1, 3000), [], []
    for _ in range(40):
        true = (rng.random(3000) < 0.1 + 0.7 * (1 - quality) ** 4) * 1
        verified = np.full(3000, -1)
        rows = np.r_[:worst, rng.permutation(3000)[:random], 3000 - best : 3000].astype(int)
        verified[rows] = true[rows]
        data = Evidence(labels=0 * true, classes=np.arange(2), verified=verified)
        found = error_rate(data, sample_of(data, [quality], []), quality, np.arange(3000))
        low, high = found.interval
        assert low <= found.estimate <= high
        holds.append(low <= true.mean() <= high)
        widths.append(high - low)
    assert np.mean(holds) >= 0.9
    assert np.mean(widths) <= widest


def test_when_every_row_is_checked_the_rate_is_exact():
    fitted = model().fit(X, GIVEN, verified=TRUE)
    assert_allclose([fitted.noise_rate_, *fitted.noise_rate_interval_], WRONG)


def test_a_review_of_peoples_labels_never_ends_in_calling_the_rest_clean(data_home):
    news = load_problem(data_home, "ag-news", "crowd", 0)
    texts, given, true = news.X_train[:3000], news.y_given[:3000], news.y_true[:3000]
    verified, proba = np.full(3000, np.nan), model().fit(texts, given).held_out_proba_
    for _ in range(2):
        issues = audit_proba(given, proba, verified=verified)
        worst = issues[~issues.is_verified].nsmallest(100, "label_quality").index
        verified[worst] = true[worst]
    attrs = audit_proba(given, proba, verified=verified).attrs
    assert attrs["noise_rate_interval"][1] > np.mean(given != true)
    assert attrs["noise_rate"] > 0.1
    is_checked = ~np.isnan(verified)
    with pytest.warns(ReviewWarning, match="verified"):
        audit_labels(model(), texts, np.where(is_checked, true, given), trusted=is_checked)


def test_a_series_as_long_as_the_rows_is_still_joined_by_its_names():
    verified = pd.Series(TRUE, TABLE.index).sample(300, random_state=0)
    with pytest.warns(RowOrderWarning, match="names rows that X lacks"):
        issues = audit_labels(model(), TABLE[:300], GIVEN[:300], verified=verified)
    assert_array_equal(issues.is_verified, issues.index.isin(verified.index))
    assert_array_equal(issues.suggested_label[issues.is_verified], TRUE[:300][issues.is_verified])


def test_answers_under_the_index_of_y_are_not_joined_to_other_rows_of_x():
    points, ids = pd.DataFrame(X), np.random.default_rng(0).permutation(1200)[:900]
    y, verified = pd.Series(GIVEN, ids), pd.Series(answers(range(90)), ids)
    issues = audit_labels(model(), points, y, verified=verified)
    assert_array_equal(issues.label_quality, with_ninety_answers().label_quality)
    with pytest.raises(ValueError, match="y has another"):
        model().fit(points, y, verified=verified.dropna())
    with pytest.raises(ValueError, match="y has another"):
        audit_labels(Ridge(), points, y.index.to_series(), verified=y.index.to_series()[:90])
    with pytest.warns(RowOrderWarning, match="y has another"):
        model().fit(points, y, verified=verified[ids < 900].dropna())


def test_a_fold_without_any_checked_row_still_fits():
    with pytest.warns(ReviewWarning, match="have no answers"):
        model().fit(TABLE[9:], GIVEN[9:], verified=pd.Series(TRUE[:9], TABLE.index[:9]))


def test_a_mask_of_numbers_gets_a_warning():
    with pytest.warns(ReviewWarning, match="If it is a mask"):
        model().fit(X, (GIVEN == "no") * 1, verified=(ROWS < 90) * 1)


@pytest.mark.parametrize(
    "is_picked", [TRUE == "yes", TRUE != GIVEN], ids=["one true class", "only corrections"]
)
def test_one_sided_answers_do_not_mislead_the_model(is_picked):
    with pytest.warns(ReviewWarning, match="teach nothing"):
        fitted = model().fit(X, GIVEN, verified=answers(np.flatnonzero(is_picked)[:60]))
    assert fitted.score(X, TRUE) >= model().fit(X, GIVEN).score(X, TRUE)


@pytest.mark.filterwarnings("ignore::skepd.exceptions.ReviewWarning")
@pytest.mark.parametrize("pick", ["one label", "unflagged", "worst three", "one group"])
def test_a_lopsided_sample_widens_the_interval(pick):
    points, true = make_blobs(900, centers=[[0], [6]], random_state=0)
    groups = ROWS % 10
    is_wrong = (true == 1) & (np.random.default_rng(0).random(900) < groups / 15)
    given = true ^ is_wrong
    proba = model().fit(points, given).held_out_proba_
    rows = {
        "one label": np.flatnonzero(given == 1)[:100],
        "unflagged": np.flatnonzero(~is_wrong)[:150],
        "worst three": np.flatnonzero(is_wrong)[:3],
        "one group": np.flatnonzero(groups == 0),
    }[pick]
    groups = groups if pick == "one group" else None
    attrs = audit_proba(given, proba, verified=answers(rows, true), groups=groups).attrs
    assert attrs["noise_rate_interval"][0] < is_wrong.mean() < attrs["noise_rate_interval"][1]
