"""Checks of a scoring that can be read, but perhaps not as it was meant.

Where the labels or the AHI would probably be wrong, the night is refused; otherwise, a warning.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from skepd._warnings import warn
from skepd.ecg._formats._marks import DAY_SECONDS, EPOCH_SECONDS, Marks, holds, joined
from skepd.ecg._formats._table import by_record
from skepd.ecg._spans import lie_in, stage_spans, time_of
from skepd.ecg._vocabulary import (
    STAGES,
    UNSURE,
    event_kinds,
    is_apnea_or_hypopnea,
    sounds_like_an_apnea,
    stage_of,
)
from skepd.exceptions import AnnotationWarning

SLACK_SECONDS = 300  # a hypnogram or a file of beats often runs a little past its signal
_UNITS = "Times must be seconds, and durations not milliseconds, minutes or end times."
_SCORERS = (
    "Pass the files or rows of one scorer. For several, give list_windows a scoring for each: "
    'labels={"A": ..., "B": ...}.'
)
_KINDS = "Rename them, or say what they are with kinds (of summarize_events or a LabelRule), as in"
_SHORTEST_EPOCH_SECONDS = 10
_USUAL_APNEA_SECONDS = (2, 600)
_SAME_SECONDS, _OVERLAPPING_SHARE, _TWICE_STAGED_SHARE = 1, 0.1, 0.01
_CHANCE_OVERLAPS = 2  # as when an event is marked on two channels
_SERIAL_DAY_OF_1970 = 25569


def _refusal(marks: Marks, night: str, problem: str) -> ValueError:
    return ValueError(f"{marks.source}, for {night}: {problem}")


def check_one_scoring(scorings: Sequence[Marks], night: str) -> None:
    """A night's files may hold parts of one scoring, or copies of it, but not two opinions."""
    for marks in scorings:
        _check_not_days(marks, night)
    if len(scorings) < 2:
        return
    whole = joined(scorings)
    _check_one_stage_at_a_time(whole, night)
    is_of_sleep = whole.where(lambda text: stage_of(text) or is_apnea_or_hypopnea(text)).any()

    def part(text: object) -> str | None:
        if is_apnea_or_hypopnea(text):
            return "hypopneas" if "hypopnea" in (event_kinds(text) or ()) else "apneas"
        return None if is_of_sleep else f"marks of {text!r}"

    for pair in combinations(scorings, 2):
        parts = [np.array([part(text) for text in one.notes], object) for one in pair]
        for shared in set(parts[0]) & set(parts[1]) - {None}:
            a, b = (np.unique(m.onsets[own == shared]) for m, own in zip(pair, parts, strict=True))
            if len(a) != len(b) or np.abs(a - b).max() > _SAME_SECONDS:
                problem = f"these are two scorings, since their {shared} differ. {_SCORERS}"
                raise _refusal(joined(pair), night, problem)


def check_has_its_events(night: str, own: Sequence[Marks], others: Iterable[Marks]) -> None:
    """A night is not healthy if its apneas were read as a night of their own."""
    if holds(own, is_apnea_or_hypopnea) or not holds(own, stage_of):
        return
    alike = re.compile(rf"{re.escape(night)}[-_. ]", re.IGNORECASE)
    for other in by_record(m for m in others if alike.match(str(m.record)) and not m.is_for_review):
        if holds(other, _may_count) and not holds(other, stage_of):
            raise ValueError(
                f"{night} has no apneas, and {other[0].record} no stages. If they are one night, "
                f"rename the second file to {night}-events, or give it the column record."
            )


def _may_count(text: object) -> bool:
    return event_kinds(text) in (None, (UNSURE,)) or is_apnea_or_hypopnea(text)


def _check_not_days(marks: Marks, night: str) -> None:
    """A spreadsheet counts times in days, so that a whole night would fall within one second."""
    for test in (str, stage_of, is_apnea_or_hypopnea) if marks.format == "table" else ():
        onsets = np.unique(marks.onsets[marks.where(test)])
        is_dated = len(onsets) > 1 and onsets[0] > _SERIAL_DAY_OF_1970
        if (is_dated or (len(onsets) > 2 and test is not str)) and np.ptp(onsets) < 2:
            problem = f"onsets such as {onsets[0]:.10g} look like Excel's serial days."
            advice = "Format them as dates and times, or give seconds from the recording's start."
            raise _refusal(marks, night, f"{problem} {advice}")


def _check_one_stage_at_a_time(marks: Marks, night: str) -> None:
    stages = stage_spans(marks)
    once = np.diff(time_of(stages, STAGES)).sum()
    twice = sum(np.diff(stages[stage]).sum() for stage in STAGES if stage in stages) - once
    if twice > _TWICE_STAGED_SHARE * once:
        problem = f"{twice:g} s have two stages. {_UNITS} If there are two scorings: {_SCORERS}"
        raise _refusal(marks, night, problem)


def check_times(
    marks: Marks,
    night: str,
    seconds: float | None,
    *,
    may_be_windows: bool = False,
    is_ours: bool = False,
) -> None:
    """Of the marks that count. Less is known of classes that are no stages and no apneas."""
    onsets, durations, end = marks.onsets, marks.durations, seconds or np.inf
    is_apnea, is_stage = marks.where(is_apnea_or_hypopnea), marks.where(stage_of)
    is_named_stage = is_stage & ~marks.where(lambda text: str(text)[:1].isdigit())
    far = 1.1 * end + 3600
    is_late = onsets > end + (0 if marks.format == "table" else max(SLACK_SECONDS, end / 10))
    late = f"{is_late.sum()} events start after the end of the record, at {end:g} s."
    is_long = (onsets < end) & (onsets + durations > far) & ~is_stage
    long = f"{is_long.sum()} events last far past the end of the record, at {end:g} s. {_UNITS}"
    is_lost = is_late & (is_apnea | is_named_stage | (onsets > far))
    if marks.format != "wfdb" and is_lost.sum() > len(onsets) / 2:
        advice = "Give seconds from its start, not milliseconds. If it is an excerpt, remove them."
        raise _refusal(marks, night, f"{late} {advice}")
    if is_long.sum() > 1:
        raise _refusal(marks, night, long)
    is_early = (onsets + durations < 0) & (marks.format == "table")
    doubts = {late: is_late, long: is_long, f"{is_early.sum()} events end before 0 s.": is_early}
    if not (is_ours or (may_be_windows and _are_windows(marks))):
        _check_apneas(marks.take(is_apnea), night)
        _check_one_stage_at_a_time(marks.take(is_named_stage), night)
        for text in set(marks.notes[~is_apnea]) if may_be_windows else ():
            overlaps = repetitions(marks.take((marks.notes == text) & (durations > 0)))[1]
            problem = f"events of {text!r} lie on each other. If there are two scorers: {_SCORERS}"
            doubts[problem] = overlaps.sum() > _OVERLAPPING_SHARE * len(overlaps)
    for problem, is_doubtful in doubts.items():
        if is_doubtful.any():
            warn(f"{marks.source}, for {night}: {problem}", AnnotationWarning)


def _are_windows(marks: Marks) -> bool:
    """Labels of windows, which follow each other, may have any length and may overlap."""
    steps, lengths = np.diff(np.sort(marks.onsets)), np.unique(marks.durations)
    if len(lengths) != 1 or len(steps) < 2 or not steps.all():
        return False
    return bool(np.quantile(steps, 0.75) <= lengths[0] <= _USUAL_APNEA_SECONDS[1])


def _check_apneas(events: Marks, night: str) -> None:
    onsets, durations = events.onsets, events.durations
    # Whole epochs are runs of labelled windows, which may be long.
    if durations.any() and np.any(np.r_[onsets, durations] % EPOCH_SECONDS):
        usual, (shortest, longest) = np.median(durations[durations > 0]), _USUAL_APNEA_SECONDS
        look_like_ends = np.all(durations > onsets) and usual > longest / 5
        # Among an event or two, one of a second is a slip of the mouse.
        is_short = usual < (shortest if len(onsets) > 2 else 1)
        if look_like_ends or is_short or usual > longest:
            problem = f"its apneas and hypopneas last {usual:g} s in the median. {_UNITS}"
            raise _refusal(events, night, problem)
    is_copy, overlaps = repetitions(events)
    if overlaps.sum() > max(_OVERLAPPING_SHARE * np.sum(~is_copy), _CHANCE_OVERLAPS):
        problem = f"{overlaps.sum()} apneas or hypopneas lie on another. {_UNITS}"
        raise _refusal(events, night, f"{problem} If there are two scorers: {_SCORERS}")


def repetitions(events: Marks) -> tuple[np.ndarray, np.ndarray]:
    """Which events repeat an earlier one within a second, and which others lie mostly on one."""
    order = np.argsort(events.onsets, kind="stable")
    starts, lengths = events.onsets[order], events.durations[order]
    ends = starts + lengths
    is_copy, overlaps = np.zeros((2, len(order)), bool)
    is_copy[order[1:]] = np.maximum(np.diff(starts), np.abs(np.diff(ends))) <= _SAME_SECONDS
    shared = np.minimum(np.maximum.accumulate(ends)[:-1], ends[1:]) - starts[1:]
    overlaps[order[1:]] = shared >= np.minimum(lengths[:-1], lengths[1:]) / 2
    return is_copy, overlaps & ~is_copy


def unknown_events(marks: Marks, matters: np.ndarray, night: str) -> set[str]:
    """The unknown texts, unless some may be apneas: by their name, or as they recur and last."""
    is_unknown = marks.where(lambda text: event_kinds(text) is None)
    could_be = (marks.durations >= 5) & (marks.durations <= _USUAL_APNEA_SECONDS[1])
    if not marks.durations[marks.where(is_apnea_or_hypopnea)].any():
        could_be |= marks.durations == 0
    names = [re.sub(r"\d", "", str(text)) for text in marks.notes]
    counts = Counter(np.array(names)[could_be])
    could_be &= np.array([counts[name] > 1 for name in names], bool)
    is_doubtful = is_unknown & matters & (could_be | marks.where(sounds_like_an_apnea))
    if doubtful := sorted(set(map(str, marks.notes[is_doubtful]))):
        example = f'{{{doubtful[0]!r}: "hypopnea"}} or {{{doubtful[0]!r}: None}}'
        problem = f"{doubtful[:30]} are not known, and may be apneas or hypopneas."
        raise _refusal(marks, night, f"{problem} {_KINDS} {example}.")
    return set(map(str, marks.notes[is_unknown]))


def _check_stage_codes(stages: Marks, night: str, only_sleep: bool) -> None:
    """Numbers are read as Profusion's, where nothing speaks against that."""
    texts = {str(text).removesuffix(".0") for text in stages.symbols}
    if stages.format == "wfdb" or not all(t.lstrip("-").isdigit() for t in texts):
        return
    codes, is_xml = sorted(set(map(int, texts))), stages.format == "xml"
    if not is_xml and not {0, 2} <= set(codes):
        problem = "but a night has both 0 for wake and 2. " + _KINDS + ' {1: "W", 2: "N1", ...}.'
    elif not only_sleep and 4 in codes and 5 not in codes and (codes[0] < 0 or not is_xml):
        problem = (
            "and 4 is REM in YASA's codes, but deep sleep in Profusion's. Say which with a "
            'LabelRule\'s kinds={4: "REM"} or kinds={4: "N3"}.'
        )
    else:
        return
    raise _refusal(stages, night, f"its stage codes are {codes}, {problem}")


def check_stages(marks: Marks, night: str, seconds: float | None, *, only_sleep: bool) -> None:
    """A hypnogram that is misread gives wrong hours of sleep, and so a wrong AHI.

    With ``only_sleep``, it does not matter which stage of sleep a code means.
    """
    stages = marks.take(marks.where(stage_of))
    if not len(stages.onsets):
        return
    _check_stage_codes(stages, night, only_sleep)
    first = stages.onsets.min()
    span = (stages.onsets + stages.durations).max() - first
    lengths = stages.durations if stages.durations.any() else np.diff(np.unique(stages.onsets))
    is_patchy = 0 < lengths.sum() < max(span, seconds or 0) / 2
    longest = 2 * (seconds + DAY_SECONDS) if seconds else 7 * DAY_SECONDS
    if (is_patchy and lengths.max() < _SHORTEST_EPOCH_SECONDS) or span > longest:
        raise _refusal(
            marks,
            night,
            f"its stages last {np.median(lengths):g} s in the median, and span {span / 3600:.1f} "
            "hours. Their times must be seconds, and not epochs, minutes or milliseconds.",
        )
    _check_one_stage_at_a_time(stages, night)
    staged = stage_spans(stages._replace(durations=np.maximum(stages.durations, 1)))
    is_epoch = (
        ((marks.onsets - first).round(3) % EPOCH_SECONDS == 0)
        & (marks.durations % EPOCH_SECONDS == 0)
        & ((marks.durations > 0) if stages.durations.any() else (marks.onsets > first))
        & ~lie_in(time_of(staged, list(staged)), marks.onsets)
    )
    if unknown := sorted({str(t) for t in marks.notes[is_epoch] if event_kinds(t) is None}):
        problem = f"{unknown[:20]} stand in the place of stages."
        raise _refusal(marks, night, f'{problem} {_KINDS} {{{unknown[0]!r}: "W"}}.')
