"""From the paths that users give to nights, each of which may be stored under several names."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from numbers import Real
from pathlib import Path

from skepd._warnings import warn
from skepd.ecg._edf import EDFRecording, read_edf_marks
from skepd.ecg._recording import Marks, Recording, plain_name
from skepd.ecg._wfdb import WFDBRecording, read_wfdb_marks
from skepd.exceptions import RecordingWarning

AnyPath = str | os.PathLike[str]

# Apnea-ECG stores a night's ECG as a01, its respiration as a01r and both as a01er.
_APNEA_ECG_NAME = re.compile(r"([abcx]\d\d)(?:e?r)?")
_EXTENSION = re.compile(r"\.(hea|dat|edf)$", re.IGNORECASE)


class Night:
    """A record, and the other records of its folder that hold the same night."""

    def __init__(self, recording: Recording, *, from_folder: bool = False):
        self.recording = recording
        self.from_folder = from_folder
        self.name = night_name(recording.stem.name)

    @cached_property
    def versions(self) -> list[Recording]:
        stem = self.recording.stem
        endings = ["", "r", "er"] if _APNEA_ECG_NAME.fullmatch(self.name) else [""]
        files = [
            stem.with_name(self.name + ending + extension)
            for ending in endings
            for extension in (".hea", ".edf")
        ]
        own = {self.recording.path, f"{self.recording.path}.hea"}
        others = [open_recording(file) for file in files if str(file) not in own and file.is_file()]
        for other in others:
            # Apnea-ECG itself is in WFDB, so these names may be a study's own.
            has_edf = any(isinstance(one, EDFRecording) for one in (self.recording, other))
            if has_edf and other.stem != stem:
                warn(
                    f"{self.recording.path} and {other.path} are taken for one night, as in "
                    "Apnea-ECG. If they are two, rename one.",
                    RecordingWarning,
                )
        return [self.recording, *others]

    def annotation_file(self, extension: str, folder: AnyPath | None = None) -> Path:
        extension = extension.lstrip(".")
        files = []
        for version in self.versions:
            home = version.stem.parent if folder is None else absolute(folder)
            if isinstance(version, EDFRecording) and extension.lower() == "edf":
                files.append(home / Path(version.path).name)
            files.append(home / f"{version.stem.name}.{extension}")
            files.append(home / f"{Path(version.path).name}.{extension}")
        file = next((file for file in files if file.is_file()), None)
        if file is None:
            raise FileNotFoundError(
                f"The annotation file {files[0]} is missing. Put it there, or name another "
                'extension; for beats, beats="detect" finds them in the ECG.'
            )
        return file

    def read_marks(self, extension: str, folder: AnyPath | None = None) -> Marks:
        file = self.annotation_file(extension, folder)
        if file.suffix.lower() == ".edf":
            return read_edf_marks(file, self.recording)
        return read_wfdb_marks(file, self.recording.frame_rate)


def night_name(record_name: str) -> str:
    match = _APNEA_ECG_NAME.fullmatch(record_name)
    return match[1] if match else record_name


def record_name(path: AnyPath) -> str:
    """The last part of a record's path, without its extension."""
    return _EXTENSION.sub("", re.split(r"[/\\]", os.fspath(path))[-1])


def absolute(path: AnyPath) -> Path:
    # This also keeps wfdb from taking "s3://..." to the network.
    return Path(os.path.abspath(os.path.expanduser(path)))


def open_recording(path: AnyPath) -> Recording:
    file = absolute(path)
    if file.suffix.lower() == ".edf":
        if file.is_file():
            return EDFRecording(file)
    elif Path(f"{file}.hea").is_file():
        return WFDBRecording(file)
    elif (file.is_file() or file.suffix == ".dat") and file.with_suffix(".hea").is_file():
        return WFDBRecording(file.with_suffix(""))
    for edf in (Path(f"{file}.edf"), Path(f"{file}.EDF")):
        if edf.is_file():
            return EDFRecording(edf)
    name = record_name(file)
    raise FileNotFoundError(
        f"There is no record at {file}: expected a WFDB header {name}.hea (with hea in lower "
        f"case) or an EDF file {name}.edf in {file.parent}."
    )


def find_nights(records: AnyPath | Iterable[AnyPath]) -> list[Night]:
    """Each night once, in the order given; a folder's nights by name."""
    nights: dict[tuple[Path, str], Night] = {}
    for path in [records] if isinstance(records, str | os.PathLike) else records:
        path = absolute(path)
        is_folder = path.is_dir() and not Path(f"{path}.hea").is_file()
        for recording in _open_folder(path) if is_folder else [open_recording(path)]:
            night = Night(recording, from_folder=is_folder)
            nights.setdefault((recording.stem.parent, night.name), night)
    if not nights:
        raise ValueError("records is empty. Give a folder, a path or a list of paths.")
    return list(nights.values())


def _open_folder(folder: Path) -> list[Recording]:
    files = [
        file
        for file in folder.iterdir()
        if file.suffix.lower() in (".hea", ".edf") and file.name[0] != "."
    ]
    files.sort(key=lambda file: (night_name(file.stem), len(file.stem), file.suffix != ".hea"))
    opened = [open_recording(file) for file in files]
    segments = {name for one in opened for name in getattr(one, "segment_names", [])}
    recordings = [
        one
        for one in opened
        # An EDF+ file without signals holds another record's annotations.
        if one.stem.name not in segments and (one.names or isinstance(one, WFDBRecording))
    ]
    if not recordings:
        raise FileNotFoundError(
            f"{folder} holds no WFDB header (.hea) and no EDF recording. Subfolders are not "
            "searched: pass a list of them."
        )
    return recordings


def match_nights(keys: Iterable[object], nights: Sequence[Night]) -> dict[object, Night]:
    """The night that each of the user's record names or paths stands for, where there is one."""
    by_name: dict[str, list[Night]] = {}
    for night in nights:
        by_name.setdefault(_comparable(night.name), []).append(night)
    matches = {}
    for key in keys:
        # Spreadsheets and pandas turn the name 04015 into 4015 or 4015.0.
        text = f"{key:.15g}" if isinstance(key, Real) else str(key).strip()
        found = by_name.get(_comparable(record_name(text)), [])
        if len(found) > 1:
            folders = Path(text).parent.parts
            found = [
                night
                for night in found
                if night.name == night_name(record_name(text))
                and (not folders or night.recording.stem.parent.parts[-len(folders) :] == folders)
            ] or found
        if len(found) > 1:
            raise ValueError(
                f"The record name {text!r} fits both {found[0].recording.path} and "
                f"{found[1].recording.path}. Name them by their paths."
            )
        if found:
            matches[key] = found[0]
    return matches


def _comparable(name: str) -> str:
    return name.lstrip("0") if name.isdigit() else night_name(plain_name(name))
