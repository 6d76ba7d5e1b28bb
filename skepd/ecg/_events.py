"""Any scoring file as one table of events."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from skepd._data._parameters import check_choice
from skepd._warnings import warn
from skepd.ecg._alignment import aligned, on_one_clock
from skepd.ecg._bad_nights import BadNights
from skepd.ecg._databases import scored_record, without_nsrr_originals
from skepd.ecg._formats import READERS, is_recording_file, scoring_format
from skepd.ecg._formats._marks import Marks, joined, objects
from skepd.ecg._formats._table import COLUMNS, by_record, clock_to_store, name_key
from skepd.ecg._names import AnyPath
from skepd.ecg._nights import as_paths
from skepd.ecg._pairing import Folders, is_scoring_file
from skepd.ecg._plausibility import check_one_scoring
from skepd.ecg._scorings import with_texts_and_epochs
from skepd.ecg._search import Search, loose_tables
from skepd.ecg._sent import is_export
from skepd.ecg._vocabulary import DESATURATION
from skepd.exceptions import AnnotationWarning

_Reader = Callable[[Path], list[Marks]]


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
        Files or folders. Of a folder, its XML, tables and annotation-only EDF+ files are read, and
        the annotations inside a recording if they add the night's stages or its apneas. The files
        of ``export_labels`` are read only if there is nothing else. A night's files may hold parts
        or copies of one scoring; two scorings that differ are refused.
    encoding : str or None, default=None
        That of the texts, such as ``"latin-1"``. None: the format's own.
    on_error : {"raise", "skip"}, default="raise"
        ``"skip"`` leaves out, with a warning, the nights of which a file cannot be read.

    Returns
    -------
    events : DataFrame
        The columns ``record``, ``onset``, ``duration`` and ``label``. Times are seconds from the
        start of the recording if that lies beside the file, and otherwise from the file's own
        start, which ``list_windows`` then aligns. That start is kept in ``attrs``, which saving or
        joining tables loses. A mark without a duration has 0. Labels are the file's texts, but the
        stages of XML are named as in EDF+: ``"Sleep stage 2"``. Where files state how far the
        saturation fell, ``desaturation`` has it in percentage points. No row is repeated.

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
    if not (paths := as_paths(path)):
        raise ValueError("path is empty. Give a file, a folder or a list of them.")

    def read(file: Path) -> list[Marks]:
        return _read(file, folders, encoding)

    found = []
    for one in dict.fromkeys(paths):
        found += _read_folder(one, read, folders, bad) if one.is_dir() else _each([one], read, bad)
    # The rest of a night's files would give a wrong AHI.
    broken = {name_key(_night_name(Path(file), folders)) for file in bad.reasons}
    nights = []
    for scorings in by_record(one for one in found if name_key(one.record) not in broken):
        with bad.guard(scorings[0].record):
            scorings = on_one_clock(scorings)
            check_one_scoring(scorings, str(scorings[0].record))
            nights.append(joined(scorings))
    bad.report(any_left=bool(nights))
    if empty := [marks.source for marks in found if not len(marks.onsets)]:
        warn(f"These files hold no events, and so get no rows: {empty}.", AnnotationWarning)
    columns = [[one.record, one.onsets, one.durations, one.notes, one.depths] for one in nights]
    tables = [
        pd.DataFrame(dict(zip([*COLUMNS, DESATURATION], own, strict=True))) for own in columns
    ]
    events = pd.concat(tables).drop_duplicates(ignore_index=True).infer_objects()
    if events[DESATURATION].isna().all():
        events = events[COLUMNS]
    starts = {one.record: clock_to_store(one.start) for one in nights if one.start}
    if starts:
        events.attrs["starts"] = starts
    return events


def _each(files: Iterable[Path], read: _Reader, bad: BadNights) -> list[Marks]:
    found = []
    for file in files:
        with bad.guard(file):
            found += read(file)
    return found


def _read_folder(folder: Path, read: _Reader, folders: Folders, bad: BadNights) -> list[Marks]:
    scorings = list(filter(is_scoring_file, folders.files(folder)))
    edfs = [f for f in folders.files(folder) if f.suffix != ".hea" and is_recording_file(f)]
    if not scorings and not edfs:
        raise FileNotFoundError(
            f"{folder} holds no XML, EDF+ or table. Subfolders are not searched, and WFDB "
            "annotation files must be named: pass a list, such as folder.glob('*.st')."
        )
    loose = set(loose_tables(folder, folders))
    named: dict[str, list[Path]] = {}
    for file in (file for file in scorings if not is_export(file) and file not in loose):
        named.setdefault(name_key(_night_name(file, folders)), []).append(file)
    theirs = [file for files in named.values() for file in without_nsrr_originals(files)]
    found = _each(theirs, read, bad)
    nights = {name_key(night[0].record): night for night in by_record(found)}
    inside = {name_key(file.stem): file for file in edfs if file not in scorings}
    names = {key: str(night[0].record) for key, night in nights.items()}
    names |= {key: file.stem for key, file in inside.items() if key not in names}
    search, own = Search(names.values(), folders, read), []
    n_named = Counter(name_key(scored_record(file)) for file in loose)
    for table in search.tables(folder):
        found += [marks for rows in table.rows.values() for marks in rows]
        is_part = n_named[name_key(scored_record(table.file))] > 1
        is_events = is_part or table.columns.issuperset(COLUMNS[1:])
        if table.error and (is_events or all(scoring_format(f) == "table" for f in theirs)):
            with bad.guard(table.file):
                raise ValueError(table.error)
        elif table.error:  # such as a list of the patients
            warn(
                f"A file that is named after no night is not read. {table.error}", AnnotationWarning
            )
    for key, name in names.items():
        with bad.guard(folder / f"{name}.csv"):
            own += search.completed(name, nights.get(key, []), [folder], inside.get(key))
    own += [m for m in found if name_key(m.record) not in names and not m.is_for_review]
    if any(len(marks.onsets) for marks in own):
        return own
    return found + _each(filter(is_export, scorings), read, bad) or own


def _night_name(file: Path, folders: Folders) -> str:
    recording = folders.recording_of(file)
    return recording.stem.name if recording else scored_record(file)


def _read(file: Path, folders: Folders, encoding: str | None) -> list[Marks]:
    format, recording = scoring_format(file), folders.recording_of(file)
    name, found = _night_name(file, folders), []
    nothing = Marks(str(file), format, np.zeros(0), np.zeros(0), objects([]), objects([]))
    for marks in READERS[format](file, recording, encoding) or [nothing]:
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
