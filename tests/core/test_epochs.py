"""Members really are under-trained, and their length is chosen from one run."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from skepd import EPDClassifier
from skepd._data._evidence import TrainingSet
from skepd._ensemble._epochs import checkpoints_up_to, has_peaked
from skepd._ensemble._member import Checkpoints, train_members
from skepd._learners import Member, make_learner
from tests.doubles import Spy, numbered, small_net

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
WITH_A_LENGTH = {
    "mlp": MLPClassifier((8,), max_iter=40),
    "sgd": SGDClassifier("log_loss", max_iter=40, tol=None, learning_rate="constant", eta0=1e-3),
    "hist": HistGradientBoostingClassifier(max_iter=40, max_depth=2),
    "gradient": GradientBoostingClassifier(n_estimators=40, max_depth=1),
    "ada": AdaBoostClassifier(n_estimators=40),
    "xgboost": XGBClassifier(n_estimators=40, max_depth=2, n_jobs=1),
    "lightgbm": LGBMClassifier(n_estimators=40, verbose=-1, n_jobs=1),
    "pipeline": make_pipeline(StandardScaler(), MLPClassifier((8,), max_iter=40)),
    "net": small_net(max_epochs=40, lr=0.003),
    "net through skorch": small_net(max_epochs=40, lr=0.003, iterator_valid__shuffle=False),
}


def predictions(estimator, blobs, checkpoints):
    X, given, _ = blobs
    learner = make_learner(estimator)
    data = learner.prepare(TrainingSet(X=X, labels=given, classes=np.arange(3)))
    return train_members(learner, data, [Member(0, np.arange(80), 0)], checkpoints)[0]


@pytest.mark.parametrize("name", WITH_A_LENGTH)
def test_a_checkpoint_of_a_long_run_is_the_short_run(blobs, name):
    estimator = WITH_A_LENGTH[name]
    long = predictions(estimator, blobs, Checkpoints((2, 36, 40), "all"))
    for at, checkpoints in enumerate([Checkpoints((2,)), Checkpoints((2, 36))]):
        assert_allclose(
            predictions(estimator, blobs, checkpoints).proba[0], long.proba[at], atol=2e-3
        )
    assert np.abs(long.proba[0] - long.proba[1]).max() > 0.02


@pytest.mark.parametrize("member_epochs", ["auto", "entropy", 3])
def test_no_epoch_is_trained_twice(blobs, monkeypatch, member_epochs):
    epochs = []
    partial_fit = MLPClassifier._fit
    monkeypatch.setattr(
        MLPClassifier, "_fit", lambda *a, **k: epochs.append(1) or partial_fit(*a, **k)
    )
    mlp = MLPClassifier((8,), learning_rate_init=0.1, max_iter=32)
    model = EPDClassifier(mlp, 6, 1 / 3, member_epochs, final_estimator=LogisticRegression())
    curve = model.set_params(random_state=0).fit(*blobs[:2]).epoch_curve_
    assert len(curve["epochs"]) == len(curve["entropy"]) == len(curve["agreement"])
    if member_epochs == "auto":
        assert len(epochs) <= 3 * curve["epochs"][-1] + 3 * model.member_epochs_ < 6 * 32
    elif member_epochs == "entropy":
        assert len(epochs) == 6 * 32
        assert model.member_epochs_ == curve["epochs"][curve["entropy"].argmin()]
    else:
        assert (len(epochs), model.member_epochs_) == (18, 3)


def test_the_final_model_has_its_own_full_length(blobs):
    boosting = HistGradientBoostingClassifier(max_iter=9)
    assert EPDClassifier(boosting, 3, member_epochs=2).fit(*blobs[:2]).estimator_.n_iter_ == 9


def test_an_estimator_without_a_length_is_fitted_whole_or_refused(blobs):
    forest = RandomForestClassifier(5)
    assert EPDClassifier(forest, 3).fit(*blobs[:2]).member_epochs_ is None
    for member_epochs in (3, "entropy"):
        with pytest.raises(ValueError, match="epoch_param"):
            EPDClassifier(forest, member_epochs=member_epochs).fit(*blobs[:2])


def test_epoch_param_names_an_unknown_length():
    y = np.arange(30) % 2
    EPDClassifier(Spy(length=9), 3, member_epochs=2, epoch_param="length").fit(numbered(y), y)
    assert_array_equal([fit["length"] for fit in Spy.log], [2, 2, 2, 9])


@pytest.mark.parametrize(
    ("estimator", "shortest"),
    [
        (HistGradientBoostingClassifier(), 6),
        (XGBClassifier(n_estimators=128, learning_rate=0.001, max_depth=2, n_jobs=1), 128),
    ],
    ids=["imbalance", "slow learner"],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_members_train_on_while_all_votes_go_to_the_largest_class(estimator, shortest):
    rng = np.random.default_rng(0)
    is_ill = rng.random(1000) < 0.06
    X = rng.normal(2.5 * is_ill[:, None] * [1, 0, 0])
    diagnosed = is_ill & (rng.random(1000) < 0.5)
    assert EPDClassifier(estimator, 3, random_state=0).fit(X, diagnosed).member_epochs_ >= shortest


@pytest.mark.parametrize(("n_rows", "stops_at"), [(150, 64), (3000, 4)])
def test_flat_first_epochs_end_the_training_only_if_they_were_many_steps(n_rows, stops_at):
    epochs = checkpoints_up_to(200)
    stopped = (
        epochs[n - 1]
        for n in range(1, len(epochs))
        if has_peaked(epochs[:n], [0.6] * n, [0.67] * n, n_rows * 2 // 3)
    )
    assert next(stopped) == stops_at
