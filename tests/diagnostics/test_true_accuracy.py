import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression, RidgeClassifier

from skepd import NoiseTransition, audit_proba
from skepd.diagnostics import true_accuracy
from skepd.exceptions import RowOrderWarning
from skepd.review import next_rows

X, TRUE = make_blobs(2000, centers=1.8 * np.eye(3), random_state=0)
GIVEN = NoiseTransition("symmetric", 0.15, random_state=0).fit_transform(TRUE)
MODEL = LogisticRegression().fit(X, TRUE)
IS_RIGHT, AGREES = (MODEL.predict(X) == y for y in (TRUE, GIVEN))


def checked(is_checked, **options):
    return true_accuracy(MODEL, X, GIVEN, verified=np.where(is_checked, TRUE, np.nan), **options)


@pytest.mark.parametrize("share", [0.1, np.where(AGREES, 0.05, 0.3)], ids=["random", "uneven"])
def test_the_interval_holds_and_beats_the_checked_rows_alone(share):
    rng = np.random.default_rng(0)
    results = [checked(rng.random(2000) < share) for _ in range(60)]
    lows, highs = np.array([result.interval for result in results]).T
    assert np.mean((lows < IS_RIGHT.mean()) & (IS_RIGHT.mean() < highs)) >= 0.92
    assert np.mean([each.estimate for each in results]) == pytest.approx(IS_RIGHT.mean(), abs=0.01)
    alone = binomtest(round(200 * IS_RIGHT.mean()), 200).proportion_ci(method="wilson")
    assert np.mean(highs - lows) < np.ptp(alone)


def test_checking_only_the_disagreements_does_not_pass_for_a_sample():
    result = checked(~AGREES)
    assert result.interval[0] < IS_RIGHT.mean() < result.interval[1]
    assert "hardly checked" in repr(result)


def test_groups_that_differ_widen_the_interval():
    is_checked, groups = np.arange(2000) % 4 == 0, 5 * IS_RIGHT + np.arange(2000) % 5
    widths = [np.ptp(checked(is_checked, groups=each).interval) for each in (None, groups)]
    assert widths[1] > 3 * widths[0]


@pytest.mark.parametrize("model", [MODEL, RidgeClassifier().fit(X, TRUE)])
def test_without_checked_rows_there_are_only_bounds(model):
    result = pickle.loads(pickle.dumps(true_accuracy(model, X, GIVEN)))
    assert 0.3 < result.interval[0] < result.agreement < model.score(X, TRUE) < result.interval[1]
    assert "between" in repr(result)
    assert "assumes that at most" in repr(result)


def test_labels_that_the_model_does_not_know_are_named():
    with pytest.raises(ValueError, match="model predicts labels such as"):
        true_accuracy(MODEL, X, GIVEN.astype(str))


def test_answers_from_one_group_say_little_of_the_others():
    groups = np.arange(2000) % 10
    assert np.ptp(checked(groups == 0, groups=groups).interval) > 0.5


def test_answers_in_another_order_get_a_warning():
    with pytest.warns(RowOrderWarning, match="index of verified"):
        true_accuracy(MODEL, X, GIVEN, verified=pd.Series(TRUE)[::-1])


def test_test_rows_of_one_label():
    rows = GIVEN == 0
    assert true_accuracy(MODEL, X[rows], GIVEN[rows]).interval == (0, 1)
    found = true_accuracy(MODEL, X[rows], GIVEN[rows], verified=TRUE[rows])
    assert found.estimate == pytest.approx(IS_RIGHT[rows].mean())


@pytest.mark.parametrize("is_bare", [False, True])
def test_rows_of_next_rows_hold_the_truth(is_bare):
    issues, holds = audit_proba(GIVEN, MODEL.predict_proba(X)), []
    for seed in range(20):
        batch = next_rows(issues, 200, random_state=seed)
        verified = batch.assign(answer=TRUE[batch.index])
        verified = verified["answer"].reindex(range(2000)) if is_bare else verified
        low, high = true_accuracy(MODEL, X, GIVEN, verified=verified).interval
        holds.append(low < IS_RIGHT.mean() < high)
    assert sum(holds) >= 17
