"""The share of wrong labels, from checked rows that need not be a random sample.

Rows are put in strata by their label quality before the review, and the checked rows speak only
for their own stratum. Where they were too few, or were picked out, the stratum is only known to
be no worse than the one before it, and no better than the one after.
"""

import numpy as np
from scipy import stats

from skepd._data._evidence import Evidence
from skepd._inference._rate import design_effect

_STRATA = 10
# A random sample is cut no finer than this, and fewer rows than the least cannot speak at all.
_CHECKED_PER_STRATUM, _LEAST_CHECKED = 40, 3
# A count of checked rows that is less likely than this shows that they were picked.
_UNLIKELY = 0.001
_LEAST_SAMPLE = 20
_DRAWS = 4000


def checked_rate(
    quality_before: np.ndarray, quality: np.ndarray, data: Evidence
) -> tuple[float, tuple[float, float]]:
    """The estimate and its 95% interval.

    ``quality`` is what the review has taught, also on the checked rows, as if they had no answer.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(data.is_used))
    rows = rows[np.argsort(quality_before[rows], kind="stable")]
    is_checked = data.is_verified[rows]
    is_wrong = is_checked & (data.answers != data.labels)[rows]
    is_open = ~is_checked & ~data.is_trusted[rows]
    # Nothing is known of a label that the review has passed over.
    given = data.labels[rows]
    is_unknown = is_open & is_passed_over(given[is_checked], given, len(data.classes))[given]
    is_open &= ~is_unknown

    strata = np.arange(len(rows)) * _STRATA // len(rows)
    is_picked = _is_oversampled(np.bincount(strata, is_checked), np.bincount(strata))
    if not is_picked.any() and _covers_all(np.bincount(strata, is_checked)):
        n_strata = np.clip(is_checked.sum() // _CHECKED_PER_STRATUM, 1, _STRATA)
        strata, is_picked = np.arange(len(rows)) * n_strata // len(rows), np.zeros(n_strata, bool)
    checked, wrong, n_open = (np.bincount(strata, each) for each in (is_checked, is_wrong, is_open))
    observed = wrong / np.maximum(checked, 1)
    groups = None if data.groups is None else data.groups[rows]
    worth = checked / design_effect(is_checked * (is_wrong - observed[strata]), groups)
    if groups is not None and (n_seen := len(set(groups[is_checked]))) < len(set(groups)):
        worth /= few_groups_widening(n_seen) ** 2

    # Jeffreys' prior, less of it in each of many strata, where it would add up.
    pseudo = 0.5 / np.sqrt(len(checked))
    shape = (_DRAWS, len(checked))
    draws = rng.beta(observed * worth + pseudo, (1 - observed) * worth + pseudo, shape)
    is_thin = worth < _LEAST_CHECKED
    if is_thin[0]:
        # A review that skipped the worst rows may have begun anywhere within its first stratum.
        is_thin[np.argmin(is_thin)] = True
    is_fair = ~is_thin & ~is_picked
    # Later rounds pick by what earlier ones taught, so a stratum's checked rows may not be typical.
    modelled, on_checked = (
        np.bincount(strata, among * (1 - quality[rows])) / np.maximum(count, 1)
        for among, count in ((is_open, n_open), (is_checked, checked))
    )
    shift = modelled - on_checked
    highs = _carried_on((draws + shift.clip(0)).clip(0, 1), ~is_thin, 1.0)
    lows = (draws + shift.clip(None, 0)).clip(0, 1)
    lows = np.minimum(_carried_on(lows[:, ::-1], is_fair[::-1], 0.0)[:, ::-1], highs)
    low, high = (
        np.quantile(rng.binomial(n_open.astype(int), rates).sum(axis=1), point) + wrong.sum()
        for rates, point in ((lows, 0.025), (highs, 0.975))
    )
    high += is_unknown.sum()
    estimate = np.where(is_fair, observed + shift, modelled).clip(0, 1) @ n_open + wrong.sum()
    estimate = np.clip(estimate + is_unknown @ (1 - quality[rows]), low, high)
    return float(estimate / len(rows)), (float(low / len(rows)), float(high / len(rows)))


def is_passed_over(sample: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
    """For each class, whether the sample all but lacks it, though the labels have it often."""
    expected = np.bincount(labels, minlength=n_classes) * len(sample) / len(labels)
    return (expected > -np.log(_UNLIKELY)) & (
        np.bincount(sample, minlength=n_classes) < expected / 20
    )


def few_groups_widening(n_groups: int) -> float:
    """Student's factor over the normal one. One group shows nothing of how groups vary."""
    return float(stats.t.ppf(0.975, max(n_groups - 1, 0.5)) / stats.norm.ppf(0.975))


def _covers_all(checked: np.ndarray) -> bool:
    """Whether the counts could be a random sample's, and are enough to show it if they were not."""
    fewest = stats.binom.cdf(checked.min(), checked.sum(), 1 / len(checked))
    return bool(checked.sum() >= _LEAST_SAMPLE and fewest > _UNLIKELY)


def _is_oversampled(checked: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whether a stratum has more checked rows than the half that was checked least allows."""
    halves = np.array_split(np.arange(len(sizes)), 2)
    least = min(halves, key=lambda half: checked[half].sum() / max(sizes[half].sum(), 1))
    share = sizes / (sizes + sizes[least].sum())
    return stats.binom.sf(checked - 1, checked + checked[least].sum(), share) < _UNLIKELY


def _carried_on(draws: np.ndarray, is_known: np.ndarray, first: float) -> np.ndarray:
    """Each unknown column takes the last known one before it, or else ``first``."""
    source = np.maximum.accumulate(np.where(is_known, np.arange(len(is_known)), -1))
    return np.where(source >= 0, draws[:, source], first)
