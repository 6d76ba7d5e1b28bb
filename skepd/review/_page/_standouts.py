"""The raters or sites whose labels look worse than the others'."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skepd._data._like_rows import BANDS, unpacked
from skepd.metrics import error_rates
from skepd.review._context import entries_at
from skepd.review._format import as_text
from skepd.review._issues import class_numbers, classes_of, has_caveat
from skepd.review._page._comparison import Comparison, is_significant
from skepd.review._selection import is_verified
from skepd.review._values import is_measurement

_MOST_LISTED = 12
# Checked rows overrule the model if they rule out this many times the others' errors.
_NOTABLY_MORE = 1.25
# From here on, the page says that a unit's rows are harder than the others'.
_NOTABLY_HARDER = 1.25


@dataclass(frozen=True)
class Units:
    """Each row's rater, or each row's group."""

    role: str  # "annotator" or "group"
    column: str  # what the user calls them
    numbers: np.ndarray
    names: list[str]  # of which an empty one is nobody


@dataclass(frozen=True)
class Standouts:
    units: Units
    # By the units' numbers: name, n_labels, observed, expected, times, is_harder, by_checks and
    # stands_out. After a review, n_checked, low and high. Those that stand out come first.
    table: pd.DataFrame
    is_on_like_rows: bool

    @property
    def named(self) -> pd.DataFrame:
        return self.table[self.table["stands_out"]]

    @property
    def is_all_checked(self) -> bool:
        return "n_checked" in self.table and self.table.eval("n_checked == n_labels").all()

    @property
    def listed(self) -> pd.DataFrame:
        return self.table if len(self.table) <= _MOST_LISTED else self.named.head(_MOST_LISTED)


def units_of(values: Any, issues: pd.DataFrame, role: str) -> Units | None:
    if values is None:
        return None
    entries = entries_at(values, issues, np.arange(len(issues)), f"{role}s")
    if isinstance(entries, pd.DataFrame):
        entries = entries.squeeze(axis=1)
    if getattr(entries, "ndim", 1) > 1:
        raise ValueError(f"{role}s takes one name for each row; got the shape {entries.shape}.")
    numbers, distinct = pd.factorize(pd.Series(entries), use_na_sentinel=False)
    merged, names = pd.factorize(pd.Series([as_text(each) for each in distinct], dtype=object))
    column = as_text(getattr(entries, "name", None)) or role
    return Units(role, column, merged[numbers], names.tolist())


def standouts(issues: pd.DataFrame, units: Units, groups: Units | None) -> Standouts:
    strata = unpacked(issues, "strata")
    is_on_like_rows = strata is not None
    if strata is None:  # the flags must do, and they do not say how hard a row is
        strata = class_numbers(issues, "suggested_label").clip(0) * BANDS
    given, has_label = (
        class_numbers(issues, "given_label"),
        issues["label_quality"].notna().to_numpy(),
    )
    classes, bands = np.divmod(strata, BANDS)
    is_wrong = issues["is_issue"].to_numpy(dtype=bool)
    disagrees = is_wrong if is_measurement(issues) else given != classes
    is_checked = has_label & is_verified(issues)
    # A class that the model never learned always goes against it.
    unjudged = issues.attrs.get("unjudged_classes", ())
    is_judged = has_label & ~np.isin(
        given, [at for at, name in enumerate(classes_of(issues)) if name in unjudged]
    )

    def compared(
        rows: np.ndarray, is_event: np.ndarray, strata: np.ndarray, classes: np.ndarray
    ) -> pd.DataFrame:
        own = units.numbers[rows]
        together = None if groups is None else own if groups is units else groups.numbers[rows]
        return Comparison(own, is_event[rows], strata[rows], classes[rows], together).table()

    sizes = np.bincount(units.numbers, has_label, len(units.names)).astype(int)
    table = pd.DataFrame({"name": units.names, "n_labels": sizes}).query(
        "name != '' and n_labels > 0"
    )
    by_model = compared(is_judged, disagrees, strata, classes).reindex(table.index)
    table = table.join(by_model.fillna({"observed": 0, "expected": 0, "p_value": 1}))
    table = table.assign(times=table["observed"] / table["expected"], by_checks=False)
    table["is_harder"] = is_on_like_rows & (table["hardness"] >= _NOTABLY_HARDER)
    is_reviewed = (
        is_on_like_rows and is_checked.any() and not has_caveat(issues, "one_sided_review")
    )
    if is_reviewed:
        # Rows were picked by how doubtful they look, so only those that look alike are compared.
        by_checks = compared(is_checked, is_wrong, bands // 2 * 2 + disagrees, 0 * classes).reindex(
            table.index
        )
        table["by_checks"] = by_checks["p_value"] < table["p_value"]
        table["p_value"] = np.fmin(table["p_value"], by_checks["p_value"])
    table["stands_out"] = is_significant(table["p_value"], len(table) * (1 + is_reviewed))
    table["stands_out"] &= table["by_checks"] | (table["times"] > 1)
    found = Standouts(units, _in_order(table), is_on_like_rows)
    if is_reviewed and "quality_before" in issues and len(found.listed):
        return Standouts(units, _in_order(_with_rates(found, issues, groups)), is_on_like_rows)
    return found


def _with_rates(found: Standouts, issues: pd.DataFrame, groups: Units | None) -> pd.DataFrame:
    numbers = found.units.numbers
    by = pd.Series(np.where(np.isin(numbers, found.listed.index), numbers, -1), issues.index)
    rates = error_rates(issues, by, groups=groups and pd.Series(groups.numbers, issues.index))
    n_labels = rates["n_labels"].where(rates["rate"].notna(), 0)
    n_wrong = (n_labels * rates["rate"]).fillna(0)
    others = (n_wrong.sum() - n_wrong) / (n_labels.sum() - n_labels)
    table = found.table.join(rates[["n_checked", "low", "high"]])
    table["stands_out"] &= ~(table["high"] <= _NOTABLY_MORE * others.reindex(table.index))
    return table


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    """The others go by name, since an order by their figures would be mostly chance."""
    keys = {
        "p_value": table["p_value"].where(table["stands_out"], 1),
        "number": pd.to_numeric(table["name"], errors="coerce"),
        "name": table["name"],
    }
    return table.loc[pd.DataFrame(keys).sort_values(list(keys)).index]
