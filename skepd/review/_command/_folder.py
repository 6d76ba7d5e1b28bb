"""The output folder: what may be replaced in it, and writing it all or not at all."""

import filecmp
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pandas as pd

from skepd._tables import read_table
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning
from skepd.review._sheet import why_kept

REPORT, LABELS = "report.html", "labels.csv"


def check_folder(folder: Path, data: Path, verified: list[Path], answers: pd.Series) -> list[str]:
    """The names for this round's sheets. Those that hold earlier answers stay where they are."""
    existing = _nearest_existing(folder)
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise ValueError(
            f"{existing} is not a folder that can be written to. Choose another --out."
        )
    sheets = _free_sheets(folder, verified)
    for file in (folder / name for name in (REPORT, LABELS, *sheets)):
        if not file.exists():
            continue
        if file.samefile(data):
            raise ValueError(f"The results would overwrite {data}. Choose another --out.")
        file.open("r+b").close()  # Windows refuses this while a spreadsheet has the file open
    if (folder / LABELS).exists():
        _check_earlier_labels(folder / LABELS, answers)
    return sheets


def _free_sheets(folder: Path, verified: list[Path]) -> list[str]:
    for number in count(1):
        stem = "review" if number == 1 else f"review-{number}"
        names = [f"{stem}.xlsx", f"{stem}.csv"]
        kept = [name for name in names if _is_handed_in(folder / name, verified)]
        if not kept:
            break
    return names


def _is_handed_in(file: Path, verified: list[Path]) -> bool:
    """A sheet that is handed in without answers may have them in the wrong column."""
    if not file.exists():
        return False
    if any(file.samefile(sheet) for sheet in verified):
        return True
    why = why_kept(file)
    if why and not any(filecmp.cmp(file, sheet, shallow=False) for sheet in verified):
        raise ValueError(
            f"{file} {why}, so it is not overwritten. Pass it with --verified, or choose another "
            "--out."
        )
    return why is not None


def _check_earlier_labels(file: Path, answers: pd.Series) -> None:
    earlier = read_table(file, columns=["is_verified"], encoding_errors="replace")
    if "is_verified" not in earlier:
        raise ValueError(f"{file} is not from an audit, so it is kept. Choose another --out.")
    checked = earlier.iloc[:, 0][earlier["is_verified"].str.lower() == "true"]
    if forgotten := set(checked) - set(map(str, answers.dropna().index)):
        warn(
            f"{len(forgotten):,} rows were verified in the last run, but have no answer in this "
            "one. Give --verified the sheets of every round.",
            ReviewWarning,
        )


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A folder to write to, whose files move to ``folder`` once all of them are there."""
    with tempfile.TemporaryDirectory(dir=_nearest_existing(folder), prefix=".skepd-") as scratch:
        yield Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        drafts = sorted(Path(scratch).iterdir())
        # A reviewer may have saved answers while the audit ran.
        for draft in drafts:
            if draft.name not in (REPORT, LABELS) and (why := why_kept(folder / draft.name)):
                raise ValueError(f"{folder / draft.name} now {why}. Pass it with --verified.")
        for draft in drafts:
            draft.replace(folder / draft.name)


def _nearest_existing(folder: Path) -> Path:
    return next(each for each in (folder, *folder.absolute().parents) if each.exists())
