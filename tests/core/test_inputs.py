"""Every kind of X and y gives what the plain arrays give."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from skorch.helper import SliceDict
from xgboost import XGBClassifier

from skepd import EPDClassifier
from tests.doubles import Dense, Spy, numbered, small_net


def memory_map(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


TABLES = {
    "float64": lambda X, _: X.astype(np.float64),
    "list": lambda X, _: X.tolist(),
    "pandas": lambda X, _: pd.DataFrame(X, index=np.arange(len(X))[::-1] // 2, columns=["a", "b"]),
    "polars": lambda X, _: pl.DataFrame(X),
    "csr_array": lambda X, _: sparse.csr_array(X),
    "coo": lambda X, _: sparse.coo_matrix(X),
    "tensor": lambda X, _: torch.tensor(X),
    "read-only memory map": memory_map,
}
NET_INPUTS = {
    "rank 4, float16": lambda X, _: X.astype(np.float16)[:, None, :, None],
    "dict": lambda X, _: {"input": X},
    "SliceDict": lambda X, _: SliceDict(input=X),
    "Dataset": lambda X, _: torch.utils.data.TensorDataset(torch.tensor(X), torch.zeros(len(X))),
}
LABELS = {
    "strings": lambda y: np.array(["a", "b", "c"])[y],
    "list of strings": lambda y: np.array(["a", "b", "c"])[y].tolist(),
    "integers": lambda y: np.array([-5, 7, 10**12])[y],
    "int8": lambda y: y.astype(np.int8),
    "whole floats": lambda y: y + 1.0,
    "categorical": lambda y: pd.Series(pd.Categorical.from_codes(y, ["z", "y", "x", "unused"])),
    "nullable": lambda y: pd.Series(y, dtype="Int64"),
    "polars": lambda y: pl.Series(y.astype(str)),
    "booleans": lambda y: y > 0,
}


def test_tables(blobs, tmp_path):
    X, given, _ = blobs
    model = EPDClassifier(LogisticRegression(), 3, random_state=0)
    expected = model.fit(X, given).predict_proba(X)
    for kind, convert in TABLES.items():
        converted = convert(X, tmp_path)
        found = model.fit(converted, given).predict_proba(converted)
        assert_allclose(found, expected, atol=5e-3, err_msg=kind)
        assert model.n_features_in_ == 2


@pytest.mark.parametrize("kind", [*TABLES, *NET_INPUTS])
def test_net_inputs(blobs, tmp_path, kind):
    X, given, true = blobs
    converted = (TABLES | NET_INPUTS)[kind](X, tmp_path)
    net = small_net(SparseDense if sparse.issparse(converted) else Dense, max_epochs=3)
    model = EPDClassifier(net, 3, random_state=0).fit(converted, given)
    assert np.mean(model.predict(converted) == true) > 0.95


class SparseDense(Dense):
    def forward(self, X):
        return super().forward(X.to_dense())


def test_a_dataset_brings_its_own_labels(blobs):
    X, given, _ = blobs
    dataset = torch.utils.data.TensorDataset(torch.tensor(X), torch.tensor(given))
    model = EPDClassifier(small_net(), 3, random_state=0).fit(dataset, None)
    assert_array_equal(model.label_issues().given_label, given)


def test_arrays_of_any_rank_reach_a_pipeline(blobs):
    X, given, true = blobs
    flatten = FunctionTransformer(lambda X: X.reshape(len(X), -1))
    model = EPDClassifier(make_pipeline(flatten, LogisticRegression()), 3)
    assert model.fit(X[:, :, None], given).score(X[:, :, None], true) > 0.95


CLASSIFIERS = {
    "logistic": LogisticRegression(),
    "xgboost": XGBClassifier(n_estimators=3, max_depth=2),
    "net": small_net(max_epochs=3),
}


# Labels are encoded before any learner sees them, so the others meet one y of each dtype's kind.
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *(("logistic", kind) for kind in LABELS),
        *product(["xgboost", "net"], ["strings", "integers", "whole floats", "booleans"]),
    ],
)
def test_labels(blobs, name, kind):
    X, _, true = blobs
    y = LABELS[kind](true)
    model = EPDClassifier(CLASSIFIERS[name], 3, random_state=0).fit(X, y)
    assert model.classes_.tolist() == sorted(set(np.asarray(y).tolist()))
    assert model.score(X, y) > 0.95
    assert model.label_issues().given_label.tolist() == np.asarray(y).tolist()


def test_issues_carry_the_index_of_x_or_else_of_y(blobs):
    X, given, _ = blobs
    index = pd.Index([f"row {n}" for n in range(len(X))])
    model = EPDClassifier(LogisticRegression(), 3)
    assert model.fit(pd.DataFrame(X, index), given).label_issues().index.equals(index)
    make_pipeline(StandardScaler(), model).fit(X, pd.Series(given, index))
    assert model.label_issues().index.equals(index)


def test_fit_parameters_with_a_value_per_row_are_sliced():
    y = np.arange(30) % 2
    EPDClassifier(Spy(), 3).fit(numbered(y), y, extra=10 * np.arange(30))
    for fit in Spy.log:
        assert_array_equal(fit["extra"], 10 * fit["rows"])
