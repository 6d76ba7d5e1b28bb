"""Sleep stages, from any scoring that has them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from skepd._warnings import warn
from skepd.ecg._formats._marks import DAY_SECONDS, Marks, objects
from skepd.ecg._label_rules import rule_label, rule_texts
from skepd.ecg._nights import Night
from skepd.ecg._scorings import Scoring
from skepd.ecg._spans import Spans, group_spans, merged, seconds_covered
from skepd.ecg._vocabulary import event_kinds, is_asleep, stage_of
from skepd.exceptions import AnnotationWarning

_EPOCH_SECONDS, _SHORTEST_EPOCH_SECONDS = 30, 10
_LONGEST_DAYS = 7
_RENAME = "Name the stages W, N1, N2, N3 and REM, in the table or with a LabelRule."


def stage_spans(onsets: np.ndarray, durations: np.ndarray, texts: Sequence[object]) -> Spans:
    """A stage without a duration lasts until the next, and the last for one epoch."""
    stages = objects(map(stage_of, texts))
    rows = np.flatnonzero(pd.notna(stages))
    rows = rows[np.argsort(onsets[rows], kind="stable")]
    starts = onsets[rows]
    following = np.append(starts[1:], starts[-1:] + _EPOCH_SECONDS)
    ends = np.where(durations[rows] > 0, starts + durations[rows], following)
    return group_spans(starts, ends, list(stages[rows]))


def sleep_in(stages: Spans) -> np.ndarray:
    """Rows of (start, end)."""
    asleep: list[Spans] = [{"sleep": own} for stage, own in stages.items() if is_asleep(str(stage))]
    return merged(asleep).get("sleep", np.empty((0, 2)))


def read_hypnogram(scoring: Scoring, night: Night) -> Spans:
    rule, all_spans = scoring.rule, []
    seen: set[str] = set()
    for marks in scoring.marks(night):
        texts = marks.notes
        if scoring.preset is None:
            # The rule's label where that is a stage, and otherwise the file's own text.
            own = rule_texts(rule, marks)
            labels = {text: rule_label(rule, text) for text in set(own) - {""}}
            stages = {text: one for text, one in labels.items() if isinstance(one, str)}
            texts = objects(stages[text] if stage_of(stages.get(text)) else text for text in own)
        epochs = np.full(len(texts), rule.epoch_seconds) if rule.epoch_seconds else marks.durations
        all_spans.append(stage_spans(marks.onsets, epochs, list(texts)))
        explained = list(rule.labels) if isinstance(rule.labels, Mapping) else []
        warn_of_odd_stages(marks._replace(notes=texts, durations=epochs), night.name, explained)
        seen.update(map(str, texts))
    if not any(all_spans):
        raise ValueError(
            f"No sleep stages were found for {night.name}, only {sorted(seen)[:20]}. Name a "
            "hypnogram, or a LabelRule that turns its texts into W, N1, N2, N3 and REM."
        )
    return merged(all_spans)


def warn_of_odd_stages(marks: Marks, night: str, explained: Sequence[object] = ()) -> None:
    """A hypnogram that is misread gives wrong hours of sleep, and so a wrong AHI."""
    is_stage = np.array([stage_of(text) is not None for text in marks.notes], bool)
    if not is_stage.any():
        return
    onsets, durations = marks.onsets[is_stage], marks.durations[is_stage]
    span = (onsets + durations).max() - onsets.min()
    codes = {str(text).removesuffix(".0") for text in marks.notes[is_stage]}
    is_patchy = durations.max() < _SHORTEST_EPOCH_SECONDS and 0 < durations.sum() < span / 2
    if is_patchy or span > _LONGEST_DAYS * DAY_SECONDS:
        problem = (
            f"its stages last {np.median(durations):g} s in the median, and span {span / 3600:.1f} "
            "hours. Their times must be seconds, and not epochs, minutes or milliseconds."
        )
    elif marks.format == "table" and all(map(str.isdigit, codes)) and not {"0", "2"} <= codes:
        problem = (
            f"the labels {sorted(codes)} are read as stages, with 0 for wake and 1 to 5 for sleep, "
            f"but a night has both 0 and 2. {_RENAME}"
        )
    elif unknown := sorted(_unknown_stages(marks, is_stage) - set(map(str, explained))):
        taken = "not sleep" if durations.any() else "the stage before them"
        problem = f"{unknown[:20]} stand in the place of stages, and count as {taken}. {_RENAME}"
    else:
        return
    warn(f"{marks.source}, for {night}: {problem}", AnnotationWarning)


def _unknown_stages(marks: Marks, is_stage: np.ndarray) -> set[str]:
    """The unknown texts of whole epochs that have no known stage."""
    starts, lengths = marks.onsets[is_stage], marks.durations[is_stage]
    staged = stage_spans(starts, np.where(lengths > 0, lengths, 1), ["sleep"] * len(starts))
    is_epoch = (
        ((marks.onsets - starts.min()).round(3) % _EPOCH_SECONDS == 0)
        & (marks.durations % _EPOCH_SECONDS == 0)
        & ((marks.durations > 0) if lengths.any() else (marks.onsets > starts.min()))
        & (seconds_covered(staged["sleep"], marks.onsets, 1) < 0.5)
    )
    return {str(text) for text in marks.notes[is_epoch] if text != "" and event_kinds(text) is None}
