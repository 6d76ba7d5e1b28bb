import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer

from skepd.diagnostics import _subset, representative_subset

# Twelve styles of very unequal frequency, six in each class.
STYLES = np.repeat(np.arange(12), [5, 5, 5, 5, 20, 60] * 2)
X = np.random.default_rng(0).normal(100 * STYLES[:, None], size=(200, 2))
Y = STYLES // 6


@pytest.mark.parametrize(
    "convert",
    [np.asarray, pd.DataFrame, sparse.coo_array, lambda X: np.tile(X[:, None], (1, 40, 1))],
)
def test_every_style_gets_a_row(convert):
    chosen = representative_subset(convert(X), Y, 0.06, random_state=0)
    assert STYLES[chosen].tolist() == list(range(12))


def test_the_row_nearest_the_centre_is_taken():
    chosen = representative_subset([[0], [4], [5], [9], [7], [1]], [0, 0, 0, 1, 1, 1], 1 / 3)
    assert chosen.tolist() == [1, 4]


def test_further_rows_lie_on_their_own_side_of_the_border():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(10_000, 2))
    y = (X[:, 0] > 0).astype(int)
    chosen = representative_subset(X, y, 0.03, random_state=0)
    assert np.mean(np.abs(X[chosen, 0]) < 0.25) > 0.75
    assert np.abs(X[chosen, 0]).max() > 0.8


def test_distances_can_be_taken_on_a_models_features():
    noisy = np.column_stack([X, np.random.default_rng(0).normal(scale=1e5, size=200)])
    first_columns = FunctionTransformer(lambda X: X[:, :2]).fit(noisy)
    assert len(set(STYLES[representative_subset(noisy, Y, 0.06, random_state=0)])) < 12
    assert len(set(STYLES[representative_subset(noisy, Y, 0.06, estimator=first_columns)])) == 12


def test_it_trains_better_than_random_subsets_of_real_digits():
    X, y = load_digits(return_X_y=True)

    def accuracy(rows):
        return KNeighborsClassifier(1).fit(X[rows], y[rows]).score(X[1200:], y[1200:])

    rng = np.random.default_rng(0)
    at_random = [accuracy(rng.choice(1200, 60, replace=False)) for _ in range(10)]
    assert accuracy(representative_subset(X[:1200], y[:1200], 0.05, random_state=0)) > max(
        at_random
    )


@settings(max_examples=20)
@given(st.lists(st.integers(1, 40), min_size=2, max_size=4), st.floats(0, 1), st.integers(1, 9))
def test_the_size_is_exact_with_duplicates_rare_classes_and_blocks(counts, position, n_distinct):
    y = np.repeat(np.arange(len(counts)), counts)
    size = len(counts) + round(position * (len(y) - len(counts)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_subset, "_MAX_BLOCK_ROWS", 12)
        patch.setattr(_subset, "_N_TYPICAL", 3)
        X = np.arange(len(y))[:, None] % n_distinct
        chosen = representative_subset(X, y, size / len(y), random_state=0)
    assert len(np.unique(chosen)) == len(chosen) == size
    taken = np.bincount(y[chosen], minlength=len(counts))
    assert taken.min() >= 1
    assert np.abs(taken - np.array(counts) * size / len(y)).max() < len(counts)


@pytest.mark.parametrize(
    ("X", "fraction", "message"),
    [(X, 5, "0.2 for 20%"), (X, 0.005, "cannot hold"), (X * np.nan, 0.5, "NaN"), (X[1:], 1, "199")],
)
def test_bad_input_is_named(X, fraction, message):
    with pytest.raises(ValueError, match=message):
        representative_subset(X, Y, fraction)
