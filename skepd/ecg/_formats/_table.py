"""Tables of events, with a row for each labelled stretch: record, onset, duration, label."""

import datetime
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from skepd._tables import loose_spelling, read_table
from skepd._tables._numbers import may_be_thousands, read_number
from skepd.ecg._formats._marks import DAY_SECONDS, Clock, Marks, decimal_number, objects
from skepd.ecg._formats._recording import Recording
from skepd.ecg._names import plain_name
from skepd.ecg._vocabulary import DESATURATION

COLUMNS = ["record", "onset", "duration", "label"]

_SCORER_COLUMNS = ["scorer", "annotator", "rater"]
_HEADER_CHARACTERS = 10_000
_SPREADSHEET_ERROR = r"#N/A|#[A-Z/0]+[!?]"
# Of dates only ISO's is read, as 01/02/2024 may be either of two days.
_CLOCK_TIME = re.compile(
    r"(?:(?P<date>\d{4}-\d\d-\d\d)[ T]|(?P<other_date>\d+[./-]\d+[./-]\d+) +)?"
    r"(?P<hours>\d\d?):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:[.,]\d+)?)"
    r"\s*(?P<half>[AP])?(?(half)M)",
    re.IGNORECASE,
)
_DATE_ALONE = re.compile(r"\d{4}-\d\d-\d\d")  # how a workbook's midnight reads


class EventTable:
    """A table's cells under plain column names, and the messages that point into it."""

    def __init__(self, table: pd.DataFrame, source: str, needed: Sequence[str] = COLUMNS[1:]):
        self.source, self._row_word = source, table.attrs.get("row_word", "row")
        self._decimal_commas = table.attrs.get("decimal_commas", False)
        self._points_are_decimal = source.lower().endswith((".xlsx", ".xlsm", ".tsv"))
        names = [loose_spelling(name) for name in table.columns]
        if any(names.count(column) != 1 for column in needed) or names.count("record") > 1:
            raise ValueError(
                f"{source} needs the columns {', '.join(needed)} and, for several nights, record, "
                f"once each; it has {list(table.columns)}. Rename them."
            )
        cells = table.set_axis(names, axis=1).loc[:, ~pd.Index(names).duplicated()].astype(object)
        cells = cells.map(lambda cell: cell.strip() if isinstance(cell, str) else cell)
        blank = cells.isna() | cells.isin([""])
        # An export that was appended to another repeats the header.
        is_header = cells["duration"].astype(str).str.lower().str.endswith("duration")
        is_used = ~(blank.filter(COLUMNS).all(axis=1) | is_header).to_numpy(bool)
        self.cells, self.blank = cells[is_used], blank[is_used]
        if separator := re.escape(table.attrs.get("separator", "")):
            time = rf"\d[\d:.,]*{separator}"
            row_inside = rf"[\r\n](?:.*{separator})?{time}|(?:^|{separator}){time}{time}\D"
            for column in self.cells:
                if (wrong := self.cells[column].astype(str).str.contains(row_inside)).any():
                    self.refuse(wrong, column, "Its quotation marks enclose rows. Remove them.")

    def refuse(self, wrong: object, column: str, advice: str) -> NoReturn:
        row = int(np.argmax(np.asarray(wrong)))
        raise ValueError(
            f"{self.source}, {self._row_word} {self.cells.index[row]}: {column} is "
            f"{self.cells[column].iloc[row]!r:.80}. {advice}"
        )

    def check_filled(self, columns: Sequence[str]) -> None:
        for column in self.cells.columns.intersection(columns):
            if self.blank[column].any():
                self.refuse(self.blank[column], column, "Fill it in, or remove the row.")

    def seconds(self, column: str) -> np.ndarray:
        texts = self.cells[column].map(_as_text).astype(object)
        if self._decimal_commas and len(texts):
            self._check_decimal_marks(texts, column)
        seconds = np.array([read_number(t, ".," if self._decimal_commas else ".") for t in texts])
        if column == "duration":
            unread = np.flatnonzero(np.isnan(seconds))
            seconds[unread] = [_time_of_day(_CLOCK_TIME.fullmatch(t)) for t in texts.iloc[unread]]
        if (wrong := ~np.isfinite(seconds) | ((seconds < 0) & (column == "duration"))).any():
            advice = "Give seconds as a plain number, such as 1830.5"
            other = ", or a clock time such as 23:10:05 in every row" if column == "onset" else ""
            self.refuse(wrong, column, f"{advice}{other}.")
        return seconds

    def _check_decimal_marks(self, texts: pd.Series, column: str) -> None:
        """A number such as 12,5 or 1230.250 shows what its mark means, for the durations too."""
        points = texts.str.contains(".", regex=False)
        if points.any() and texts.str.contains(",").any():
            self.refuse(points, column, "The column has both points and commas. Write 1200,5.")
        times = pd.concat([self.cells["onset"], self.cells[column]]).astype(str)
        for mark in "," if self._points_are_decimal else ",.":
            marked = texts.str.contains(mark, regex=False) & ~texts.str.contains(":")
            alike = times[times.str.contains(mark, regex=False)]
            if marked.any() and all(map(may_be_thousands, alike)):
                self.refuse(
                    marked, column, "That may be thousands or decimals. Write 1200, or 1.2."
                )

    def rows_by_record(self) -> dict[object, np.ndarray]:
        if "record" not in self.cells:
            return {None: np.arange(len(self.cells))}
        records = self.cells["record"]
        groups = records.groupby(records.map(name_key).to_numpy(), sort=False).indices
        return {records.iloc[rows[0]]: rows for rows in groups.values()}


def name_key(name: object) -> str:
    """The same for names that differ only in case, spacing or a final period."""
    return plain_name(str(name)).rstrip(".\0")


def by_record(scorings: Iterable[Marks]) -> list[list[Marks]]:
    nights: dict[str, list[Marks]] = {}
    for marks in scorings:
        nights.setdefault(name_key(marks.record), []).append(marks)
    return list(nights.values())


def open_table(file: Path, encoding: str | None, needed: Sequence[str] = COLUMNS[1:]) -> EventTable:
    return EventTable(read_table(file, columns=COLUMNS, encoding=encoding), str(file), needed)


def header_of(file: Path) -> frozenset[str]:
    """The columns of a table that cannot be read as events, to tell whether it was meant to be."""
    with suppress(ValueError, OSError):
        if file.suffix.lower() in (".xlsx", ".parquet"):
            table = read_table(file, columns=COLUMNS)
            return frozenset(map(loose_spelling, table) if len(table) else ())
        # Not parsed, since the fault may be its encoding or its quotation marks.
        with file.open(encoding="ascii", errors="ignore") as stream:
            lines = stream.read(_HEADER_CHARACTERS).replace("\0", "").strip().splitlines()
        rows = (re.split(r'[,;|\t"]', line) for line in lines[:-1])  # a header has rows under it
        names = (frozenset(map(loose_spelling, row)) for row in rows)
        return next((one for one in names if one.issuperset(COLUMNS[1:])), frozenset())
    return frozenset()


def read_table_marks(file: Path, recording: Recording | None, encoding: str | None) -> list[Marks]:
    table = open_table(file, encoding)
    texts = table.cells["label"].astype(str)
    if len(texts) and texts.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        table.cells["label"] = texts.astype(int).astype(object)
    return _marks(table)


def frame_marks(frame: pd.DataFrame) -> list[Marks]:
    marks = _marks(EventTable(frame, "The table of events"))
    # read_events notes there when each night's onsets start.
    starts = frame.attrs.get("starts", {})
    return [one._replace(start=one.start or _stored_clock(starts.get(one.record))) for one in marks]


def clock_to_store(clock: Clock) -> list[object]:
    """pandas writes a table's attrs as JSON."""
    return [clock.seconds, clock.date and clock.date.isoformat()]


def _stored_clock(stored: list | None) -> Clock | None:
    return (
        Clock(stored[0], stored[1] and datetime.date.fromisoformat(stored[1])) if stored else None
    )


def _marks(table: EventTable) -> list[Marks]:
    """An entry for each night and scorer, so none for an export in which nothing is flagged."""
    cells = table.cells
    is_for_review = "given_label" in cells or "answer" in cells
    if cells.empty and "record" in cells:
        if is_for_review:
            return []
        raise ValueError(f"{table.source} has no rows.")
    table.check_filled(COLUMNS)
    if (failed := cells["label"].astype(str).str.fullmatch(_SPREADSHEET_ERROR)).any():
        table.refuse(failed, "label", "That is a spreadsheet's error. Fill it in again.")
    times = [_CLOCK_TIME.fullmatch(_with_midnight(_as_text(cell))) for cell in cells["onset"]]
    clock_times = objects(times) if times and all(times) else None
    onsets = table.seconds("onset") if clock_times is None else np.zeros(len(cells))
    durations, labels = table.seconds("duration"), objects(cells["label"])
    whole = Marks(table.source, "table", onsets, durations, labels, labels)
    if DESATURATION in cells:
        falls = np.abs([decimal_number(str(cell).rstrip("%")) for cell in cells[DESATURATION]])
        # Otherwise they are flags or fractions, or the saturation itself.
        if np.any(falls > 1) and np.nanmedian(falls) < 50:
            whole = whole._replace(depths=falls)
    scorers = cells.filter(_SCORER_COLUMNS).where(~table.blank, "").astype(str).sum(axis=1)
    found = []
    for record, rows in table.rows_by_record().items():
        marks = whole.take(rows)._replace(record=record, is_for_review=is_for_review)
        marks = marks if clock_times is None else _on_the_clock(marks, clock_times[rows])
        own = scorers.to_numpy()[rows]
        if len(set(own)) < 2:
            found.append(marks)
            continue
        for name in dict.fromkeys(own):
            source = f"the rows of the scorer {name!r} in {table.source}"
            found.append(marks.take(own == name)._replace(source=source))
    return found


def _as_text(cell: object) -> str:
    return repr(cell.total_seconds()) if isinstance(cell, datetime.timedelta) else str(cell)


def _with_midnight(text: str) -> str:
    return f"{text} 00:00:00" if _DATE_ALONE.fullmatch(text) else text


def _time_of_day(parts: re.Match[str] | None) -> float:
    if parts is None:
        return np.nan
    hours = int(parts["hours"])
    if parts["half"]:
        hours = hours % 12 + 12 * (parts["half"].upper() == "P")
    return 3600 * hours + 60 * int(parts["minutes"]) + float(parts["seconds"].replace(",", "."))


def _on_the_clock(marks: Marks, times: np.ndarray) -> Marks:
    """Onsets from the night's first event, which becomes the marks' start."""
    seconds = np.array([_time_of_day(parts) for parts in times])
    if all(parts["date"] for parts in times):
        days = np.array([parts["date"] for parts in times], "datetime64[D]")
        moments = seconds + (days - days.min()).astype(float) * DAY_SECONDS
        start = Clock(moments.min(), days.min().item())
        return marks._replace(onsets=moments - moments.min(), start=start)
    # The night begins after the longest time without an event.
    in_order = np.sort(seconds)
    first = in_order[np.diff(in_order, prepend=in_order[-1] - DAY_SECONDS).argmax()]
    return marks._replace(
        onsets=np.where(seconds < first, seconds + DAY_SECONDS, seconds) - first,
        start=Clock(first, None),
        may_be_elapsed=not any(parts["half"] or parts["other_date"] for parts in times),
    )
