"""Which nights belong to one person."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd

from skepd._warnings import warn
from skepd.ecg._databases import apnea_ecg_people, person_by_name
from skepd.ecg._nights import Night, match_records
from skepd.exceptions import RecordingWarning

Subjects: TypeAlias = Mapping[Any, Hashable] | pd.Series | Callable[[str], Hashable] | None


def subjects_of(nights: Sequence[Night], subjects: Subjects) -> list[Hashable]:
    if subjects is None:
        return _known_subjects(nights)
    paths = [night.recording.path for night in nights]
    if callable(subjects):
        given = {night.recording.path: subjects(night.recording.stem.name) for night in nights}
    else:
        given = {path: subjects[key] for key, path in match_records(subjects.keys(), paths).items()}
    recordings = [night.recording for night in nights]
    if missing := [one.stem.name for one in recordings if pd.isna(given.get(one.path))]:
        raise ValueError(
            f"subjects names nobody for {', '.join(missing)}. Give every record a subject, so that "
            "no person is on both sides of a split."
        )
    return [given[path] for path in paths]


def _known_subjects(nights: Sequence[Night]) -> list[Hashable]:
    folders = {night.recording.stem.parent for night in nights}
    listed = {folder: apnea_ecg_people(folder) for folder in folders}
    patients = {night.recording.patient for night in nights}
    is_placeholder = len(patients) == 1 and len(nights) > 2 and "" not in patients
    # A person is named after their first night, which keeps the patient's code out of the table.
    first_night: dict[str, str] = {}
    people: list[Hashable] = []
    for night in nights:
        recording = night.recording
        person = listed[recording.stem.parent].get(night.name)
        person = person or person_by_name(night.name, recording.frame_rate)
        if person is None and recording.patient and not is_placeholder:
            person = first_night.setdefault(recording.patient, night.name)
        people.append(person or night.name)
    if is_placeholder and people == [night.name for night in nights]:
        warn(
            f"All {len(nights)} recordings name the same patient. That is taken for a placeholder, "
            "so each night is a subject of its own. Pass subjects to say who is who.",
            RecordingWarning,
        )
    return people
