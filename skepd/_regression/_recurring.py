"""Values that recur: the grid of whole numbers, real point masses, and codes for no value.

A real point mass, such as a cap or a true zero, is rarer the farther a row's prediction lies from
it. A code takes no notice of the row.
"""

import numpy as np
from scipy import special

from skepd._regression._bins import rank_correlation

FACTORS = np.array([10, 100, 1000, 0.1, 0.01, 0.001])
# A point mass has this many rows, and this many times as many as the values next to it.
_LEAST_ROWS, _SPIKE = 5, 4
# It needs this share of the rows too, unless it is a code that stands apart. Otherwise every heap
# of round numbers would count, and so would a cap in another unit.
LEAST_SHARE = 0.02
_MOST_MASSES = 10
# A code lies this many quartile widths from the centre, which is 2.7 normal standard deviations.
_FAR = 4
# This far out, a value is out of place even if it is real in other rows.
REMOTE = 16
# Of a code's rows beyond the nearest quarter of all, the farthest quarter has a third. Or this.
_LEVEL_SHARE = 0.22
# Zeros that are this common are real, even if the features say nothing of them.
_MANY_ZEROS = 0.25
# With fewer distinct values, y may be a short scale that starts at 0 or -1.
_MANY_VALUES = 10
# If fewer rows reach a cap, a long tail may have a gap before it by chance.
_MANY_ROWS = 20
# The usual codes: -1, nines such as 9 or -99.9, and from three digits on 777, 888, 997 and 998.
_NINES = ["9" * whole + "." + "9" * places for whole in range(1, 16) for places in range(7)]
_KIN = [digit * n + last for digit, last in ("77", "88", "97", "98") for n in range(2, 15)]
_SPELLINGS = np.r_[-1, [sign * float(text) for text in _NINES + _KIN for sign in (1, -1)]]


def grid_step(y: np.ndarray) -> float:
    """The usual gap between neighbouring values, which is 1 for whole numbers."""
    values, counts = np.unique(y, return_counts=True)
    if len(values) < 2:
        return float(abs(values[0]) or 1) * 1e-6
    weights = np.minimum(counts[1:], counts[:-1])
    return float(np.quantile(np.diff(values), 0.25, weights=weights, method="inverted_cdf"))


def decimals_of(y: np.ndarray) -> int | None:
    """To how many places nearly all values are rounded; None if they are not."""
    y = y[y != 0]
    for places in range(7):
        if (
            np.mean(
                np.abs(y.round(places) - y) <= np.minimum(1e-7 * np.abs(y), 0.1 ** (places + 2))
            )
            > 0.9
        ):
            return places
    return None


def point_masses(y: np.ndarray) -> np.ndarray:
    """The values that are far commoner than those next to them."""
    values, counts = np.unique(y, return_counts=True)
    if len(values) < 3:
        return values[:0]
    is_near = np.diff(values) <= max(_spread(y), 2 * grid_step(y))
    beside = np.maximum(np.r_[0, counts[:-1] * is_near], np.r_[counts[1:] * is_near, 0])
    is_amid = np.r_[False, is_near] & np.r_[is_near, False]
    is_common = counts >= np.maximum(_LEAST_ROWS, LEAST_SHARE * len(y) * is_amid)
    is_mass = is_common & (counts > _SPIKE * beside)
    is_mass[0] |= is_common[0] and _is_lone_minus_one(values[0], values[1:])
    for end in (0, -1):
        is_spelled = values[end] in _SPELLINGS and values[end] != -1
        is_mass[end] |= counts[end] > 1 and not is_near[end] and is_spelled
    # Codes may lie side by side, as 998 for refused and 999 for unknown.
    for at in np.flatnonzero((counts >= _LEAST_ROWS) & np.isin(values, _SPELLINGS)):
        is_mass[at] |= _is_plain_code(values[at], y)
    found = [
        at
        for at in np.flatnonzero(is_mass)
        # Where 3 is common, a recurring 30 is a slip.
        if not (counts[np.isin(values, values[at] / FACTORS)] > counts[at]).any()
    ]
    found = sorted(found, key=lambda at: -counts[at])[: min(_MOST_MASSES, len(values) - 2)]
    return np.sort(values[found])


def plain_codes(y: np.ndarray) -> np.ndarray:
    """Those that y alone shows to be codes, so that no model need ever see them."""
    return np.array([mass for mass in point_masses(y) if _is_plain_code(mass, y)])


def code_rate(mass: float, y: np.ndarray, distances: np.ndarray, gaps: np.ndarray) -> float:
    """The share of the rows in which it is a code.
    ``distances`` are from each row's centre, in its widths, and ``gaps`` from its prediction.
    """
    is_held = y == mass
    others = y[~is_held]
    if len(others) < _LEAST_ROWS:
        return 0.0
    if _is_plain_code(mass, y):
        return 1.0  # even if it is typical of some rows, such as those of one site
    _, *middle, far = np.array_split(np.argsort(gaps, kind="stable"), 4)
    n_middle, n_far = is_held[np.concatenate(middle)].sum(), is_held[far].sum()
    correlation, error = rank_correlation(is_held, -gaps)
    # It may be real near the predictions and a code too. Then it must clearly level off elsewhere.
    is_level = special.bdtrc(n_far - 1, n_far + n_middle, _LEVEL_SHARE) < 0.05
    is_level |= np.median(distances[far]) > REMOTE and n_far > _LEVEL_SHARE * (n_far + n_middle)
    is_falling = correlation > 2 * error and not is_level
    rate = float(is_held[np.r_[middle[1], far]].mean())
    # A value that is mostly found where it fits must be quite out of place elsewhere.
    least = _FAR if is_held[far].mean() > is_held.mean() / 3 else REMOTE
    is_out = np.median(distances[far]) > least or _is_lone_minus_one(mass, np.unique(others))
    is_code = n_far > 1 and not is_falling and is_out
    return rate if is_code and not (mass == 0 and rate > _MANY_ZEROS) else 0.0


def within_fences(y: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Clipped to Tukey's outer fences, so that no gross error can ruin the first members."""
    ordinary = known[~np.isin(known, point_masses(known))]
    low, high = np.quantile(ordinary, [0.25, 0.75])
    reach = 3 * max(high - low, grid_step(known))
    distinct, floor = np.unique(known), low - reach
    positive = distinct[distinct > 0]
    if len(positive) >= _MANY_VALUES and len(distinct) - len(positive) <= 3:
        # They may be codes, which a logarithm or a gamma loss would refuse.
        floor = max(floor, positive[0] / 2)
    return y.clip(floor, high + reach)


def _is_plain_code(mass: float, y: np.ndarray) -> bool:
    """Whether it is spelled like a code, and stands apart from the values that are not."""
    if mass not in _SPELLINGS or len(others := y[~np.isin(y, _SPELLINGS)]) < _LEAST_ROWS:
        return False
    gap, distinct = np.abs(others - mass).min(), np.unique(others)
    if mass < 0 <= distinct[0] and len(distinct) >= _MANY_VALUES and gap > 2 * grid_step(others):
        return True  # one step below the others, it could be the start of their scale
    if mass == -1:
        return False
    spread = max(_spread(others), _spread(distinct))
    return bool(gap > spread) or _is_past_a_void(mass, others, spread, int(np.sum(y == mass)))


def _is_past_a_void(mass: float, others: np.ndarray, spread: float, count: int) -> bool:
    """A few slips may land beside a code. But the tail that leads to a cap has no long gap."""
    centre = np.median(others)
    outward, reach = (others - centre) * np.sign(mass - centre), abs(mass - centre)
    steps = np.r_[0, np.sort(outward[(outward > 0) & (outward < reach)]), reach]
    ends = steps[1:][np.diff(steps) > np.maximum(steps[:-1], spread)]
    return count >= _MANY_ROWS and len(ends) > 0 and bool(np.sum(outward >= ends[-1]) < count)


def _is_lone_minus_one(value: float, distinct: np.ndarray) -> bool:
    """Among counts or amounts, -1 is out of place however near it lies."""
    return bool(value == -1 and len(distinct) >= _MANY_VALUES and distinct[0] >= 0)


def _spread(y: np.ndarray) -> float:
    return float(np.ptp(np.quantile(y, [0.25, 0.75])))
