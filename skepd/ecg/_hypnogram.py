"""Sleep stages, from any scoring that has them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skepd.ecg._formats._marks import objects
from skepd.ecg._label_rules import rule_label, rule_texts
from skepd.ecg._nights import Night
from skepd.ecg._scorings import Scoring
from skepd.ecg._spans import Spans, group_spans, merged
from skepd.ecg._vocabulary import is_asleep, stage_of

_EPOCH_SECONDS = 30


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
        seen.update(map(str, texts))
    if not any(all_spans):
        raise ValueError(
            f"No sleep stages were found for {night.name}, only {sorted(seen)[:20]}. Name a "
            "hypnogram, or a LabelRule that turns its texts into W, N1, N2, N3 and REM."
        )
    return merged(all_spans)
