"""Reading a scorer's answers back from the files of ``export_labels``."""

import re
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skepd._data._batches import ANSWER, DRAW_COLUMNS, carrying_draws, draw_in_text, round_order
from skepd._tables import loose_spelling
from skepd._warnings import warn
from skepd.ecg._alignment import aligned
from skepd.ecg._databases import scored_record
from skepd.ecg._formats import READERS, SCORING_FORMATS, scoring_format
from skepd.ecg._formats._marks import Marks, decimal_number
from skepd.ecg._formats._table import COLUMNS, open_table
from skepd.ecg._names import AnyPath
from skepd.ecg._nights import as_paths, match_records, open_recording, record_name, visible_files
from skepd.ecg._sent import DRAW, SUFFIX, endings_of_exports, is_export, note_file, read_note
from skepd.ecg._window_table import check_windows
from skepd.exceptions import ReviewWarning

_CONFIRMED = "!"
_LARGEST_MOVE = 0.1  # of a window
_LEFT_OUT = "For windows that were left out for lack of signal, list them with min_valid=0."


class _Answer(NamedTuple):
    source: str
    record: str
    onset: float
    duration: float
    text: str
    may_be_a_remark: bool = False  # such as a viewer's own "Recording starts"
    draw: str = ""


def import_labels(
    windows: pd.DataFrame,
    path: AnyPath | Iterable[AnyPath],
    *,
    all_answered: bool = False,
    new_classes: Iterable[Hashable] = (),
    encoding: str | None = None,
    as_frame: bool = False,
) -> pd.Series | pd.DataFrame:
    """Read what a scorer answered in the files of ``export_labels``, to pass as ``verified``.

    In a table, a row is answered if its ``answer`` is filled in or its ``label`` was changed. In a
    WFDB or EDF+ file, a mark is answered if it is new, its text was changed, or it ends in "!" to
    confirm it. "?" is no answer. A mark may have moved by a tenth of a window.

    Parameters
    ----------
    windows : DataFrame
        The window table, all of it or the rows that will be fitted.
    path : path or list of paths
        The table, the annotation files, or their folder. Annotation files must lie in the folder
        that they were exported to, beside their ``.sent`` notes. Only its note shows what was
        changed, so an export without it is refused. In a file that shows no sign of a note and has
        no "!", such as an export of 0.1.0, every mark counts, with a warning.
    all_answered : bool, default=False
        Whether every row and mark counts, as when the scorer deleted those they did not check.
    new_classes : list, default=()
        Answers to accept although no window has that label.
    encoding : str or None, default=None
        That of the files, such as ``"cp1252"``. None: the format's own.
    as_frame : bool, default=False
        Whether to return a table, which ``pd.concat`` can join to other batches.

    Returns
    -------
    verified : Series or DataFrame
        A Series has the index of ``windows``: the answer where there is one, and None elsewhere.
        It carries an exported batch's chances in its ``attrs``.
        A DataFrame has the answered windows alone, with ``answer``, and the ``round``, ``chance``
        and ``drawn_from`` of ``skepd.review.next_rows``.

    See Also
    --------
    export_labels : Writes the files that this reads.

    Examples
    --------
    >>> import tempfile, pandas as pd
    >>> from skepd.ecg import export_labels, import_labels
    >>> windows = pd.DataFrame({"record": "a01", "start_seconds": [0, 60], "duration_seconds": 60})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [file] = export_labels(windows, ["normal", "apnea"], f"{folder}/minutes.csv")
    ...     pd.read_csv(file).assign(answer=["", "Normal"]).to_csv(file, index=False)
    ...     import_labels(windows, file).tolist()
    [None, 'normal']
    """
    table = check_windows(windows)
    given = windows["label"].dropna().unique().tolist() if "label" in windows else []
    answers, suggested = [], []
    for file, record in _files(path, records := table["record"].unique().tolist()):
        if record is None:
            found, labels = _of_table(file, records, all_answered, encoding)
        else:
            found, labels = _of_marks(file, record, all_answered, encoding)
        found = [one._replace(text=one.text.rstrip(f"{_CONFIRMED} ")) for one in found]
        answers += [one for one in found if one.text and not one.text.endswith("?")]
        suggested += labels
    classes = {_spelling(label): label for label in [*suggested, *new_classes, *given]}
    rows_of = table.groupby("record").indices
    starts, lengths = table["start_seconds"].to_numpy(), table["duration_seconds"].to_numpy()
    verified, strays = np.full(len(table), None), []
    draws = np.full((len(table), len(DRAW_COLUMNS)), np.nan)
    for answer in answers:
        rows = rows_of[answer.record]
        rows = rows[_is_at(answer, starts[rows], lengths[rows])]
        is_class = not given or _spelling(answer.text) in classes
        if not len(rows) or (answer.may_be_a_remark and not is_class):
            strays.append(answer)
            continue
        if not is_class:
            raise ValueError(
                f"{_place(answer)} is none of the classes, {list(classes.values())}. Correct it, "
                "or name it in new_classes."
            )
        for row in rows:
            label = classes.get(_spelling(answer.text), answer.text)
            if verified[row] is not None and verified[row] != label:
                raise ValueError(
                    f"{_place(answer)} contradicts the answer {verified[row]!r} for the same "
                    "window. Keep one of them."
                )
            verified[row], draw = label, draw_in_text(answer.draw)
            if round_order(draw[0]) < round_order(draws[row, 0]):
                draws[row] = draw
    if strays:
        warn(
            f"{len(strays)} answers lie on no window of the table and are unused, such as "
            f"{_place(strays[0])}. An answer must start and end with its window. {_LEFT_OUT}",
            ReviewWarning,
        )
    elif not answers:
        warn(
            f"Nothing is answered in {path}. A scorer fills in the column answer, changes a mark's "
            f'text, or adds "{_CONFIRMED}" to confirm it. If they checked all that is left in the '
            "file, pass all_answered=True.",
            ReviewWarning,
        )
    column = pd.Series(verified, windows.index, object, "verified")
    batch = pd.DataFrame(draws, windows.index, DRAW_COLUMNS)
    batch.insert(0, ANSWER, column)
    return batch[pd.notna(verified)] if as_frame else carrying_draws(column, batch)


def _place(one: _Answer) -> str:
    return f"{one.text!r} at {one.onset:g} s of {record_name(one.record)} in {one.source}"


def _spelling(label: object) -> str:
    """A spreadsheet may turn 1 into 1.0."""
    number = decimal_number(str(label))
    return loose_spelling(label) if np.isnan(number) else f"{number:.15g}"


def _is_at(mark: _Answer, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Which windows are the nearest to the mark, if they are near enough."""
    moves = np.abs(starts - mark.onset)
    fits = (mark.duration == 0) | (np.abs(lengths - mark.duration) <= 2 * _LARGEST_MOVE * lengths)
    return fits & (moves <= _LARGEST_MOVE * lengths) & (moves == moves.min(initial=np.inf))


def _check_belong_together(marks: Marks, sent: pd.DataFrame) -> None:
    """A suggestion away from the place that it was sent for would pass for the scorer's mark."""
    if len(sent) < 2:
        return
    starts, reach = sent["onset"].to_numpy(float), _LARGEST_MOVE * sent["duration"].min()
    onsets = marks.onsets[(marks.durations > 0) | (marks.format == "wfdb")]
    if len(onsets) == len(starts):
        moves = onsets - starts
        if np.ptp(moves) <= reach < np.abs(moves).min():
            raise ValueError(
                f"Every mark of {marks.source} has moved by {np.median(moves):+g} s since the "
                "export. Check the start time that the viewer saved it with."
            )
    n_found = sum(bool(np.any(np.abs(onsets - start) <= reach)) for start in starts)
    if n_found < min(len(starts), len(onsets)) / 2:
        warn(
            f"Only {n_found} of the {len(onsets)} marks of {marks.source} lie where the last "
            "export put one, so the others count as the scorer's. If the file is of an earlier "
            "export, they may be a model's: give each round its own folder.",
            ReviewWarning,
        )


def _files(paths: AnyPath | Iterable[AnyPath], records: list[str]) -> Iterator[tuple[Path, Any]]:
    """Each annotation file with its record, and each table with None."""
    for path in as_paths(paths):
        if path.is_file() and scoring_format(path) == "table":
            yield path, None
            continue
        files = _exports_in(path, records) if path.is_dir() else [path]
        pairs = [(file, _record_of(file, records)) for file in files if file.suffix != SUFFIX]
        if not any(record for _, record in pairs):
            raise (ValueError if path.is_file() else FileNotFoundError)(
                f"{path} neither is nor holds an export that is named after one of the records, "
                f"{list(map(record_name, records[:20]))}. Name the scorer's files as they were "
                f"exported, or their table. {_LEFT_OUT}"
            )
        yield from (pair for pair in pairs if pair[1])


def _exports_in(folder: Path, records: list[str]) -> Iterator[Path]:
    """One that was renamed or has lost its note is known by its sign and the others' extension."""
    endings, unknown = endings_of_exports(files := visible_files(folder)), []
    for file in files:
        if is_export(file):
            yield file
        elif _ends_like(file, endings) and (record := _record_of(file, records)):
            if _is_signed(file, record):
                yield file
            else:
                unknown.append(file)
    if unknown:
        warn(
            f"Files that show no sign of being exports are not read: {len(unknown)}, such as "
            f"{unknown[0]}. If they hold answers, name them in path.",
            ReviewWarning,
        )


def _ends_like(file: Path, endings: Iterable[str]) -> bool:
    """For .epd.edf, so do .epd.scored.edf and .epd_2.edf, but not .epdx.edf or .epd.csv."""
    kind = SCORING_FORMATS.get(file.suffix.lower())
    return file.suffix != SUFFIX and any(
        re.search(re.escape(ending.removesuffix(".edf")) + r"(\b|_)", file.name)
        and kind == SCORING_FORMATS.get(Path(f"night{ending}").suffix)
        for ending in endings
    )


def _is_signed(file: Path, record: str) -> bool:
    try:
        return any(_marks(file, record, "latin-1").signs)
    except ValueError:  # it holds no marks
        return False


def _marks(file: Path, record: str, encoding: str | None) -> Marks:
    recording = open_recording(record)
    return aligned(READERS[scoring_format(file)](file, recording, encoding)[0], recording)


def _record_of(file: Path, records: list[str]) -> str | None:
    """An export is its record's name and an extension, to which a viewer may have added more."""
    parts = file.name.removesuffix(SUFFIX).removesuffix(".edf").split(".")
    names = [".".join(parts[:count]) for count in range(len(parts) - 1, 0, -1)]
    is_as_sent = file.suffix == SUFFIX or note_file(file).is_file()
    matches = match_records(names[:1] if is_as_sent else [scored_record(file), *names], records)
    return next(iter(matches.values()), None)


def _not_told_apart(problem: str, advice: str) -> str:
    return (
        f"{problem}, so the scorer's answers cannot be told from a model's suggestions. {advice}, "
        "or pass all_answered=True if all that the file holds was checked."
    )


def _as_sent(file: Path, record: str, marks: Marks, all_answered: bool) -> pd.DataFrame:
    """What the file's own note says that it held, or nothing if that may be done without."""
    files = [note_file(file)]
    if not files[0].is_file():  # a viewer may have saved it under a longer name
        files = [one for one in file.parent.glob(f"*{SUFFIX}") if _record_of(one, [record])]
    notes, is_signed = map(read_note, files), any(marks.signs)
    if own := [note for note in notes if not is_signed or note.attrs["sign"] in marks.signs]:
        return pd.concat(own)
    problem = f"{files[0]} is of another export" if files else f"{note_file(file)} is missing"
    advice = f"Put {file.name} back into the folder that it was exported to"
    n_confirmed = sum(text.endswith(_CONFIRMED) for text in marks.notes)
    if not all_answered and n_confirmed < len(marks.notes):
        if n_confirmed or is_signed:
            raise ValueError(_not_told_apart(problem, advice))
        # The exports of 0.1.0 had no note, and must still open.
        warn(f"{_not_told_apart(problem, advice)} All its marks count as answers.", ReviewWarning)
    elif is_signed:
        warn(f"{problem}, so a batch's chances of being drawn are lost. {advice}.", ReviewWarning)
    return pd.DataFrame(columns=[*COLUMNS, DRAW])


def _of_marks(
    file: Path, record: str, all_answered: bool, encoding: str | None
) -> tuple[list[_Answer], list[str]]:
    """The answers, and the labels that were sent."""
    marks = _marks(file, record, encoding)
    sent = _as_sent(file, record, marks, all_answered)
    if not all_answered:
        _check_belong_together(marks, sent)
    starts, lengths = sent["onset"].to_numpy(float), sent["duration"].to_numpy(float)
    spellings = np.array([_spelling(label) for label in sent["label"]], object)
    answers, draws = [], sent[DRAW].to_numpy(object)
    for onset, duration, text in zip(marks.onsets, marks.durations, marks.notes, strict=True):
        is_instant = marks.format != "wfdb" and duration == 0
        answer = _Answer(str(file), record, onset, duration, text, is_instant)
        is_here = _is_at(answer, starts, lengths)
        if all_answered or _spelling(text) not in spellings[is_here]:
            answers.append(answer._replace(draw=max(draws[is_here], default="")))
    return answers, sent["label"].tolist()


def _of_table(
    file: Path, records: list[str], all_answered: bool, encoding: str | None
) -> tuple[list[_Answer], list[str]]:
    """The answers, and the labels that were sent."""
    table = open_table(file, encoding, ["onset", "duration"])
    table.check_filled(["record", "onset", "duration"])
    cells = table.cells.where(~table.blank, "").astype(str)
    if not {"answer", "label"} & set(cells):
        raise ValueError(f"{file} has no column answer. Its columns are {list(cells)}.")
    if not all_answered and not {"answer", "suggested_label"} & set(cells):
        cells["answer"] = _answers_of_first_format(cells, file)
    texts, labels, draws = cells.reindex(columns=["answer", "label", DRAW], fill_value="").T.values
    sent = cells.get("suggested_label", labels)
    is_edited = [_spelling(a) != _spelling(b) for a, b in zip(labels, sent, strict=True)]
    is_label = (texts == _CONFIRMED) | ((texts == "") & np.logical_or(is_edited, all_answered))
    texts = np.where(is_label, labels, texts)
    onsets, durations = table.seconds("onset"), table.seconds("duration")
    answers, rows_of = [], table.rows_by_record()
    paths = {None: _record_of(file, records)} | match_records(rows_of, records)
    for key, rows in rows_of.items():
        if record := paths.get(key):
            answers += [
                _Answer(str(file), record, onsets[row], durations[row], texts[row], draw=draws[row])
                for row in rows
            ]
        elif key is None:
            raise ValueError(f"{file} needs the column record, or the name of its record.")
        elif set(texts[rows]) - {"", "?"}:
            message = f"The answers for {key} are unused: it has no windows here. {_LEFT_OUT}"
            warn(message, ReviewWarning)
    return answers, list(cells.get("suggested_label", ()))


def _answers_of_first_format(cells: pd.DataFrame, file: Path) -> pd.Series:
    """The tables of 0.1.0 had one column for the model's labels and the scorer's."""
    problem = _not_told_apart(f"{file} has no column answer", "Add it")
    if not {"given_label", "label_quality"} <= set(cells):
        warn(f"{problem} All its labels count as answers.", ReviewWarning)
        return cells["label"]
    warn(f"{problem} Only labels that were changed back to the given one count.", ReviewWarning)
    # A label that is less likely than an even share was certainly not the suggestion.
    n_classes = max(pd.concat([cells["label"], cells["given_label"]]).nunique(), 2)
    was_doubted = cells["label_quality"].map(decimal_number) < 1 / n_classes
    is_given = cells["label"].map(_spelling) == cells["given_label"].map(_spelling)
    return cells["label"].where(was_doubted & is_given, "")
