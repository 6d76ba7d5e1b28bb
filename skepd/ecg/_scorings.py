"""One scorer's labels for each night, from whatever ``labels`` names."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from skepd._warnings import warn
from skepd.ecg._alignment import aligned
from skepd.ecg._databases import names_its_record, scored_record
from skepd.ecg._formats import READERS, marks_beside, scoring_format
from skepd.ecg._formats._marks import Marks, holds, joined, objects
from skepd.ecg._formats._table import frame_marks, name_key
from skepd.ecg._label_rules import LabelRule, marks_to_spans, rule_label, rule_texts, with_kinds
from skepd.ecg._names import AnyPath, absolute
from skepd.ecg._nights import Night, match_records
from skepd.ecg._pairing import Folders
from skepd.ecg._plausibility import (
    check_has_its_events,
    check_one_scoring,
    check_stages,
    check_times,
    unknown_events,
)
from skepd.ecg._presets import PRESETS, Preset
from skepd.ecg._search import Search, is_whole
from skepd.ecg._sent import is_export, note_file, read_note
from skepd.ecg._spans import PAST_THE_END, Spans, fill_gaps, merged, stage_spans, time_of
from skepd.ecg._vocabulary import ASLEEP, is_apnea_or_hypopnea, stage_of
from skepd.exceptions import AnnotationWarning

Labels: TypeAlias = AnyPath | LabelRule | pd.DataFrame

_EPOCH_SECONDS = {f".{one.rule.extension}": one.rule.epoch_seconds for one in PRESETS.values()}
_UNSCORED_SECONDS = 600  # an evening and a morning often have a few minutes without a stage


class Scoring:
    """Tables and single files are read at once, and files per night when that night is."""

    def __init__(
        self, labels: Labels, nights: Sequence[Night], encoding: str | None, name: str = "labels"
    ):
        self.preset: Preset | None = None
        self.rule = LabelRule("")
        self.is_for_review = False
        self._encoding, self._folders = encoding, Folders()
        self._folder: Path | None = None
        self._read: dict[str, list[Marks]] | None = None
        self._search = Search([one.recording.stem.name for one in nights], self._folders, self._raw)
        self._seen: set[Hashable] = set()
        self._unknown: set[str] = set()
        self._spellings: dict[str, dict[str, None]] = {}
        self._staged: dict[Night, np.ndarray | None] = {}
        self._gave_a_label = False
        if isinstance(labels, pd.DataFrame):
            self._read = self._by_night(frame_marks(labels), nights, None)
        elif isinstance(labels, LabelRule):
            self._follow(labels)
        elif isinstance(labels, str) and labels in PRESETS:
            self.preset, self.rule = PRESETS[labels], PRESETS[labels].rule
        elif isinstance(labels, str | os.PathLike) and labels and absolute(labels).is_dir():
            self._folder = absolute(labels)
        elif isinstance(labels, str | os.PathLike) and os.path.splitext(labels)[1]:
            self._read = self._read_file(absolute(labels), nights)
        else:
            raise ValueError(
                f"{name} must be one of {list(PRESETS)}, a LabelRule, a table of events, or the "
                f"path of a scoring file or of a folder of them; got {labels!r}."
            )

    def _follow(self, rule: LabelRule) -> None:
        self._encoding = rule.encoding or self._encoding
        if isinstance(rule.labels, str):
            if rule.labels not in PRESETS:
                raise ValueError(
                    f"A rule's labels must be a dict, a function or one of {list(PRESETS)}; got "
                    f"{rule.labels!r}."
                )
            self.preset = PRESETS[rule.labels]
            own = self.preset.rule
            rule = replace(
                own,
                extension=rule.extension,
                folder=rule.folder,
                kinds=rule.kinds,
                epoch_seconds=rule.epoch_seconds or own.epoch_seconds,
                pattern=rule.pattern or own.pattern,
            )
        self.rule = rule

    def _read_file(self, file: Path, nights: Sequence[Night]) -> dict[str, list[Marks]]:
        format = scoring_format(file)
        recording = _night_of(file, nights).annotated if format == "wfdb" else None
        found = READERS[format](file, recording, self._encoding)
        if format == "wfdb":
            found = [with_texts_and_epochs(marks, file) for marks in found]
        return self._by_night(found, nights, file)

    def _by_night(
        self, found: list[Marks], nights: Sequence[Night], file: Path | None
    ) -> dict[str, list[Marks]]:
        if not found:
            return {}
        if found[0].record is None:
            return {_night_of(file, nights).recording.path: found}
        keys = [marks.record for marks in found]
        path_of = match_records(keys, [night.recording.path for night in nights])
        if not path_of:
            raise ValueError(
                f"The events name none of the records: they have {keys[:5]}, and the records are "
                f"{[night.name for night in nights[:5]]}."
            )
        if strangers := [key for key in keys if key not in path_of]:
            warn(
                f"Events of records that are not listed are unused: {strangers}.", AnnotationWarning
            )
        by_night: dict[str, list[Marks]] = {}
        for marks in found:
            if marks.record in path_of:
                by_night.setdefault(path_of[marks.record], []).append(marks)
        return by_night

    def marks(self, night: Night) -> list[Marks]:
        """On the recording's clock. Empty for a night that a table does not have."""
        if self._read is not None:
            found = self._read.get(night.recording.path, [])
        elif self.preset and self.preset.background and self.rule.extension == "xml":
            return self._xml_and_the_rest(night)
        else:
            found = [marks for file in self._files(night) for marks in self._own(file, night)]
            found = [marks for marks in found if not marks.is_for_review] or found
        return self._as_one(found, night)

    def _as_one(self, found: list[Marks], night: Night) -> list[Marks]:
        if self.rule.kinds or (self.preset and self.preset.has_hypnogram):
            found = [with_kinds(marks, self.rule.kinds) for marks in found]
        found = [aligned(marks, night.recording) for marks in found]
        check_one_scoring(found, night.name)
        return found

    def _xml_and_the_rest(self, night: Night) -> list[Marks]:
        """A night is not normal just because its apneas are in a table, or in the recording."""
        try:
            xml = self._as_one(self._own(self._files(night)[0], night), night)
        except FileNotFoundError:
            found = self._with_the_rest([], night)
            is_only_inside = all(marks.source == night.recording.path for marks in found)
            if is_only_inside and not holds(found, is_apnea_or_hypopnea):
                raise
            return found
        try:
            return xml if is_whole(xml) else self._with_the_rest(xml, night)
        except (ValueError, OSError, ImportError) as error:  # a workbook needs an extra
            if not holds(xml, is_apnea_or_hypopnea):
                raise
            # The XML was asked for, and may lie beside a report or another scorer's table.
            warn(f"Only {xml[0].source} is read for {night.name}. {error}", AnnotationWarning)
            return xml

    def _with_the_rest(self, xml: list[Marks], night: Night) -> list[Marks]:
        name, places = (
            night.recording.stem.name,
            self._folders.places(night, "xml", self.rule.folder),
        )
        files = self._folders.beside_xml(night, places)
        own = xml + [marks for file in files for marks in self._own(file, night)]
        found = self._search.completed(name, own, places, Path(night.recording.path))
        found = xml + self._as_one(found[len(xml) :], night)
        check_one_scoring(found, night.name)
        check_has_its_events(name, found, self._search.strays(name, places))
        return found

    def _raw(self, file: Path) -> list[Marks]:
        return READERS[scoring_format(file)](file, None, self._encoding)

    def _files(self, night: Night) -> list[Path]:
        if self._folder is None:
            return [self._folders.find(night, self.rule.extension, self.rule.folder)]
        files = self._folders.scorings(night, self._folder)
        if not files:
            raise FileNotFoundError(
                f"{self._folder} has no XML, EDF+ or table that is named after {night.name}. For "
                "WFDB annotations, give a LabelRule."
            )
        return files

    def _own(self, file: Path, night: Night) -> list[Marks]:
        found = marks_beside(file, night.annotated, self._encoding)
        if not found or found[0].record is None:
            return found
        return self._by_night(found, [night], file)[night.recording.path]

    def spans(self, night: Night, window: float) -> Spans | None:
        """None for a night that a table does not have, or that its database left unscored."""
        found, all_spans, seconds = self.marks(night), [], night.recording.seconds
        for marks in found:
            texts = rule_texts(self.rule, marks)
            label_of = {
                text: self._label(text, marks) for text in dict.fromkeys(texts) if text != ""
            }
            labels = objects(map(label_of.get, texts))
            is_ours = marks.is_for_review or is_export(Path(marks.source))
            is_window = is_ours and marks.format == "wfdb" and np.all(marks.symbols == "+")
            epoch = self.rule.epoch_seconds or (window if is_window else None)
            used = marks.take(pd.notna(labels))
            if self.preset and self.preset.has_hypnogram and not self.preset.background:
                stages = marks.take(marks.where(stage_of))
                check_stages(stages, night.name, seconds, only_sleep=False)
            check_times(used, night.name, seconds, may_be_windows=True, is_ours=is_ours)
            all_spans.append(marks_to_spans(marks, labels, texts != "", epoch))
            self._seen.update(label_of)
            self._gave_a_label |= bool(all_spans[-1])
            self.is_for_review |= marks.is_for_review
        if found and self.preset and self.preset.background:
            whole = joined(found)
            matters = rule_texts(self.rule, whole) != ""
            self._unknown |= unknown_events(whole, matters, night.name)
            staged = time_of(stage_spans(whole), ["W", *ASLEEP])
            # A CPAP or a home test scores breathing, and no stages.
            has_only_events = not len(staged) and len(whole.onsets)
            self._staged[night] = None if has_only_events else staged
        spans = merged(all_spans)
        is_unscored = self.preset and night.name in self.preset.unscored and "apnea" not in spans
        return spans if found and not is_unscored else None

    def _label(self, text: Hashable, marks: Marks) -> Hashable:
        """Typed names that differ only in case, spacing or a final period get the first's."""
        label = rule_label(self.rule, text)
        is_typed = self.rule.labels is None and marks.format == "table" and not marks.is_for_review
        if not (is_typed and isinstance(label, str) and len(label) > 2):
            return label
        alike = self._spellings.setdefault(name_key(label), {})
        alike[label] = None
        return next(iter(alike))

    def with_background(self, spans: Spans, night: Night, only_sleep: bool) -> Spans:
        """A preset's label for the time between its events, as far as the night was scored."""
        if not (self.preset and (background := self.preset.background)):
            return spans
        staged, seconds = self._staged[night], night.recording.seconds or 0
        if staged is None or (len(staged) and seconds - np.diff(staged).sum() <= _UNSCORED_SECONDS):
            return fill_gaps(spans, background, PAST_THE_END)
        if not only_sleep:
            warn(
                f"{(seconds - np.diff(staged).sum()) / 60:.0f} minutes of {night.name} have no "
                f"stage, so they do not count as {background!r}. If their breathing was scored, "
                f"pass unlabelled={background!r}.",
                AnnotationWarning,
            )
        unscored = np.r_[-PAST_THE_END, staged.ravel(), PAST_THE_END].reshape(-1, 2)
        filled = fill_gaps(spans | {None: unscored}, background, PAST_THE_END)
        return {label: own for label, own in filled.items() if label is not None}

    def warn_of_unused_marks(self) -> None:
        if twins := [list(alike) for alike in self._spellings.values() if len(alike) > 1]:
            warn(
                f"These labels differ only in case, spelling or type, and count as the first: "
                f"{twins}. To keep them apart, give a LabelRule a dict.",
                AnnotationWarning,
            )
        rule, seen = self.rule, set(map(str, self._seen))
        if isinstance(rule.labels, Mapping) and (unknown := seen - set(map(str, rule.labels))):
            warn(
                f"The rule has no label for {len(unknown)} kinds of mark, which are left "
                f"unlabelled: {sorted(unknown)[:20]}. Give them a label, or None to accept this.",
                AnnotationWarning,
            )
        elif self.preset and self.preset.background:
            if self._unknown:
                warn(
                    f"These events are not known, and count as {self.preset.background!r}: "
                    f"{sorted(self._unknown)[:20]}. Say what they are with a LabelRule's kinds.",
                    AnnotationWarning,
                )
        elif rule.extension and not self._gave_a_label:
            warn(
                f"No mark in the .{rule.extension} files gives a label. Check the rule's field "
                f"({rule.field!r}), pattern and labels; the texts found are {sorted(seen)[:20]}.",
                AnnotationWarning,
            )


def with_texts_and_epochs(marks: Marks, file: Path) -> Marks:
    """WFDB marks without a rule: a symbol stands in for a note, and known files have epochs."""
    epoch = _EPOCH_SECONDS.get(file.suffix) or 0
    if note_file(file).is_file():
        epoch = read_note(note_file(file))["duration"].max()
    notes = np.where(marks.notes == "", marks.symbols.astype(object), marks.notes)
    return marks._replace(notes=notes, durations=np.full(len(notes), float(epoch)))


def _night_of(file: Path | None, nights: Sequence[Night]) -> Night:
    """The night of a scoring that has no column of records."""
    if file is not None:
        folders = Folders()
        named = [one for one in nights if file in folders.of_night(one, file.parent)]
        if len(named) == 1:
            return named[0]
        other = folders.recording_of(file)
        if not named and (other or names_its_record(file)):
            message = (
                f"{file} is named after {other.path if other else scored_record(file)}, and the "
                f"records are {[night.name for night in nights[:5]]}."
            )
            if other or len(nights) > 1:
                raise ValueError(f"{message} Pass their own scoring.")
            warn(f"{message} It is used all the same.", AnnotationWarning)
    if len(nights) > 1:
        raise ValueError(
            f"{file or 'The table of events'} does not say which of the {len(nights)} nights it "
            "scores. Give a table the column record, or pass a folder of files that are named "
            "after their nights."
        )
    return nights[0]
