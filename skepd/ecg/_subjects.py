"""Which nights belong to one person."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from skepd.ecg._nights import Night, match_nights

Subjects: TypeAlias = Mapping[Any, Hashable] | pd.Series | Callable[[str], Hashable] | None

_SLPDB_NAME = re.compile(r"(slp\d\d)[a-z]?")
_APNEA_ECG_PROFILE = re.compile(r"^([abcx]\d\d)\s.*\s(\d+\s+[MF]\s+\d+\s+\d+)\s*$", re.MULTILINE)


def subjects_of(nights: Sequence[Night], subjects: Subjects) -> list[Hashable]:
    if subjects is None:
        folders = {night.recording.stem.parent for night in nights}
        joined = {folder: _apnea_ecg_subjects(folder) for folder in folders}
        return [
            joined[night.recording.stem.parent].get(night.name) or _subject_by_name(night)
            for night in nights
        ]
    if callable(subjects):
        given = {night: subjects(night.recording.stem.name) for night in nights}
    else:
        given = {
            night: subjects[key] for key, night in match_nights(subjects.keys(), nights).items()
        }
    missing = [night.recording.stem.name for night in nights if pd.isna(given.get(night))]
    if missing:
        raise ValueError(
            f"subjects names nobody for {', '.join(missing)}. Give every record a subject, so that "
            "no person is on both sides of a split."
        )
    return [given[night] for night in nights]


def _subject_by_name(night: Night) -> str:
    if match := _SLPDB_NAME.fullmatch(night.name):
        return match[1]
    # The rate tells MIT-BIH's two records of one man from anybody else's record 202.
    if night.name == "202" and night.recording.frame_rate == 360:
        return "201"
    return night.name


def _apnea_ecg_subjects(folder: Path) -> dict[str, str]:
    """Apnea-ECG names no subjects, so nights with equal age, sex, height and weight are joined."""
    file = folder / "additional-information.txt"
    text = file.read_text(encoding="latin-1") if file.is_file() else ""
    first_night: dict[tuple[str, ...], str] = {}
    return {
        name: first_night.setdefault(tuple(profile.split()), name)
        for name, profile in _APNEA_ECG_PROFILE.findall(text)
    }
