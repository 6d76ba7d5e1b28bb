"""The parts of a night's scoring that lie in no file of its name.

``read_events`` and ``labels="nsrr"`` both search here, so that the AHI and the windows' labels
rest on the same files.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skepd.ecg._databases import scored_record
from skepd.ecg._formats import SCORING_FORMATS, is_recording_file, scoring_format
from skepd.ecg._formats._marks import Marks, holds
from skepd.ecg._formats._table import COLUMNS, header_of, name_key
from skepd.ecg._nights import match_records
from skepd.ecg._pairing import Folders, is_scoring_file
from skepd.ecg._sent import is_export
from skepd.ecg._vocabulary import APNEAS, event_kinds, is_apnea_or_hypopnea, stage_of


class LooseTable(NamedTuple):
    """One that is named after no night. It may hold several, or anything else."""

    file: Path
    rows: dict[str | None, list[Marks]]  # by night, and under None those of other records
    error: str = ""
    columns: frozenset[str] = frozenset()  # if it has an error


class Search:
    """Reads each loose table once, however many of the ``nights`` look into it."""

    def __init__(
        self, nights: Iterable[str], folders: Folders, read: Callable[[Path], list[Marks]]
    ):
        self._nights = {name_key(name): name for name in nights}
        self._folders, self._read = folders, read
        self._tables: dict[Path, list[LooseTable]] = {}

    def completed(
        self, name: str, own: list[Marks], places: Sequence[Path], recording: Path | None
    ) -> list[Marks]:
        """The marks of a night's ``own`` files, its rows in other tables, and what lies inside."""
        tables = [table for place in places for table in self.tables(place)]
        read, night = {marks.source for marks in own}, self._nights[name_key(name)]
        rows = [one for table in tables for one in table.rows.get(night, [])]
        rows = [one for one in rows if one.source not in read]
        found = [marks for marks in own + rows if not marks.is_for_review]
        for table in tables:
            if table.columns.issuperset(COLUMNS) and not is_whole(found):
                raise ValueError(f"Events of {name} may lie in a faulty table. {table.error}")
        lacks = [part for part in (stage_of, is_apnea_or_hypopnea) if not holds(found, part)]
        if lacks and recording and is_recording_file(recording):
            inside = self._read(recording)
            if not found or any(holds(inside, part) for part in lacks):
                return found + inside
        return found

    def strays(self, name: str, places: Sequence[Path]) -> Iterator[Marks]:
        """What lies in these places and is no night's, as far as it may be this one's."""
        for place in places:
            yield from (one for table in self.tables(place) for one in table.rows.get(None, []))
            alike = (file for file in self._folders.files(place) if file.name.startswith(name))
            for file in filter(is_scoring_file, alike):
                is_loose = not (is_export(file) or self._folders.recording_of(file))
                if is_loose and scoring_format(file) != "table" and scored_record(file) != name:
                    with suppress(ValueError):  # such as an XML of the montage
                        yield self._read(file)[0]._replace(record=scored_record(file))

    def tables(self, folder: Path) -> list[LooseTable]:
        if folder not in self._tables:
            self._tables[folder] = list(map(self._table, loose_tables(folder, self._folders)))
        return self._tables[folder]

    def _table(self, file: Path) -> LooseTable:
        try:
            found = self._read(file)
        except (ValueError, OSError) as error:
            return LooseTable(file, {}, str(error), header_of(file))
        keys = [scored_record(file) if m.record is None else m.record for m in found]
        # A spreadsheet drops the zeros before a record's number, but not those of a file's name.
        respelled = [
            k for k in keys if name_key(k) not in self._nights and k != scored_record(file)
        ]
        night_of = match_records(respelled, self._nights.values())
        rows: dict[str | None, list[Marks]] = {}
        for key, marks in zip(keys, found, strict=True):
            night = self._nights.get(name_key(key), night_of.get(key))
            rows.setdefault(night, []).append(marks._replace(record=night or key))
        return LooseTable(file, rows)


def loose_tables(folder: Path, folders: Folders) -> list[Path]:
    """Those that share their name with no recording, and with no XML or EDF+ scoring."""
    files = [f for f in folders.files(folder) if f.suffix.lower() in SCORING_FORMATS]
    names = {file: name_key(scored_record(file)) for file in files if not is_export(file)}
    taken = {name for file, name in names.items() if scoring_format(file) != "table"}
    return [f for f, name in names.items() if name not in taken and not folders.recording_of(f)]


def is_whole(scorings: list[Marks]) -> bool:
    """With stages, apneas and hypopneas, any other file is a copy or a second opinion."""
    kinds = {
        kind for one in scorings for text in set(one.notes) for kind in event_kinds(text) or ()
    }
    return holds(scorings, stage_of) and "hypopnea" in kinds and not kinds.isdisjoint(APNEAS)
