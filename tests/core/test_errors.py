"""Bad input is refused before training, and a fit that stops leaves nothing behind."""

import signal

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from torch import nn

from skepd import EPDClassifier
from tests.doubles import Dense, Spy, numbered, small_net

Y = np.arange(12) % 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_members": 9, "eval_fraction": 0.1}, "at least 10"),
        ({"n_members": 2.5}, "n_members"),
        ({"eval_fraction": 1}, "eval_fraction"),
        ({"member_epochs": 0}, "member_epochs"),
        ({"member_epochs": "entropy", "n_members": 3}, "at least 6"),
        ({"targets": "vote"}, "targets must be one of"),
        ({"thresholds": (0.9, 0.5)}, "thresholds"),
        ({"engine": "fast"}, "engine"),
        ({"epoch_param": "rounds"}, "Choose from: length"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"final_estimator": LinearRegression()}, "final_estimator must be a classifier"),
        ({"final_estimator": SVC}, "instance"),
        ({"final_estimator": SVC(kernel="precomputed")}, "precomputed"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        EPDClassifier(Spy(), **settings).fit(numbered(Y), Y)
    assert not Spy.log


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": None}, "requires y"),
        ({"y": [np.nan, *Y[1:]]}, "1 labels are missing"),
        ({"y": ["a", "b"] * 5 + [np.nan, None]}, "2 labels are missing"),
        ({"y": pd.Series([None, *Y[1:]], dtype="Int64")}, "missing"),
        ({"y": Y + 0.5}, "continuous"),
        ({"y": np.eye(2)[Y]}, "annotations=.*multi-label"),
        ({"y": Y * 0}, "only one class"),
        ({"y": Y[1:]}, "12 rows"),
        ({"groups": Y}, "at least 3 groups"),
        ({"groups": [np.nan, *"abcdefghijk"]}, "groups is missing"),
        ({"sample_weight": -Y}, "not negative"),
        ({"sample_weight": Y}, "only one class among"),
        ({"trusted": np.arange(12)}, "boolean mask"),
        ({"trusted": [0, 1]}, "trusted has shape"),
    ],
)
def test_bad_data(arguments, message):
    with pytest.raises(ValueError, match=message):
        EPDClassifier(Spy()).fit(numbered(Y), **{"y": Y} | arguments)
    assert not Spy.log


def test_a_failing_member_is_named_with_its_cause(blobs):
    X, given, _ = blobs
    X[0] = np.nan
    for estimator in (LogisticRegression(), small_net()):
        with pytest.raises(ValueError, match="NaN") as caught:
            EPDClassifier(estimator).fit(X, given)
        assert "member 1" in caught.value.__notes__[0]


def test_logits_under_the_default_criterion_are_explained(blobs):
    with pytest.raises(ValueError, match="CrossEntropyLoss"):
        EPDClassifier(small_net(criterion=nn.NLLLoss)).fit(*blobs[:2])


@pytest.mark.parametrize("stage", ["member", "final"])
@pytest.mark.parametrize("kind", ["mlp", "auto", "skorch"])
@pytest.mark.filterwarnings("ignore:Training interrupted")
def test_ctrl_c_leaves_no_model(blobs, monkeypatch, stage, kind):
    owner, method = (MLPClassifier, "_backprop") if kind == "mlp" else (Dense, "forward")
    original, calls = getattr(owner, method), []

    def press_ctrl_c(*arguments):
        calls.append(1)
        if len(calls) == 9:
            signal.raise_signal(signal.SIGINT)
        return original(*arguments)

    monkeypatch.setattr(owner, method, press_ctrl_c)
    slow = MLPClassifier(max_iter=30) if kind == "mlp" else small_net()
    model = EPDClassifier(slow if stage == "member" else LogisticRegression(), final_estimator=slow)
    # A shell starts background jobs with the signal ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.set_params(engine="skorch" if kind == "skorch" else "auto").fit(*blobs[:2])
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(calls) == 9
    with pytest.raises(NotFittedError):
        model.predict(blobs[0])


@pytest.mark.parametrize("engine", ["auto", "skorch"])
def test_verbose_shows_one_bar_that_names_the_engine(blobs, capsys, engine):
    model = EPDClassifier(small_net(verbose=1), 3, engine=engine)
    model.fit(*blobs[:2])
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=1).fit(*blobs[:2])
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert "4/4" in err
    assert {"auto": "stacked torch engine", "skorch": "skorch engine"}[engine] in err
