"""Copies do not vouch for each other, and a strange row is not therefore mislabelled."""

import tracemalloc
import warnings

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from skepd import EPDClassifier, audit_labels
from skepd._neighbors._groups import glance_at, groups_of_copies
from skepd.exceptions import ChanceLevelWarning

pytestmark = pytest.mark.filterwarnings("ignore::skepd.exceptions.SkepdWarning")
X, TRUE = make_blobs(400, 6, centers=3, cluster_std=2, random_state=0)
GIVEN = np.where(np.random.default_rng(0).random(400) < 0.15, (TRUE + 1) % 3, TRUE)
TWICE = np.repeat(np.arange(400), 2)


@pytest.mark.parametrize(
    ("has_id", "jitter", "disagreeing"), [(True, 0, 0), (False, 0, 24), (False, 0.01, 100)]
)
def test_the_errors_of_rows_that_occur_twice_are_found(has_id, jitter, disagreeing):
    rows = X[TWICE] + np.random.default_rng(0).normal(0, jitter, (800, 6))
    given = GIVEN[TWICE]
    given[: 2 * disagreeing : 2] = (given[: 2 * disagreeing : 2] + 1) % 3
    rows = np.c_[np.arange(800), rows] if has_id else rows
    issues = audit_labels(RandomForestClassifier(15), rows, given, n_members=3, random_state=0)
    assert issues.is_issue[given != TRUE[TWICE]].mean() > 0.85


def test_the_users_groups_are_merged_where_they_share_a_copy():
    patients = np.arange(800) // 8 * 2 + np.arange(800) % 2  # each is enrolled twice
    model = EPDClassifier(KNeighborsClassifier(1), 3, random_state=0)
    model.fit(X[TWICE], GIVEN[TWICE], groups=patients)
    assert model.evaluation_proba_[np.arange(800), GIVEN[TWICE]].mean() < 0.8
    merged = groups_of_copies(glance_at(X[TWICE]), patients)
    assert len(set(zip(patients, merged, strict=True))) == 200


def test_a_few_large_groups_stay_as_they_are():
    sites = np.arange(800) % 5
    assert groups_of_copies(glance_at(X[TWICE]), sites, least=3) is sites


def test_far_rows_with_right_labels_are_not_flagged():
    far, given = X.copy(), np.r_[TRUE[:12], GIVEN[12:]]
    far[:12] += np.random.default_rng(0).normal(0, 40, (12, 6))
    issues = audit_labels(LogisticRegression(), far, given, n_members=3, random_state=0)
    assert issues.is_issue[:12].sum() <= 1
    assert issues.is_issue[given != TRUE].mean() > 0.9


def test_wrong_labels_are_still_found_among_far_rows_that_the_judges_understand():
    far, given = X.copy(), np.r_[(TRUE[:2] + 1) % 3, TRUE[2:30], GIVEN[30:]]
    far[:30] = np.c_[X[:30, :5], np.random.default_rng(0).uniform(-1, 1, 30) * 1e4]
    far[30:, 5] = np.random.default_rng(0).normal(size=370)
    issues = audit_labels(RandomForestClassifier(15), far, given, n_members=3, random_state=0)
    assert issues.is_issue[:2].all()
    assert issues.is_issue[2:30].sum() <= 2


def test_one_copy_does_not_put_a_rare_class_at_chance():
    rows, y = np.random.default_rng(0).normal(size=(600, 5)), np.arange(600) < 6
    rows[:6, 0] += 3.5
    rows[-1] = rows[-2]
    with warnings.catch_warnings(action="error", category=ChanceLevelWarning):
        issues = audit_labels(LogisticRegression(), rows, y, n_members=3, random_state=0)
    assert not issues.is_issue.any()


def test_far_rows_count_in_full_for_the_noise_model(monkeypatch):
    far = X.copy()
    far[:12] += np.random.default_rng(0).normal(0, 40, (12, 6))
    model = EPDClassifier(LogisticRegression(tol=0.01), 3, random_state=0)
    interval = model.fit(far, GIVEN).noise_rate_interval_
    monkeypatch.setattr("skepd._audit.far_outliers", lambda _: None)
    assert model.fit(far, GIVEN).noise_rate_interval_ == pytest.approx(interval)


def test_large_volumes_take_less_memory_to_search_than_to_hold():
    volumes = np.zeros((24, 128, 128, 64), np.float32)
    volumes[np.arange(24), np.arange(24) % 23] = 1
    tracemalloc.start()
    graph = glance_at(volumes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert graph.point_of[0] == graph.point_of[-1]
    assert peak < volumes.nbytes
