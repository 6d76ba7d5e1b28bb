"""Writing labels as files that a scorer's viewer opens."""

import re
import tempfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skepd._data._batches import draw_as_text, draws_in
from skepd._data._parameters import check_choice
from skepd._tables import escape_formula
from skepd.ecg._databases import night_name
from skepd.ecg._formats import RECORDING_OPENERS, WRITERS
from skepd.ecg._names import AnyPath, absolute
from skepd.ecg._nights import open_recording, record_name
from skepd.ecg._sent import DRAW, note_file, note_of
from skepd.ecg._window_table import check_windows, with_labels

_NOT_FOR_CSV = [*RECORDING_OPENERS, ".dat", ".xlsx", ".xml"]


def export_labels(
    windows: pd.DataFrame,
    labels: ArrayLike | pd.DataFrame,
    path: AnyPath,
    *,
    format: Literal["csv", "wfdb", "edf"] = "csv",
    extension: str = "epd",
    overwrite: bool = False,
) -> list[Path]:
    """Write predictions, or the windows to score again, as a table or as annotations.

    Parameters
    ----------
    windows : DataFrame
        Rows of a table from ``ECGWindowizer.list_windows``.
    labels : array-like of shape (n_windows,) or DataFrame
        A label for each window, or a table from ``label_issues()``. Of that, only the issues are
        written, each with its suggested label, and none whose signal is less than half valid.
        A batch from ``skepd.review.next_rows`` is joined by its index, and written whole.
    path : path
        For ``"csv"``, the file. Otherwise a folder, which gets a file for each record.
    format : {"csv", "wfdb", "edf"}, default="csv"
        - ``"csv"``: the columns record, onset, duration and label; for issues also given_label and
          label_quality; then suggested_label, a copy that shows edits, and an empty answer.
          A batch adds skepd_draw, which holds each window's chance of being drawn.
        - ``"wfdb"``: ``<record>.<extension>``, with a mark at each window's start whose note is
          the label.
        - ``"edf"``: ``<record>.<extension>.edf``, an EDF+ file of annotations that starts when the
          recording does.

        Beside each annotation file, ``<file>.sent`` notes what it held, for ``import_labels``.
    extension : str, default="epd"
        The annotator's name in those file names.
    overwrite : bool, default=False
        Whether to replace existing files. Otherwise, nothing is written if one exists.

    Returns
    -------
    files : list of Path
        The files for the scorer.

    See Also
    --------
    import_labels : Reads the scorer's answers.

    Examples
    --------
    >>> import tempfile, pandas as pd
    >>> from skepd.ecg import export_labels
    >>> windows = pd.DataFrame({"record": "a01", "start_seconds": [0, 60], "duration_seconds": 60})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [file] = export_labels(windows, ["normal", "apnea"], f"{folder}/minutes.csv")
    ...     pd.read_csv(file)
      record  onset  duration   label suggested_label  answer
    0    a01    0.0      60.0  normal          normal     NaN
    1    a01   60.0      60.0   apnea           apnea     NaN
    """
    check_choice("format", format, ["csv", "wfdb", "edf"])
    if not re.fullmatch(r"\w+", extension) or extension.lower() in ("hea", "dat", "edf"):
        raise ValueError(
            f"extension must be letters and digits, and not hea, dat or edf; got {extension!r}."
        )
    table = _with_batch(windows, labels) if _is_batch(labels) else with_labels(windows, labels)
    table = table.sort_values(["record", "start_seconds"])
    target = absolute(path)
    notes: dict[Path, bytes] = {}
    if format == "csv":
        if target.is_dir() or target.suffix.lower() in _NOT_FOR_CSV:
            raise ValueError(
                f"{target} is no name for a CSV file. Name one, or choose a format and a folder."
            )
        contents = {target: _csv(table)}
    else:
        contents, notes = _annotation_files(table, target, format, extension)
    if not overwrite and (existing := [str(file) for file in contents if file.exists()]):
        raise FileExistsError(
            f"Nothing was written, as {len(existing)} of the files exist already, such as "
            f"{existing[0]}. Choose another path or extension, or pass overwrite=True."
        )
    for file, content in (contents | notes).items():
        file.parent.mkdir(parents=True, exist_ok=True)
        # Through a draft, so that a full disk leaves the old file whole.
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as scratch:
            draft = Path(scratch, file.name)
            draft.write_bytes(content)
            draft.replace(file)
    return list(contents)


def _is_batch(labels: Any) -> bool:
    is_table = isinstance(labels, pd.DataFrame) and {"chance", "suggested_label"} <= set(labels)
    # The issue table of a later round has chances too, but only on its verified rows.
    return is_table and labels["chance"].notna().all() and not np.any(labels.get("is_verified"))


def _with_batch(windows: pd.DataFrame, batch: Any) -> pd.DataFrame:
    """All the windows, with those of the batch as the issues."""
    table, draws = check_windows(windows), draws_in(batch)
    is_part = table.index.is_unique and batch.index.isin(table.index).all()
    given = windows.get("label", batch["given_label"]).loc[batch.index] if is_part else None
    if given is None or given.tolist() != batch["given_label"].tolist():
        raise ValueError(
            "A batch is joined to the windows by its index, but that names other windows, or "
            "windows with other labels. Pass the window table that was audited, and fit with "
            "y=windows.label, so that the issues have its index."
        )
    texts = [] if draws is None else [draw_as_text(*draw) for draw in draws.tolist()]
    columns = batch[["given_label", "suggested_label", "label_quality"]].astype(object)
    table = table.join(columns.assign(**{DRAW: texts}))
    return table.assign(is_issue=table.index.isin(batch.index))


def _to_write(table: pd.DataFrame) -> pd.DataFrame:
    """A scorer is asked about every suggestion, whether or not the final fit took it."""
    if "is_issue" not in table:
        return table
    return table.assign(label=table["suggested_label"])[table["is_issue"].to_numpy(bool)]


def _csv(table: pd.DataFrame) -> bytes:
    names = {record: record_name(record) for record in table["record"].unique()}
    if len({night_name(name) for name in names.values()}) == len(names):
        table = table.assign(record=table["record"].map(names))
    table = _to_write(table).rename(
        columns={"start_seconds": "onset", "duration_seconds": "duration"}
    )
    shown = table.filter(["record", "onset", "duration", "label", "given_label", "label_quality"])
    table = shown.assign(suggested_label=table["label"], answer="", **table.filter([DRAW]))
    # The byte order mark tells Excel that this is UTF-8.
    return table.map(escape_formula).to_csv(index=False).encode("utf-8-sig")


def _annotation_files(
    table: pd.DataFrame, folder: Path, format: str, extension: str
) -> tuple[dict[Path, bytes], dict[Path, bytes]]:
    """A night without issues gets a file too, so that no earlier export is taken for this one."""
    contents: dict[Path, bytes] = {}
    notes = {}
    for record, rows in table.groupby("record"):
        recording = open_recording(record)
        file = folder / f"{recording.stem.name}.{extension}{'.edf' if format == 'edf' else ''}"
        if file in contents:
            raise ValueError(
                f"Two records are named {recording.stem.name}, and both would be written to "
                f"{file}. Export them to separate folders, or as CSV."
            )
        notes[note_file(file)], sign = note_of(_to_write(rows))
        contents[file] = WRITERS[format](_to_write(rows), recording, sign)
    return contents, notes
