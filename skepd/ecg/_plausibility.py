"""Warnings of a scoring that can be read, but probably not as it was meant."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from skepd._warnings import warn
from skepd.ecg._formats._marks import Marks
from skepd.ecg._formats._table import SEVERAL_SCORERS
from skepd.ecg._spans import Spans, seconds_covered
from skepd.ecg._vocabulary import UNSCORED, is_apnea_or_hypopnea, stage_of
from skepd.exceptions import AnnotationWarning

_UNITS = "Durations must be seconds, and not milliseconds, minutes or end times."
_SLACK_SECONDS, _UNSCORED_SECONDS = 300, 600
_USUAL_APNEA_SECONDS = (2, 600)
_OVERLAP_SECONDS, _OVERLAPPING_SHARE = 1, 0.1


def warn_of_odd_times(marks: Marks, used: np.ndarray, night: str, seconds: float | None) -> bool:
    """``used`` are the marks that count. Returns whether it warned."""
    onsets, durations, texts = marks.onsets[used], marks.durations[used], marks.notes[used]
    where, end = f"{marks.source}, for {night}:", seconds or np.inf
    # A hypnogram or a file of beats often runs a little past its signal.
    slack = 0 if marks.format == "table" else max(_SLACK_SECONDS, end / 10)
    is_event = np.array([is_apnea_or_hypopnea(text) for text in texts], bool)
    is_stage = np.array([stage_of(text) is not None for text in texts], bool)
    if late := np.count_nonzero(onsets > end + slack):
        problem = (
            f"{late} events start after the end of the record, at {end:g} s. Onsets must be "
            "seconds from its start."
        )
    elif marks.format == "table" and (early := np.count_nonzero(onsets + durations < 0)):
        problem = f"{early} events end before the record starts."
    elif n_overlapping := _often_overlapping(onsets, durations, texts, is_event, is_stage):
        problem = (
            f"{n_overlapping} events lie on another of their kind. {_UNITS} If they are two "
            f"scorers' events, both count. {SEVERAL_SCORERS}"
        )
    elif long := np.count_nonzero((onsets + durations > 1.1 * end + _SLACK_SECONDS) & ~is_stage):
        problem = f"{long} events last far past the end of the record, at {end:g} s. {_UNITS}"
    elif _have_odd_lengths(onsets[is_event], durations[is_event]):
        usual = np.median(durations[is_event])
        problem = f"its apneas and hypopneas last {usual:g} s in the median. {_UNITS}"
    else:
        return False
    warn(f"{where} {problem}", AnnotationWarning)
    return True


def warn_if_partly_scored(marks: Marks, night: str, seconds: float, background: Hashable) -> None:
    stages = [stage_of(text) for text in marks.notes]
    is_scored = np.array([stage not in (None, UNSCORED) for stage in stages], bool)
    # A stage without a duration lasts until the next.
    scored = marks.durations[is_scored].sum() or marks.onsets[is_scored].max(initial=0)
    if not stages or (any(stages) and seconds - scored > _UNSCORED_SECONDS):
        warn(
            f"{marks.source} scores nothing in {(seconds - scored) / 60:.0f} minutes of {night}, "
            f'which count as {background!r}. during="sleep" leaves them out.',
            AnnotationWarning,
        )


def count_overlaps(onsets: np.ndarray, durations: np.ndarray) -> int:
    """How many events lie on an earlier one."""
    order = np.argsort(onsets, kind="stable")
    starts, ends = onsets[order], (onsets + durations)[order]
    shared = np.minimum(np.maximum.accumulate(ends)[:-1], ends[1:]) - starts[1:]
    return int(np.count_nonzero(shared > _OVERLAP_SECONDS))


def _often_overlapping(
    onsets: np.ndarray,
    durations: np.ndarray,
    texts: np.ndarray,
    is_event: np.ndarray,
    is_stage: np.ndarray,
) -> int:
    kinds = np.where(is_stage, -1, np.where(is_event, -2, pd.factorize(texts)[0]))
    table = pd.DataFrame({"kind": kinds, "onset": onsets, "duration": durations})
    count = 0
    for _, own in table.groupby("kind"):
        found = count_overlaps(own["onset"].to_numpy(), own["duration"].to_numpy())
        is_one_copy = found == 1 and own.duplicated().any()
        count += found if found > _OVERLAPPING_SHARE * len(own) and not is_one_copy else 0
    return count


def _have_odd_lengths(onsets: np.ndarray, durations: np.ndarray) -> bool:
    """Whole epochs are runs of labelled windows, which may be long."""
    if not durations.any() or not np.any(np.r_[onsets, durations] % 30):
        return False
    usual, (shortest, longest) = np.median(durations[durations > 0]), _USUAL_APNEA_SECONDS
    look_like_ends = np.all(durations > onsets) and usual > longest / 5
    return look_like_ends or not shortest <= usual <= longest


class LostEvents:
    """Counts how much of each label's time lies in windows that got another label, or none."""

    def __init__(self, outranking: Sequence[Hashable], background: Hashable):
        self._outranking, self._background = list(outranking), background
        self._totals: dict[Hashable, np.ndarray] = {}

    def add(self, spans: Spans, starts: np.ndarray, window: float, given: np.ndarray) -> None:
        for label, stretches in spans.items():
            is_event = is_apnea_or_hypopnea(label)
            alike = [one for one in spans if is_event and is_apnea_or_hypopnea(one)]
            is_kept = pd.Series(given).isin([label, *alike, *self._outranking]).to_numpy()
            cover = seconds_covered(stretches, starts, window)
            touched = cover > 1e-3
            counts = [cover.sum(), cover[is_kept].sum(), touched.sum(), (touched & is_kept).sum()]
            self._totals[label] = self._totals.get(label, 0) + np.array(counts)

    def report(self) -> None:
        lost = {
            label: f"{label!r} gets {kept:.0f} of the {touched:.0f} windows that hold it"
            for label, (seconds, kept_seconds, touched, kept) in self._totals.items()
            if touched > 1
            and label != self._background
            and (kept_seconds < seconds / 2 or (is_apnea_or_hypopnea(label) and kept < touched / 2))
            and not (isinstance(label, str) and stage_of(label))
        }
        if lost:
            warn(
                f"{'; '.join(lost.values())}, since a window takes the label that covers most of "
                f"it. To label every window that such an event touches, pass mixed={list(lost)}.",
                AnnotationWarning,
            )
