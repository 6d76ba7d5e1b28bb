"""CatBoost, whose parameters, cloning and learning rate follow rules of its own."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, Pool
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import make_pipeline

from skepd import EPDClassifier, audit_labels
from skepd._data._evidence import TrainingSet
from skepd._learners import make_learner

pytestmark = pytest.mark.filterwarnings("ignore::skepd.exceptions.SkepdWarning")
NAMES = np.array(["a", "b", "c"])


def small(**params):
    return CatBoostClassifier(**{"iterations": 8, "depth": 2, "thread_count": 1} | params)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "wrap",
    [lambda model: model, make_pipeline, lambda m: VotingClassifier([("m", m)], voting="soft")],
)
def test_categories_in_a_list_no_printing_and_no_files(blobs, wrap, capfd):
    X, given, true = blobs
    table = pd.DataFrame(X, columns=["x", "y"]).assign(ward=NAMES[np.arange(240) % 3])
    base = small(cat_features=["ward"], verbose=1)
    model = clone(EPDClassifier(wrap(base), 3, random_state=0)).fit(table, NAMES[given])
    assert capfd.readouterr().out.count("learn:") == 8  # the final fit's rounds
    assert os.listdir() == []
    assert base.get_params() == small(cat_features=["ward"], verbose=1).get_params()
    stored = pickle.dumps(model.estimator_)
    assert b"skepd" not in stored
    assert np.mean(pickle.loads(stored).predict(table).ravel() == NAMES[true]) > 0.9


def test_a_member_is_the_start_of_the_whole_run(blobs):
    X, given, _ = blobs
    seen = {}

    class Observer:
        checkpoints, compares_lengths = (2, 32, 45, 300), True

        def record(self, length, proba):
            seen[length] = proba
            return length < 45

    base = small(iterations=300, random_strength=0, bootstrap_type="No", boosting_type="Plain")
    data = TrainingSet(X=X, labels=given, classes=np.arange(3))
    make_learner(base).train_member(data, X, 0, Observer())
    whole = base.fit(X, given, verbose=False)
    assert list(seen) == [2, 32, 45]
    for length, proba in seen.items():
        assert_allclose(proba, whole.predict_proba(X, ntree_end=length), atol=1e-6)


def test_class_names_in_another_order_and_a_class_of_one_row(blobs):
    X, true = blobs[0], 1 + (blobs[2] > 0)
    base = small(class_names=["c", "a", "b"], class_weights=[1, 2, 1], silent=True)
    model = EPDClassifier(base, 3, random_state=0).fit(X, NAMES[np.append(0, true[1:])])
    assert model.label_issues().is_issue.sum() < 5
    assert model.score(X, NAMES[true]) > 0.95
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


def test_more_classes_than_y_has(blobs):
    X, given, true = blobs
    model = EPDClassifier(small(classes_count=5, silent=True), 3, random_state=0).fit(X, given)
    assert model.score(X, true) > 0.9
    assert_allclose(model.predict_proba(X).sum(axis=1), np.ones(240))


def test_members_do_not_stop_early_and_are_seeded(blobs, capfd):
    X, given, _ = blobs
    base = small(iterations=None, n_estimators=20, early_stopping_rounds=1, use_best_model=True)
    params = {"eval_set": (X[:50], (given[:50] + 1) % 3), "verbose": 1}
    plain = small(iterations=20)
    options = {"n_members": 3, "member_epochs": 16, "random_state": 0}
    issues = audit_labels(base, X, given, params=params, **options)
    assert issues.equals(audit_labels(plain, X, given, **options))
    assert capfd.readouterr().out == ""


def test_a_pool_is_refused(blobs):
    with pytest.raises(ValueError, match="Pass the table itself"):
        audit_labels(small(), Pool(blobs[0]), blobs[1])
