"""Data at the edges gives a sensible result or a clear message."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from skepd import EPDClassifier, NoiseTransition

RNG = np.random.default_rng(0)
NET_IN_MAIN = """
import numpy as np, torch
from skepd import EPDClassifier
from skepd.models import make_net

class Net(torch.nn.Sequential):
    def __init__(self):
        super().__init__(torch.nn.Conv1d(1, 2, 1), torch.nn.Flatten(), torch.nn.Dropout(0.1))

y = np.arange(90) % 2
X = np.random.default_rng(0).normal(4 * y - 2)[:, None, None]
models = [
    EPDClassifier(make_net(Net, lr=0.3), 3, engine=engine, n_jobs=n_jobs, random_state=0).fit(X, y)
    for engine in ("auto", "skorch")
    for n_jobs in (1, 2)
]
for one, two in (models[:2], models[2:]):
    np.testing.assert_allclose(one.targets_, two.targets_, atol=1e-5)
print(min(model.score(X, y) for model in models))
"""


@pytest.mark.filterwarnings("ignore")
def test_ten_rows():
    X, y = np.array([[0], [1], [2], [3], [4], [20], [21], [22], [23], [24]]), np.arange(10) // 5
    model = EPDClassifier(random_state=0).fit(X, y)
    assert model.score(X, y) == 1
    assert not model.label_issues().is_issue.any()


def test_a_thousand_classes_take_memory_in_proportion():
    X, true = make_blobs(6000, 2, centers=1000, center_box=(-999, 999), random_state=0)
    given = NoiseTransition("symmetric", 0.1, random_state=0).fit_transform(true)
    tracemalloc.start()
    model = EPDClassifier(KNeighborsClassifier(3), 3, random_state=0).fit(X, given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * model.targets_.nbytes
    assert model.noise_transition_.shape == (1000, 1000)
    assert np.mean(model.label_issues().suggested_label == true) > np.mean(given == true)


def test_one_row_in_a_thousand():
    X, y = make_blobs([10_000, 10], centers=[[0, 0], [7, 0]], random_state=0)
    model = EPDClassifier(LogisticRegression(), random_state=0).fit(X, y)
    assert not model.label_issues().is_issue.any()
    assert model.predict(X[y == 1]).mean() >= 0.9


@pytest.mark.parametrize(
    "X",
    [np.zeros((300, 3)), np.tile([1.0, 2, 3], (300, 1)), RNG.normal(size=(300, 3))],
    ids=["constant features", "duplicate rows", "random labels"],
)
@pytest.mark.parametrize("rule", ["auto", "votes", "filter"])
def test_data_without_signal_warns_and_still_predicts(X, rule):
    y = np.random.default_rng(1).integers(3, size=300)
    with pytest.warns(UserWarning) as caught:
        model = EPDClassifier(LogisticRegression(), targets=rule, random_state=0).fit(X, y)
    assert "no better than chance" in str(caught[0].message)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_a_net_defined_in_main_gives_the_same_result_on_two_jobs():
    run = subprocess.run([sys.executable, "-c", NET_IN_MAIN], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert float(run.stdout) > 0.9
