"""Writing labels as files that a scorer's viewer opens."""

import io
import re
import tempfile
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skepd._data._parameters import check_choice
from skepd._extras import needs_extra
from skepd.ecg._event_tables import escape_formula
from skepd.ecg._nights import AnyPath, absolute, night_name, open_recording, record_name
from skepd.ecg._recording import Recording
from skepd.ecg._window_table import with_labels

# A WFDB note is at most 255 bytes of Latin-1, and "None" is how some writers spell an absent one.
_WFDB_NOTE = re.compile(r"(?!None$)[ -~\xa1-\xff]{1,255}")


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
        written, each with its suggested label.
    path : path
        For ``"csv"``, the file. Otherwise a folder, which gets a file for each record.
    format : {"csv", "wfdb", "edf"}, default="csv"
        - ``"csv"``: the columns record, onset, duration and label, and for issues also
          given_label and label_quality.
        - ``"wfdb"``: ``<record>.<extension>``, with a mark at each window's start whose note is
          the label.
        - ``"edf"``: ``<record>.<extension>.edf``, an EDF+ file of annotations that starts when the
          recording does.
    extension : str, default="epd"
        The annotator's name in those file names.
    overwrite : bool, default=False
        Whether to replace existing files. Otherwise, nothing is written if one exists.

    Returns
    -------
    files : list of Path
        The files written.

    Examples
    --------
    >>> import tempfile, pandas as pd
    >>> from skepd.ecg import export_labels
    >>> windows = pd.DataFrame({"record": "a01", "start_seconds": [0, 60], "duration_seconds": 60})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [file] = export_labels(windows, ["normal", "apnea"], f"{folder}/minutes.csv")
    ...     pd.read_csv(file)
      record  onset  duration   label
    0    a01    0.0      60.0  normal
    1    a01   60.0      60.0   apnea
    """
    check_choice("format", format, ["csv", "wfdb", "edf"])
    if not re.fullmatch(r"\w+", extension) or extension.lower() in ("hea", "dat", "edf"):
        raise ValueError(
            f"extension must be letters and digits, and not hea, dat or edf; got {extension!r}."
        )
    table = with_labels(windows, labels).sort_values(["record", "start_seconds"])
    target = absolute(path)
    if format == "csv":
        if target.is_dir() or target.suffix.lower() in (".hea", ".dat", ".edf", ".xlsx"):
            raise ValueError(
                f"{target} is no name for a CSV file. Name one, or choose a format and a folder."
            )
        contents = {target: _csv(table)}
    else:
        contents = _annotation_files(table, target, format, extension)
    if not overwrite and (existing := [str(file) for file in contents if file.exists()]):
        raise FileExistsError(
            f"Nothing was written, as {len(existing)} of the files exist already, such as "
            f"{existing[0]}. Choose another path or extension, or pass overwrite=True."
        )
    for file, content in contents.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        # Through a draft, so that a full disk leaves the old file whole.
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as scratch:
            draft = Path(scratch, file.name)
            draft.write_bytes(content)
            draft.replace(file)
    return list(contents)


def _to_write(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["is_issue"].to_numpy(bool)] if "is_issue" in table else table


def _csv(table: pd.DataFrame) -> bytes:
    names = {record: record_name(record) for record in table["record"].unique()}
    if len({night_name(name) for name in names.values()}) == len(names):
        table = table.assign(record=table["record"].map(names))
    table = _to_write(table).rename(
        columns={"start_seconds": "onset", "duration_seconds": "duration"}
    )
    table = table.filter(["record", "onset", "duration", "label", "given_label", "label_quality"])
    # The byte order mark tells Excel that this is UTF-8.
    return table.map(escape_formula).to_csv(index=False).encode("utf-8-sig")


def _annotation_files(
    table: pd.DataFrame, folder: Path, format: str, extension: str
) -> dict[Path, bytes]:
    """A night without issues gets a file too, so that no earlier export is taken for this one."""
    contents: dict[Path, bytes] = {}
    for record, rows in table.groupby("record"):
        recording = open_recording(record)
        file = folder / f"{recording.stem.name}.{extension}{'.edf' if format == 'edf' else ''}"
        if file in contents:
            raise ValueError(
                f"Two records are named {recording.stem.name}, and both would be written to "
                f"{file}. Export them to separate folders, or as CSV."
            )
        contents[file] = (_edf if format == "edf" else _wfdb)(_to_write(rows), recording)
    return contents


def _wfdb(rows: pd.DataFrame, recording: Recording) -> bytes:
    with needs_extra("ecg"):
        import wfdb

    notes = [str(label) for label in rows["label"]]
    for note in set(notes):
        if not _WFDB_NOTE.fullmatch(note) or note != note.strip():
            raise ValueError(
                f"A WFDB note cannot hold the label {note!r}. Rename it, or export as CSV."
            )
    if not notes:
        return b"\0\0"  # only the end mark, which wfdb reads but will not write
    samples = rows["start_seconds"].to_numpy() * recording.frame_rate
    # Windows that start between two samples need a finer clock than the record's.
    on_samples = np.allclose(samples, np.rint(samples), rtol=0, atol=1e-4)
    rate = recording.frame_rate if on_samples else 1000
    with tempfile.TemporaryDirectory() as scratch:
        # "+" marks a change of state. A comment mark at sample 0 would not be read back.
        wfdb.wrann(
            "draft",
            "ann",
            np.rint(rows["start_seconds"].to_numpy() * rate).astype(np.int64),
            symbol=["+"] * len(notes),
            aux_note=notes,
            fs=rate,
            write_dir=scratch,
        )
        return Path(scratch, "draft.ann").read_bytes()


def _edf(rows: pd.DataFrame, recording: Recording) -> bytes:
    with needs_extra("ecg"):
        import edfio

    texts = [str(label) for label in rows["label"]]
    for text in set(texts):
        if not text or not text.isprintable() or text != text.strip():
            raise ValueError(
                f"An EDF+ annotation cannot hold the label {text!r}. Rename it, or export as CSV."
            )
    date = recording.start_date
    edf = edfio.Edf(
        [],
        # EDF's two-digit years run from 1985 to 2084.
        recording=edfio.Recording(startdate=date if date and 1985 <= date.year < 2085 else None),
        starttime=recording.start_time,
        annotations=map(
            edfio.EdfAnnotation, rows["start_seconds"], rows["duration_seconds"], texts
        ),
    )
    buffer = io.BytesIO()
    edf.write(buffer)
    return buffer.getvalue()
