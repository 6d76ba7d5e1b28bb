"""The cheap judges beside the members: what they see, and when they step aside."""

import numpy as np
import pandas as pd
import pyarrow
import pytest
from catboost import CatBoostClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_circles
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skepd import NoiseTransition, audit_labels
from skepd._neighbors._search import smallest

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.filterwarnings("ignore::skepd.exceptions.SkepdWarning"),
]
X, TRUE = make_circles(600, noise=0.05, factor=0.4, random_state=0)
GIVEN = NoiseTransition("symmetric", 0.1, random_state=0).fit_transform(TRUE)


def audit(base, X, y=GIVEN, **options):
    return audit_labels(base, X, y, random_state=0, **options)


def is_at_chance(issues):
    return "chance_level" in issues.attrs["caveats"]


def test_it_finds_the_errors_that_the_base_estimator_cannot():
    assert np.mean(audit(LogisticRegression(), X).is_issue == (GIVEN != TRUE)) > 0.98


@pytest.mark.parametrize(
    "kind",
    [sparse.csr_array, pd.DataFrame, np.ndarray.tolist, lambda X: pd.DataFrame(X, dtype="Float64")],
)
def test_the_type_that_holds_the_numbers_does_not_matter(kind):
    expected = audit(DummyClassifier(), X).label_quality
    assert_allclose(audit(DummyClassifier(), kind(X)).label_quality, expected, atol=0.01)


def test_gaps_and_constant_columns_do_not_stop_it():
    odd = np.c_[X, np.full((600, 2), [1, np.nan])]
    odd[::50, 0], odd[1::50, 1:3] = np.nan, np.inf
    before = odd.copy()
    assert np.mean(audit(DummyClassifier(), odd).is_issue == (GIVEN != TRUE)) > 0.95
    assert_array_equal(odd, before)


@pytest.mark.parametrize("is_searched", [False, True])
def test_it_does_not_see_a_column_that_the_pipeline_drops(is_searched):
    base = make_pipeline(make_column_transformer(("passthrough", [0])), LogisticRegression())
    base = GridSearchCV(base, {"logisticregression__C": [1]}, cv=2) if is_searched else base
    noise = np.random.default_rng(0).normal(size=600)
    assert is_at_chance(audit(base, np.c_[noise, GIVEN]))


def test_it_does_not_see_a_column_that_catboost_ignores():
    base = CatBoostClassifier(20, ignored_features=[2], verbose=False)
    issues = audit(base, np.c_[X, GIVEN], noise_model="random")
    assert issues.is_issue[GIVEN != TRUE].mean() > 0.9


def test_an_arrow_table_still_fits():
    table = pyarrow.table({"x": X[:, 0], "y": X[:, 1]})
    assert audit(KNeighborsClassifier(15), table).is_issue[GIVEN != TRUE].mean() > 0.9


def test_it_sees_what_the_pipeline_makes_of_other_inputs():
    base = make_pipeline(FunctionTransformer(np.squeeze), make_pipeline(DummyClassifier()))
    assert audit(base, X[:, :, None]).equals(audit(DummyClassifier(), X))


def test_a_step_that_learns_from_the_labels_does_not_leak_them():
    noise = np.random.default_rng(0).normal(size=(100, 3000))
    assert is_at_chance(
        audit(make_pipeline(SelectKBest(k=20), DummyClassifier()), noise, GIVEN[:100])
    )


def test_it_holds_groups_out_together():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(60), 10)
    rows = rng.normal(size=(60, 5))[patients] + rng.normal(0, 0.01, (600, 5))
    assert is_at_chance(audit(DummyClassifier(), rows, patients % 2, groups=patients))


def test_it_steps_aside_for_other_inputs_and_for_the_papers_rules(tmp_path):
    assert is_at_chance(audit(DummyClassifier(), X[:, :, None]))
    assert is_at_chance(
        audit(DummyClassifier(), pd.DataFrame(X, columns=["x", "y"]).assign(note="a"))
    )
    assert is_at_chance(audit(DummyClassifier(), X, targets="votes"))
    assert is_at_chance(audit(DummyClassifier(), X, targets="votes", memory=tmp_path))


def test_ties_between_neighbours_go_by_their_order_on_every_processor():
    distances = np.random.default_rng(0).integers(30, size=(20, 600)).astype(np.float32)
    expected = distances.argsort(axis=1, kind="stable")[:, :50]
    np.testing.assert_array_equal(smallest(distances, 50), expected)
