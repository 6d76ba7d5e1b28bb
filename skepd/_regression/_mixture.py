"""The model of the errors: a value is right, swapped, stray, slipped, in another unit, or a code.

    P(y | prediction) = sum over those kinds of rate(kind) * P(y | prediction, kind)

The rates are fitted by EM, in turn with the scatter of the right values. A kind of error that adds
little to the likelihood is dropped, so that clean values stay as they are.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from skepd._regression._bins import Bins, rank_correlation
from skepd._regression._recurring import FACTORS
from skepd._regression._scatter import TAILS, Scatter, standardised, t_density

RIGHT, STRAY, SWAPPED, SLIPPED, UNIT = 0, 1, 2, slice(3, -1), 3 + len(FACTORS)
_DIVIDED = SLIPPED.start + np.flatnonzero(FACTORS < 1)
FIRST_RATES = np.r_[0.92, 0.01, 0.04, np.full(len(FACTORS), 0.005), 0.005]
# A stray value is Cauchy, and this many times as widely scattered as right ones usually are.
_STRAY_WIDTH = 30
# No rate falls below these, so that a lone error is still found.
_LEAST_RATES = np.r_[1e-3, 1e-3, 0, np.full(len(FACTORS), 2e-4), 0]
# What a kind of error must add to the log likelihood, in nats.
_LEAST_GAIN = 4
# Swaps look most like a misfit of the scatter, whose gain grows with the rows. So they must add
# twice that, and this much for each row, divided by their rate, as a misfit looks like few swaps.
_MISFIT = 0.0004
# Below this rank correlation, swaps and values that were divided cannot be told from skew.
_WEAKEST = 0.35
# The prior against each of the tails, in nats, so that a few errors do not pass for a heavy one.
_TAIL_COSTS = np.array([6, 4, 2, 0.5, 0, 4])
# Another unit is at least this many times the usual one, or as small. Its values lie this many
# quartile widths out, and are at most this share: more are a real second mode.
LEAST_FACTOR, _APART, _MOST_IN_UNIT = 1.7, 5, 0.1
_TURNS, _EM_STEPS = 6, 12


@dataclass(frozen=True)
class Mixture:
    scatter: Scatter
    rates: np.ndarray
    step: float  # of the grid that the values lie on
    # The density of right values over all rows, which is that of a swapped value.
    grid: np.ndarray
    log_marginal: np.ndarray
    factor: float  # of another unit

    def densities(self, y: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """Of y under each kind, as (kinds, rows)."""
        scatter = self.scatter
        factors = np.r_[1, FACTORS, self.factor][:, None]
        meant = y / factors
        values = scatter.scaled(meant)
        stretch = scatter.stretch(meant) / factors
        stretch[1:, np.abs(y) <= self.step / 2] = 0  # no factor makes a zero
        right, *slipped = scatter.density(values, shape) * stretch
        width = _STRAY_WIDTH * np.median(scatter.widths)
        distance = ((values[0] - shape[0]) / width).clip(-1e12, 1e12)
        stray = t_density(distance, 1) / width * stretch[0]
        swapped = np.exp(np.interp(values[0], self.grid, self.log_marginal, -np.inf, -np.inf))
        return np.array([right, stray + 1e-300, swapped * stretch[0], *slipped])


def fit_mixture(y: np.ndarray, predicted: np.ndarray, step: float, has_misfit: bool) -> Mixture:
    """On the scale of y or on a logarithmic one, whichever explains the values better.

    With ``has_misfit``, the heaviest tails stand in for swapped and stray values.
    """
    bins = Bins(predicted)
    # Whole numbers are spread over their step, or a width could shrink to nothing. Multiples of the
    # golden ratio do that evenly, and need no seed.
    spread = y + step * (np.arange(len(y)) * 0.6180339887 % 1 - 0.5)
    units: list[float | None] = [None]
    if np.mean(y >= 0) > 0.95 and (y > 0).any():
        units.append(max(step, np.quantile(y[y > 0], 0.05) / 10))
    rates = FIRST_RATES.copy()
    if rank_correlation(y, predicted)[0] < _WEAKEST:
        rates[SWAPPED] = rates[_DIVIDED] = 0
    if len(bins.knots) == 1:  # then a swapped value is scattered like a right one
        rates[SWAPPED] = 0
    if has_misfit:
        rates[[SWAPPED, STRAY]] = 0
    start = partial(_Fit, spread, predicted, bins, step)
    while True:
        fit = _best_fit([start(unit, rates) for unit in units])
        if fit.rates[UNIT] > _MOST_IN_UNIT or _is_a_tail(fit.posterior[UNIT], 0):
            rates[UNIT] = 0
        elif fit.rates[SWAPPED] > 0.5 or _corners_refute(fit.rates[SWAPPED], spread, predicted):
            rates[SWAPPED] = 0
        elif _is_a_tail(fit.posterior[_DIVIDED].sum(axis=0), 5):
            rates[_DIVIDED] = 0
        elif not fit.rates[SWAPPED]:
            break
        else:
            # Swaps narrow the scatter, so only a fit that never had them shows what they add.
            rates[SWAPPED] = 0
            if _swaps_earn_more(fit, _best_fit([start(unit, rates) for unit in units])):
                break
    if not has_misfit:
        return fit.mixture
    rates = fit.rates.copy()
    rates[STRAY] = _LEAST_RATES[STRAY]  # so that a gross error is still found
    scatter = replace(fit.scatter, tails=(TAILS[0], TAILS[0]))
    return replace(fit.mixture, scatter=scatter, rates=rates / rates.sum())


def _best_fit(fits: list["_Fit"]) -> "_Fit":
    for fit in fits:
        fit.turn()
        fit.turn()
    best = max(fits, key=lambda fit: fit.log_likelihood)
    for turn in range(2, _TURNS):
        best.turn(prunes=turn >= _TURNS - 2)
    return best


def _swaps_earn_more(fit: "_Fit", without: "_Fit") -> bool:
    return fit.log_likelihood - without.log_likelihood > _needed_of_swaps(fit.rates, len(fit.y))


def _needed_of_swaps(rates: np.ndarray, n_rows: int) -> float:
    return float(max(2 * _LEAST_GAIN, _MISFIT * n_rows / rates[SWAPPED]))


def _is_a_tail(posterior: np.ndarray, least: int) -> bool:
    """Values off by a factor stand apart, with a posterior near 0 or 1. A real tail shades off."""
    return bool(posterior.sum() > least and posterior @ posterior < 0.75 * posterior.sum())


def _corners_refute(swap_rate: float, y: np.ndarray, predicted: np.ndarray) -> bool:
    """Swaps would put their share of low values at the highest predictions, and the reverse."""
    if not swap_rate:
        return False
    ranked, size = y[np.argsort(predicted, kind="stable")], len(y) // 10 + 1
    low, high = np.quantile(y, [0.25, 0.75])
    found, due = np.sum(ranked[:size] > high) + np.sum(ranked[-size:] < low), swap_rate * size / 2
    return bool(found < 0.6 * due and special.pdtr(found, due) < 0.02)


def fit_rates(densities: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """A rate of zero stays so."""
    least = _LEAST_RATES * (rates > 0)
    for _ in range(_EM_STEPS):
        rates = rates * (densities @ (1 / (rates @ densities))) / densities.shape[1]
        rates = np.maximum(rates, least)
    return rates / rates.sum()


def rates_of_batch(densities: np.ndarray) -> np.ndarray:
    """As in training, a tail does not pass for values that were divided."""
    first = FIRST_RATES.copy()
    rates = fit_rates(densities, first)
    if _is_a_tail(rates[_DIVIDED] @ densities[_DIVIDED] / (rates @ densities), 5):
        first[_DIVIDED] = 0
    return fit_rates(densities, first)


class _Fit:
    def __init__(
        self,
        y: np.ndarray,
        predicted: np.ndarray,
        bins: Bins,
        step: float,
        unit: float | None,
        rates: np.ndarray,
    ) -> None:
        self.y, self.predicted, self.bins = y, predicted, bins
        self.posterior = np.ones((1, len(y)))
        centres = bins.knots + bins.quartiles(y - predicted, self.posterior[RIGHT])[1]
        scatter = Scatter(unit, bins.knots, centres, np.ones((2, len(centres))))
        self.values, self.shape = scatter.scaled(y), scatter.at(predicted)
        self.scatter, self.rates, self.step = scatter, rates, step

    def turn(self, prunes: bool = False) -> None:
        residuals, least = self.values - self.shape[0], self.step / 4
        scatter = self.scatter.refitted(self.bins, residuals, self.posterior[RIGHT], least)
        self.shape = scatter.at(self.predicted)
        mixture = Mixture(
            scatter, self.rates, self.step, *self._marginal(scatter), self._factor(scatter)
        )
        densities = mixture.densities(self.y, self.shape)
        rates = fit_rates(densities, mixture.rates)
        by_tail, is_low = self._right_densities(scatter)
        if prunes:
            rates = self._pruned(rates, densities, by_tail, is_low)
        places, self.log_likelihood = _best_tails(rates, densities, by_tail, is_low, _TAIL_COSTS)
        densities[RIGHT] = np.where(is_low, by_tail[places[0]], by_tail[places[1]])
        self.posterior = rates[:, None] * densities / (rates @ densities)
        self.scatter = replace(scatter, tails=(TAILS[places[0]], TAILS[places[1]]))
        self.rates, self.mixture = rates, replace(mixture, scatter=self.scatter, rates=rates)

    def _factor(self, scatter: Scatter) -> float:
        """The median ratio to their centre of the far values that no power of ten explains."""
        centres = scatter.unscaled(self.shape[0])
        is_far = np.abs(standardised(self.values, self.shape)[0]) > _APART
        rows = is_far & (self.y * centres > 0)
        logs = np.log10(self.y[rows] / centres[rows])
        mended = scatter.scaled(self.y[rows] / 10 ** logs.round().clip(-3, 3))
        is_left = np.abs(standardised(mended, self.shape[:, rows])[0]) > _APART / 2
        least = np.log10(LEAST_FACTOR)
        side = max(logs[is_left & (logs > least)], logs[is_left & (logs < -least)], key=len)
        middle = np.median(side) if len(side) else least
        is_slip = np.abs(middle - np.log10(FACTORS)).min() < 0.1
        return LEAST_FACTOR if is_slip else float(10**middle)

    def _right_densities(self, scatter: Scatter) -> tuple[np.ndarray, np.ndarray]:
        """For each of the tails, and which rows lie below their centre."""
        distance, width = standardised(self.values, self.shape)
        by_tail = np.array([t_density(distance, tail) for tail in TAILS])
        return by_tail * (scatter.stretch(self.y) / width), distance < 0

    def _pruned(
        self, rates: np.ndarray, densities: np.ndarray, by_tail: np.ndarray, is_low: np.ndarray
    ) -> np.ndarray:
        """Each kind of error has to beat the heavier tails that could stand in for it."""
        for kind in np.flatnonzero(rates > 2 * _LEAST_RATES)[::-1]:
            if kind in (RIGHT, STRAY):
                continue
            fewer = rates.copy()
            fewer[kind] = _LEAST_RATES[kind]
            fewer[RIGHT] += 1 - fewer.sum()
            costs, needed = _TAIL_COSTS, float(_LEAST_GAIN)
            if kind == SWAPPED:
                costs, needed = 0 * costs, _needed_of_swaps(rates, len(self.y))
            elif kind == UNIT:  # its factor was fitted too, and a slip may stand in for it
                fewer, needed = fit_rates(densities, fewer), 2 * needed
            best, without = (
                _best_tails(each, densities, by_tail, is_low, costs)[1] for each in (rates, fewer)
            )
            if best - without < needed:
                rates = fewer
        return rates

    def _marginal(self, scatter: Scatter) -> tuple[np.ndarray, np.ndarray]:
        """From the scatter, and not from y, whose shape alone would pass for a sign of swaps."""
        shape = scatter.at(scatter.knots)
        if len(scatter.knots) > 1:
            shape[1:] = np.hypot(shape[1:], np.gradient(shape[0]) / 2)
        steps = np.array([0, 1, 2, 3, 5, 8, 16, 64])[:, None]
        grid = np.unique([shape[0] - steps * shape[1], shape[0] + steps * shape[2]])
        densities = scatter.density(grid[:, None], shape)
        return grid, np.log(densities @ self.bins.sizes / len(self.y) + 1e-300)


def _best_tails(
    rates: np.ndarray,
    densities: np.ndarray,
    by_tail: np.ndarray,
    is_low: np.ndarray,
    costs: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Their places in ``TAILS``, for the lower and the upper side, and the log likelihood."""
    sums = np.log(rates[RIGHT] * by_tail + rates[1:] @ densities[1:]) @ np.c_[is_low, ~is_low]
    sums -= costs[:, None]
    return sums.argmax(axis=0), float(sums.max(axis=0).sum())
