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
# A bias is steady if at most this share of the believed values are confirmed.
_MOST_CONFIRMED = 0.2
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
    sample = sample_of(marks, [before.quality], [marks.labels], is_one_sided)
    verdict, bias = before, None
    if not is_one_sided:
        weights = 1 + sample.weights  # a batch favours doubtful rows
        verdict = _recalibrated(before, rows, is_right[rows], weights[rows])
        believed = rows[before.quality[rows] >= 0.5]
        is_rarely_right = is_right[believed] @ weights[believed] <= (
            _MOST_CONFIRMED * weights[believed].sum()
        )
        if len(believed) >= _LEAST_FOR_BIAS and is_rarely_right:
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


def _recalibrated(
    before: Verdict, rows: np.ndarray, is_right: np.ndarray, weights: np.ndarray
) -> Verdict:
    """Learns the share of errors that the model misses, and of each kind of flag that is false."""
    quality = before.quality
    kinds = np.select([before.is_code, ~np.isnan(before.factor), quality < 0.01], [3, 2, 1], 0)
    own, kind, kept, false = quality[rows], kinds[rows], 0.9, np.full(4, 0.1)
    for _ in range(_EM_STEPS):
        if_right = own * np.where(is_right, kept, 1 - kept)
        if_wrong = (1 - own) * np.where(is_right, false[kind], 1 - false[kind])
        share = if_right / (if_right + if_wrong + 1e-300)
        counts = share * weights * share.sum() / (share @ weights + 1e-300)
        kept = (counts @ is_right + _PSEUDO_COUNT) / (counts.sum() + _PSEUDO_COUNT)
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
    """A least-squares line from the given and expected values to the answers, if there is a bias.

    Mere noise goes with the given values too, so the F test for a bias leaves those out.
    """
    changes, n_rows = answers - before.given[rows], len(rows)
    left = _least_squares(before.expected[rows, None], changes)[1]
    if special.betainc((n_rows - 2) / 2, 1, min(left / (changes @ changes), 1)) > 10 * _LEVEL:
        return None
    line, left = _least_squares(np.c_[before.given[rows], before.expected[rows]], changes)
    return np.r_[line + np.array([0, 1, 0]), np.sqrt(left / (n_rows - 3))]


def _least_squares(inputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """The intercept and the slopes, and the sum of squares that is left."""
    centred = inputs - inputs.mean(axis=0)
    slopes = np.linalg.lstsq(centred, y - y.mean())[0]
    left = np.sum((y - y.mean() - centred @ slopes) ** 2)
    return np.r_[y.mean() - inputs.mean(axis=0) @ slopes, slopes], float(left)
