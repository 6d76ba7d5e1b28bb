"""Estimators with validation sets, callbacks and steps of their own behave as they do alone."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.datasets import make_blobs
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier, StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from skorch import callbacks
from skorch.dataset import Dataset, ValidSplit
from skorch.helper import predefined_split
from torch.optim.lr_scheduler import OneCycleLR

from skepd import EPDClassifier, audit_labels
from tests.doubles import Dense, Spy, numbered, small_net


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "sklearn"])
def test_early_stopping_cannot_flatten_a_search_over_member_epochs(blobs, library):
    X, given, _ = blobs
    misleading = (X[:50], (given[:50] + 1) % 3)
    booster, params = {
        "lightgbm": (
            lightgbm.LGBMClassifier(verbose=-1, n_jobs=1),
            {"eval_set": [misleading], "callbacks": [lightgbm.early_stopping(1, verbose=False)]},
        ),
        "xgboost": (
            xgboost.XGBClassifier(callbacks=[xgboost.callback.EarlyStopping(rounds=1)], n_jobs=1),
            {"eval_set": [misleading], "verbose": False},
        ),
        "sklearn": (
            HistGradientBoostingClassifier(early_stopping=True, n_iter_no_change=1),
            {"X_val": misleading[0], "y_val": misleading[1]},
        ),
    }[library]
    short, long = (
        EPDClassifier(booster, 3, 1 / 3, length, random_state=0).fit(X, given, **params)
        for length in (6, 20)
    )
    assert not np.allclose(short.label_issues().label_quality, long.label_issues().label_quality)


def test_xgboosts_validation_labels_are_encoded_like_y(blobs):
    X, given, true = blobs
    model = EPDClassifier(xgboost.XGBClassifier(n_estimators=5, n_jobs=1), 3, random_state=0)
    losses = [
        model.fit(
            X, given + shift, eval_set=[(X[:50], true[:50] + shift)], verbose=False
        ).estimator_.evals_result()
        for shift in (0, 1)
    ]
    assert losses[0] == losses[1]
    with pytest.raises(ValueError, match="as they are in y"):
        model.fit(X, given + 1, eval_set=[(X[:50], true[:50])])


def test_nets_that_are_tied_to_the_labels_numbers(blobs):
    X, given, true = blobs
    net = small_net(module__n_out=4, train_split=predefined_split(Dataset(X, true + 1)))
    with pytest.raises(ValueError, match="from 0, without gaps"):
        EPDClassifier(net).fit(X, given + 1)
    with pytest.warns(UserWarning, match="pretrained"):
        EPDClassifier(small_net(Dense(n_out=4)), 3).fit(X, given + 1)
    with pytest.warns(UserWarning, match="already trained"):
        audit_labels(EPDClassifier(small_net(Dense()).fit(X, given), 3), X, given)


def test_a_schedule_over_batches_and_a_pickling_checkpoint(blobs, tmp_path):
    schedule = callbacks.LRScheduler(OneCycleLR, step_every="batch", max_lr=0.1, total_steps=6 * 3)
    for callback in (schedule, callbacks.Checkpoint(f_pickle="net", dirname=str(tmp_path))):
        net = small_net(train_split=ValidSplit(5), callbacks=[callback])
        assert EPDClassifier(net, 3).fit(*blobs[:2]).score(blobs[0], blobs[2]) > 0.95
    assert b"skepd" not in (tmp_path / "net").read_bytes()


@pytest.mark.parametrize("engine", ["auto", "skorch"])
def test_no_member_ends_on_a_batch_of_one_row(blobs, engine):
    net = small_net(module__norm=True, batch_size=53)  # members have 160 rows
    assert EPDClassifier(net, 3, engine=engine).fit(*blobs[:2]).score(blobs[0], blobs[2]) > 0.95


def test_a_steps_own_weights_multiply_ours():
    y, own = np.arange(30) % 2, np.arange(30) + 1.0
    model = EPDClassifier(make_pipeline(Spy()), 3)
    model.fit(numbered(y), y, sample_weight=2, spy__sample_weight=own)
    assert_array_equal(Spy.log[-1]["weights"], 2 * own)


def test_routed_metadata_inside_a_pipeline():
    y = np.arange(30) % 2
    X, weights = numbered(y), np.arange(30) + 1.0
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        model = EPDClassifier(make_pipeline(scaler, GaussianNB()), 3)
        model.fit(X, y, sample_weight=weights)
        assert_allclose(model.estimator_[0].mean_, np.average(X, axis=0, weights=weights))
        steps = [("abs", FunctionTransformer(np.abs)), ("spy", Spy().set_fit_request(extra=True))]
        EPDClassifier(Pipeline(steps, transform_input=["extra"]), 3).fit(X, y, extra=-X[:2])
    assert_array_equal(Spy.log[-1]["extra"], X[:2])


def test_meta_estimators(blobs):
    X, given, true = blobs
    for estimator in (
        AdaBoostClassifier(n_estimators=8),
        StackingClassifier([("a", GaussianNB())]),
    ):
        with config_context(enable_metadata_routing=True):
            assert EPDClassifier(estimator, 3, targets="blend").fit(X, given).score(X, true) > 0.9
    with pytest.raises(ValueError, match="frozen"):
        EPDClassifier(FrozenEstimator(GaussianNB().fit(X, true))).fit(X, given)


def test_a_category_whose_rows_are_all_dropped_can_still_be_predicted():
    y = np.arange(60) % 2
    X = pd.DataFrame({"ward": ["rare"] + ["usual"] * 59, "sign": y})
    weights = np.arange(60) > 0
    final = make_pipeline(OneHotEncoder(), LogisticRegression())
    base = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    assert EPDClassifier(base, final_estimator=final).fit(X, y, weights).score(X, y) == 1
    with pytest.raises(ValueError, match="handle_unknown"):
        EPDClassifier(final).fit(X, y)


def test_steps_that_draw_from_numpys_global_generator_are_seeded(blobs):
    jitter = FunctionTransformer(lambda X: np.random.normal(X))  # noqa: NPY002
    model = EPDClassifier(make_pipeline(jitter, LogisticRegression()), 3, random_state=0)
    first, again = (model.fit(*blobs[:2]).estimator_[-1].coef_ for _ in range(2))
    assert_array_equal(first, again)


def test_a_final_boosting_model_that_diverges_is_cut_back():
    X, y = make_blobs([900, 60, 8, 8], centers=[[0, 0], [3, 0], [0, 3], [2, 2]], random_state=0)
    unstable = HistGradientBoostingClassifier(learning_rate=1, max_iter=30)
    model = EPDClassifier(GaussianNB(), final_estimator=unstable, random_state=0)
    with pytest.warns(UserWarning, match="diverged"):
        model.fit(X, y, trusted=np.ones(len(y)))
    assert model.estimator_.n_iter_ < 30
    assert model.score(X, y) > unstable.fit(X, y).score(X, y)
