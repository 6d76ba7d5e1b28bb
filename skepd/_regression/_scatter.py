"""How right values scatter about a prediction: Student's t, with a width for each side.

The centre and the widths are the quartiles of the rows that have like predictions. So they mend a
weak model's steady misfit, and follow scatter that grows with the value or is skewed.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from scipy import special

from skepd._regression._bins import Bins, smoothed

# Degrees of freedom. 0 is a blend of two widths, as where a model fits only some of the rows.
TAILS = (2, 3, 5, 9, 21, 0)
_BLEND = ((0.6, 0.6), (0.4, 2.8))  # shares and widths


@dataclass(frozen=True)
class Scatter:
    # Above this size the scale is logarithmic. None is the scale of y itself.
    unit: float | None
    knots: np.ndarray  # predictions
    centres: np.ndarray  # the median value at each
    widths: np.ndarray  # from there to the lower and to the upper quartile, as (2, knots)
    tails: tuple[int, int] = (TAILS[0], TAILS[0])

    def scaled(self, y: np.ndarray) -> np.ndarray:
        return y if self.unit is None else np.arcsinh(y / self.unit)

    def unscaled(self, values: np.ndarray) -> np.ndarray:
        return values if self.unit is None else np.sinh(values.clip(-300, 300)) * self.unit

    def stretch(self, y: np.ndarray) -> np.ndarray:
        """What turns a density on this scale into one of y."""
        return np.ones_like(y) if self.unit is None else 1 / np.hypot(y, self.unit)

    def at(self, predicted: np.ndarray) -> np.ndarray:
        """The centre, the lower width and the upper one on this scale, as (3, rows)."""
        knots, centres = self.knots, self.centres
        slope = (centres[-1] - centres[0]) / np.ptp(knots) if len(knots) > 1 else 1
        inner = np.interp(predicted, knots, centres)
        centre = inner + max(slope, 0) * (predicted - predicted.clip(knots[0], knots[-1]))
        if self.unit is not None:
            centre = np.maximum(centre, np.minimum(inner / 4, inner))
        centre = self.scaled(centre)
        # Beyond the outer knots, the model may as well be wrong as right to go so far.
        beyond = np.abs(centre - self.scaled(inner)) / 4
        return np.array([centre, *(np.interp(predicted, knots, w) + beyond for w in self.widths)])

    def refitted(
        self, bins: Bins, residuals: np.ndarray, weights: np.ndarray, least: float
    ) -> Self:
        """``residuals`` are on this scale. No width falls below ``least``, in the unit of y."""
        low, middle, high = bins.quartiles(residuals, weights)
        centres = self.unscaled(self.scaled(self.centres) + middle)
        widths = np.array([smoothed(middle - low), smoothed(high - middle)])
        return replace(self, centres=centres, widths=widths.clip(least * self.stretch(centres)))

    def density(self, values: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """Of values on this scale, for rows of the ``shape`` that ``at`` gives."""
        distance, width = standardised(values, shape)
        densities = np.empty_like(distance)
        for side, tail in zip((distance < 0, distance >= 0), self.tails, strict=True):
            densities[side] = t_density(distance[side], tail)
        return densities / width


def standardised(values: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's signed distance from its centre, in the width of its side; and that width."""
    residuals = values - shape[0]
    width = np.where(residuals < 0, shape[1], shape[2])
    return (residuals / width).clip(-1e12, 1e12), width


def t_density(distance: np.ndarray, tail: int) -> np.ndarray:
    """Of Student's t, scaled to have its quartiles at -1 and 1."""
    if not tail:
        narrow, wide = (share / width * t_density(distance / width, 9) for share, width in _BLEND)
        return narrow + wide
    factor, height = _t_constants(tail)
    return height * np.exp(-(tail + 1) / 2 * np.log(1 + factor * distance * distance))


@cache
def _t_constants(tail: int) -> tuple[float, float]:
    quartile = special.stdtrit(tail, 0.75)
    return quartile**2 / tail, quartile / np.sqrt(tail) / special.beta(0.5, tail / 2)
