"""Building the window table: which windows there are, and the label of each."""

import os
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from skepd._warnings import warn
from skepd.ecg._channels import NightChannels, Request
from skepd.ecg._event_tables import spans_from_csv, spans_from_table
from skepd.ecg._label_rules import PRESETS, LabelRule, spans_from_rule
from skepd.ecg._nights import AnyPath, Night
from skepd.ecg._spans import Spans
from skepd.exceptions import AnnotationWarning, DroppedWindowsWarning, RecordingWarning

Labels: TypeAlias = AnyPath | LabelRule | pd.DataFrame | None

_RR_CHECKS_PER_SECOND = 4
_SAME_NIGHT_SECONDS = 60


def nights_with_channels(nights: Sequence[Night], request: Request) -> list[NightChannels]:
    """A folder may hold nights without the channels; a record asked for by name may not."""
    lacking = [night for night in nights if night.from_folder and not request.holder(night)]
    if len(lacking) == len(nights):
        raise request.not_held(nights)
    sources = [NightChannels(night, request) for night in nights if night not in lacking]
    for source in sources:
        source.check(missing_ok=True)
        _warn_if_versions_differ(source.night)
    if lacking:
        warn(
            f"Left out {len(lacking)} of {len(nights)} records, which lack one of the channels "
            f"{request.stored_names(lacking[0].recording)}: "
            f"{', '.join(night.name for night in lacking)}.",
            DroppedWindowsWarning,
        )
    return sources


def _warn_if_versions_differ(night: Night) -> None:
    lengths = {one.path: one.seconds for one in night.versions if one.names and one.seconds}
    if lengths and max(lengths.values()) - min(lengths.values()) > _SAME_NIGHT_SECONDS:
        warn(
            "These records are taken for one night because of their names, but their lengths in "
            f"seconds differ: {lengths}. If they are separate nights, rename them.",
            RecordingWarning,
        )


def read_spans(labels: Labels, nights: Sequence[Night]) -> list[Spans]:
    if isinstance(labels, pd.DataFrame):
        return spans_from_table(labels, nights)
    if isinstance(labels, LabelRule):
        return spans_from_rule(labels, nights)
    if isinstance(labels, str) and labels in PRESETS:
        return spans_from_rule(PRESETS[labels].rule, nights)
    if isinstance(labels, str | os.PathLike) and os.path.splitext(labels)[1]:
        return spans_from_csv(labels, nights)
    raise ValueError(
        f"labels must be one of {list(PRESETS)}, a LabelRule, a table of events, the path of one "
        f"as CSV, or None; got {labels!r}."
    )


def resolve_policy(
    mixed: str | Sequence[Hashable], labels: Labels, spans: Sequence[Spans], unlabelled: Hashable
) -> tuple[str | Sequence[Hashable], Hashable]:
    """The policy for windows with two labels, and the label that loses to every other."""
    known = dict.fromkeys(label for night in spans for label in night)
    if isinstance(labels, LabelRule) and isinstance(labels.labels, Mapping):
        known |= dict.fromkeys(labels.labels.values())
    if mixed != "auto":
        if not isinstance(mixed, str) and (absent := [one for one in mixed if one not in known]):
            warn(f"mixed names {absent}, but the labels are {list(known)}.", AnnotationWarning)
        return mixed, None
    if isinstance(labels, str) and labels in PRESETS:
        return PRESETS[labels].mixed, None
    apnea = [label for label in known if str(label).casefold() in ("apnea", "apnoea")]
    return apnea if apnea or unlabelled is not None else "majority", unlabelled


def valid_shares(source: NightChannels, starts: np.ndarray, window: float) -> np.ndarray:
    """For each window, the share of valid signal in its worst channel."""
    shares = np.ones(len(starts))
    for signal in source.read(_RR_CHECKS_PER_SECOND):
        length = max(round(window * signal.rate), 1)
        firsts = np.rint(starts * signal.rate).astype(np.intp).clip(max=len(signal.valid) - length)
        counts = [np.count_nonzero(signal.valid[first : first + length]) for first in firsts]
        shares = np.minimum(shares, np.divide(counts, length))
    return shares
