"""What every benchmark shares: its options, cells that resume, and publishing to the docs."""

import argparse
import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks" / "results"
DOCS = ROOT / "docs"

Cell = dict[str, Any]


def option_parser(
    description: str | None, seeds: int = 3, *, caches: bool = False
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--data", type=Path, default=os.environ.get("SKEPD_DATA"), help="default: SKEPD_DATA")
    add("--seeds", type=int, default=seeds, help="run seeds 0 to SEEDS - 1")
    add("--jobs", type=int, default=2, help="cores to use")
    add("--paper", action="store_true", help="the paper's full protocol; prints, publishes nothing")
    add("--report", action="store_true", help="run nothing; rebuild the docs from saved cells")
    add("--results", type=Path, default=RESULTS, help="folder of saved cells")
    add("--only", nargs="+", default=[], metavar="AXIS=VALUE", help="run just the matching cells")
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
    commits: bool = False,
) -> pd.DataFrame:
    """Call ``measure(options, **cell)`` for each cell not saved yet; return a row per saved cell.

    With ``parallel``, cells run side by side on a core each. Turn it off where a cell is timed or
    spreads over the cores itself. With ``commits``, a column says which commit each cell measured.
    """
    path = options.results / f"{name}{'-paper' if options.paper else ''}.jsonl"
    done = [row["cell"] for row in saved_rows(path)]
    missing = [] if options.report else [cell for cell in cells if cell not in done]
    for axis, _, value in (choice.partition("=") for choice in options.only):
        missing = [cell for cell in missing if str(cell.get(axis)) == value]
    if missing and options.data is None:
        raise SystemExit("Name the data folder with --data or SKEPD_DATA.")
    path.parent.mkdir(parents=True, exist_ok=True)
    pool = Parallel(options.jobs if parallel else 1, return_as="generator_unordered", batch_size=1)
    commit = _commit() if missing else None
    for row in pool(delayed(_measure_cell)(measure, options, cell) for cell in missing):
        line = json.dumps(row | {"commit": commit}, default=lambda array: array.tolist())
        with path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")
        print(line[:300], flush=True)
    wanted = [row for row in saved_rows(path) if row["cell"] in cells]
    return pd.DataFrame(
        row["cell"] | row["result"] | ({"commit": row["commit"]} if commits else {})
        for row in sorted(wanted, key=lambda row: cells.index(row["cell"]))
    )


def _measure_cell(
    measure: Callable[..., dict[str, Any]], options: argparse.Namespace, cell: Cell
) -> dict[str, Any]:
    start = time.perf_counter()
    result = measure(options, **cell)
    return {"cell": cell, "result": result, "seconds": round(time.perf_counter() - start, 1)}


def _commit() -> str:
    """The commit that is being measured, marked if the package differs from it."""

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True).stdout

    is_changed = bool(git("status", "--porcelain", "skepd"))
    return git("rev-parse", "--short", "HEAD").strip() + ("+changes" if is_changed else "")


def saved_rows(path: Path) -> list[dict[str, Any]]:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [json.loads(line) for line in lines]


def mean_and_error(values: pd.Series, digits: int = 3) -> str:
    """The mean, with its standard error when there is more than one value."""
    error = f" ± {values.sem():.{digits}f}" if values.count() > 1 else ""
    return f"{values.mean():.{digits}f}{error}"


def _publishes(options: argparse.Namespace) -> bool:
    return not options.paper and options.results == RESULTS


def publish_table(name: str, table: pd.DataFrame, options: argparse.Namespace) -> None:
    """Print the table's columns and put them between ``<!-- table: name -->`` and
    ``<!-- end -->``, wherever the README or the docs have those marks."""
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy(object, na_value="")]
    text = "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)
    print(f"\n{name}\n{text}")
    if not _publishes(options):
        return
    block = re.compile(rf"(<!-- table: {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in [ROOT / "README.md", *DOCS.rglob("*.md")]:
        old = page.read_text(encoding="utf-8")
        new = block.sub(lambda match: f"{match[1]}\n{text}\n\n{match[2]}", old)
        if new != old:
            page.write_text(new, encoding="utf-8")


def publish_figure(name: str, figure: Any, options: argparse.Namespace) -> None:
    folder = DOCS / "images" if _publishes(options) else options.results
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.png", dpi=110, bbox_inches="tight")
