"""What each release stored still opens, whole. Its folder is never written again."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn
from packaging.version import Version
from sklearn import clone

from tests.stored.write_release import (
    EXPORTS,
    LABELS,
    NAMES,
    TABLE,
    outputs,
    read_export,
    write_night,
)

RELEASES = ["0.1.0"]
pytestmark = [
    pytest.mark.parametrize("folder", [Path(__file__).parent / r for r in RELEASES], ids=RELEASES),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
]


@pytest.mark.skipif(
    Version(sklearn.__version__) < Version("1.9"),
    reason="scikit-learn cannot run the models that a later version of it pickled",
)
def test_pickles_give_the_stored_outputs(folder, tmp_path):
    stored = {file.stem: pickle.loads(file.read_bytes()) for file in folder.glob("*.pickle")}
    found = outputs(stored, write_night(tmp_path))
    for name, expected in np.load(folder / "outputs.npz").items():
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(found[name], expected, atol=1e-5, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], expected, err_msg=name)
    assert clone(stored["epd"]).fit(TABLE, LABELS).score(TABLE, LABELS) == 1


def test_a_model_that_lacks_a_later_parameter_still_predicts(folder):
    epd = pickle.loads((folder / "epd.pickle").read_bytes())
    del epd.estimator_.tol
    np.testing.assert_array_equal(epd.predict(TABLE), np.load(folder / "outputs.npz")["predict"])


def test_pickles_name_no_private_module(folder):
    for file in folder.glob("*.pickle"):
        assert b"skepd._" not in file.read_bytes()
        assert b"skepd.ecg._" not in file.read_bytes()


@pytest.mark.parametrize("kind", EXPORTS)
def test_exported_annotations_read_back(folder, kind, tmp_path):
    assert read_export(kind, folder, write_night(tmp_path)).tolist() == NAMES.tolist()
