"""for_deployment() keeps the model's answers, and nothing of its training rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skepd import EPDClassifier
from tests.doubles import small_net


def fitted(blobs, estimator, repeats=1):
    X, given, true = (np.concatenate([each] * repeats) for each in blobs)
    X = pd.DataFrame(X + np.random.normal(0, 0.01, X.shape), columns=["a", "b"])  # noqa: NPY002
    X.index = [f"patient-{at}" for at in range(len(X))]
    names, rows = np.array(["x", "y", "z"]), np.arange(len(X))
    return X, EPDClassifier(estimator, 3, random_state=0).fit(
        X,
        names[given],
        groups=[f"ward-{at % 12}" for at in rows],
        annotators=[f"rater-{at % 5}" for at in rows],
        verified=pd.Series(names[true], X.index)[:40],
    )


@pytest.mark.parametrize("estimator", [LogisticRegression(), small_net(max_epochs=2)])
def test_the_copy_answers_alike_and_names_nobody(blobs, estimator):
    X, model = fitted(blobs, estimator)
    stored = pickle.dumps(model.for_deployment())
    assert not [word for word in (b"patient-", b"ward-", b"rater-", b"skepd._") if word in stored]
    copy, new = pickle.loads(stored), (X[:9] + 0.1, ["x", "y", "z"] * 3)
    assert_array_equal(copy.predict(X), model.predict(X))
    pd.testing.assert_frame_equal(copy.label_issues(*new), model.label_issues(*new))
    for method in copy.label_issues, copy.annotator_report:
        with pytest.raises(ValueError, match="for_deployment"):
            method()
    assert len(model.label_issues()) == len(X)


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        make_pipeline(RandomForestClassifier(2, max_depth=2, max_leaf_nodes=3)),
    ],
)
def test_its_size_does_not_grow_with_the_rows(blobs, estimator):
    small, large = (fitted(blobs, estimator, n)[1].for_deployment() for n in (1, 3))
    assert len(pickle.dumps(large)) < len(pickle.dumps(small)) + 200
    with pytest.raises(NotFittedError):
        EPDClassifier().for_deployment()
