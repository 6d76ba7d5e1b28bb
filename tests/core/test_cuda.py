"""Nets on a CUDA card. The engine's property test runs on it too."""

import os
import pickle
import subprocess
import sys
import warnings
from functools import partial

import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from skorch import callbacks
from skorch.dataset import ValidSplit

from skepd import EPDClassifier
from tests.core.test_engine import TAKEN, assert_same_weights, final, members
from tests.doubles import small_net

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
card_net = partial(small_net, device="cuda", batch_size=16, iterator_train__shuffle=False)


# That tensor stays on the CPU, so skorch cannot train the net either.
@pytest.mark.parametrize("name", [name for name in TAKEN if name != "tensor of its own"])
def test_the_engine_equals_skorch_on_an_unusual_net(blobs, name):
    net = type(TAKEN[name][0])(**TAKEN[name][0].get_params(deep=False) | {"device": "cuda"})
    assert_allclose(members(net, blobs)[0], members(net, blobs, "skorch")[0], atol=1e-3)
    assert_same_weights(final(net, blobs), final(net, blobs, "skorch"))


EACH_BATCH = callbacks.LRScheduler("StepLR", step_size=3, gamma=0.7, step_every="batch")


@pytest.mark.parametrize("train", [members, final])
def test_more_steps_do_not_wait_for_the_card_more_often(blobs, train):
    def count_waits(batch_size):
        net = card_net(batch_size=batch_size, iterator_valid__batch_size=128, max_epochs=2)
        net.callbacks = [EACH_BATCH, callbacks.GradientNormClipping(1)]
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                train(net, blobs)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return sum("synchronizing CUDA operation" in str(each.message) for each in seen)

    assert 0 < count_waits(16) <= count_waits(40)


OPEN_AND_PREDICT = """
import pickle, sys, torch
assert not torch.cuda.is_available()
model, X, y = pickle.load(sys.stdin.buffer)
pickle.dump((model.predict_proba(X), model.label_issues(X, y)), sys.stdout.buffer)
"""


@pytest.mark.parametrize("engine", ["auto", "skorch"])
def test_a_model_fitted_on_a_card_opens_without_one(blobs, engine):
    X, given, true = blobs
    watchers = [EACH_BATCH, callbacks.EarlyStopping(load_best=True)]
    net = small_net(device="cuda", callbacks=watchers, train_split=ValidSplit(5))
    model = EPDClassifier(net, engine=engine, n_jobs=2, random_state=0).fit(X, given)
    assert model.score(X, true) > 0.95
    done = subprocess.run(
        [sys.executable, "-c", OPEN_AND_PREDICT],
        input=pickle.dumps((model, X[:50], given[:50])),
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    proba, issues = pickle.loads(done.stdout)
    assert_allclose(proba, model.predict_proba(X[:50]), atol=1e-5)
    assert_array_equal(issues["is_issue"], model.label_issues(X[:50], given[:50])["is_issue"])
