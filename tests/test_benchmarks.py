"""The benchmarks still fit the code, and their tables say when they are older than it."""

import subprocess
from argparse import Namespace
from unittest.mock import patch

import pytest

from benchmarks import ablations, crowds, harness, quick
from benchmarks.__main__ import summary
from benchmarks.harness import RESULTS


@pytest.mark.parametrize("name", quick.BENCHMARKS)
def test_the_quick_sample_finds_saved_cells_with_its_figures(name):
    rows = quick.sample(name, 1, Namespace(results=RESULTS, draw=0))
    assert rows
    assert set(quick.BENCHMARKS[name][2]) <= {key for row in rows for key in row["result"]}


@pytest.mark.parametrize("benchmark", [ablations, crowds])
def test_every_ablation_replaces_a_name_that_exists(benchmark):
    for changes in benchmark.ABLATIONS.values():
        for name, value in changes.items():
            with patch(name, value) as replacement:
                assert replacement is value


PAGE = "<!-- table: t -->\n<!-- end -->\n"
CELLS = harness.grid(method=["ours", "theirs"])


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A repository of its own, with a measured file, another file and a page."""
    for name, value in {"ROOT": "", "DOCS": "docs", "RESULTS": "results"}.items():
        monkeypatch.setattr(harness, name, tmp_path / value)
    monkeypatch.setattr(harness, "OLD_CELLS", {})
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    (tmp_path / "skepd").mkdir()
    (tmp_path / "README.md").write_text(PAGE)
    git(tmp_path, "init")
    commit(tmp_path, "fit.py")
    return tmp_path


def git(folder, *arguments):
    settings = ["user.name=test", "user.email=test@example.org", "commit.gpgsign=false"]
    settings = [word for setting in settings for word in ("-c", setting)]
    return subprocess.check_output(["git", *settings, *arguments], cwd=folder, text=True).strip()


def commit(project, name):
    with (project / "skepd" / name).open("a") as file:
        file.write("changed\n")
    git(project, "add", "skepd")
    git(project, "commit", "--message", name)
    return git(project, "rev-parse", "--short", "HEAD")


def run(project, value, *arguments):
    """The page after a script whose every measurement gives ``value``."""
    parser = harness.option_parser("", measures=["fit.py"], rivals=["theirs"])
    options = parser.parse_args(["--data", ".", "--jobs", "1", *arguments])
    runs = harness.run_cells("t", lambda options, method: {"value": value}, CELLS, options)
    harness.publish_table("t", runs, options)
    return (project / "README.md").read_text()


def test_a_table_says_when_the_code_that_it_measures_has_changed(project):
    first = commit(project, "fit.py")
    assert f"*Measured at commit `{first}`.*" in run(project, 1)
    commit(project, "other.py")
    assert f"*Measured at commit `{first}`.*" in run(project, 2, "--rerun")
    assert not harness.OLD_CELLS
    commit(project, "fit.py")
    page = run(project, 2)
    assert f"`{first}`. The code has changed since.*" in page
    assert "| ours | 1 |" in page
    assert len(harness.OLD_CELLS) == 1


@pytest.mark.parametrize(
    ("source", "is_old"),
    [
        ('def fit():\n    """Other words."""\n\n    return "a"  # why\n', False),
        ('def fit():\n    """Words."""\n    return "b"\n', True),
    ],
)
def test_only_a_change_to_the_code_itself_outdates_a_table(project, source, is_old):
    (project / "skepd" / "fit.py").write_text('def fit():\n    """Words."""\n    return "a"\n')
    commit(project, "fit.py")
    run(project, 1)
    (project / "skepd" / "fit.py").write_text(source)
    commit(project, "fit.py")
    assert ("has changed" in run(project, 2)) == is_old


def test_a_rerun_replaces_old_cells_and_leaves_the_rivals(project):
    run(project, 1)
    second = commit(project, "fit.py")
    assert "| ours | 1 |" in run(project, 2, "--rerun", "--report")
    assert "| ours | 1 |" in run(project, 2, "--rerun", "--only", "file=another")
    page = run(project, 2, "--rerun", "--only", "file=t")
    assert f"| ours | 2 |\n| theirs | 1 |\n\n*Measured at commit `{second}`.*" in page
    assert len((project / "results" / "t.jsonl").read_text().splitlines()) == 2


def test_cells_of_uncommitted_code_or_without_history_count_as_old(project):
    run(project, 1)
    (project / "skepd" / "fit.py").write_text("uncommitted")
    assert "+changes`. The code has changed since." in run(project, 2, "--rerun")
    commit(project, "fit.py")
    assert "has changed" not in run(project, 3, "--rerun")
    (project / ".git").rename(project / "history")
    assert "has changed" in run(project, 4)


def test_a_table_names_only_the_commits_of_its_own_cells(project, capsys):
    run(project, 1)
    second = commit(project, "fit.py")
    options = harness.option_parser("").parse_args(["--data", ".", "--jobs", "1"])
    for name in ("t", "u"):
        runs = harness.run_cells(name, lambda options, method: {}, CELLS, options)
        harness.publish_table(name, runs, options)
    assert capsys.readouterr().out.endswith(f"*Measured at commit `{second}`.*\n")


def test_a_script_cannot_measure_a_path_that_is_gone(project):
    with pytest.raises(SystemExit, match="skepd/renamed"):
        harness.option_parser("", measures=["renamed"])


def test_the_list_of_old_cells_adds_up_their_minutes():
    text = summary([("benchmarks.a", "first", 1.5), ("benchmarks.a", "first", 2.5)])
    assert "benchmarks.a first 2 4.0" in " ".join(text.split())
    assert summary([]).startswith("No saved cell")
