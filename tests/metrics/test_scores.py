"""Scores on the true labels, from labels with errors and a checked sample."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from scipy.stats import binomtest
from sklearn import config_context, metrics
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skepd import EPDClassifier
from skepd._data._batches import carrying_draws
from skepd.exceptions import ReviewWarning
from skepd.metrics import true_difference, true_prevalence, true_score, true_scorer
from skepd.review import next_rows

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(-1.5, 2, 2000)
TRUE = 1 * (RNG.random(2000) < expit(LOGITS))
# The labellers miss the mild cases.
GIVEN = TRUE ^ (RNG.random(2000) < np.where((TRUE == 1) & (LOGITS < 1), 0.4, 0.05))
PROBA, OTHER = expit(LOGITS).round(2).clip(0.01, 0.99), expit(LOGITS + RNG.normal(0, 2, 2000))
SAID = 1 * (PROBA > 0.5)
ISSUES = pd.DataFrame({"label_quality": np.where(GIVEN, PROBA, 1 - PROBA)})
SCIKIT_LEARN = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "specificity": lambda y, said: metrics.recall_score(y, said, pos_label=0),
    "f1": metrics.f1_score,
    "roc_auc": metrics.roc_auc_score,
    "log_loss": metrics.log_loss,
}


def prediction(metric, proba=PROBA):
    return proba if metric in ("roc_auc", "log_loss") else 1 * (proba > 0.5)


@cache
def drawn(seed):
    return next_rows(ISSUES, 200, random_state=seed)


def review(seed):
    return drawn(seed).assign(answer=TRUE[drawn(seed).index])


def share_holding(results, truth, name="interval"):
    lows, highs = np.array([getattr(each, name) for each in results]).T
    return np.mean((lows <= truth) & (truth <= highs))


@pytest.mark.parametrize("metric", SCIKIT_LEARN)
def test_with_every_row_checked_the_score_is_scikit_learns(metric):
    said, other, score = prediction(metric), prediction(metric, OTHER), SCIKIT_LEARN[metric]
    result = true_score(GIVEN, said, metric, verified=TRUE)
    assert_allclose([result.estimate, *result.interval], score(TRUE, said))
    assert result.observed == pytest.approx(score(GIVEN, said))
    difference = true_difference(GIVEN, said, other, metric, verified=TRUE)
    assert difference.estimate == pytest.approx(score(TRUE, said) - score(TRUE, other))
    resampled = [
        score(TRUE[r], said[r]) for r in np.random.default_rng(0).integers(2000, size=(80, 2000))
    ]
    assert np.ptp(result.population_interval) == pytest.approx(3.92 * np.std(resampled), rel=0.2)


@pytest.mark.parametrize("metric", SCIKIT_LEARN)
def test_the_interval_holds(metric):
    results = [true_score(GIVEN, prediction(metric), metric, verified=review(s)) for s in range(30)]
    truth = SCIKIT_LEARN[metric](TRUE, prediction(metric))
    assert share_holding(results, truth) >= 0.9
    assert np.mean([each.estimate for each in results]) == pytest.approx(truth, abs=0.02)


def test_all_rows_narrow_the_interval_of_the_checked_ones():
    answers = np.where(np.arange(2000) < 200, TRUE, None)
    result = true_prevalence(GIVEN, verified=answers, pos_label=1)
    alone = binomtest(TRUE[:200].sum(), 200).proportion_ci(method="wilson")
    assert result.interval[0] < TRUE.mean() < result.interval[1]
    assert np.ptp(result.interval) < np.ptp(alone)


def test_two_models_are_compared_on_the_same_rows():
    results = [
        true_difference(GIVEN, PROBA, OTHER, "roc_auc", verified=review(s)) for s in range(20)
    ]
    truth = metrics.roc_auc_score(TRUE, PROBA) - metrics.roc_auc_score(TRUE, OTHER)
    assert share_holding(results, truth) >= 0.9
    same = true_difference(GIVEN, SAID, SAID, "f1", verified=review(0))
    assert same.interval == (0, 0)


def test_several_classes_by_name():
    names = np.array(["af", "noisy", "sinus"])
    proba = softmax(
        np.random.default_rng(0).normal(size=(300, 3)) + 2 * np.eye(3)[np.arange(300) % 3], 1
    )
    true, said = names[np.arange(300) % 3], names[proba.argmax(axis=1)]
    y, table = np.where(np.arange(300) < 40, "af", true), pd.DataFrame(proba, columns=names)

    def score(prediction, metric, **options):
        return true_score(y, prediction, metric, verified=true, **options).estimate

    area = metrics.roc_auc_score(true, proba, multi_class="ovr")
    assert_allclose([score(proba, "roc_auc"), score(table.iloc[:, ::-1], "roc_auc")], area)
    assert_allclose(score(table, "log_loss"), metrics.log_loss(true, proba))
    assert_allclose(score(said, "balanced_accuracy"), metrics.balanced_accuracy_score(true, said))
    assert_allclose(score(said, "f1", pos_label="af"), metrics.f1_score(true == "af", said == "af"))
    assert_allclose(
        score(proba, "roc_auc", pos_label="af"), metrics.roc_auc_score(true == "af", proba[:, 0])
    )


def test_a_perfect_score_on_few_rows_is_not_certain():
    y = 1 * (np.arange(400) < 10)
    result = true_score(y, y, "recall", verified=y)
    assert result.population_interval[0] < 0.75
    assert true_score(y, 0 * y, "specificity", verified=y).population_interval[0] < 0.995
    assert (
        true_score(y, y, "recall", verified=np.where(np.arange(400) % 4, None, y)).interval[0] < 0.7
    )


def test_groups_that_differ_widen_the_interval():
    groups = 10 * (SAID == TRUE) + np.arange(2000) % 10
    alike, unlike = (
        true_score(GIVEN, SAID, "accuracy", verified=review(0), groups=each)
        for each in (np.arange(2000) % 20, groups)
    )
    assert np.ptp(unlike.interval) > 1.5 * np.ptp(alike.interval)
    assert "from 20 groups" in repr(unlike)


@pytest.mark.parametrize(
    ("is_checked", "words"),
    [
        (SAID != GIVEN, "hardly checked"),
        (TRUE != GIVEN, "no sample"),
        (TRUE == GIVEN, "no sample"),
        (TRUE < 0, "hardly checked"),
    ],
)
def test_a_lopsided_check_is_not_taken_for_a_sample(is_checked, words):
    result = true_score(GIVEN, SAID, "recall", verified=np.where(is_checked, TRUE, None))
    assert result.interval[0] <= metrics.recall_score(TRUE, SAID) <= result.interval[1]
    assert words in repr(result)


def test_bare_answers_to_the_most_doubtful_rows_are_no_sample():
    y = TRUE ^ (np.random.default_rng(0).random(2000) < 0.25)
    is_picked = np.where(y, PROBA, 1 - PROBA).argsort().argsort() < 300
    result = true_prevalence(y, verified=np.where(is_picked, TRUE, None), pos_label=1)
    assert result.interval[0] < TRUE.mean() < result.interval[1]
    assert "picked as doubtful" in repr(result)
    at_random = true_prevalence(
        y, verified=np.where(np.arange(2000) < 300, TRUE, None), pos_label=1
    )
    assert np.ptp(at_random.interval) < 0.1


def test_the_sentence_has_the_figures_and_the_assumption():
    result = pickle.loads(pickle.dumps(true_score(GIVEN, SAID, "recall", verified=review(0))))
    figures = [result.estimate, *result.interval, result.observed]
    assert all(f"{figure:.3f}" in str(result) for figure in figures)
    assert "200 of 2,000 labels" in str(result)
    assert "answers to be right" in str(result)


@pytest.mark.parametrize(
    ("y", "said", "metric", "message"),
    [
        (GIVEN, PROBA, "f1", "apply your threshold"),
        (GIVEN, SAID, "auc", "roc_auc"),
        (GIVEN, SAID[:9], "f1", "one value for each row"),
        (GIVEN, SAID.astype(str), "accuracy", "same labels"),
        (GIVEN, LOGITS, "log_loss", "not probabilities"),
        (GIVEN, np.ones((2000, 3)) / 3, "log_loss", "do not match the classes"),
        (GIVEN, np.where(SAID, np.nan, 0.5), "roc_auc", "missing"),
        (GIVEN.astype(str), SAID.astype(str), "recall", "pos_label=1 is none"),
        (GIVEN + SAID, SAID, "recall", "Name it with pos_label"),
    ],
)
def test_bad_input_is_named(y, said, metric, message):
    with pytest.raises(ValueError, match=message):
        true_score(y, said, metric, verified=y)


@pytest.mark.parametrize("metric", ["accuracy", "f1", "roc_auc", "log_loss"])
def test_the_scorer_skips_rows_without_a_label(metric):
    X, y = make_blobs(300, centers=[[0], [3]], random_state=0)
    gaps = np.where(np.arange(300) % 3, y, -1)
    model = make_pipeline(StandardScaler(), EPDClassifier(LogisticRegression(), unlabeled=-1))
    model.fit(X, gaps)
    expected = metrics.get_scorer(metric.replace("log", "neg_log"))(
        model, X[gaps >= 0], y[gaps >= 0]
    )
    assert pickle.loads(pickle.dumps(true_scorer(metric)))(model, X, gaps) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("way", ["argument", "routed batches", "routed array"])
def test_a_search_with_answers_picks_the_model_that_is_truly_better(way):
    X = np.random.default_rng(0).uniform(-2, 2, (1500, 1))
    true, y = (pd.Series(1 * (X[:, 0] > edge)) for edge in (0, 0.8))
    batch = next_rows(pd.DataFrame({"label_quality": np.ones(1500)}), 300, random_state=0)
    verified = batch.assign(answer=true)
    if way == "routed array":
        verified = verified["answer"].reindex(y.index).to_numpy()
    grid, is_routed = {"fit_intercept": [True, False]}, way != "argument"
    scorer = true_scorer("accuracy", verified=None if is_routed else verified)
    with config_context(enable_metadata_routing=is_routed):
        search = GridSearchCV(LogisticRegression(), grid, scoring=scorer, error_score="raise")
        search.fit(X, y, **({"verified": verified} if is_routed else {}))
    assert search.best_params_ == {"fit_intercept": False}
    assert (
        cross_val_score(search.best_estimator_, X, y, scoring=true_scorer("accuracy")).mean() < 0.85
    )


def test_the_scorer_keeps_the_chances_that_imported_answers_carry():
    X, y = LOGITS[:, None], pd.Series(GIVEN)
    model, batch = LogisticRegression().fit(X, y), review(0)
    imported = carrying_draws(batch["answer"].reindex(y.index), batch)
    expected = true_score(y, model.predict(X), "recall", verified=batch).estimate
    for answers in (imported, imported.dropna()):
        assert true_scorer("recall", verified=answers)(model, X, y) == pytest.approx(expected)


def test_columns_named_from_0_are_classes_and_not_positions():
    proba = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.2, 0.2, 0.6]])
    table, y = pd.DataFrame(proba, columns=np.arange(3)), np.array([0, 1, 1])
    found = true_score(y, table, "log_loss", verified=y).estimate
    assert found == pytest.approx(metrics.log_loss(y, proba, labels=range(3)))
    with pytest.raises(ValueError, match=r"no column for the classes \[3\]"):
        true_score([0, 1, 3], table, "log_loss", verified=[0, 1, 3])


def prevalence(verified):
    return true_prevalence(GIVEN, verified=verified, pos_label=1)


def test_the_most_doubtful_rows_beside_a_batch_do_not_bias_it():
    worst = ISSUES.nsmallest(150, "label_quality")
    worst = worst.assign(answer=TRUE[worst.index])
    results = [prevalence(pd.concat([review(seed), worst])) for seed in range(20)]
    assert share_holding(results, TRUE.mean()) >= 0.9


@pytest.mark.parametrize("cut", [700, 1000])
def test_a_batch_for_each_site_is_one_sample(cut):
    batch = pd.concat(
        [next_rows(part, 150, random_state=0) for part in (ISSUES[:cut], ISSUES[cut:])]
    )
    low, high = prevalence(batch.assign(answer=TRUE[batch.index])).interval
    assert TRUE.mean() - 0.1 < low < TRUE.mean() < high < TRUE.mean() + 0.1


def test_a_batch_survives_a_csv_file(tmp_path):
    batch = review(0).astype({"answer": object})
    batch.loc[batch.index[0], "answer"] = "?"
    batch.to_csv(tmp_path / "batch.csv")
    back = pd.read_csv(tmp_path / "batch.csv", index_col=0)
    assert prevalence(back).estimate == pytest.approx(prevalence(batch).estimate)


def test_the_log_loss_of_many_classes_is_unbiased():
    rng, true = np.random.default_rng(0), np.arange(2000) % 30
    proba = softmax(rng.normal(size=(2000, 30)) + 6 * np.eye(30)[true], axis=1)
    y = np.where(rng.random(2000) < 0.2, rng.integers(30, size=2000), true)
    samples = (np.where(rng.random(2000) < 0.1, true, None) for _ in range(10))
    results = [true_score(y, proba, "log_loss", verified=each) for each in samples]
    assert share_holding(results, metrics.log_loss(true, proba)) >= 0.9


def test_a_class_from_the_answers_does_not_change_a_score_in_silence():
    batch = review(0)
    batch.loc[batch.index[0], "answer"] = 2
    with pytest.raises(ValueError, match=r"no column for the classes \[2\]"):
        true_score(GIVEN, np.c_[1 - PROBA, PROBA], "roc_auc", verified=batch)
    with pytest.warns(ReviewWarning, match="Only the answers"):
        true_score(GIVEN, SAID, "balanced_accuracy", verified=batch)


def test_a_subgroup_without_positives():
    loss = true_score([0] * 6, [0.01] * 6, "log_loss", verified=[0] * 6)
    assert loss.estimate == pytest.approx(0.01, abs=1e-3)
    assert np.isnan(true_score([0] * 6, [0] * 6, "recall", verified=[0] * 6).estimate)


def test_a_scorer_without_the_models_answers_says_so():
    X, scoring = LOGITS[:, None], {"true": true_scorer("f1"), "given": "f1"}
    model = EPDClassifier(LogisticRegression(), 3)
    search = GridSearchCV(model, {}, scoring=scoring, refit=False, cv=2, error_score="raise")
    with pytest.warns(UserWarning) as notes:
        search.fit(X, pd.Series(GIVEN), verified=review(0), sample_weight=np.ones(2000))
    assert any("its scorer has no answers" in str(note.message) for note in notes)
