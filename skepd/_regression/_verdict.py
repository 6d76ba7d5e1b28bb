"""From held-out predictions to a verdict on each value."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skepd._regression._bins import Bins
from skepd._regression._mixture import (
    RIGHT,
    SLIPPED,
    STRAY,
    SWAPPED,
    UNIT,
    Mixture,
    fit_mixture,
    rates_of_batch,
)
from skepd._regression._recurring import (
    FACTORS,
    LEAST_SHARE,
    REMOTE,
    code_rate,
    decimals_of,
    grid_step,
    point_masses,
)
from skepd._regression._scatter import Scatter, standardised

# The expected range leaves out this share of the right values on each side.
_TAIL = 0.025
# A value of at least this quality is trained on as it is.
_KEPT = 0.9


@dataclass(frozen=True)
class Verdict:
    """Every array has a value for each row. Without a label, given and quality are NaN."""

    given: np.ndarray
    quality: np.ndarray
    expected: np.ndarray  # the mean of right values in such a row
    low: np.ndarray
    high: np.ndarray
    suggested: np.ndarray  # the given value, unless that is probably wrong
    factor: np.ndarray  # by which it is then too large, or NaN
    is_code: np.ndarray
    targets: np.ndarray  # what to train on
    decimals: int | None  # to which the values are rounded

    @property
    def is_outside(self) -> np.ndarray:
        return (self.given < self.low) | (self.given > self.high)


@dataclass(frozen=True)
class ErrorModel:
    """A fitted estimator stores these fields, so a new one needs a default."""

    mixture: Mixture
    decimals: int | None
    knots: np.ndarray
    masses: np.ndarray
    # As (masses, knots): the share of the rows in which each is right.
    real_shares: np.ndarray
    code_rates: np.ndarray
    offsets: np.ndarray  # from each knot to the mean of the right values there
    reach: np.ndarray  # of the expected range to either side, in widths
    limits: np.ndarray  # that no right value passes, such as a cap
    has_real_zeros: bool = False  # the features tell which rows are 0, so it is never a code

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        mixture = fields["mixture"] | {"scatter": Scatter(**fields["mixture"]["scatter"])}
        return replace(cls(**fields), mixture=Mixture(**mixture))

    def posterior(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The probability of each kind, as (kinds, rows). A code counts as a stray value."""
        mixture, real = self.mixture, self._real_shares(predicted)
        joint = mixture.rates[:, None] * mixture.densities(y, mixture.scatter.at(predicted))
        joint[RIGHT] *= (1 - real.sum(axis=0) / mixture.rates[RIGHT]).clip(0.02)
        for at, mass in enumerate(self.masses):
            rows = y == mass
            joint[:, rows] = 0
            is_remote = _distances(mass, predicted[rows], mixture.scatter) > REMOTE
            joint[RIGHT, rows] = real[at, rows] * (~is_remote | (real[at, rows] > _TAIL))
            joint[STRAY, rows] = self.code_rates[at] + 1e-3 * mixture.rates[STRAY]
            joint[SWAPPED, rows] = mixture.rates[SWAPPED] * self.real_shares[at].mean()
        return joint / joint.sum(axis=0)

    def judge(self, y: np.ndarray, predicted: np.ndarray) -> Verdict:
        """y is NaN where there is no label."""
        has_label = ~np.isnan(y)
        expected = predicted + np.interp(predicted, self.knots, self.offsets)
        expected = expected.clip(*self.limits)
        given = np.where(has_label, y, expected)
        posterior = self.posterior(given, predicted)
        quality, slips = posterior[RIGHT], posterior[SLIPPED]
        is_slip = slips.max(axis=0) > posterior[1:].sum(axis=0) / 2
        factor, is_wrong = FACTORS[slips.argmax(axis=0)], (quality < 0.5) | ~has_label
        is_slip &= has_label
        mended = np.where(is_slip, given / factor, expected)
        low, high = self._range(predicted)
        # A trace of a gross error would outweigh many right values.
        believed = np.where(quality < 0.5, given.clip(2 * low - high, 2 * high - low), given)
        targets = np.where(quality < _KEPT, mended + quality * (believed - mended), given)
        return Verdict(
            given=y,
            quality=np.where(has_label, quality, np.nan),
            expected=expected,
            low=np.minimum(low, rounded(expected, self.decimals)),
            high=np.maximum(high, rounded(expected, self.decimals)),
            suggested=np.where(is_wrong, rounded(mended, self.decimals), given),
            factor=np.where(is_slip & is_wrong, factor, np.nan),
            is_code=np.isin(y, self.masses[self.code_rates > 0]) & is_wrong,
            targets=np.where(has_label, targets, expected),
            decimals=self.decimals,
        )

    def swap_scores(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Each value's log likelihood ratio for a further tenth of swaps, up to a limit."""
        mixture = self.mixture
        densities = mixture.densities(y, mixture.scatter.at(predicted))
        ratios = np.minimum(densities[SWAPPED] / (mixture.rates @ densities), 20)
        return np.where(np.isin(y, self.masses), 0, np.log(0.9 + 0.1 * ratios))

    def for_batch(self, y: np.ndarray, predicted: np.ndarray) -> Self:
        """With the rates and the codes of these values, but the same idea of a right one."""
        scatter = self.mixture.scatter
        masses = np.union1d(self.masses, point_masses(y))
        is_known = np.isin(masses, self.masses)
        rates = _code_rates(masses, y, predicted, scatter, self.has_real_zeros)
        real = np.zeros((len(masses), len(self.knots)))
        real[is_known] = self.real_shares
        rates[is_known] = np.maximum(rates[is_known], self.code_rates)
        is_kept = is_known | (rates > 0)
        model = replace(
            self, masses=masses[is_kept], real_shares=real[is_kept], code_rates=rates[is_kept]
        )
        if not (rows := ~np.isin(y, model.masses)).any():
            return model
        densities = self.mixture.densities(y[rows], scatter.at(predicted[rows]))
        return replace(model, mixture=replace(self.mixture, rates=rates_of_batch(densities)))

    def with_causes_of(self, batch: Self) -> Self:
        """With the slips and the new codes of ``for_batch``'s model, and no other change."""
        rates, code_rates = batch.mixture.rates.copy(), batch.code_rates.copy()
        rates[[STRAY, SWAPPED, UNIT]] = self.mixture.rates[[STRAY, SWAPPED, UNIT]]
        code_rates[np.isin(batch.masses, self.masses)] = self.code_rates
        mixture = replace(self.mixture, rates=rates / rates.sum())
        return replace(batch, mixture=mixture, code_rates=code_rates)

    def _real_shares(self, predicted: np.ndarray) -> np.ndarray:
        shares = [np.interp(predicted, self.knots, each) for each in self.real_shares]
        return np.reshape(shares, (len(self.masses), len(predicted)))

    def _range(self, predicted: np.ndarray) -> np.ndarray:
        scatter = self.mixture.scatter
        shape = scatter.at(predicted)
        low, high = scatter.unscaled(shape[0] + self.reach[:, None] * shape[1:])
        for mass, share in zip(self.masses, self._real_shares(predicted), strict=True):
            low = np.where(share > _TAIL, np.minimum(low, mass), low)
            high = np.where(share > _TAIL, np.maximum(high, mass), high)
        return rounded(np.clip([low, high], *self.limits), self.decimals)


def rounded(values: np.ndarray, decimals: int | None) -> np.ndarray:
    return values if decimals is None else values.round(decimals) + 0.0  # never -0.0


def fit_error_model(
    y: np.ndarray, predicted: np.ndarray, has_real_zeros: bool, has_misfit: bool
) -> ErrorModel:
    masses, bins = np.union1d(point_masses(y), [0.0] * has_real_zeros), Bins(predicted)
    rows = ~np.isin(y, masses)
    step = max(grid_step(y[rows]), 1e-12 * np.median(np.abs(y[rows])))
    mixture = fit_mixture(y[rows], predicted[rows], step, has_misfit)
    scatter = mixture.scatter
    code_rates = _code_rates(masses, y, predicted, scatter, has_real_zeros)
    is_kept = (code_rates > 0) | (np.mean(y == masses[:, None], axis=1) >= LEAST_SHARE)
    masses, code_rates = masses[is_kept], code_rates[is_kept]
    real_shares = np.zeros((len(masses), len(bins.knots)))
    for at, mass in enumerate(masses):
        # A point mass is real as far as it is clearly commoner than codes and swaps would make it.
        wrong = code_rates[at] + mixture.rates[SWAPPED] * np.mean(y == mass) * (code_rates[at] == 0)
        excess = bins.means(y == mass) - wrong
        real_shares[at] = np.where(excess > 3 * np.sqrt(wrong / bins.sizes), excess, 0)
        real_shares[at] += 1e-3 * (code_rates[at] == 0)
    unset = np.zeros(2)
    model = ErrorModel(
        mixture,
        decimals_of(y[rows]),
        bins.knots,
        masses,
        real_shares,
        code_rates,
        unset,
        unset,
        unset,
        has_real_zeros,
    )
    quality = model.posterior(y, predicted)[RIGHT]
    distances = standardised(scatter.scaled(y), scatter.at(predicted))[0][rows]
    weights = quality[rows] + 1e-12
    is_believed = quality >= min(0.5, quality.max())
    is_possible = quality > 0.01  # a bin without such a value gets no offset
    return replace(
        model,
        offsets=bins.means((y - predicted) * is_possible, quality * is_possible),
        reach=np.quantile(distances, [_TAIL, 1 - _TAIL], weights=weights, method="inverted_cdf"),
        limits=_limits(y[is_believed]),
    )


def _code_rates(
    masses: np.ndarray, y: np.ndarray, predicted: np.ndarray, scatter: Scatter, has_real_zeros: bool
) -> np.ndarray:
    return ((masses != 0) | (not has_real_zeros)) * np.array(
        [
            code_rate(at, y, _distances(at, predicted, scatter), np.abs(at - predicted))
            for at in masses
        ]
    )


def _distances(mass: np.ndarray, predicted: np.ndarray, scatter: Scatter) -> np.ndarray:
    """The lesser of the two scales', since on a logarithmic one zero is far from everything."""
    centre, lower, upper = scaled = scatter.at(predicted)
    middle, low, high = scatter.unscaled(np.array([centre, centre - lower, centre + upper]))
    shape = np.array([middle, middle - low, high - middle]).clip([[-np.inf], [1e-100], [1e-100]])
    both = standardised(mass, shape)[0], standardised(scatter.scaled(mass), scaled)[0]
    return np.abs(both).min(axis=0)


def _limits(y: np.ndarray) -> np.ndarray:
    """An extreme that recurs is the end of the scale, and positive values stay positive."""
    low, high = y.min(), y.max()
    return np.array(
        [
            low if np.sum(y == low) > 4 else low / 2 if low >= 0 else -np.inf,
            high if np.sum(y == high) > 4 else np.inf,
        ]
    )
