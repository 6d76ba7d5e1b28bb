"""Each night's figures from its scored events."""

from collections import Counter
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from skepd._warnings import warn
from skepd.ecg._events import read_events
from skepd.ecg._formats._marks import Marks
from skepd.ecg._formats._table import frame_marks
from skepd.ecg._hypnogram import sleep_in, stage_spans, warn_of_odd_stages
from skepd.ecg._names import AnyPath, plain_name
from skepd.ecg._plausibility import count_overlaps, warn_of_odd_times
from skepd.ecg._spans import TOLERANCE_SECONDS, Spans
from skepd.ecg._summary import severity
from skepd.ecg._vocabulary import AHI_KINDS, UNSCORED, UNSURE, event_kinds, stage_of
from skepd.exceptions import AnnotationWarning

_KINDS = [*AHI_KINDS, UNSURE]
_USUAL_UNSTAGED_SHARE = 0.25


def summarize_events(
    events: pd.DataFrame | AnyPath, *, kinds: Mapping[Hashable, str | None] | None = None
) -> pd.DataFrame:
    """Give each night's hours of sleep, its respiratory events by kind, and its AHI.

    The apnea-hypopnea index is the number of apneas and hypopneas **that start in an epoch scored
    as sleep**, per hour of sleep. Sleep is N1, N2, N3 and REM. Events are counted as they were
    scored, whatever their length or desaturation.

    Parameters
    ----------
    events : DataFrame or path
        A table from ``read_events`` with the stages and the events, or a path for it to read.
    kinds : dict or None, default=None
        The kind of each label that is not recognised, or that you count otherwise: one of the
        columns below, or None for no respiratory event. ``{"Unsure": "hypopnea"}`` follows the
        studies that count those.

    Returns
    -------
    summary : DataFrame
        A row per record: ``sleep_hours``; the events that start in sleep, as ``obstructive_apnea``,
        ``central_apnea``, ``mixed_apnea``, ``unclassified_apnea``, ``hypopnea`` and ``unsure``,
        which is not in the AHI; ``outside_sleep``, the other apneas and hypopneas; ``ahi``; and
        ``severity`` (none, or from 5, 15 and 30 on mild, moderate and severe). A night without a
        hypnogram has all its events counted, and no AHI.

    See Also
    --------
    summarize_nights : Apnea minutes per hour, from the labels of windows.

    Examples
    --------
    >>> import pandas as pd
    >>> from skepd.ecg import summarize_events
    >>> rows = [(0, 600, "W"), (600, 1800, "N2"), (590, 20, "Hypopnea"), (700, 15, "Central Apnea")]
    >>> events = pd.DataFrame(rows, columns=["onset", "duration", "label"]).assign(record="night")
    >>> summarize_events(events)[["sleep_hours", "outside_sleep", "ahi"]].to_dict("index")
    {'night': {'sleep_hours': 0.5, 'outside_sleep': 1, 'ahi': 2.0}}
    """
    if wrong := [kind for kind in (kinds or {}).values() if kind not in (*_KINDS, None)]:
        raise ValueError(f"The values of kinds must be None or one of {_KINDS}; got {wrong}.")
    chosen = {plain_name(str(label)): kind for label, kind in (kinds or {}).items()}
    nights = frame_marks(events if isinstance(events, pd.DataFrame) else read_events(events))
    kinds_of = {label: _kinds(label, chosen) for night in nights for label in set(night.notes)}
    if unknown := sorted(str(label) for label, own in kinds_of.items() if own is None):
        warn(
            f"These labels are not known as stages or respiratory events, and are not counted: "
            f'{unknown[:30]}. Say what they are with kinds, as in {{{unknown[0]!r}: "hypopnea"}} '
            f"or {{{unknown[0]!r}: None}}.",
            AnnotationWarning,
        )
    index = pd.Index([night.record for night in nights], name="record")
    summary = pd.DataFrame([_count(night, kinds_of) for night in nights], index)
    hours = summary["sleep_hours"]
    summary["ahi"] = summary[AHI_KINDS].sum(axis=1) / hours.where(hours > 0)
    summary["severity"] = severity(summary["ahi"])
    if sleepless := summary.index[~(hours > 0)].tolist():
        warn(
            f"No sleep is scored for {sleepless}, so they have no AHI. Add their hypnograms to the "
            "events.",
            AnnotationWarning,
        )
    only_stages = [
        night.record
        for night in nights
        if all(stage_of(label) and not kinds_of[label] for label in set(night.notes))
    ]
    if only_stages:
        warn(
            f"{only_stages} have sleep stages and no event of any kind. An AHI of 0 holds only if "
            "their breathing was scored.",
            AnnotationWarning,
        )
    return summary


def _kinds(label: object, chosen: Mapping[str, str | None]) -> tuple[str, ...] | None:
    name = plain_name(str(label))
    if name not in chosen:
        return event_kinds(label)
    return (kind,) if (kind := chosen[name]) else ()


def _count(night: Marks, kinds_of: Mapping[object, tuple[str, ...] | None]) -> dict[str, float]:
    stages = stage_spans(night.onsets, night.durations, list(night.notes))
    _warn_of_doubts(night, kinds_of, stages)
    sleep = sleep_in(stages)
    is_asleep = _lie_in(sleep, night.onsets) if stages else np.ones(len(night.onsets), bool)
    counts = Counter(kind for label in night.notes[is_asleep] for kind in kinds_of[label] or ())
    others = (kind for label in night.notes[~is_asleep] for kind in kinds_of[label] or ())
    return {
        "sleep_hours": np.diff(sleep).sum() / 3600 if stages else np.nan,
        **{kind: counts[kind] for kind in _KINDS},
        "outside_sleep": sum(kind in AHI_KINDS for kind in others),
    }


def _lie_in(stretches: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return np.searchsorted(stretches.ravel(), moments + TOLERANCE_SECONDS) % 2 == 1


def _warn_of_doubts(
    night: Marks, kinds_of: Mapping[object, tuple[str, ...] | None], stages: Spans
) -> None:
    name = str(night.record)
    warn_of_odd_stages(night, name, [label for label, own in kinds_of.items() if own is not None])
    is_used = np.array([bool(kinds_of[label] or stage_of(label)) for label in night.notes], bool)
    if warn_of_odd_times(night, is_used, name, None):
        return
    is_event = np.array([bool(set(kinds_of[one] or ()) & set(AHI_KINDS)) for one in night.notes])
    onsets = night.onsets[is_event]
    if twice := count_overlaps(onsets, night.durations[is_event]):
        warn(
            f"{twice} apneas or hypopneas of {name} lie on another, and both count in the AHI. If "
            "one event was marked twice, as on two channels, remove a row.",
            AnnotationWarning,
        )
    in_stage = [_lie_in(own, onsets) for stage, own in stages.items() if stage != UNSCORED]
    unstaged = np.count_nonzero(~np.any(in_stage, axis=0)) if in_stage else 0
    if unstaged > max(_USUAL_UNSTAGED_SHARE * len(onsets), 1):
        warn(
            f"{unstaged} of the {len(onsets)} apneas and hypopneas of {name} start where no stage "
            "is scored, and are not in the AHI. Check that the hypnogram is whole, and that both "
            "count seconds from the same start.",
            AnnotationWarning,
        )
