"""Rare inputs, and guards whose loss would change no ordinary result."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
import xgboost
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skepd import EPDClassifier, audit_labels, audit_proba
from skepd.exceptions import CacheWarning, ChanceLevelWarning
from tests.doubles import small_net


def calibrated(n_classes):
    """Labels, and the probabilities that they were drawn from."""
    rng = np.random.default_rng(0)
    proba = rng.dirichlet(np.full(n_classes, 0.3), 600)
    return np.array([rng.choice(n_classes, p=row) for row in proba]), proba


@pytest.mark.parametrize(
    "booster",
    [
        xgboost.XGBClassifier(n_estimators=8, n_jobs=1),
        lightgbm.LGBMClassifier(n_estimators=8, n_jobs=1, verbose=-1),
    ],
)
def test_members_ignore_a_boosters_own_patience(blobs, booster):
    patient, impatient = (
        audit_labels(
            booster,
            *blobs[:2],
            n_members=3,
            random_state=0,
            base_estimator__early_stopping_rounds=rounds,
        )
        for rounds in (None, 1)
    )
    assert patient.equals(impatient)


def test_members_do_not_share_the_estimators_own_seed(blobs):
    seeds = []

    class NotesItsSeed(DummyClassifier):
        def fit(self, X, y):
            seeds.append(self.random_state)
            return super().fit(X, y)

    with pytest.warns(ChanceLevelWarning):
        EPDClassifier(NotesItsSeed(random_state=7), 3, random_state=0).fit(0 * blobs[0], blobs[1])
    assert len(set(seeds)) == 4
    assert seeds[-1] == 7


@pytest.mark.parametrize("engine", ["auto", "skorch"])
def test_torchs_global_seed_has_no_say(blobs, engine):
    model = EPDClassifier(small_net(max_epochs=2), 3, engine=engine, random_state=0)
    results = []
    for seed in (1, 2):
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            model.fit(*blobs[:2])
        results.append([model.held_out_proba_, model.predict_proba(blobs[0])])
    assert_array_equal(*results)


def test_a_cache_without_a_seed_gets_a_warning(blobs, tmp_path):
    with pytest.warns(CacheWarning, match="never be reused"):
        audit_labels(GaussianNB(), *blobs[:2], n_members=3, memory=tmp_path)


def test_a_warning_passes_through_an_imbalanced_learn_pipeline():
    pipeline = make_sampling_pipeline(EPDClassifier(LogisticRegression(), 3, random_state=0))
    with pytest.warns(ChanceLevelWarning) as caught:
        pipeline.fit(np.zeros((60, 1)), np.arange(60) % 2)
    assert caught.pop(ChanceLevelWarning).filename == __file__


def test_a_fit_parameter_that_names_no_step_is_refused_before_training(blobs):
    with pytest.raises(ValueError, match="The steps are: gaussiannb"):
        audit_labels(make_pipeline(GaussianNB()), *blobs[:2], params={"other__weights": 1})


def test_only_the_final_pipeline_is_verbose(blobs, capsys):
    EPDClassifier(make_pipeline(GaussianNB(), verbose=True), 3).fit(*blobs[:2])
    assert capsys.readouterr().out.count("[Pipeline]") == 1


@pytest.mark.parametrize(
    "selector",
    [
        RFECV(LogisticRegression(), cv=2),
        SequentialFeatureSelector(GaussianNB(), n_features_to_select=1, cv=2),
    ],
)
def test_a_step_with_a_scorer_need_not_decline_the_weights(blobs, selector):
    X, given, _ = blobs
    with config_context(enable_metadata_routing=True):
        asks = StandardScaler().set_fit_request(sample_weight=True)
        pipeline = make_pipeline(asks, selector, LogisticRegression())
        model = EPDClassifier(pipeline, 3, random_state=0).fit(X, given, np.arange(240.0))
        scaler = model.estimator_[0]
        assert scaler.get_metadata_routing().fit.requests == {"sample_weight": True}
    assert_allclose(scaler.mean_, np.average(X, axis=0, weights=model.sample_weight_), rtol=1e-4)


def test_weights_reach_a_step_inside_a_step(blobs):
    X, given, _ = blobs
    with config_context(enable_metadata_routing=True):
        asks = StandardScaler().set_fit_request(sample_weight=True)
        columns = make_column_transformer((asks, [0]), (StandardScaler(), [1]))
        model = EPDClassifier(make_pipeline(columns, GaussianNB()), 3, random_state=0)
        model.fit(X, given, np.arange(240.0))
    means = [step.mean_[0] for _, step, _ in model.estimator_[0].transformers_]
    expected = [np.average(X[:, 0], weights=model.sample_weight_), X[:, 1].mean()]
    assert_allclose(means, expected, rtol=1e-4)


@pytest.mark.parametrize("n_classes", [10, 26])
def test_rounded_probabilities_of_many_classes_are_taken(n_classes):
    y, proba = calibrated(n_classes)
    assert len(audit_proba(y, proba.round(2))) == len(y)
    with pytest.raises(ValueError, match="must sum to 1"):
        audit_proba(y, (0.85 * proba).round(2))


@pytest.mark.parametrize("classes", [{0: 2, 1: 1, 2: 0}, {0, 1, 2}, 3])
def test_classes_without_an_order_are_refused(classes):
    with pytest.raises(ValueError, match="in the order of the columns"):
        audit_proba(*calibrated(3), classes=classes)


@pytest.mark.parametrize("columns", [[1, 0, 2], pd.RangeIndex(3)[::-1]])
def test_classes_cannot_contradict_the_column_names(columns):
    y, proba = calibrated(3)
    with pytest.raises(ValueError, match="name them in another order"):
        audit_proba(y, pd.DataFrame(proba, columns=columns), classes=[0, 1, 2])


def test_default_column_names_leave_the_labels_their_type():
    y, proba = calibrated(2)
    assert audit_proba(y == 1, pd.DataFrame(proba)).suggested_label.dtype == bool
