"""How the marks of an annotation file become labelled stretches of time."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple

import numpy as np

from skepd._data._parameters import check_choice, check_positive
from skepd._warnings import warn
from skepd.ecg._nights import AnyPath, Night
from skepd.ecg._recording import Marks
from skepd.ecg._spans import TOLERANCE_SECONDS, Spans, group_spans
from skepd.exceptions import AnnotationWarning

_LARGEST_SNAP_SECONDS = 0.1


@dataclass(frozen=True)
class LabelRule:
    r"""Your own way to read labels from annotations, for ``ECGWindowizer.list_windows``.

    Parameters
    ----------
    extension : str
        The labels of record ``night`` are in the WFDB annotation file ``night.<extension>``.
        ``"edf"`` means the EDF+ annotations of the recording itself, and an extension such as
        ``"hypnogram.edf"`` an EDF+ file beside it.
    labels : dict, callable or None, default=None
        Turns the text of a mark into its label, or into None to leave its time unlabelled.
        Texts that a dict lacks are left unlabelled, with a warning. None keeps each text.
    field : {"note", "symbol"}, default="note"
        Which part of a WFDB mark is its text. Marks without text are passed over.
    epoch_seconds : float or None, default=None
        How long each mark lasts. With None, EDF+ annotations last for their own duration; in a
        file without durations, each mark lasts until the next.
    pattern : str or None, default=None
        A regular expression. The part of the text that it matches is used instead of the whole,
        and marks that it does not match are passed over.
    folder : path or None, default=None
        Where the annotation files are, if not beside the records.

    Examples
    --------
    Sleep stages, from notes such as ``"2 OA"`` that hold a stage and then events:

    >>> from skepd.ecg import LabelRule
    >>> stages = {"W": "wake", "R": "REM", "1": "light", "2": "light", "3": "deep", "4": "deep"}
    >>> rule = LabelRule("st", stages, epoch_seconds=30, pattern=r"^\S+")
    """

    extension: str
    labels: Mapping[str, Hashable] | Callable[[str], Hashable] | None = None
    _: KW_ONLY
    field: Literal["note", "symbol"] = "note"
    epoch_seconds: float | None = None
    pattern: str | None = None
    folder: AnyPath | None = None

    def __post_init__(self) -> None:
        check_choice("field", self.field, ["note", "symbol"])
        if self.epoch_seconds is not None:
            check_positive("epoch_seconds", self.epoch_seconds)
        if not (self.labels is None or callable(self.labels) or isinstance(self.labels, Mapping)):
            raise TypeError(f"labels must be a dict, a function or None; got {self.labels!r}.")


class Preset(NamedTuple):
    rule: LabelRule
    mixed: str | list[Hashable]


def _slpdb_label(note: str) -> str:
    apnea_events = {"H", "HA", "OA", "X", "CA", "CAA"}
    return "apnea" if apnea_events.intersection(note.split()) else "normal"


def _afib_label(rhythm: str) -> str:
    return "afib" if rhythm == "(AFIB" else "other"


PRESETS = {
    "apnea-ecg": Preset(
        LabelRule("apn", {"A": "apnea", "N": "normal"}, field="symbol", epoch_seconds=60), ["apnea"]
    ),
    "slpdb": Preset(LabelRule("st", _slpdb_label, epoch_seconds=30), ["apnea"]),
    # Only a note in brackets is a rhythm: "MISSB" does not end one.
    "afib": Preset(LabelRule("atr", _afib_label, pattern=r"^\(\w+"), "majority"),
}


def spans_from_rule(rule: LabelRule, nights: Sequence[Night]) -> list[Spans]:
    spans = []
    seen: set[str] = set()
    for night in nights:
        marks = night.read_marks(rule.extension, rule.folder)
        texts = _texts(rule, marks)
        label_of = {text: _label(rule, text) for text in set(texts) - {""}}
        seen.update(label_of)
        used = texts != ""
        starts, labels = marks.onsets[used], [label_of[text] for text in texts[used]]
        if rule.epoch_seconds is not None:
            starts = _snap_to_epochs(starts, rule.epoch_seconds, marks.resolution)
            spans.append(group_spans(starts, starts + rule.epoch_seconds, labels))
        elif marks.durations.any():
            _warn_of_instants(night, labels, marks.durations[used])
            spans.append(group_spans(starts, starts + marks.durations[used], labels))
        else:
            # The last mark holds to the record's end, where the caller cuts it.
            ends = np.append(starts[1:], starts[-1:] + 1e8)
            spans.append(group_spans(starts, ends, labels, join=False))
    if isinstance(rule.labels, Mapping) and (unknown := sorted(seen - set(map(str, rule.labels)))):
        warn(
            f"The rule has no label for {len(unknown)} kinds of mark, which are left unlabelled: "
            f"{unknown[:20]}. Give them a label, or None to accept this.",
            AnnotationWarning,
        )
    elif not any(spans):
        warn(
            f"No mark in the .{rule.extension} files gives a label. Check the rule's field "
            f"({rule.field!r}), pattern and labels; the texts found are {sorted(seen)[:20]}.",
            AnnotationWarning,
        )
    return spans


def _snap_to_epochs(starts: np.ndarray, epoch: float, sample: float) -> np.ndarray:
    """A mark that is one sample off its epoch's start must not reach into the next window."""
    nearest = np.rint(starts / epoch) * epoch
    # A note at sample 0 cannot be read back, so at any rate writers put the first at sample 1.
    reach = np.where(nearest == 0, sample, min(sample, _LARGEST_SNAP_SECONDS))
    return np.where(np.abs(starts - nearest) < reach + TOLERANCE_SECONDS, nearest, starts)


def _texts(rule: LabelRule, marks: Marks) -> np.ndarray:
    texts = (marks.notes if rule.field == "note" else marks.symbols).tolist()
    if rule.pattern is not None:
        texts = [match[0] if (match := re.search(rule.pattern, text)) else "" for text in texts]
    return np.array(texts, dtype=object)


def _label(rule: LabelRule, text: str) -> Hashable:
    if isinstance(rule.labels, Mapping):
        return next((label for key, label in rule.labels.items() if str(key) == text), None)
    return text if rule.labels is None else rule.labels(text)


def _warn_of_instants(night: Night, labels: list[Hashable], durations: np.ndarray) -> None:
    lost = {labels[row] for row in np.flatnonzero(durations == 0)} - {None}
    if lost:
        warn(
            f"Some marks of {night.recording.path} have no duration and label nothing: "
            f"{sorted(map(str, lost))[:20]}. Set epoch_seconds, or map them to None.",
            AnnotationWarning,
        )
