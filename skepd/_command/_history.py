"""The rows of each run, which the folder keeps so that an answer can find its row again.

``history/run3-<digest>.json`` holds the fields of a ``Run``, and ``history/cells-<digest>.npy``
the digests of its cells, which runs on the same data share. Every release must read them.
"""

import hashlib
import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skepd._command._digests import row_digests
from skepd._command._measurements import CLASSIFICATION
from skepd._tables import loose_spelling
from skepd.review._files import replacing
from skepd.review._format import id_columns, id_digest
from skepd.review._matching import RowFinder

HISTORY = "history"
_FORMAT = 1


@dataclass(eq=False)
class Run:
    """The lists have an entry for each row, in the order of the file."""

    number: int  # 0 stands for the runs of 0.2.0
    label_name: str
    id_name: str | None  # None where the rows are counted
    ids: list[str]
    labels: list[str]  # as they were audited; "" for none
    columns: list[str]
    aside: list[str]  # the columns that may change without making a row another one
    cells: np.ndarray
    tags: list[int] = field(default_factory=list)  # a row keeps its tag from run to run
    round: int = 0  # of the batch that this run drew
    pool: list[int] = field(default_factory=list)  # the tags of the rows that it was drawn from
    accepted: list[tuple[int, str]] = field(default_factory=list)  # by tag, with --accept
    annotations: list[dict[str, str]] = field(default_factory=list)  # with several to a row
    task: str = CLASSIFICATION
    options: dict[str, Any] = field(default_factory=dict)  # as ``Dataset.options``

    @cached_property
    def cells_name(self) -> str:
        return f"cells-{_digest(repr(self.cells.shape).encode(), self.cells.tobytes())}.npy"

    @cached_property
    def name(self) -> str:
        """No other folder's run has it, unless its rows have the same places and tags."""
        rows = json.dumps([self.cells_name, self.label_name, self.ids, self.tags])
        return f"run{self.number}-{_digest(rows.encode())}"

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.cells, columns=self.columns, copy=False)

    @cached_property
    def contents(self) -> list[str]:
        return row_digests(self.table)

    @property
    def id_column(self) -> str | None:
        """Its name among ``columns``."""
        return self.id_name and loose_spelling(self.id_name)

    @cached_property
    def id_names(self) -> list[str]:
        return id_columns(pd.Index([], name=self.id_name))

    @cached_property
    def positions(self) -> dict[str, int]:
        """By the digest of the id, as a key has it."""
        return {id_digest([name]): at for at, name in enumerate(self.ids)}

    @cached_property
    def finder(self) -> RowFinder:
        return RowFinder(pd.DataFrame({"given_label": self.labels}, self.ids, dtype=object))

    def is_about(self, label_name: str) -> bool:
        return loose_spelling(self.label_name) == loose_spelling(label_name)

    def drew(self, key_parts: dict[str, str]) -> bool:
        draw = key_parts["round"], key_parts["drawn_from"]
        return draw == (str(self.round), str(len(self.pool)))

    def repeats(self, other: "Run") -> bool:
        return _as_json(self) == _as_json(other)


def read_runs(folder: Path) -> list[Run]:
    """The oldest first."""
    return sorted(map(_read, (folder / HISTORY).glob("run*.json")), key=lambda run: run.number)


def write_run(run: Run, folder: Path) -> None:
    if not (cells := folder / HISTORY / run.cells_name).exists():
        with replacing(cells) as draft:
            np.save(draft, run.cells)
    with replacing(folder / HISTORY / f"{run.name}.json") as draft:
        draft.write_text(_as_json(run), encoding="ascii")


def remove_runs(folder: Path) -> None:
    for file in (folder / HISTORY).glob("run*.json"):
        file.unlink()


def _as_json(run: Run) -> str:
    stored = {each.name: getattr(run, each.name) for each in fields(run) if each.name != "number"}
    stored = {"format": _FORMAT} | stored | {"cells": run.cells_name}
    return json.dumps(stored, separators=(",", ":"))


def _read(file: Path) -> Run:
    try:
        stored = json.loads(file.read_bytes())
        if stored.pop("format") == _FORMAT:
            number, name = int(file.stem[3:].partition("-")[0]), Path(stored.pop("cells")).name
            run = Run(number, cells=np.load(file.with_name(name), mmap_mode="r"), **stored)
            run.cells_name = name
            return run
    except (ValueError, KeyError, TypeError, EOFError, FileNotFoundError):
        pass
    raise ValueError(
        f"{file} is damaged, or from a later skepd. Put back a copy of the folder {file.parent}, "
        "upgrade, or hand in the sheets again with another --out."
    )


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]
