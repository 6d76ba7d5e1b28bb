"""Tables of events, with a row for each labelled stretch: record, onset, duration, label."""

import re
from collections.abc import Sequence
from typing import NoReturn

import numpy as np
import pandas as pd

from skepd._warnings import warn
from skepd.ecg._nights import AnyPath, Night, absolute, match_nights
from skepd.ecg._recording import plain_name
from skepd.ecg._spans import Spans, group_spans
from skepd.exceptions import AnnotationWarning

COLUMNS = ["record", "onset", "duration", "label"]

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# Spreadsheets separate by semicolons where the comma marks decimals and the point thousands.
_MAY_BE_THOUSANDS = r"[1-9]\d{0,2}[.,]\d{3}"
_SPREADSHEET_ERROR = r"#N/A|#[A-Z/0]+[!?]"


def escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def spans_from_csv(path: AnyPath, nights: Sequence[Night]) -> list[Spans]:
    file = absolute(path)
    with file.open(encoding="utf-8-sig", newline="") as stream:
        try:
            has_semicolons = ";" in stream.readline()
            stream.seek(0)
            cells = pd.read_csv(
                stream,
                sep=None,
                engine="python",
                header=None,
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
            )
        except Exception as error:  # the decoder, the csv module and pandas each have their own
            raise ValueError(
                f"{file} cannot be read as a table ({error}). Save it as CSV in UTF-8, with the "
                f"column names {', '.join(COLUMNS)} on its first line."
            ) from error
    cells = cells.fillna("").map(_unescape_formula)
    cells.index += 1
    rows = cells.iloc[1:].set_axis(cells.iloc[0], axis=1)
    table = _clean(rows, str(file), "line", decimal_commas=has_semicolons)
    if table["label"].str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        table["label"] = table["label"].astype(int)
    return _spans(table, nights)


def spans_from_table(table: pd.DataFrame, nights: Sequence[Night]) -> list[Spans]:
    return _spans(_clean(table, "The table of events", "row"), nights)


def _clean(
    table: pd.DataFrame, source: str, row_word: str, *, decimal_commas: bool = False
) -> pd.DataFrame:
    names = [str(name).strip().casefold() for name in table.columns]
    if any(names.count(column) != 1 for column in COLUMNS):
        raise ValueError(
            f"{source} needs the columns {', '.join(COLUMNS)}, once each; it has "
            f"{list(table.columns)}. Rename them, or check the separator and the first line."
        )
    table = table.set_axis(names, axis=1)[COLUMNS].astype(object)
    table = table.map(lambda cell: cell.strip() if isinstance(cell, str) else cell)
    blank = table.isna() | table.isin([""])
    table, blank = table[~blank.all(axis=1)].copy(), blank[~blank.all(axis=1)]
    if table.empty:
        raise ValueError(f"{source} has no rows.")

    def refuse(wrong: pd.Series, column: str, advice: str) -> NoReturn:
        row = int(wrong.to_numpy().argmax())
        raise ValueError(
            f"{source}, {row_word} {table.index[row]}: {column} is {table[column].iloc[row]!r}. "
            + advice
        )

    for column in COLUMNS:
        if blank[column].any():
            refuse(blank[column], column, "Fill it in, or remove the row.")
    if (failed := table["label"].astype(str).str.fullmatch(_SPREADSHEET_ERROR)).any():
        refuse(failed, "label", "That is a spreadsheet's error. Fill it in, or remove the row.")
    times = table[["onset", "duration"]]
    if decimal_commas:
        for column in times:
            marked = times[column].str.contains("[.,]")
            if marked.any() and times[column][marked].str.fullmatch(_MAY_BE_THOUSANDS).all():
                refuse(marked, column, "That may be thousands or decimals. Write 1200, or 1.2.")
            points = times[column].str.contains(".", regex=False)
            if points.any() and times[column].str.contains(",").any():
                refuse(points, column, "The column has both points and commas. Write 1200,5.")
        times = times.map(lambda cell: cell.replace(",", "."))
    onsets, durations = times["onset"].map(_seconds), times["duration"].map(_seconds)
    advice = "Give seconds{} as a plain number, such as 1830.5."
    if (wrong := ~onsets.between(0, np.inf, inclusive="left")).any():
        refuse(wrong, "onset", advice.format(" from the start of the record"))
    if (wrong := ~durations.between(0, np.inf, inclusive="neither")).any():
        refuse(wrong, "duration", advice.format(", above 0,"))
    texts = pd.Series([str(label) for label in dict.fromkeys(table["label"])])
    if (twins := texts.map(_rough_spelling).duplicated(keep=False)).any():
        warn(
            f"{source} has labels that differ only in case, spelling or type, and stay separate "
            f"classes: {texts[twins].tolist()}.",
            AnnotationWarning,
        )
    return table.assign(onset=onsets.to_numpy(), duration=durations.to_numpy())


def _rough_spelling(label: str) -> str:
    return plain_name(label).rstrip(".\0")


def _seconds(cell: object) -> float:
    if isinstance(cell, pd.Timedelta):
        return cell.total_seconds()
    try:
        return float(str(cell))
    except ValueError:
        return np.nan


def _spans(table: pd.DataFrame, nights: Sequence[Night]) -> list[Spans]:
    keys = list(dict.fromkeys(table["record"]))
    night_of = match_nights(keys, nights)
    if not night_of:
        raise ValueError(
            f"The events name none of the records: they have {keys[:5]}, and the records are "
            f"{[night.name for night in nights[:5]]}."
        )
    if strangers := [key for key in keys if key not in night_of]:
        warn(f"Events of records that are not listed are unused: {strangers}.", AnnotationWarning)
    rows: dict[Night | None, list[int]] = {}
    for row, key in enumerate(table["record"]):
        rows.setdefault(night_of.get(key), []).append(row)
    if eventless := [night.name for night in nights if night not in rows]:
        warn(f"The table has no events for {eventless}.", AnnotationWarning)
    spans = []
    for night in nights:
        own = table.iloc[rows.get(night, [])]
        onsets, seconds = own["onset"].to_numpy(), night.recording.seconds or np.inf
        if late := np.count_nonzero(onsets > seconds):
            warn(
                f"{late} events start after the end of {night.recording.path}, at {seconds:g} s. "
                "Onsets must be seconds from the start of the record.",
                AnnotationWarning,
            )
        spans.append(group_spans(onsets, onsets + own["duration"].to_numpy(), list(own["label"])))
    return spans
