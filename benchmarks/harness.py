"""What every benchmark shares: its options, cells that resume, and publishing to the docs."""

import argparse
import ast
import json
import os
import re
import subprocess
import textwrap
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks" / "results"
DOCS = ROOT / "docs"


def _all_but(package: str, *names: str) -> list[str]:
    parts = (part.name for part in (ROOT / "skepd" / package).iterdir())
    return [f"{package}/{part}" for part in parts if part not in (*names, "__pycache__")]


# The parts of skepd/ that a classifier's fit and its simulated noise run through.
FIT = (
    *("_audit.py", "_audit_labels.py", "_classifier.py", "_settings.py", "noise.py", "_data"),
    *("_ensemble", "_learners", "_neighbors", "_sampling", "_training"),
    *_all_but("_inference", "_annotator_report.py"),
)
ANNOTATORS = (*FIT, "_inference")
COMMAND = (*ANNOTATORS, "_command", "_tables", "metrics", "review")
# From recordings to windows and nights. No script sends files to a scorer.
ECG = _all_but("ecg", "_answers.py", "_export.py")

Cell = dict[str, Any]
Row = dict[str, Any]  # a saved cell, with its result, its seconds and its commit

# The seconds of each old cell that this process has met, by its results file and the cell.
OLD_CELLS: dict[tuple[str, str], float] = {}


@dataclass
class Provenance:
    """What a script measures, and at which commits the cells of its next table were measured."""

    paths: list[str]
    rivals: Collection[str]
    commits: set[str] = field(default_factory=set)
    is_published: bool = False

    def own(self, name: str, rows: list[Row]) -> list[Row]:
        """The rows that depend on skepd."""
        if name in self.rivals:
            return []
        return [row for row in rows if row["cell"].get("method") not in self.rivals]

    def is_old(self, commit: str) -> bool:
        changed = _git("diff", "--name-only", "--no-renames", commit, "--", *self.paths)
        # git fails if it does not know the commit, or has no history.
        if changed.returncode != 0:
            return True
        return not all(_has_the_same_code(name, commit) for name in changed.stdout.splitlines())

    def old(self, name: str, rows: list[Row]) -> list[Row]:
        own = self.own(name, rows)
        commits = set(filter(self.is_old, {row["commit"] for row in own}))
        return [row for row in own if row["commit"] in commits]

    def current_commit(self) -> str:
        """Marked if the code differs from it, which makes it one that git does not know."""
        commit = _git("rev-parse", "--short", "HEAD").stdout.strip() or "unknown"
        is_changed = bool(_git("status", "--porcelain", "--", *self.paths).stdout)
        return commit + "+changes" * is_changed

    def add(self, name: str, rows: list[Row]) -> None:
        if self.is_published:
            self.commits, self.is_published = set(), False
        self.commits |= {row["commit"] for row in self.own(name, rows)}

    def note(self) -> str:
        self.is_published = True
        if not self.commits:
            return ""
        commits = ", ".join(f"`{commit}`" for commit in sorted(self.commits))
        warning = " The code has changed since." * any(map(self.is_old, self.commits))
        return f"\n\n*Measured at commit{'s' * (len(self.commits) > 1)} {commits}.{warning}*"


def _git(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8")


def _has_the_same_code(name: str, commit: str) -> bool:
    path, earlier = ROOT / name, _git("show", f"{commit}:{name}")
    if path.suffix != ".py" or not path.exists() or earlier.returncode != 0:
        return False
    return _code(earlier.stdout) == _code(path.read_text(encoding="utf-8"))


def _code(source: str) -> str:
    """Without comments, layout and the text of docstrings, which change no result."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.dump(tree)


def option_parser(
    description: str | None,
    seeds: int = 3,
    *,
    caches: bool = False,
    measures: Iterable[str] = (".",),
    rivals: Collection[str] = (),
) -> argparse.ArgumentParser:
    """``measures`` names the files and folders in skepd/ whose change makes the saved cells old.

    ``rivals`` names the results files, and the values of ``method``, that do not depend on skepd.
    """
    paths = [f"skepd/{part}" for part in measures]
    if gone := [path for path in paths if not (ROOT / path).exists()]:
        raise SystemExit(f"The script measures {', '.join(gone)}, which does not exist.")
    parser = argparse.ArgumentParser(description=description)
    parser.set_defaults(provenance=Provenance(paths, rivals))
    add = parser.add_argument
    add("--data", type=Path, default=os.environ.get("SKEPD_DATA"), help="default: SKEPD_DATA")
    add("--seeds", type=int, default=seeds, help="run seeds 0 to SEEDS - 1")
    add("--jobs", type=int, default=2, help="cores to use")
    add("--paper", action="store_true", help="the paper's full protocol; prints, publishes nothing")
    add("--report", action="store_true", help="run nothing; print all tables, and rebuild the docs")
    add("--rerun", action="store_true", help="also measure the cells that are older than the code")
    add("--results", type=Path, default=RESULTS, help="folder of saved cells")
    add(
        "--only",
        nargs="+",
        default=[],
        metavar="AXIS=VALUE",
        help="run just the matching cells; file=NAME matches those of one results file",
    )
    if caches:
        add("--cache", help="a folder, in which fits that have the same members share them")
    return parser


def grid(**axes: Iterable[Any]) -> list[Cell]:
    """Every combination of the axes, the last one varying fastest."""
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def run_cells(
    name: str,
    measure: Callable[..., dict[str, Any]],
    cells: list[Cell],
    options: argparse.Namespace,
    *,
    parallel: bool = True,
) -> pd.DataFrame:
    """Call ``measure(options, **cell)`` for each cell not saved yet; return a row per saved cell.

    With ``parallel``, cells run side by side on a core each. Turn it off where a cell is timed or
    spreads over the cores itself.
    """
    path = options.results / f"{name}{'-paper' if options.paper else ''}.jsonl"
    provenance, saved = options.provenance, _rows_of(cells, path)
    old = provenance.old(name, saved) if options.rerun else []
    done = {_key(row["cell"]) for row in saved} - {_key(row["cell"]) for row in old}
    missing = [] if options.report else [cell for cell in cells if _key(cell) not in done]
    for axis, _, value in (choice.partition("=") for choice in options.only):
        missing = [cell for cell in missing if str(({"file": name} | cell).get(axis)) == value]
    if missing:
        _measure_and_save(path, measure, missing, options, parallel)
    rows = _rows_of(cells, path)
    provenance.add(name, rows)
    for row in provenance.old(name, rows):
        OLD_CELLS[name, _key(row["cell"])] = row["seconds"]
    return pd.DataFrame(row["cell"] | row["result"] for row in rows)


def _measure_and_save(
    path: Path,
    measure: Callable[..., dict[str, Any]],
    cells: list[Cell],
    options: argparse.Namespace,
    parallel: bool,
) -> None:
    if options.data is None:
        raise SystemExit("Name the data folder with --data or SKEPD_DATA.")
    path.parent.mkdir(parents=True, exist_ok=True)
    pool = Parallel(options.jobs if parallel else 1, return_as="generator_unordered", batch_size=1)
    commit = options.provenance.current_commit()
    for row in pool(delayed(_measure_cell)(measure, options, cell) for cell in cells):
        line = json.dumps(row | {"commit": commit}, default=lambda array: array.tolist())
        with path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")
        print(line[:300], flush=True)
    # A replaced line goes only now, so that a run that is stopped loses nothing.
    if options.rerun:
        path.write_text("".join(json.dumps(row) + "\n" for row in saved_rows(path)), "utf-8")


def _measure_cell(
    measure: Callable[..., dict[str, Any]], options: argparse.Namespace, cell: Cell
) -> Row:
    start = time.perf_counter()
    result = measure(options, **cell)
    return {"cell": cell, "result": result, "seconds": round(time.perf_counter() - start, 1)}


def _key(cell: Cell) -> str:
    return json.dumps(cell, sort_keys=True)


def saved_rows(path: Path) -> list[Row]:
    """The last row that was saved for each cell."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return list({_key(row["cell"]): row for row in map(json.loads, lines)}.values())


def _rows_of(cells: list[Cell], path: Path) -> list[Row]:
    saved = {_key(row["cell"]): row for row in saved_rows(path)}
    return [saved[key] for key in dict.fromkeys(map(_key, cells)) if key in saved]


def mean_and_error(values: pd.Series, digits: int = 3) -> str:
    """The mean, with its standard error when there is more than one value."""
    error = f" ± {values.sem():.{digits}f}" if values.count() > 1 else ""
    return f"{values.mean():.{digits}f}{error}"


def mean_and_worst(
    values: pd.Series, form: str = "+.1f", worst: str = "min", *, named: bool = False
) -> str:
    """The mean, and in brackets the "min" or "max", if ``named`` with its label in the index."""
    if values.count() < 2:
        return f"{values.mean():{form}}" if values.count() else ""
    name = f", {values.agg(f'idx{worst}')}" if named else ""
    return f"{values.mean():{form}} ({values.agg(worst):{form}}{name})"


def wins_and_losses(leads: pd.Series) -> str:
    """Ties count as neither."""
    return f"{(leads.round(6) > 0).sum()}:{(leads.round(6) < 0).sum()}"


def _publishes(options: argparse.Namespace) -> bool:
    return not options.paper and options.results == RESULTS


def _replace_in_docs(start: str, text: str, end: str, options: argparse.Namespace) -> None:
    if not _publishes(options):
        return
    block = re.compile(f"{re.escape(start)}.*?{re.escape(end)}", re.DOTALL)
    for page in [ROOT / "README.md", *DOCS.rglob("*.md")]:
        old = page.read_text(encoding="utf-8")
        new = block.sub(lambda _: start + text + end, old)
        if new != old:
            page.write_text(new, encoding="utf-8")


def publish_table(name: str, table: pd.DataFrame, options: argparse.Namespace) -> None:
    """Print the table's columns and put them between ``<!-- table: name -->`` and
    ``<!-- end -->``, wherever the README or the docs have those marks.

    A line beneath it names the commits of the cells that ``run_cells`` has returned since the last
    table, or else that table's. So call ``run_cells`` just before the tables that need its cells.
    """
    rows = [table.columns, *table.to_numpy(object, na_value="")]
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    lines.insert(1, "|---" * table.shape[1] + "|")
    text = "\n".join(lines) + options.provenance.note()
    print(f"\n{name}\n{text}")
    _replace_in_docs(f"<!-- table: {name} -->\n", f"\n{text}\n\n", "<!-- end -->", options)


def publish_output(name: str, printed: str, options: argparse.Namespace) -> None:
    """Print the command's lines, and put them under ``<!-- output of name -->`` in the docs."""
    text = "".join(textwrap.fill(line, 92) + "\n" for line in printed.splitlines())
    print(f"\n{name}\n{text}", end="")
    _replace_in_docs(f"<!-- output of {name} -->\n```text\n", text, "```", options)


def publish_figure(name: str, figure: Any, options: argparse.Namespace) -> None:
    folder = DOCS / "images" if _publishes(options) else options.results
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.png", dpi=110, bbox_inches="tight")
