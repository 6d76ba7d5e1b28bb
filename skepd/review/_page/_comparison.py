"""Each rater or site against the others, on like rows.

This is Mantel and Haenszel's test, with a weight for each stratum. Under the null hypothesis a
stratum's events fall on its rows at random, but for two allowances in the unit's favour.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

# An event counts the more the rarer it is in its stratum, and most below about this share.
_RARE = 0.03
# Fewer groups than this do not show how much groups vary.
_MANY_GROUPS = 20
_LEVEL = 0.05


@dataclass(frozen=True)
class Comparison:
    """Every array has a value for each row. Units, classes and groups are numbered from 0."""

    units: np.ndarray
    is_event: np.ndarray
    strata: np.ndarray
    classes: np.ndarray  # that the features point to
    groups: np.ndarray | None  # whose rows are alike; the units themselves, if those are groups

    def table(self) -> pd.DataFrame:
        """For each unit that shares a stratum with another: the events ``observed``, those
        ``expected`` at the others' rates, the ``p_value`` of an excess, and its rows' ``hardness``
        as a multiple of the others'."""
        cells = self._cells.assign(hardness=self._hardness_allowance())
        allowed = self._moments(cells["hardness"] * self._mix_allowance())
        variance = allowed["variance"] + self._spread_of_groups() * allowed["mean"] ** 2
        p_value = _upper_tail(allowed["score"], allowed["mean"], variance)
        # The allowance only raises a p-value, so the others can do without it.
        for unit in p_value.index[is_significant(p_value, len(p_value))]:
            variance[unit] *= self._design_effect(unit)
        others = (cells["all_events"] - cells["events"]) / (cells["all_rows"] - cells["rows"])
        return pd.DataFrame(
            {
                "observed": cells["events"].groupby(cells["unit"]).sum(),
                "expected": (cells["rows"] * others).groupby(cells["unit"]).sum(),
                "p_value": _upper_tail(allowed["score"], allowed["mean"], variance),
                "hardness": cells["hardness"].groupby(cells["unit"]).first(),
            }
        )

    @cached_property
    def _rates(self) -> np.ndarray:
        return np.bincount(self.strata, self.is_event) / np.bincount(self.strata).clip(1)

    @cached_property
    def _cells(self) -> pd.DataFrame:
        """A line for each unit and stratum, where others have rows too."""
        rows = {"unit": self.units, "stratum": self.strata, "class": self.classes}
        events = pd.DataFrame(rows | {"event": self.is_event}).groupby(list(rows))["event"]
        cells = events.agg(events="sum", rows="size").reset_index()
        cells["rate"] = self._rates[cells["stratum"]]
        cells["all_rows"] = np.bincount(self.strata)[cells["stratum"]]
        cells["all_events"] = np.bincount(self.strata, self.is_event)[cells["stratum"]]
        return cells[cells["rows"] < cells["all_rows"]]

    def _weights(self, rates: np.ndarray) -> np.ndarray:
        """Those of the score test for further errors that fall on any row alike."""
        return 1 / (rates + _RARE)

    def _moments(self, odds_ratio: np.ndarray | float) -> pd.DataFrame:
        """Each unit's weighted events, with their mean and variance under the null hypothesis."""
        cells = self._cells
        weights, own = self._weights(cells["rate"]), cells["rows"] * odds_ratio
        share = own / (own + cells["all_rows"] - cells["rows"])
        spread = (cells["all_rows"] - cells["all_events"]) / (cells["all_rows"] - 1)
        terms = {
            "score": weights * cells["events"],
            "mean": weights * cells["all_events"] * share,
            "variance": weights**2 * cells["all_events"] * share * (1 - share) * spread,
        }
        return pd.DataFrame(terms).groupby(cells["unit"]).sum()

    def _hardness_allowance(self) -> np.ndarray:
        """Rows that the model sees to be harder may be as much harder again in ways it misses."""
        sizes, expected = np.bincount(self.units), np.bincount(self.units, self._rates[self.strata])
        others = (expected.sum() - expected) / (sizes.sum() - sizes).clip(1)
        return (expected / sizes.clip(1) / others.clip(1e-9)).clip(1)[self._cells["unit"]]

    def _mix_allowance(self) -> np.ndarray:
        """Where a class is rarer, a row that resembles it is more often of another."""
        cells = self._cells
        n_own = cells.groupby(["unit", "class"])["rows"].transform("sum").to_numpy()
        size, n_all = (
            np.bincount(self.units)[cells["unit"]],
            np.bincount(self.classes)[cells["class"]],
        )
        usual = n_all / len(self.units)  # as a pseudo-count
        own, others = (
            (n_own + usual) / (size + 1),
            (n_all - n_own + usual) / (len(self.units) - size + 1),
        )
        return (others / own * (1 - own + 1e-9) / (1 - others + 1e-9)).clip(1)

    def _spread_of_groups(self) -> float:
        """Groups differ by more than chance, and one must stand out from that spread too.

        It is the variance of their ratios that gives the z-scores a robust deviation of 1.
        """
        found = self._moments(1).query("variance > 0")
        if self.groups is not self.units or len(found) < _MANY_GROUPS:
            return 0
        scores, means, variances = found.to_numpy().T

        def excess(spread: float) -> float:
            z = (scores - means) / np.sqrt(variances + spread * means**2)
            return float(stats.median_abs_deviation(z, scale="normal")) - 1

        return optimize.brentq(excess, 0, len(self.units) ** 2) if excess(0) > 0 else 0

    def _design_effect(self, unit: int) -> float:
        """How many rows are worth one independent row, if those of a group err together."""
        if self.groups is None or self.groups is self.units:
            return 1
        is_own, rates = self.units == unit, self._rates[self.strata]
        shares = np.bincount(self.strata, is_own) / np.bincount(self.strata).clip(1)
        weights = self._weights(rates) * (is_own - shares[self.strata])
        scores = np.bincount(self.groups, weights * (self.is_event - rates))
        variances = np.bincount(self.groups, weights**2 * rates * (1 - rates))
        parts = variances / variances.sum()
        squares = (scores - parts * scores.sum()) ** 2 / (1 - parts).clip(1e-9)
        return max(squares.sum() / variances.sum(), 1)


def is_significant(p_values: pd.Series, n_tests: int) -> pd.Series:
    """With Bonferroni's allowance for how many are tried."""
    return p_values < _LEVEL / max(n_tests, 1)


def _upper_tail(score: pd.Series, mean: pd.Series, variance: pd.Series) -> pd.Series:
    """Of a Poisson variable scaled to these moments, since events are often few."""
    scale = variance / mean
    return special.gammainc(score / scale, mean / scale).where(score > mean).fillna(1.0)
