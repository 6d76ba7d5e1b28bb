"""The examples, and the code in the README and the docs."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```(?:\n\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (blocks := BLOCK.findall(page.read_text(encoding="utf-8")))
}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch, request):
    if re.search("sleep|true-scores", request.node.name):
        monkeypatch.setenv("SKEPD_DATA", str(request.getfixturevalue("data_home")))
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def run_example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")


def number_after(label, text):
    return float(re.search(rf"{label}\D*(\d+\.?\d*)", text)[1])


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.filterwarnings("error:The members")
def test_a_pages_code_runs_from_top_to_bottom(page, capsys):
    names = {"__name__": "__main__"}
    for block, shown in PAGES[page]:
        exec(compile(block, page, "exec"), names)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split()


@pytest.mark.parametrize("name", ["demo", "mixed_table", "skorch_cnn"])
def test_epd_beats_plain_training(name, capsys):
    run_example(name)
    printed = capsys.readouterr().out
    assert number_after("EPD", printed) > number_after("plain training", printed) + 0.04
    assert Path("demo.png").exists() == (name == "demo")


def test_texts():
    assert run_example("texts")["issues"].query("is_issue").index.tolist() == [3, 100, 200]


def test_grid_search(capsys):
    assert len(set(run_example("grid_search")["search"].cv_results_["mean_test_score"])) > 1
    assert number_after("clean test labels", capsys.readouterr().out) > 0.85


def test_label_audit(capsys):
    run_example("label_audit")
    start, *_, end = map(int, re.findall(r": (\d+)", capsys.readouterr().out))
    assert end < start / 2


def test_diagnostics():
    assert run_example("diagnostics")["gap"].interval[0] > 0


def test_dask_cluster():
    printed = subprocess.check_output(
        [sys.executable, ROOT / "examples/dask_cluster.py"], text=True
    )
    assert number_after("estimated", printed) == pytest.approx(30, abs=5)
