"""What holds for every diagnostic."""

import pickle
import random
import signal

import joblib
import numpy as np
import pytest
import sklearn
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch.callbacks import Callback

from skepd import EPDClassifier
from skepd.diagnostics import redundancy_curve, representative_subset, split_gap, subject_leakage
from skepd.models import make_net

SUBJECTS = np.repeat(np.arange(6), 20)
Y = np.arange(120) % 2
X = np.random.default_rng(0).normal(Y[:, None], size=(120, 4)).astype(np.float32)
QUICK = {"cv": 2, "fractions": [0.5], "n_subsets": 1}


def linear_net(**options):
    sizes = {"module__in_features": 4, "module__out_features": 2}
    return make_net(torch.nn.Linear, max_epochs=1, **sizes | options)


def all_four(**options):
    model, scored = make_pipeline(StandardScaler(), linear_net()), {"scoring": "neg_log_loss"}
    return [
        *redundancy_curve(model, X, Y, **QUICK, **scored, **options).scores.ravel(),
        *split_gap(model, X, Y, SUBJECTS, cv=2, **scored, **options).interval,
        *subject_leakage(None, X, SUBJECTS, **options).report["precision"],
        *representative_subset(X, Y, 0.1, **options),
    ]


def global_states():
    numpy_state = np.random.get_state()  # noqa: NPY002
    return random.getstate(), pickle.dumps(numpy_state), torch.get_rng_state().tolist()


def test_one_seed_fixes_every_result_and_leaves_the_global_generators():
    before, expected = global_states(), all_four(random_state=0)
    assert len(set(expected[:8])) == 8  # each initialisation of the net is another
    np.testing.assert_allclose(all_four(random_state=0, n_jobs=2), expected, rtol=1e-5)
    with joblib.parallel_config("threading"):
        np.testing.assert_allclose(all_four(random_state=0, n_jobs=2), expected, rtol=1e-5)
    assert all_four(random_state=1) != expected
    assert global_states() == before


def test_results_pickle_under_public_names():
    for result in (
        redundancy_curve(GaussianNB(), X, Y, **QUICK),
        split_gap(GaussianNB(), X, Y, SUBJECTS),
        subject_leakage(None, X, SUBJECTS),
    ):
        stored = pickle.dumps(result)
        assert b"skepd.diagnostics._" not in stored
        assert str(pickle.loads(stored)) == str(result)


@pytest.mark.filterwarnings("ignore:The members")
@pytest.mark.parametrize("routing", [False, True])
def test_each_fit_of_epd_gets_the_groups_of_its_own_rows(monkeypatch, routing):
    matches, fit = [], EPDClassifier.fit

    def spy(self, X, y, groups=None):
        matches.append(np.array_equal(X[:, -1], groups))
        return fit(self, X, y, groups=groups)

    monkeypatch.setattr(EPDClassifier, "fit", spy)
    model, rows = EPDClassifier(GaussianNB(), 2, 0.5), np.column_stack([X, SUBJECTS])
    options = {"params": None if routing else {"groups": SUBJECTS}, "random_state": 0}
    with sklearn.config_context(enable_metadata_routing=routing):
        split_gap(model, rows, Y, SUBJECTS, cv=2, **options)
        redundancy_curve(model, rows, Y, groups=SUBJECTS, n_inits=1, **QUICK, **options)
    assert matches == [True] * 8


def test_groups_in_params_win_over_those_of_the_folds():
    seen = []

    class Spy(GaussianNB):
        def fit(self, X, y, groups=None):
            seen.extend(groups)
            return super().fit(X, y)

    with sklearn.config_context(enable_metadata_routing=True):
        model = Spy().set_fit_request(groups=True)
        split_gap(model, X, Y, SUBJECTS, cv=2, params={"groups": SUBJECTS + 100})
    assert min(seen) == 100


def test_a_net_with_labels_from_1_is_scored_on_their_columns():
    net = linear_net(module__out_features=3, lr=0.1, batch_size=8)
    options = {"scoring": "roc_auc", "random_state": 0}
    assert split_gap(net, X, Y + 1, SUBJECTS, cv=2, **options).subject_score > 0.7
    assert redundancy_curve(net, X, Y + 1, **QUICK, **options).mean[-1] > 0.7


def test_a_net_that_fails_on_text_labels_says_what_it_needs():
    with pytest.raises(TypeError, match="int64 labels from 0"):
        split_gap(linear_net(), X, Y.astype(str), SUBJECTS)


def test_ctrl_c_is_not_scored_as_a_finished_net():
    class PressCtrlC(Callback):
        def on_epoch_begin(self, net, **kwargs):
            signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            split_gap(linear_net(callbacks=[PressCtrlC()]), X, Y, SUBJECTS)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_a_trained_module_instance_is_warned_of():
    net = make_net(torch.nn.Linear(4, 2), max_epochs=1).fit(X, Y)
    with pytest.warns(UserWarning, match="already trained"):
        split_gap(net, X, Y, SUBJECTS, cv=2)


def test_the_users_estimator_is_left_alone():
    model = LogisticRegression()
    redundancy_curve(model, X, Y, **QUICK)
    assert vars(model) == vars(LogisticRegression())
