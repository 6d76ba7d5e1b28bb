import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from skepd.diagnostics import _leakage, subject_leakage

SUBJECTS = np.repeat(np.arange(4), 200)
RNG = np.random.default_rng(0)
NOISE, SHUFFLE = RNG.normal(size=(800, 3)), RNG.permutation(800)
# Every subject's signal is the same process, but its windows of 15 overlap by 14.
OVERLAPPING = np.sort(sliding_window_view(RNG.normal(size=(4, 214)), 15, axis=1)).reshape(800, 15)


@pytest.fixture(autouse=True)
def small_forest(monkeypatch):
    def forest(**options):
        return RandomForestClassifier(15, **options)

    monkeypatch.setattr(_leakage, "RandomForestClassifier", forest)


def test_features_that_identify_subjects_are_found():
    names = np.array(["d", "c", "b", "a"])[SUBJECTS]
    X = NOISE + 9 * np.minimum(SUBJECTS, 2)[:, None]  # "b" and "a" look alike
    result = subject_leakage(None, X, names, scoring="f1_macro", random_state=0)
    assert (result.accuracy, result.chance) == (pytest.approx(0.75, abs=0.06), 0.25)
    assert result.report.index.tolist() == ["a", "b", "c", "d"]
    assert result.report.loc["d"].tolist() == [1, 1, 1, 60]
    assert result.report.loc["a", "recall"] < 0.7
    assert result.score == pytest.approx(result.report["f1"].mean())
    assert "These features identify subjects" in str(result)


def test_overlapping_windows_do_not_inflate_it():
    train, test = SHUFFLE[:560], SHUFFLE[560:]
    naive = KNeighborsClassifier(1).fit(OVERLAPPING[train], SUBJECTS[train])
    assert naive.score(OVERLAPPING[test], SUBJECTS[test]) > 0.85
    result = subject_leakage(None, OVERLAPPING, SUBJECTS, random_state=0)
    assert result.accuracy < 0.4
    assert "No clear sign" in str(result)
    shuffled = subject_leakage(
        None, OVERLAPPING[SHUFFLE], SUBJECTS[SHUFFLE], times=SHUFFLE, random_state=0
    )
    assert shuffled.accuracy == result.accuracy


class StartTimes(TransformerMixin, BaseEstimator):
    def __init__(self, context_seconds=0):
        self.context_seconds = context_seconds

    def fit(self, X, y=None):
        self.is_fitted_ = True
        return self

    def transform(self, X):
        return X[["start_seconds"]].to_numpy()


@pytest.mark.parametrize(
    ("context", "buffer", "last"), [(0, 0, 1340), (100, 0, 1140), (0, 50, 890)]
)
def test_a_shuffled_window_table_is_split_by_its_times(monkeypatch, context, buffer, last):
    trained_on = []

    class Spy(RandomForestClassifier):
        def fit(self, X, y):
            trained_on.append(X.max())
            return super().fit(X, y)

    monkeypatch.setattr(_leakage, "RandomForestClassifier", lambda **options: Spy(1, **options))
    columns = {"record": SUBJECTS, "start_seconds": np.arange(800) % 200 * 10}
    windows = pd.DataFrame(columns | {"duration_seconds": 60}).iloc[SHUFFLE]
    subject_leakage(StartTimes(context).fit(windows), windows, windows["record"], buffer=buffer)
    assert trained_on == [last]  # the test windows start at 1400 s


def test_chance_counts_unequal_subjects_and_what_the_class_gives_away():
    unequal = subject_leakage(None, NOISE, SUBJECTS > 0, random_state=0)
    assert unequal.chance == 0.75
    assert unequal.p_value > 0.05
    y = SUBJECTS % 2
    result = subject_leakage(None, y[:, None], SUBJECTS, y=y, random_state=0)
    assert result.accuracy == result.chance == 0.5


def test_two_lucky_windows_prove_nothing():
    result = subject_leakage(None, [[0], [0], [1], [1]], [0, 0, 1, 1], random_state=0)
    assert result.p_value >= 0.25


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (np.zeros(800), {}, "only one subject"),
        (["a", "b"] * 399 + ["a", "lone"], {}, r"single window, such as \['lone'\]"),
        (SUBJECTS, {"buffer": 140}, "subject 0 has 200 windows"),
        (SUBJECTS, {"buffer": 0.9}, "buffer must be"),
        (SUBJECTS, {"times": np.zeros(800)}, "none to learn from"),
        (SUBJECTS, {"layer": "pooling"}, "names neither"),
    ],
)
def test_bad_input_is_named(groups, options, message):
    with pytest.raises(ValueError, match=message):
        subject_leakage(None, NOISE, groups, **options)
