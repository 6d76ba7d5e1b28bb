"""A fit leaves the process as it found it, and trusts a cache only as far as it can check it."""

import functools
import importlib
import multiprocessing
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import wfdb
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from skepd import EPDClassifier, audit_labels
from skepd._ensemble import _fingerprint
from skepd._ensemble._fingerprint import fingerprint, installed_code
from skepd._learners._pipeline import PipelineLearner
from skepd.ecg import ECGWindowizer

pytestmark = pytest.mark.filterwarnings("ignore::skepd.exceptions.SkepdWarning")


def test_overlapping_fits_leave_the_filters_and_other_threads_warnings_alone(blobs):
    has_begun, may_end = ([threading.Event(), threading.Event()] for _ in range(2))

    class Waiting(GaussianNB):
        def fit(self, X, y, sample_weight=None, number=0):
            has_begun[number].set()
            assert may_end[number].wait(60)
            if len(X) < 200:
                warnings.warn("a member", ConvergenceWarning, stacklevel=1)
            return super().fit(X, y, sample_weight)

    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        before, fits = list(warnings.filters), []
        with ThreadPoolExecutor(2) as pool:
            for number in range(2):
                fits.append(pool.submit(EPDClassifier(Waiting(), 3).fit, *blobs[:2], number=number))
                assert has_begun[number].wait(60)
            try:
                with pytest.raises(ConvergenceWarning):
                    warnings.warn("the user's own", ConvergenceWarning, stacklevel=1)
            finally:
                for number in range(2):
                    may_end[number].set()
                    fits[number].exception()
        assert [fit.exception() for fit in fits] == [None, None]
        assert warnings.filters == before


def test_no_thread_is_started_and_no_start_method_is_fixed(blobs, monkeypatch):
    from tqdm import std

    monkeypatch.setattr(std, "TMonitor", None)
    monkeypatch.setattr(std.tqdm, "monitor", None)
    monkeypatch.setattr(std, "TqdmDefaultWriteLock", None)
    monkeypatch.delattr(std.tqdm, "_lock", raising=False)
    before = threading.active_count(), multiprocessing.get_start_method(allow_none=True)
    with warnings.catch_warnings(action="error", category=std.TqdmMonitorWarning):
        audit_labels(GaussianNB(), *blobs[:2], n_members=3)
    assert threading.active_count() <= before[0]
    assert multiprocessing.get_start_method(allow_none=True) == before[1]


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
def test_joblibs_other_backends(blobs, backend):
    options = {"n_members": 3, "random_state": 0}
    with joblib.parallel_config(backend=backend):
        issues = audit_labels(GaussianNB(), *blobs[:2], n_jobs=2, **options)
    assert issues.equals(audit_labels(GaussianNB(), *blobs[:2], **options))


def test_an_estimators_own_jobs_give_way_to_other_members_only(blobs, monkeypatch):
    seen = []

    class Forest(RandomForestClassifier):
        def fit(self, X, y, sample_weight=None):
            seen.append(self.n_jobs)
            return super().fit(X, y, sample_weight)

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)
    model = EPDClassifier(Forest(2, n_jobs=3), 3, targets="filter")
    model.fit(*blobs[:2])
    with joblib.parallel_config(backend="threading"):
        model.set_params(n_jobs=2).fit(*blobs[:2])
    assert seen == [3, 3, 3, 3, 2, 2, 2, 3]


@pytest.mark.parametrize(
    ("name", "place"), [("output.pkl", 0.5), ("output.pkl", 0), ("func_code.py", 0.5)]
)
def test_a_damaged_cache_is_recomputed_and_mended(blobs, tmp_path, monkeypatch, name, place):
    options = {"n_members": 3, "memory": tmp_path, "random_state": 0}
    expected = audit_labels(GaussianNB(), *blobs[:2], **options)
    for file in tmp_path.rglob(name):
        with file.open("r+b") as stream:
            stream.seek(int(place * file.stat().st_size))
            stream.write(b"\xff" * 8)
    joblib.memory._FUNCTION_HASHES.clear()  # as in a new process
    assert audit_labels(GaussianNB(), *blobs[:2], **options).equals(expected)
    monkeypatch.setattr(GaussianNB, "predict_proba", None)
    assert audit_labels(GaussianNB(), *blobs[:2], **options).equals(expected)


def test_another_commit_of_skepd_has_another_key(tmp_path, monkeypatch):
    monkeypatch.setattr(_fingerprint, "__file__", tmp_path / "_ensemble" / "_fingerprint.py")
    keys = []
    for source in ("a = 1", "a = 1", "a = 2"):
        (tmp_path / "module.py").write_text(source)
        keys.append(installed_code.__wrapped__())
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    "source",
    [
        "@functools.cache\ndef width(): return %d\ndef Net(): return width()",
        "@functools.singledispatch\ndef width(x): return %d\ndef Net(): return width(0)",
        "@functools.wraps(np.mean)\ndef Net(): return %d",
        "class Net:\n @functools.cached_property\n def width(self): return %d",
        "class Net:\n @functools.lru_cache\n def width(self): return %d",
        "def Net(): return Net.width\nNet.width = %d",
        "config = threading.Event()\nconfig.width = %d\ndef Net(): return config.width",
        "class Scaled:\n __call__ = None\nNet = functools.wraps(np.mean)(Scaled())\nNet.by = %d",
        "WIDTH = %d\ndef Net():\n class Sizes: width = WIDTH",
        "class A: pass\nclass B: width = %d\nNet = {A: 'a', B: 'b'}",
        "Net = dict.fromkeys(sorted([0, 1], reverse=%d > 4))",
        "import multiprocessing\nlock = multiprocessing.Lock()\ndef Net(): return lock, %d",
        "def width(): return %d\nSTEPS = {width, len}\ndef Net(): return STEPS",
        "def Net(): return STEPS, %d\nSTEPS = frozenset([Net, np.mean])",
        "from collections import *\ndef f(): return %d\nNet = OrderedDict({f: 1, len: 2})",
        "Net = functools.wraps(np.round)(functools.partial(np.round, decimals=%d))",
        "Net = np.ma.masked_equal([4, 5], %d)",
        "(folder / 'own_helper.py').write_text('WIDTH = %d')\ndef Net(): import own_helper",
    ],
)
def test_an_edit_behind_a_decorator_or_an_import_has_another_key(source, tmp_path, monkeypatch):
    (tmp_path / "own_helper.py").touch()
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])

    def key(width):
        modules = {"functools": functools, "np": np, "threading": threading}
        cell = {"__name__": "__main__", "folder": tmp_path, **modules}
        exec(source % width, cell)
        return fingerprint(cell["Net"])

    assert key(4) == key(4) != key(5)


def test_a_restart_of_python_keeps_the_key(tmp_path, monkeypatch):
    (tmp_path / "own_net.py").write_text(
        "def first(): pass\ndef second(): pass\nSTEPS = {first, second, *'abcdef'}\n"
        "class Net:\n def f(self, x): return STEPS, x in {'one', 'two', 'three'}"
    )
    script = (
        f"import runpy, own_net; fingerprint = runpy.run_path({_fingerprint.__file__!r})"
        "['fingerprint']; print(fingerprint(own_net.Net()))"
    )
    monkeypatch.syspath_prepend(tmp_path)
    key = fingerprint(importlib.import_module("own_net").Net())
    del sys.modules["own_net"]
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.strip() == key


def test_a_reloaded_module_of_the_users_has_another_key(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    keys = []
    for comment, width in [("", 4), ("# moved down\n", 4), ("", 5)]:
        source = f"{comment}def width(): return {width}\nclass Net:\n def f(self): return width()"
        (tmp_path / "own_net.py").write_text(source)
        keys.append(fingerprint(importlib.import_module("own_net").Net))
        del sys.modules["own_net"]
    assert keys[0] == keys[1] != keys[2]


def test_a_recording_that_changed_is_not_recalled(tmp_path, monkeypatch):
    def record(seed):
        flow = np.random.default_rng(seed).normal(size=(120, 1))
        wfdb.wrsamp("night", 1, ["mV"], ["Flow"], flow, fmt=["16"], write_dir=tmp_path)

    def audit(**options):
        base, y = make_pipeline(windowizer, GaussianNB()), np.arange(60) % 2
        model = EPDClassifier(base, 3, random_state=0, **options).fit(windows, y)
        return model.held_out_proba_

    record(0)
    windowizer = ECGWindowizer(["Flow"], 2, flatten=True)
    windows = windowizer.list_windows(tmp_path, min_valid=0)
    before = audit(memory=tmp_path)
    record(1)
    after = audit()
    assert not np.array_equal(before, after)
    assert np.array_equal(audit(memory=tmp_path), after)
    (tmp_path / "notes.txt").touch()
    monkeypatch.setattr(PipelineLearner, "train_member", None)
    assert np.array_equal(audit(memory=tmp_path), after)


def test_data_that_cannot_be_hashed_is_not_passed_over():
    with pytest.raises(TypeError, match="pickle"):
        fingerprint({"X": threading.Lock()})
