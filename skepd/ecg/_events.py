"""Any scoring file as one table of events."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from skepd._data._parameters import check_choice
from skepd._warnings import warn
from skepd.ecg._alignment import aligned, on_one_clock
from skepd.ecg._bad_nights import BadNights
from skepd.ecg._databases import scored_record, without_nsrr_originals
from skepd.ecg._formats import FORMATS, is_recording_file, scoring_format
from skepd.ecg._formats._marks import Marks, objects
from skepd.ecg._formats._table import COLUMNS, SEVERAL_SCORERS, clock_to_store
from skepd.ecg._names import AnyPath
from skepd.ecg._nights import as_paths
from skepd.ecg._pairing import Folders, is_scoring_file
from skepd.ecg._scorings import with_texts_and_epochs
from skepd.ecg._sent import is_export
from skepd.ecg._vocabulary import is_apnea_or_hypopnea, stage_of
from skepd.exceptions import AnnotationWarning


def read_events(
    path: AnyPath | Iterable[AnyPath],
    *,
    encoding: str | None = None,
    on_error: Literal["raise", "skip"] = "raise",
) -> pd.DataFrame:
    """Read scoring files: Profusion or NSRR XML, EDF+, WFDB annotations, or tables.

    Parameters
    ----------
    path : path or list of paths
        Files or folders. Of a folder, its XML and annotation-only EDF+ files are read; failing
        those its tables, and failing those the annotations inside its EDF+ recordings. The EDF+
        files of ``export_labels`` come last.
    encoding : str or None, default=None
        That of the texts, such as ``"latin-1"``. None: the format's own.
    on_error : {"raise", "skip"}, default="raise"
        ``"skip"`` leaves out, with a warning, the files that cannot be read.

    Returns
    -------
    events : DataFrame
        The columns ``record``, ``onset``, ``duration`` and ``label``. Times are seconds from the
        start of the recording if that lies beside the file, and otherwise from the file's own
        start, which ``list_windows`` then aligns. A mark without a duration has 0. Labels are the
        file's texts, but the stages of XML are named as in EDF+: ``"Sleep stage 2"``.

    See Also
    --------
    summarize_events : Each night's hours of sleep and AHI.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from skepd.ecg import read_events
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "night.csv")
    ...     _ = file.write_text("onset,duration,label\\n70,12,Hypopnea")
    ...     read_events(folder)
      record  onset  duration     label
    0  night   70.0      12.0  Hypopnea
    """
    check_choice("on_error", on_error, ["raise", "skip"])
    bad, folders = BadNights(skip=on_error == "skip"), Folders()
    files = [file for one in as_paths(path) for file in _scoring_files(one, folders)]
    if not files:
        raise ValueError("path is empty. Give a file, a folder or a list of them.")
    found: list[Marks] = []
    for file in dict.fromkeys(files):
        with bad.guard(file):
            found += _read(file, folders, encoding)
    bad.report(any_left=bool(found))
    if empty := [marks.source for marks in found if not len(marks.onsets)]:
        warn(f"These files hold no events, and so get no rows: {empty}.", AnnotationWarning)
    by_record: dict[object, list[Marks]] = {}
    for marks in found:
        by_record.setdefault(marks.record, []).append(marks)
    for scorings in by_record.values():
        _warn_of_two_scorings(scorings)
    found = [marks for scorings in by_record.values() for marks in on_one_clock(scorings)]
    tables = [
        pd.DataFrame(
            dict(zip(COLUMNS, [one.record, one.onsets, one.durations, one.notes], strict=True))
        )
        for one in found
    ]
    events = pd.concat(tables, ignore_index=True).infer_objects()
    starts = {one.record: clock_to_store(one.start) for one in found if one.start}
    if starts:
        events.attrs["starts"] = starts
    return events


def _scoring_files(path: Path, folders: Folders) -> list[Path]:
    if not path.is_dir():
        return [path]
    scorings = list(filter(is_scoring_file, folders.files(path)))
    theirs = [file for file in scorings if not is_export(file)]
    exported = [file for file in theirs if scoring_format(file) != "table"]
    edfs = [f for f in folders.files(path) if f.suffix != ".hea" and is_recording_file(f)]
    inside = [file for file in edfs if file not in scorings]
    by_record: dict[str, list[Path]] = {}
    for file in exported or theirs or inside or scorings:
        by_record.setdefault(scored_record(file), []).append(file)
    if not by_record:
        raise FileNotFoundError(
            f"{path} holds no XML, EDF+ or table. Subfolders are not searched, and WFDB annotation "
            "files must be named: pass a list, such as folder.glob('*.st')."
        )
    return [file for files in by_record.values() for file in without_nsrr_originals(files)]


def _read(file: Path, folders: Folders, encoding: str | None) -> list[Marks]:
    format, recording = scoring_format(file), folders.recording_of(file)
    name = recording.stem.name if recording else scored_record(file)
    found = []
    nothing = Marks(str(file), format, np.zeros(0), np.zeros(0), objects([]), objects([]))
    for marks in FORMATS[format].read_marks(file, recording, encoding) or [nothing]:
        own = recording
        if marks.record is not None:
            own = marks.start and folders.recording_of(file.with_name(f"{marks.record}.csv"))
        if own:
            marks = aligned(marks, own)
        elif format == "table" and marks.start:
            warn(
                f"{file} has clock times, and no recording beside it. So the onsets of "
                f"{marks.record or name} count from its first event, at {marks.start}.",
                AnnotationWarning,
            )
        if format == "wfdb":
            marks = with_texts_and_epochs(marks, file)
        found.append(marks if marks.record is not None else marks._replace(record=name))
    return found


def _warn_of_two_scorings(scorings: list[Marks]) -> None:
    """A hypnogram and a file of events are one scoring."""
    holders: dict[str, dict[str, None]] = {}
    for marks in scorings:
        texts = set(marks.notes)
        held = {
            "stages": any(map(stage_of, texts)),
            "apneas": any(map(is_apnea_or_hypopnea, texts)),
        }
        for part in [part for part in held if held[part]] or [marks.format]:
            holders.setdefault(part, {})[marks.source] = None
    if files := next((own for own in holders.values() if len(own) > 1), None):
        warn(
            f"{scorings[0].record} has several scoring files, and the table has the events of all: "
            f"{list(files)}. {SEVERAL_SCORERS}",
            AnnotationWarning,
        )
