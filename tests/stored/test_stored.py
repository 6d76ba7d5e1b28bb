"""What each release stored still opens, whole. Its folder is never written again."""

import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import clone

from skepd._command import main
from tests.stored import audits, measurements, reviews
from tests.stored.more_pickles import X, make_more, more_outputs
from tests.stored.signatures import broken_calls, describe, public_signatures
from tests.stored.write_release import (
    EXPORTS,
    LABELS,
    NAMES,
    TABLE,
    make_plain,
    outputs,
    read_export,
    write_night,
)

RELEASES = ["0.1.0", "0.2.0", "0.3.0"]
pytestmark = [
    pytest.mark.parametrize("folder", [Path(__file__).parent / r for r in RELEASES], ids=RELEASES),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
]


def load(folder):
    files = set(folder.glob("*.pickle"))
    if folder.name == "0.1.0" and pd.__version__.startswith("2."):
        files.remove(folder / "leakage.pickle")  # its table is in a form that only pandas 3 reads
    return {file.stem: pickle.loads(file.read_bytes()) for file in files}


def assert_same(found, stored):
    for name, expected in stored.items():
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(found[name], expected, atol=1e-5, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], expected, err_msg=name)


def test_pickles_give_the_stored_outputs(folder, tmp_path):
    if "leakage" not in (stored := load(folder)):
        pytest.skip("pandas 2 cannot open a table that pandas 3 pickled")
    found = outputs(stored, write_night(tmp_path)) | more_outputs(stored)
    assert_same(found, {**np.load(folder / "outputs.npz"), **np.load(folder / "more-outputs.npz")})
    assert clone(stored["epd"]).fit(TABLE, LABELS).score(TABLE, LABELS) == 1
    assert len(stored["voted-out"].estimator_.classes_) < len(stored["voted-out"].classes_)
    assert "random forest" in repr(stored["leakage"])


@pytest.mark.parametrize(
    ("name", "parameter", "default"),
    [("epd", "engine", "auto"), ("noise", "matrix", None), ("windowizer", "flatten", False)],
)
def test_a_pickle_from_before_a_parameter_gets_its_default(folder, name, parameter, default):
    older = load(folder)[name]
    delattr(older, parameter)
    opened = pickle.loads(pickle.dumps(older))
    assert clone(opened).get_params()[parameter] == default
    assert repr(opened) == repr(load(folder)[name])
    if name == "epd":
        stored = np.load(folder / "outputs.npz")["predict"]
        np.testing.assert_array_equal(opened.predict(TABLE), stored)


def test_a_stored_model_judges_new_rows(folder):
    epd = load(folder)["epd"]
    wrong = np.where(LABELS[:2] == epd.classes_[0], epd.classes_[1], epd.classes_[0])
    of_right, of_wrong = (epd.label_issues(TABLE[:2], y).label_quality for y in (LABELS[:2], wrong))
    assert (of_wrong < of_right).all()


def test_a_stored_model_keeps_its_noise_model_and_has_the_newer_columns(folder):
    stored = load(folder)
    for name in ("epd", "pipeline", "net", "voted-out"):
        model = stored[name]
        issues = model.label_issues()
        assert model.noise_model == ("random" if folder.name < "0.3.0" else "any")
        assert (issues.alternative_label != issues.given_label).all()
        is_changed = issues.corrected_label != issues.given_label
        trained_on = model.classes_[model.targets_.argmax(axis=1)]
        assert (issues.corrected_label == trained_on)[is_changed].all()
        assert ("noise_rate_interval" in issues.attrs) == (folder.name != "0.1.0")
        assert pickle.loads(pickle.dumps(model)).label_issues().equals(issues)
    typos = stored["voted-out"].label_issues(X[:2], ["arousal", "arousal"])
    assert (typos.label_quality == 0.5).all()
    assert ("unjudged_classes" in stored["voted-out"].caveats_) == (folder.name != "0.1.0")


def test_every_call_that_the_release_took_still_binds(folder):
    now = public_signatures()
    for name, old in json.loads((folder / "signatures.json").read_text()).items():
        assert name in now
        assert not broken_calls(old, now[name]), name


@pytest.mark.parametrize(
    "new",
    [
        lambda b, a=1: 0,
        lambda a, b=2: 0,
        lambda a, *, b=1: 0,
        lambda a, c=0, b=1: 0,
        lambda a, b=1, *, c: 0,
        lambda a: 0,
    ],
)
def test_a_changed_signature_is_noticed(folder, new):
    old = describe(lambda a, b=1: 0)
    assert broken_calls(old, describe(new))
    assert not broken_calls(old, describe(lambda a, b=1, c=0, *, d=0: 0))


def test_a_model_that_lacks_a_later_parameter_still_predicts(folder):
    epd = pickle.loads((folder / "epd.pickle").read_bytes())
    del epd.estimator_.tol
    np.testing.assert_array_equal(epd.predict(TABLE), np.load(folder / "outputs.npz")["predict"])


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    made = make_plain(write_night(tmp_path_factory.mktemp("night")))
    made |= make_more() | reviews.make_models()
    return made | {f"new {name}": each for name, each in measurements.make_models().items()}


def test_todays_pickles_name_no_private_module(folder, fresh):
    assert fresh.keys() >= {file.stem for file in folder.glob("*.pickle")}
    for name, each in fresh.items():
        assert not re.search(rb"skepd[.\w]*\._", pickle.dumps(each)), name


@pytest.mark.parametrize("kind", EXPORTS)
def test_exported_annotations_read_back(folder, kind, tmp_path):
    assert read_export(kind, folder, write_night(tmp_path)).tolist() == NAMES.tolist()


def test_reviewed_models_and_answered_files_read_back(folder, tmp_path):
    if folder.name == "0.1.0":
        pytest.skip("that release had no reviews")
    models = pickle.loads((folder / "reviews" / "models.pickle").read_bytes())
    assert_same(reviews.outputs(models), np.load(folder / "reviews" / "outputs.npz"))
    issues, windows = models["single"].label_issues(), reviews.night_windows(write_night(tmp_path))
    sheets, exports = reviews.read_answers(folder / "reviews", issues, windows)
    for answers in sheets.values():
        assert answers.count() == 5
        assert answers.dropna().tolist() == reviews.true_class(answers.dropna().index)
    assert exports == [[None, "apnea", None], [None] * 3, [None] * 3]


def test_regressors_and_deployed_models_give_the_stored_outputs(folder):
    if folder.name < "0.3.0":
        pytest.skip("that release had neither")
    models = pickle.loads((folder / "measurements" / "models.pickle").read_bytes())
    assert_same(measurements.outputs(models), np.load(folder / "measurements" / "outputs.npz"))


def test_an_audit_folder_keeps_its_answers_and_takes_more(folder, tmp_path, monkeypatch):
    if folder.name == "0.1.0":
        pytest.skip("that release had no command")
    monkeypatch.chdir(shutil.copytree(folder / "command", tmp_path / "command"))
    assert main([*audits.AUDIT, "--verified", "second.csv"]) == 0
    answered = pd.concat(map(audits.read, ["first.csv", "second.csv"]))["id"]
    corrected = audits.read("out/corrected.csv").set_index("id")["label"]
    assert corrected[answered].equals(audits.TRUE[answered].astype(corrected.dtype))
    assert audits.read("out/labels.csv")["is_verified"].eq("True").sum() == len(answered) == 40


def test_an_audit_folders_model_gives_the_stored_predictions(folder, tmp_path):
    if folder.name < "0.3.0":
        pytest.skip("that release saved no model")
    out, data, stored = (folder / "command" / n for n in ("out", "data.csv", "predictions.csv"))
    assert main(["predict", str(out), str(data), "--out", str(tmp_path / "new.csv")]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "new.csv"), pd.read_csv(stored), atol=1e-4)
