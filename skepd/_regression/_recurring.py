"""Values that recur: the grid of whole numbers, real point masses, and codes for no value.

A real point mass, such as a cap or a true zero, is rarer the farther a row's prediction lies from
it. A code takes no notice of the row.
"""

import re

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
        is_mass[end] |= counts[end] > 1 and not is_near[end] and _is_nines(values[end])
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
    """Whether it is spelled like a code, and stands apart from the other values."""
    others = y[y != mass]
    if not _is_nines(mass) or len(others) < _LEAST_ROWS:
        return False
    return bool(np.abs(others - mass).min() > max(_spread(others), _spread(np.unique(others))))


def _is_nines(value: float) -> bool:
    return bool(re.fullmatch(r"-?9+(\.9+|\.0)", repr(float(value))))


def _is_lone_minus_one(value: float, distinct: np.ndarray) -> bool:
    """Among counts or amounts, -1 is out of place however near it lies."""
    return bool(value == -1 and len(distinct) >= _MANY_VALUES and distinct[0] >= 0)


def _spread(y: np.ndarray) -> float:
    return float(np.ptp(np.quantile(y, [0.25, 0.75])))
