"""What checked rows add: they settle themselves, measure the rate, and show a steady bias."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from skepd._data._evidence import Evidence
from skepd._data._values import ROUNDING_ERROR
from skepd._regression._verdict import Verdict, rounded
from skepd._sampling._error_rate import error_rate
from skepd._sampling._one_sided import lacks_corrections
from skepd._sampling._sample import is_answered_in_part, sample_of

_LEAST_FOR_BIAS = 8
_LEVEL = 0.001
# The audit's own word counts for this many checked rows.
_PSEUDO_COUNT = 3
_EM_STEPS = 30


@dataclass(frozen=True)
class Review:
    verdict: Verdict
    noise_rate: float
    interval: tuple[float, float]
    open_share: float  # of the rows, for which no answer speaks
    is_one_sided: bool
    bias: np.ndarray | None


def review(
    before: Verdict, data: Evidence, answers: np.ndarray, draws: np.ndarray | None
) -> Review:
    is_checked = ~np.isnan(answers)
    rounding = 0 if before.decimals is None else 0.5 * 10.0**-before.decimals
    slack = np.minimum(ROUNDING_ERROR * np.abs(answers), 0.01 * (before.high - before.low))
    is_right = np.abs(answers - before.given) <= rounding + slack
    # To the sampling, every label says "right", and an answer may overrule it.
    marks = replace(
        data.without_features(),
        labels=np.zeros(len(data), dtype=int),
        classes=np.arange(2),
        verified=np.where(is_checked, ~is_right, -1),
        draws=draws,
    )
    is_one_sided, rows = _is_one_sided(before, marks), marks.checked_rows
    verdict, bias = before, None
    if not is_one_sided:
        verdict = _recalibrated(before, rows, is_right[rows])
        believed = rows[before.quality[rows] >= 0.5]
        if len(believed) >= _LEAST_FOR_BIAS and is_right[believed].mean() < 0.5:
            bias = _steady_bias(before, believed, answers[believed])
            verdict = without_bias(verdict, bias)
    verdict = replace(
        verdict,
        quality=np.where(is_checked & data.has_label, is_right, verdict.quality),
        suggested=np.where(
            is_checked, np.where(is_right, before.given, answers), verdict.suggested
        ),
        targets=np.where(is_checked, answers, verdict.targets),
    )
    used = np.flatnonzero(data.is_used)
    sample = sample_of(marks, [before.quality], [marks.labels], is_one_sided)
    found = error_rate(marks, sample, before.quality, used)
    # The model's guess fills in for the rows that no answer speaks for.
    rate = found.estimate + np.mean(found.open * (1 - verdict.quality[used]))
    rate, open_share = float(np.clip(rate, *found.interval)), float(found.open.mean())
    return Review(verdict, rate, found.interval, open_share, is_one_sided, bias)


def without_bias(verdict: Verdict, bias: np.ndarray | None) -> Verdict:
    """``bias`` is (a, b, c, spread), where a right value is about a + b * given + c * expected."""
    if bias is None:
        return verdict
    a, b, c, spread = bias
    rest, expected = a + c * verdict.expected, a + (b + c) * verdict.expected
    below, above = verdict.expected - verdict.low, verdict.high - verdict.expected
    return replace(
        verdict,
        suggested=rounded(rest + b * verdict.suggested, verdict.decimals),
        targets=rest + b * verdict.targets,
        expected=expected,
        low=expected - np.hypot(b * below, 2 * spread),
        high=expected + np.hypot(b * above, 2 * spread),
    )


def _is_one_sided(before: Verdict, marks: Evidence) -> bool:
    """Whether the answers were kept for what they said. Under a steady bias, all do correct."""
    rows = marks.checked_rows
    if not len(rows) or not marks.answers[rows].all():
        return lacks_corrections(marks, before.quality < 0.5, _LEVEL)
    if marks.draws is not None:
        return is_answered_in_part(marks)
    is_outside = before.is_outside
    share = is_outside[marks.is_used].mean()
    return bool(special.bdtrc(is_outside[rows].sum() - 1, len(rows), share) < _LEVEL)


def _recalibrated(before: Verdict, rows: np.ndarray, is_right: np.ndarray) -> Verdict:
    """Learns the share of errors that the model misses, and of each kind of flag that is false."""
    quality = before.quality
    kinds = np.select([before.is_code, ~np.isnan(before.factor), quality < 0.01], [3, 2, 1], 0)
    own, kind, kept, false = quality[rows], kinds[rows], 0.9, np.full(4, 0.1)
    for _ in range(_EM_STEPS):
        if_right = own * np.where(is_right, kept, 1 - kept)
        if_wrong = (1 - own) * np.where(is_right, false[kind], 1 - false[kind])
        share = if_right / (if_right + if_wrong + 1e-300)
        kept = (share @ is_right + _PSEUDO_COUNT) / (share.sum() + _PSEUDO_COUNT)
        false = np.bincount(kind, (1 - share) * is_right, 4)
        false = false / (np.bincount(kind, 1 - share, 4) + _PSEUDO_COUNT)
    is_cleared = quality + (1 - quality) * false[kinds] >= 0.5
    return replace(
        before,
        quality=quality * kept + (1 - quality) * false[kinds],
        suggested=np.where(is_cleared, before.given, before.suggested),
        targets=np.where(is_cleared & (quality < 0.5), before.given, before.targets),
    )


def _steady_bias(before: Verdict, rows: np.ndarray, answers: np.ndarray) -> np.ndarray | None:
    """A least-squares line from the given and expected values to the answers, if F says so."""
    given, changes = before.given[rows], answers - before.given[rows]
    inputs = np.c_[given, before.expected[rows]]
    centred = inputs - inputs.mean(axis=0)
    slopes = np.linalg.lstsq(centred, changes - changes.mean())[0]
    left, freedom = np.sum((changes - changes.mean() - centred @ slopes) ** 2), len(rows) - 3
    if special.betainc(freedom / 2, 3 / 2, min(left / (changes @ changes), 1)) > 10 * _LEVEL:
        return None
    intercept = changes.mean() - inputs.mean(axis=0) @ slopes
    return np.array([intercept, 1 + slopes[0], slopes[1], np.sqrt(left / freedom)])
