"""Which scoring files belong to which night."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skepd.ecg._databases import cpap_event_files, night_name, scored_record, without_nsrr_originals
from skepd.ecg._formats import SCORING_FORMATS, is_recording_file
from skepd.ecg._formats._recording import Recording
from skepd.ecg._names import AnyPath, absolute
from skepd.ecg._nights import Night, comparable, open_recording, visible_files
from skepd.ecg._sent import is_export

_SCORING_WORDS = "annot|scor|xml|event|hypno|label|nsrr|profusion|stag"
_SCORING_FOLDER = re.compile(rf"({_SCORING_WORDS}).*|.*({_SCORING_WORDS})[a-z]*", re.IGNORECASE)


class Folders:
    """Lists each folder once, however many nights look into it."""

    def __init__(self) -> None:
        self._files: dict[Path, list[Path]] = {}
        self._by_name: dict[Path, dict[str, list[Path]]] = {}
        self._homes: dict[tuple[Path, str], list[Path]] = {}

    def files(self, folder: Path) -> list[Path]:
        if folder not in self._files:
            self._files[folder] = visible_files(folder) if folder.is_dir() else []
        return self._files[folder]

    def named_after(self, record: str, folder: Path) -> list[Path]:
        if folder not in self._by_name:
            index = self._by_name[folder] = {}
            for file in self.files(folder):
                for name in _possible_records(file):
                    index.setdefault(name, []).append(file)
        own = self._by_name[folder].get(comparable(record), [])
        return own + cpap_event_files(record, self.files(folder))

    def scorings(self, night: Night, folder: Path) -> list[Path]:
        """The night's files of every format that its suffix gives away."""
        files = list(filter(is_scoring_file, self.of_night(night, folder)))
        # A model's suggestions must not join the scoring that they lie beside.
        return without_nsrr_originals([file for file in files if not is_export(file)] or files)

    def of_night(self, night: Night, folder: Path) -> list[Path]:
        """night.2.xml is a second scorer's, unless there is a recording night.2."""
        stem = night.recording.stem
        return [
            file
            for file in self.named_after(stem.name, folder)
            if (named := self._recording_named(scored_record(file), stem.parent)) is None
            or night_name(named.stem.name) == night.name
        ]

    def find(self, night: Night, extension: str, folder: AnyPath | None) -> Path:
        usual = night.annotation_files(extension, folder)
        ending = extension.lstrip(".").lower()
        if file := next(filter(Path.is_file, usual), None):
            return file
        own_ending = re.compile(rf"[-_.]{re.escape(ending)}$", re.IGNORECASE)
        files = [
            file
            for place in self.places(night, ending, folder)
            for file in self.of_night(night, place)
            if own_ending.search(file.name)
        ]
        files = without_nsrr_originals(files)
        if len(files) > 1:
            raise ValueError(
                f"{night.name} has several scorings: {', '.join(map(str, files))}. Choose one with "
                "a LabelRule's extension or folder. For several scorers, give a rule for each: "
                'labels={"A": ..., "B": ...}.'
            )
        if not files:
            raise FileNotFoundError(
                f"The annotation file {usual[0]} is missing, under every name that is usual. Put "
                "it there, or name its extension and folder in a LabelRule."
            )
        return files[0]

    def beside_xml(self, night: Night, places: list[Path]) -> list[Path]:
        """The night's tables and EDF+ scorings."""
        files = (file for place in places for file in self.scorings(night, place))
        return [file for file in files if file.suffix.lower() != ".xml" and not is_export(file)]

    def places(self, night: Night, ending: str, folder: AnyPath | None) -> list[Path]:
        """The recordings' folder or, if none has such a file there, the folders around it."""
        if folder is not None:
            return [absolute(folder)]
        home = night.recording.stem.parent
        if (home, ending) not in self._homes:
            alike = [file for file in self.files(home) if file.name.lower().endswith(ending)]
            is_here = any(map(self.recording_of, alike))
            is_exported = Path(f"night.{ending}").suffix in SCORING_FORMATS
            around = [] if is_here or not is_exported else _folders_around(home)
            self._homes[home, ending] = [home, *filter(self._has_no_recording, around)]
        return self._homes[home, ending]

    def _has_no_recording(self, folder: Path) -> bool:
        """Beside recordings, a scoring of the same name is another night's."""
        recordings = filter(is_recording_file, self.files(folder))
        return all(map(is_scoring_file, recordings))

    def recording_of(self, file: Path) -> Recording | None:
        """The recording that a scoring file is named after, if it lies in the same folder."""
        names = scored_record(file), file.stem, file.stem.rpartition(".")[0]
        return next(
            filter(None, (self._recording_named(name, file.parent) for name in names)), None
        )

    def _recording_named(self, name: str, folder: Path) -> Recording | None:
        files = self.named_after(name, folder)
        for file in sorted(files, key=lambda file: (file.stem != name, file.suffix != ".hea")):
            if comparable(file.stem) == comparable(name) and is_recording_file(file):
                with suppress(ValueError):
                    if not (recording := open_recording(file)).is_only_scoring:
                        return recording
        return None


def _possible_records(file: Path) -> set[str]:
    """Also what stands before a scorer's name, as in night.anna.xml."""
    before_scorer = Path((file.stem.rpartition(".")[0] or file.stem) + file.suffix)
    names = {scored_record(file), scored_record(before_scorer), file.stem}
    return {comparable(name) for name in names}


def is_scoring_file(file: Path) -> bool:
    if file.suffix.lower() not in SCORING_FORMATS:
        return False
    with suppress(ValueError):  # whoever reads it says what is wrong
        return not is_recording_file(file) or open_recording(file).is_only_scoring
    return True


def _folders_around(home: Path) -> Iterator[Path]:
    """Inside it, beside it, and as in the NSRR's edfs/visit1 and annotations-events-nsrr/visit1."""
    for parent, inner in [(home, ""), (home.parent, ""), (home.parent.parent, home.name)]:
        with suppress(PermissionError), os.scandir(parent) as entries:
            names = sorted(one.name for one in entries if _SCORING_FOLDER.fullmatch(one.name))
            folders = (parent / name / inner for name in names)
            yield from (folder for folder in folders if folder != home and folder.is_dir())
