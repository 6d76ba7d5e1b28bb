"""EPDRegressor among scikit-learn's tools, and around each kind of regressor."""

import pickle
import runpy
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import torch
from catboost import CatBoostRegressor
from joblib import effective_n_jobs, parallel_config
from joblib.parallel import ThreadingBackend
from lightgbm import LGBMRegressor
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import GammaRegressor, LogisticRegression, Ridge, SGDRegressor
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from skorch import NeuralNetRegressor
from xgboost import XGBRegressor

from skepd import EPDClassifier, EPDRegressor, audit_labels

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


class Spy(Ridge):
    """Notes the first column of each fit's rows."""

    fits: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        Spy.fits.append(X[:, 0].copy())
        return super().fit(X, y, sample_weight)


@parametrize_with_checks([EPDRegressor(Ridge())])
@pytest.mark.filterwarnings("ignore")
def test_common_checks(estimator, check):
    check(estimator)


def net(*more_layers):
    module = torch.nn.Sequential(torch.nn.Linear(3, 1), *more_layers)
    return NeuralNetRegressor(module, lr=0.3, max_epochs=3, batch_size=100)


WITH_LENGTH = {
    "histograms": lambda: HistGradientBoostingRegressor(max_iter=6, learning_rate=0.5),
    "boosting": lambda: GradientBoostingRegressor(n_estimators=8, learning_rate=0.5),
    "sgd": lambda: make_pipeline(StandardScaler(), SGDRegressor(max_iter=4, eta0=0.1)),
    "mlp": lambda: MLPRegressor(
        hidden_layer_sizes=(), solver="sgd", learning_rate_init=0.5, momentum=0, max_iter=4
    ),
    "lightgbm": lambda: LGBMRegressor(n_estimators=8, learning_rate=0.5, verbose=-1, n_jobs=1),
    "xgboost": lambda: XGBRegressor(n_estimators=8, learning_rate=0.5, max_depth=3, n_jobs=1),
    "catboost": lambda: CatBoostRegressor(8, 0.7, depth=3, verbose=False, thread_count=1),
    "net": net,
    "net with a flat output": lambda: make_pipeline(StandardScaler(), net(torch.nn.Flatten(0))),
}
WHOLE = {
    "neighbours": KNeighborsRegressor,
    "log target": lambda: TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp),
}


@pytest.mark.parametrize("kind", WITH_LENGTH | WHOLE)
def test_each_kind_of_regressor_trains_through_slips(table, kind):
    X, y, X_new, y_new = table
    y[:18] *= 100
    model = EPDRegressor((WITH_LENGTH | WHOLE)[kind](), random_state=0).fit(X, y)
    assert model.label_issues().query("is_issue").index.tolist() == list(range(18))
    assert (model.member_epochs_ is None) == (kind in WHOLE)
    stored = pickle.dumps(model)
    assert b"skepd._" not in stored
    assert pickle.loads(stored).score(X_new, y_new) > 0.8


def test_a_net_inside_another_estimator_learns_more_than_the_mean(table):
    X, y, X_new, y_new = (each.astype("f") for each in table)
    base = TransformedTargetRegressor(net().set_params(verbose=0), transformer=StandardScaler())
    assert EPDRegressor(base, random_state=0).fit(X, y).score(X_new, y_new) > 0.9


@pytest.mark.parametrize("layers", [(), (torch.nn.Flatten(0),)])
def test_a_net_takes_weights(table, layers):
    X, y, *_ = table
    y[::2] += 4
    base = net(*layers).set_params(iterator_train__shuffle=True)
    model = EPDRegressor(base, member_epochs=3, random_state=0).fit(X, y, np.tile([1, 99], 300))
    assert abs(np.mean((model.predict(X) - y)[1::2])) < 0.6
    assert b"skepd._" not in pickle.dumps(model)
    with pytest.raises(ValueError, match="cannot be trained with weights"):
        EPDRegressor(base.set_params(criterion=torch.nn.PoissonNLLLoss)).fit(X, y, y)


@pytest.mark.parametrize("code", [0, -1])
@pytest.mark.parametrize("base", [GammaRegressor(alpha=0), WHOLE["log target"]()])
def test_codes_do_not_reach_a_model_of_positive_values(table, base, code):
    X, y, *_ = table
    y = np.r_[np.full(30, code), np.exp(y[30:] / 25)]
    assert_array_equal(audit_labels(base, X, y, random_state=0).is_issue, y == code)


def test_new_rows_are_judged_by_the_final_models_own_scatter(table):
    X, y, X_new, y_new = table
    model = EPDRegressor(Ridge(), final_estimator=KNeighborsRegressor(1), random_state=0).fit(X, y)
    issues = model.label_issues(X_new, y_new)
    assert issues.attrs["caveats"] == ()
    assert issues.given_label.between(issues.expected_low, issues.expected_high).mean() > 0.92


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_members_through_a_search(table, routing):
    X, y, *_ = table
    X[:, 0], groups = np.arange(600), np.arange(600) // 50
    Spy.fits.clear()
    with config_context(enable_metadata_routing=routing):
        model, prefix = EPDRegressor(Spy(), random_state=0), "" if routing else "epdregressor__"
        params = {"groups": groups, f"{prefix}groups": groups}
        grid = {"epdregressor__base_estimator__alpha": [1, 1e9]}
        search = GridSearchCV(make_pipeline(model), grid, cv=GroupKFold(2), error_score="raise")
        with pytest.warns(match="chance"):
            search.fit(X, y, **params)
    assert search.best_params_ == {"epdregressor__base_estimator__alpha": 1}
    assert all(set(np.bincount(rows.astype(int) // 50)) <= {0, 50} for rows in Spy.fits)
    assert min(map(len, Spy.fits)) == 200


def test_rows_without_weight_are_judged_but_have_no_say(table):
    X, y, X_new, y_new = table
    y[:400] += 100
    base = TransformedTargetRegressor(make_pipeline(StandardScaler(), Ridge()))
    model = EPDRegressor(base, random_state=0).fit(X, y, (np.arange(600) >= 400) * 2.0)
    assert model.score(X_new, y_new) > 0.95
    assert_array_equal(model.label_issues().is_issue, np.arange(600) < 400)


def test_copies_do_not_vouch_for_each_other(table):
    X, y, *_ = table
    y[:6] *= 10
    X, y = np.tile(X[:200], (3, 1)), np.tile(y[:200], 3)
    assert audit_labels(KNeighborsRegressor(1), X, y, random_state=0).is_issue.sum() == 18


def test_workers_and_the_cache_change_nothing(table, tmp_path, monkeypatch):
    X, y, *_ = table
    y[:18] *= 10
    alone = EPDRegressor(Ridge(), 6, random_state=0).fit(X, y)
    assert alone.n_members_ == 6
    with parallel_config("threading"):
        issues = audit_labels(alone, X, y, n_jobs=2, memory=tmp_path)
        pd.testing.assert_frame_equal(issues, alone.label_issues())
        monkeypatch.setattr("skepd._ensemble._workers.train_members", lambda *task: 1 / 0)
        again = audit_labels(alone, X, y, memory=tmp_path, verified=np.r_[y[:18] / 10, y[18:]])
    assert_array_equal(again.quality_before, issues.label_quality)


def test_a_member_starts_no_workers_unasked(table, monkeypatch):
    """Dask's nested backend offers all cores, on which a forest adds its trees in any order."""
    seen = []

    class Counting(Ridge):
        def predict(self, X):
            seen.append(effective_n_jobs(None))
            return super().predict(X)

    class Cluster(ThreadingBackend):
        def effective_n_jobs(self, n_jobs):
            return 4

    nested = Cluster(nesting_level=1), -1
    monkeypatch.setattr(ThreadingBackend, "get_nested_backend", lambda backend: nested)
    with parallel_config("threading"):
        audit_labels(Counting(), *table[:2], n_jobs=2)
    assert set(seen) == {1}


def test_the_deployed_copy_judges_new_rows_and_holds_no_old_ones(table):
    X, y, X_new, y_new = table
    names = pd.Index([f"patient-{row}" for row in range(600)])
    model = EPDRegressor(Ridge(), random_state=0).fit(X, pd.Series(y, names))
    assert model.label_issues().index.equals(names)
    stored = pickle.dumps(model.for_deployment())
    assert b"patient" not in stored
    assert not any(value.tobytes() in stored for value in y)
    deployed = pickle.loads(stored)
    pd.testing.assert_frame_equal(*(each.label_issues(X_new, y_new) for each in (model, deployed)))
    with pytest.raises(ValueError, match="for_deployment"):
        deployed.label_issues()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2, np.inf], "infinity, first at position 2"),
        ([1, None, 2], "unlabeled=np.nan"),
        ([4, 4, 4], "constant"),
        (["1.5", "<3", "2"], "text.*'<3'"),
        (pd.Series(pd.date_range("2020", periods=3)), "must hold numbers"),
        (np.eye(3), "MultiOutputRegressor"),
    ],
)
def test_bad_targets_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        EPDRegressor(Ridge()).fit(np.eye(3), y)


def test_each_estimator_names_the_other(table):
    X, y, *_ = table
    with pytest.raises(ValueError, match="EPDRegressor"):
        EPDClassifier(LogisticRegression()).fit(X, y)
    with pytest.raises(ValueError, match="EPDClassifier takes a classifier"):
        EPDRegressor(LogisticRegression()).fit(X, y)
    with pytest.raises(ValueError, match="trusted is for classes"):
        audit_labels(Ridge(), X, y, trusted=y > 0)


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "regression.py"))
    _, score, causes = capsys.readouterr().out.splitlines()
    assert float(score.split()[-1]) > 0.85
    assert causes == "{'code': 70, 'x10': 30}"
