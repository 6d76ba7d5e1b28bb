"""Reading a scorer's answers back from the files of ``export_labels``."""

from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from skepd._data._batches import ANSWER, DRAW_COLUMNS, carrying_draws, draw_in_text
from skepd._tables import loose_spelling
from skepd._warnings import warn
from skepd.ecg._alignment import aligned
from skepd.ecg._formats import FORMATS, scoring_format
from skepd.ecg._formats._marks import Marks, decimal_number
from skepd.ecg._formats._table import open_table
from skepd.ecg._names import AnyPath
from skepd.ecg._nights import as_paths, match_records, open_recording, record_name
from skepd.ecg._pairing import Folders
from skepd.ecg._sent import DRAW, SUFFIX, is_export, note_file, read_note
from skepd.ecg._window_table import check_windows
from skepd.exceptions import ReviewWarning

_NO_ANSWER = ("", "?")
_CONFIRMED = "!"
_LARGEST_MOVE = 0.1  # of a window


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
        that they were exported to, beside their ``.sent`` notes. Without a note nothing shows what
        was changed, so every mark counts, with a warning.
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
    reader = _Reader(table["record"].unique().tolist(), given, all_answered, encoding)
    answers = [answer for one in as_paths(path) for answer in reader.answers(one)]
    classes = {_spelling(label): label for label in [*reader.suggested, *new_classes, *given]}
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
            # A window counts for the first round that drew it.
            if np.isnan(draws[row, 0]) or draw[0] < draws[row, 0]:
                draws[row] = draw
    if strays:
        warn(
            f"{len(strays)} answers lie on no window of the table and are unused, such as "
            f"{_place(strays[0])}. An answer must start and end with its window.",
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


def _place(answer: _Answer) -> str:
    return (
        f"{answer.text!r} at {answer.onset:g} s of {record_name(answer.record)} in {answer.source}"
    )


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


class _Reader:
    def __init__(self, records: list[str], given: list, all_answered: bool, encoding: str | None):
        self._records, self._n_classes = records, max(len(given), 2)
        self._all_answered, self._encoding = all_answered, encoding
        self._folders = Folders()
        self.suggested: dict[str, None] = {}

    def answers(self, path: Path) -> Iterator[_Answer]:
        found: Iterable[_Answer]
        if path.is_dir():
            found = (one for pair in self._exports_in(path) for one in self._of_marks(*pair))
        elif scoring_format(path) == "table":
            found = self._of_table(path)
        else:
            found = self._of_marks(path, self._record_of(path))
        for answer in found:
            if (text := answer.text.rstrip(f"{_CONFIRMED} ")) and not text.endswith("?"):
                yield answer._replace(text=text)

    def _files_of(self, record: str, folder: Path) -> list[Path]:
        """Named after the record, with any number of extensions."""
        prefix = f"{record_name(record)}."
        named = self._folders.named_after(record_name(record), folder)
        files = self._folders.files(folder)
        return list(dict.fromkeys(named + [file for file in files if file.name.startswith(prefix)]))

    def _exports_in(self, folder: Path) -> list[tuple[Path, str]]:
        pairs = [
            (file, record)
            for record in self._records
            for file in self._files_of(record, folder)
            if file.suffix != SUFFIX and is_export(file)
        ]
        if not pairs:
            raise FileNotFoundError(
                f"{folder} holds no annotation file that export_labels wrote for these records. "
                "Name the scorer's files, or their table."
            )
        return [
            (file, self._record_of(file, [r for f, r in pairs if f == file])) for file, _ in pairs
        ]

    def _record_of(self, file: Path, named: list[str] | None = None) -> str:
        if named is None:
            named = [one for one in self._records if file in self._files_of(one, file.parent)]
        if len(self._records) == 1 and not named and not self._folders.recording_of(file):
            named = self._records if scoring_format(file) == "table" else []
        if named and len(set(map(record_name, named))) == len(named):
            return max(named, key=lambda record: len(record_name(record)))
        raise ValueError(
            f"{file} must be named after exactly one of the records, "
            f"{list(map(record_name, self._records[:20]))}. Give it the name that it was exported "
            "with, or a table its column record."
        )

    def _of_marks(self, file: Path, record: str) -> Iterator[_Answer]:
        recording = open_recording(record)
        [marks] = FORMATS[scoring_format(file)].read_marks(file, recording, self._encoding)
        marks = aligned(marks, recording)
        sent = self._sent(file, record, marks.notes)
        if not self._all_answered:
            _check_belong_together(marks, sent)
        self.suggested |= dict.fromkeys(sent["label"])
        starts, lengths = sent["onset"].to_numpy(float), sent["duration"].to_numpy(float)
        spellings = np.array([_spelling(label) for label in sent["label"]], object)
        draws = sent[DRAW].to_numpy(object)
        for onset, duration, text in zip(marks.onsets, marks.durations, marks.notes, strict=True):
            is_instant = marks.format != "wfdb" and duration == 0
            answer = _Answer(str(file), record, onset, duration, text, is_instant)
            is_here = _is_at(answer, starts, lengths)
            if self._all_answered or _spelling(text) not in spellings[is_here]:
                yield answer._replace(draw=max(draws[is_here], default=""))

    def _sent(self, file: Path, record: str, texts: np.ndarray) -> pd.DataFrame:
        """A viewer may have saved the file under a longer name."""
        notes = [one for one in self._files_of(record, file.parent) if one.suffix == SUFFIX]
        notes = [note_file(file)] if note_file(file) in notes else notes
        n_confirmed = sum(text.endswith(_CONFIRMED) for text in texts)
        if not notes and n_confirmed < len(texts) and not self._all_answered:
            problem = (
                f"{note_file(file)} is missing, so the scorer's marks cannot be told from a "
                "model's suggestions"
            )
            advice = (
                "Put the file back into the folder that it was exported to, or pass "
                "all_answered=True if every mark was checked."
            )
            if n_confirmed:  # so the scorer meant the others as unchecked, or changed them
                raise ValueError(f"{problem}. {advice}")
            warn(f"{problem}, and all {len(texts)} count as answers. {advice}", ReviewWarning)
        nothing = pd.DataFrame(columns=["onset", "duration", "label", DRAW])
        return pd.concat(map(read_note, notes)) if notes else nothing

    def _of_table(self, file: Path) -> Iterator[_Answer]:
        table = open_table(file, self._encoding, ["onset", "duration"])
        cells = table.cells.where(~table.blank, "").astype(str)
        if "answer" not in cells and "label" not in cells:
            raise ValueError(f"{file} has no column answer. Its columns are {list(cells)}.")
        table.check_filled(["record", "onset", "duration"])
        texts = cells.get("answer", pd.Series("", cells.index))
        if "label" in cells:
            texts = texts.mask(texts == _CONFIRMED, cells["label"])
            texts = texts.mask((texts == "") & self._is_edited(cells, file), cells["label"])
            self.suggested |= dict.fromkeys(cells.get("suggested_label", ()))
        onsets, durations = table.seconds("onset"), table.seconds("duration")
        draws = cells.get(DRAW, pd.Series("", cells.index)).tolist()
        rows_of = table.rows_by_record()
        paths: dict[object, str]
        if None in rows_of:
            paths = {None: self._record_of(file)}
        else:
            paths = match_records(rows_of, self._records)
        for key, rows in rows_of.items():
            answered = [row for row in rows if texts.iloc[row] not in _NO_ANSWER]
            if key in paths:
                for row in answered:
                    place = (str(file), paths[key], onsets[row], durations[row])
                    yield _Answer(*place, texts.iloc[row], draw=draws[row])
            elif answered:
                warn(f"The answers for {key} are unused: it has no windows here.", ReviewWarning)

    def _is_edited(self, cells: pd.DataFrame, file: Path) -> pd.Series:
        """Where the column label is the scorer's, and not the suggestion that it started as."""
        labels = cells["label"].map(_spelling)
        if self._all_answered:
            return labels.notna()
        if "suggested_label" in cells:
            return labels != cells["suggested_label"].map(_spelling)
        if "answer" in cells:
            return labels.isna()
        if not {"given_label", "label_quality"} <= set(cells):
            warn(
                f"{file} has no column answer, so all its labels count as answers. If some are a "
                "model's, add that column; if none is, pass all_answered=True.",
                ReviewWarning,
            )
            return labels.notna()
        warn(
            f"{file} has no column answer, so a suggestion that was confirmed looks like one that "
            "was never checked. Only labels that were changed back to the given one count. Add "
            "that column, or pass all_answered=True if every row was checked.",
            ReviewWarning,
        )
        # A label that is less likely than an even share was certainly not the suggestion.
        was_doubted = cells["label_quality"].map(decimal_number) < 1 / self._n_classes
        return was_doubted & (labels == cells["given_label"].map(_spelling))
