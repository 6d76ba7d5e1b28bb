"""Each night's figures from its scored events."""

from collections import Counter
from typing import Literal

import numpy as np
import pandas as pd

from skepd._data._parameters import check_choice
from skepd._warnings import warn
from skepd.ecg._bad_nights import BadNights
from skepd.ecg._events import read_events
from skepd.ecg._formats._marks import Marks, joined
from skepd.ecg._formats._table import by_record, frame_marks
from skepd.ecg._hypopnea_rules import RULES, meet_rule, of_kind
from skepd.ecg._label_rules import with_kinds
from skepd.ecg._names import AnyPath
from skepd.ecg._plausibility import (
    check_has_its_events,
    check_one_scoring,
    check_stages,
    check_times,
    repetitions,
    unknown_events,
)
from skepd.ecg._spans import Spans, lie_in, stage_spans, time_of
from skepd.ecg._summary import severity
from skepd.ecg._vocabulary import (
    AHI_KINDS,
    ASLEEP,
    DESATURATION,
    UNSURE,
    Kinds,
    check_kinds,
    event_kinds,
    is_apnea_or_hypopnea,
    stage_of,
)
from skepd.exceptions import AnnotationWarning

_USUAL_UNSTAGED_SHARE = 0.25


def summarize_events(
    events: pd.DataFrame | AnyPath,
    *,
    kinds: Kinds = None,
    hypopnea_rule: Literal["scored", "3a", "4"] = "scored",
    on_error: Literal["raise", "skip"] = "raise",
) -> pd.DataFrame:
    """Give each night's hours of sleep, its respiratory events by kind, and its AHI.

    The apnea-hypopnea index is the number of apneas and hypopneas **that start in an epoch scored
    as sleep**, per hour of sleep. Sleep is N1, N2, N3 and REM. An event that is marked twice
    counts once, and one named Unsure is a hypopnea, as in the NSRR's cohorts.

    Parameters
    ----------
    events : DataFrame or path
        A table from ``read_events`` with the stages and the events, or a path for it to read.
    kinds : dict or None, default=None
        What each label is that is not recognised, or that you count otherwise: one of the columns
        of events below, ``"desaturation"``, ``"arousal"``, a stage (W, N1, N2, N3, REM, or ``"?"``
        for unscored), or None to pass it over. What you call ``"unsure"`` is not in the AHI.
    hypopnea_rule : {"scored", "3a", "4"}, default="scored"
        Which hypopneas count: all, those with a fall in saturation of 3 points or an arousal, or
        those with a fall of 4. A desaturation goes to one apnea or hypopnea, during which it
        begins, or from whose middle to 45 s after whose end it ends. An arousal must begin during
        the hypopnea, or under 5 s after it.
    on_error : {"raise", "skip"}, default="raise"
        ``"skip"`` leaves out, with a warning, the nights whose AHI would probably be wrong.
        ``summary.attrs["skipped"]`` has their errors.

    Returns
    -------
    summary : DataFrame
        A row per record: ``sleep_hours``; the events that start in sleep, as ``obstructive_apnea``,
        ``central_apnea``, ``mixed_apnea``, ``unclassified_apnea`` and ``hypopnea``; ``unsure``,
        how many were named so; ``outside_sleep``, the other apneas and hypopneas; ``ahi``; where
        desaturations are marked, ``ahi_3a`` and ``ahi_4``, which are NaN if their depths are not
        known; and ``severity`` (none, or from 5, 15 and 30 on mild, moderate and severe). A night
        without a hypnogram has all its events counted, and no AHI. Nor has one with only stages.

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
    check_choice("hypopnea_rule", hypopnea_rule, ["scored", *RULES])
    check_choice("on_error", on_error, ["raise", "skip"])
    check_kinds(kinds)
    table = events if isinstance(events, pd.DataFrame) else read_events(events, on_error=on_error)
    bad, rows, unknown, has_falls = BadNights(skip=on_error == "skip"), {}, set(), False
    by_night = by_record(with_kinds(marks, kinds) for marks in frame_marks(table))
    nights = [joined(scorings) for scorings in by_night]
    for night, scorings in zip(nights, by_night, strict=True):
        name = str(night.record)
        with bad.guard(name):
            check_one_scoring(scorings, name)
            check_stages(night, name, None, only_sleep=True)
            check_times(night, name, None)
            check_has_its_events(name, scorings, nights)
            stages = stage_spans(night)
            unknown |= unknown_events(night, ~lie_in(time_of(stages, ["W"]), night.onsets), name)
            rows[night.record] = _figures(night, stages, hypopnea_rule)
            has_falls |= bool(np.any(of_kind(night, DESATURATION) | pd.notna(night.depths)))
    bad.report(any_left=bool(rows))
    summary = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="record"))
    if not has_falls:
        summary = summary.drop(columns=[f"ahi_{rule}" for rule in RULES])
    summary["severity"] = severity(summary["ahi"])
    if bad.reasons:
        summary.attrs["skipped"] = bad.reasons
    has_sleep = summary["sleep_hours"] > 0
    doubts = {
        "These labels are not known, and are not counted: {}. Say what they are with kinds.": (
            sorted(unknown)[:30]
        ),
        "No sleep is scored for {}, so they have no AHI. Add their hypnograms to the events.": (
            summary.index[~has_sleep].tolist()
        ),
        "{} have sleep stages and no events, so they have no AHI. An AHI of 0 holds only if their "
        "breathing was scored.": summary.index[has_sleep & summary["ahi"].isna()].tolist(),
    }
    for message, names in doubts.items():
        if names:
            warn(message.format(names), AnnotationWarning)
    return summary


def _figures(night: Marks, stages: Spans, rule: str) -> dict[str, float]:
    events, sleep = _distinct_events(night, stages), time_of(stages, ASLEEP)
    hours = np.diff(sleep).sum() / 3600 if stages else np.nan
    is_asleep = lie_in(sleep, events.onsets) | (not stages)
    weights = {name: meet_rule(events, night, name) for name in RULES}
    own = weights.get(rule, np.ones(len(is_asleep)))
    if lacking := np.isnan(own[is_asleep]).sum():
        raise ValueError(
            f"{night.record}: hypopnea_rule={rule!r} needs desaturations with their depths, which "
            f"{lacking} hypopneas lack. Give them in percentage points in the column "
            f'{DESATURATION}, or count all hypopneas with hypopnea_rule="scored".'
        )

    def count(texts: np.ndarray) -> Counter[str]:
        return Counter(kind for text in texts for kind in event_kinds(text) or ())

    is_scored = len(events.onsets) or night.durations[~night.where(stage_of)].any()
    # A note of slpdb may name several events.
    sizes = [sum(kind in AHI_KINDS for kind in event_kinds(text) or ()) for text in events.notes]

    def index(weights: np.ndarray) -> float:
        return (weights * sizes)[is_asleep].sum() / hours if hours > 0 and is_scored else np.nan

    counts, others = (count(events.notes[(own == 1) & side]) for side in (is_asleep, ~is_asleep))
    set_aside = (night.notes == UNSURE) & (lie_in(sleep, night.onsets) | (not stages))
    return {
        "sleep_hours": hours,
        **{kind: counts[kind] for kind in AHI_KINDS},
        UNSURE: counts[UNSURE] + int(set_aside.sum()),
        "outside_sleep": sum(others[kind] for kind in AHI_KINDS),
        "ahi": index(own),
        **{f"ahi_{name}": index(one) for name, one in weights.items()},
    }


def _distinct_events(night: Marks, stages: Spans) -> Marks:
    """The apneas and hypopneas, each once. Of an event's marks, that of an apnea is kept."""
    events = night.take(night.where(is_apnea_or_hypopnea))
    events = events.take(np.argsort(events.onsets, kind="stable"))
    unstaged = np.sum(~lie_in(time_of(stages, list(stages)), events.onsets)) if stages else 0
    if unstaged > max(_USUAL_UNSTAGED_SHARE * len(events.onsets), 1):
        raise ValueError(
            f"{unstaged} of the {len(events.onsets)} apneas and hypopneas of {night.record} start "
            "where no stage is scored. Check that both count seconds from the same start. If the "
            'hypnogram is of a part of the night, give the rest the stage "?".'
        )
    is_copy, overlaps = repetitions(events)
    if overlaps.any():
        warn(
            f"{overlaps.sum()} apneas or hypopneas of {night.record} lie on another, as when one "
            "event is marked on two channels, and count with it as one.",
            AnnotationWarning,
        )
    groups = np.cumsum(~(is_copy | overlaps))
    order = np.lexsort([of_kind(events, "unclassified_apnea"), of_kind(events, "hypopnea"), groups])
    return events.take(order[np.unique(groups[order], return_index=True)[1]])
