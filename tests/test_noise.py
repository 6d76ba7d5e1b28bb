import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from imblearn.pipeline import make_pipeline as make_sampler_pipeline
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from skepd.noise import NoiseSampler, NoiseTransition, NoisyLabelClassifier

X, Y = make_blobs(600, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)


@pytest.mark.parametrize(
    ("noise", "expected"),
    [
        (NoiseTransition("symmetric", 0.4), [[0.6, 0.2, 0.2], [0.2, 0.6, 0.2], [0.2, 0.2, 0.6]]),
        (NoiseTransition("pair", 0.4), [[0.6, 0.4, 0], [0, 0.6, 0.4], [0.4, 0, 0.6]]),
        (NoiseTransition("alphanumeric", 0.4), [[0.6, 0, 0.4], [0, 1, 0], [0.4, 0, 0.6]]),
        (NoiseTransition(rate=0), np.eye(3)),
        (NoiseTransition(matrix=[[0, 1, 0], [0, 0.3, 0.7], [0, 0, 1]]), None),
    ],
)
def test_labels_change_as_often_as_the_matrix_says(noise, expected):
    expected = np.array(noise.matrix if expected is None else expected)
    y = np.repeat([0, 2, 8], 10_000)
    noisy = noise.set_params(random_state=0).fit_transform(y)
    observed = pd.crosstab(y, noisy, normalize="index").reindex(columns=[0, 2, 8], fill_value=0)
    np.testing.assert_allclose(noise.matrix_, expected)
    np.testing.assert_allclose(observed, expected, atol=0.02)
    assert not observed.to_numpy()[expected == 0].any()


@pytest.mark.parametrize("digits", [range(10), np.arange(10.0), list("0123456789")])
def test_alphanumeric_three_is_the_papers_example(digits):
    matrix = NoiseTransition("alphanumeric", 0.45).fit(digits).matrix_
    np.testing.assert_allclose(matrix[3], [0, 0, 0, 0.55, 0, 0.15, 0, 0, 0.15, 0.15])


@pytest.mark.parametrize(
    "y",
    [
        np.array([-3, 7], dtype=np.int8),
        np.array([True, False]),
        np.array(["a", "longer"]),
        ["a", "longer"],
        pl.Series(["a", "longer"]),
        pd.Series(["a", "longer"], index=[9, 4], name="stage"),
        pd.Series([5, 6], dtype="Int64"),
        pd.Series([True, False], dtype="boolean"),
        pd.Series(pd.Categorical(["b", "a"], categories=["b", "unused", "a"], ordered=True)),
    ],
)
def test_every_label_type_comes_back_as_itself(y):
    swapped = NoiseTransition(rate=1).fit_transform(y)
    assert list(swapped) == list(y)[::-1]
    if isinstance(y, pd.Series):
        pd.testing.assert_series_equal(swapped, y[::-1].set_axis(y.index))
    elif isinstance(y, np.ndarray):
        assert swapped.dtype == y.dtype


@pytest.mark.parametrize("labels", [[False, True], [1, 2]])
def test_a_column_left_as_objects_by_dropna_is_taken(labels):
    y = pd.Series([*labels, None], dtype=object).dropna()
    noisy = NoiseTransition("pair", 1).fit_transform(y)
    pd.testing.assert_series_equal(noisy, pd.Series(labels[::-1], dtype=object))


def test_a_categorical_gains_a_class_that_it_lacks():
    y = pd.Series(["a"], dtype="category")
    assert NoiseTransition(rate=1).fit(["a", "b"]).transform(y).tolist() == ["b"]


def test_a_labelled_matrix_is_matched_by_name():
    matrix = pd.DataFrame([[0.9, 0.1], [0.4, 0.6]], index=["b", "a"], columns=["b", "a"])
    noise = NoiseTransition(matrix=matrix).fit(["a", "b"])
    np.testing.assert_allclose(noise.matrix_, [[0.6, 0.4], [0.1, 0.9]])


def test_a_seed_fixes_the_result_and_changes_nothing_else():
    y, before = Y.copy(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    noise = NoiseTransition(random_state=1)
    first = noise.fit_transform(y)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(noise)).transform(y), first)
    assert (NoiseTransition(random_state=2).fit_transform(y) != first).any()
    np.testing.assert_array_equal(y, Y)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_flips_do_not_follow_data_drawn_from_the_same_seed(generator):
    feature = generator(0).random(4000)
    noisy = NoiseTransition(rate=0.3, random_state=0).fit([0, 1]).transform(np.zeros(4000, int))
    assert abs(np.corrcoef(feature, noisy)[0, 1]) < 0.06


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"kind": "pairs"}, [0, 1], "kind must be"),
        ({"kind": np.eye(2)}, [0, 1], "matrix="),
        ({"rate": 20}, [0, 1], "from 0 to 1"),
        ({"rate": np.nan}, [0, 1], "from 0 to 1"),
        ({"kind": "alphanumeric"}, [1, 10], "digits 0 to 9"),
        ({"matrix": np.eye(3)}, [0, 1], "each of the 2 classes"),
        ({"matrix": [[0.8, 0.3], [0.2, 0.7]]}, [0, 1], "must sum to 1"),
        ({"matrix": [[1.5, -0.5], [0, 1]]}, [0, 1], "negative or NaN"),
        ({"matrix": [[np.nan, 1], [0, 1]]}, [0, 1], "negative or NaN"),
        ({"matrix": pd.DataFrame(np.eye(2))}, ["a", "b"], "index and the columns"),
        ({}, [1, 1], "two classes"),
        ({}, ["a", "b", np.nan], "1 labels are missing"),
        ({}, pd.Series([1, 2, None], dtype="Int64"), "1 labels are missing"),
        ({}, [0.5, 1.5], "continuous"),
        ({}, np.eye(2), "1d array"),
    ],
)
def test_bad_input_is_named(options, y, message):
    with pytest.raises(ValueError, match=message):
        NoiseTransition(**options).fit(y)


def test_transform_needs_a_fit_on_every_class():
    with pytest.raises(NotFittedError):
        NoiseTransition().transform([0, 1])
    with pytest.raises(ValueError, match=r"did not see: \[2\]"):
        NoiseTransition().fit([0, 1]).transform([2])


@pytest.mark.parametrize("routing", [False, True])
def test_a_plain_pipeline_names_the_two_ways(routing):
    with (
        sklearn.config_context(enable_metadata_routing=routing),
        pytest.raises(TypeError, match=r"NoisyLabelClassifier.*imblearn"),
    ):
        make_pipeline(NoiseTransition(), LogisticRegression()).fit(X, Y)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("sampler", [NoiseSampler, NoiseTransition])
def test_both_ways_train_on_noisy_labels_and_score_on_clean_ones(routing, sampler):
    noise, memoriser = NoiseTransition("pair", 0.3, random_state=0), KNeighborsClassifier(1)
    sampled = make_sampler_pipeline(StandardScaler(), sampler(**noise.get_params()), memoriser)
    wrapped = NoisyLabelClassifier(make_pipeline(StandardScaler(), memoriser), noise)
    with sklearn.config_context(enable_metadata_routing=routing):
        scores = [cross_val_score(model, X, Y, error_score="raise") for model in (sampled, wrapped)]
    np.testing.assert_array_equal(*scores)
    # Scoring on noisy labels would give 0.58, and training on clean ones 1.
    assert scores[0].mean() == pytest.approx(0.7, abs=0.05)


class GroupRecorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, groups=None):
        self.classes_, self.groups_ = np.unique(y), groups
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_estimator_through_cross_validation(routing):
    groups = np.arange(len(Y)) % 6
    with sklearn.config_context(enable_metadata_routing=routing):
        inner = GroupRecorder().set_fit_request(groups=True) if routing else GroupRecorder()
        result = cross_validate(
            NoisyLabelClassifier(inner, NoiseTransition()),
            X,
            Y,
            groups=None if routing else groups,
            params={"groups": groups},
            cv=GroupKFold(2),
            return_estimator=True,
            return_indices=True,
        )
    for model, train in zip(result["estimator"], result["indices"]["train"], strict=True):
        np.testing.assert_array_equal(model.estimator_.groups_, groups[train])


def test_the_rate_can_be_searched():
    model = NoisyLabelClassifier(KNeighborsClassifier(1), NoiseTransition(random_state=0))
    search = GridSearchCV(model, {"noise__rate": [0.4, 0.0]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"noise__rate": 0.0}


def test_it_has_the_methods_of_its_estimator():
    model = NoisyLabelClassifier(LinearSVC(), NoiseTransition())
    assert hasattr(model, "decision_function")
    assert not hasattr(model, "predict_proba")


def test_a_rate_in_place_of_the_noise_is_refused():
    with pytest.raises(TypeError, match="must be a NoiseTransition"):
        NoisyLabelClassifier(LinearSVC(), 0.2).fit(X, Y)


@parametrize_with_checks(
    [NoisyLabelClassifier(LogisticRegression(), NoiseTransition(rate=0.02, random_state=0))]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_sampler_corrupts_as_the_transition_does():
    y = np.arange(90) % 3
    X, sampler = y[:, None], NoiseSampler("pair", 0.3, random_state=0)
    same_X, noisy = sampler.fit_resample(X, y)
    assert same_X is X
    assert (noisy == NoiseTransition("pair", 0.3, random_state=0).fit_transform(y)).all()
    assert not hasattr(sampler, "transform")
    with pytest.raises(ValueError, match="inconsistent numbers"):
        sampler.fit_resample(X[1:], y)
