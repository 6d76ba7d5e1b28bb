"""What an audit found, as the figures and plain sentences that the page and the command show."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skepd.review._format import as_text
from skepd.review._selection import is_verified

# The words by which a fit's warnings say that its figures are no better than chance.
AT_CHANCE = "mean nothing"
_MOST_LISTED = 8
_LARGEST_MATRIX = 10
# A group stands out with this many times the others' share of flags, if chance cannot explain it.
_NOTABLE_RATIO = 1.5


@dataclass(frozen=True)
class Estimate:
    n_labels: int
    n_unlabelled: int
    n_flagged: int  # among the rows that nobody has checked
    n_checked: int
    n_corrected: int
    rate: float | None
    interval: tuple[float, float] | None
    is_at_chance: bool

    @property
    def headline(self) -> str:
        if self.is_at_chance:
            return "The data cannot tell which labels are wrong"
        if self.n_checked == self.n_labels:
            verb = "is" if self.n_corrected == 1 else "are"
            return f"{self.n_corrected:,} of {self.n_labels:,} labels {verb} wrong"
        if self.rate is None:
            return f"{self.n_flagged:,} of {self.n_labels:,} labels are flagged as probably wrong"
        count = round(self.rate * self.n_labels)
        if not count:
            return f"No wrong labels show among {self.n_labels:,}, but some may be hidden"
        rounded = min(int(float(f"{count:.2g}")), self.n_labels)
        verb = "is" if count == 1 else "are"
        # Errors on hard items look like overlap, and can far outnumber those that show.
        doubt = "" if self.n_checked else ", and perhaps many more"
        return (
            f"About {rounded:,} of {self.n_labels:,} labels {verb} probably wrong "
            f"({percent(self.rate)}){doubt}"
        )

    @property
    def certainty(self) -> str:
        if self.is_at_chance:
            return "The model did no better than guessing, so only checked rows can tell."
        if self.n_checked == self.n_labels:
            return "Every label has been checked."
        span = "There is no range for this figure"
        if self.interval is not None:
            span = "The 95% range is {} to {}".format(*map(percent, self.interval))
        if self.n_checked:
            return (
                f"{span}. It rests on {counted(self.n_checked, 'checked row')}, of which "
                f"{self.n_corrected:,} had a wrong label."
            )
        return (
            f"{span}, but that holds only for errors that do not depend on the item. People err "
            "most on hard items, and then many more may be wrong."
        )


def estimate(issues: pd.DataFrame, warnings: list[str]) -> Estimate:
    has_label = issues["label_quality"].notna().to_numpy()
    is_checked, is_issue = is_verified(issues) & has_label, issues["is_issue"].to_numpy(dtype=bool)
    is_at_chance = any(AT_CHANCE in message for message in warnings) and not is_checked.any()
    return Estimate(
        n_labels=int(has_label.sum()),
        n_unlabelled=int(np.sum(~has_label)),
        n_flagged=int(np.sum(is_issue & ~is_checked)),
        n_checked=int(is_checked.sum()),
        n_corrected=int(np.sum(is_issue & is_checked)),
        rate=issues.attrs.get("noise_rate"),
        interval=issues.attrs.get("noise_rate_interval"),
        is_at_chance=is_at_chance,
    )


def percent(share: float) -> str:
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.995 <= share < 1 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def confusions(issues: pd.DataFrame, classes: list[Any]) -> dict[str, Any]:
    """The flagged and corrected rows, by their label and the class that they seem to be."""
    names = [as_text(name) for name in classes]
    given, suggested = (
        pd.Index(classes, dtype=object).get_indexer(issues[column].astype(object))
        for column in ("given_label", "suggested_label")
    )
    sizes = np.bincount(given[given >= 0], minlength=len(classes))
    is_issue = issues["is_issue"].to_numpy(dtype=bool)
    counts = pd.DataFrame({"given": given, "true": suggested})[is_issue].groupby(["given", "true"])
    counts = counts.size().sort_values(ascending=False, kind="stable")
    pairs = [
        {"given": names[label], "true": names[true], "count": count, "share": count / sizes[label]}
        for (label, true), count in counts.head(_MOST_LISTED).items()
    ]
    matrix = None
    if 2 < len(classes) <= _LARGEST_MATRIX and pairs:
        places = range(len(classes))
        matrix = [[int(counts.get((label, true), 0)) for true in places] for label in places]
    return {"pairs": pairs, "n_pairs": len(counts), "matrix": matrix, "names": names}


def standout_groups(issues: pd.DataFrame, groups: Any) -> dict[str, Any]:
    flags = pd.Series(issues["is_issue"].to_numpy(dtype=bool))
    has_label = issues["label_quality"].notna().to_numpy()
    keys = np.asarray(groups, dtype=object)[has_label]
    table = flags[has_label].groupby(keys, sort=False).agg(n_flagged="sum", n_labels="size")
    n_flagged, n_labels = table["n_flagged"], table["n_labels"]
    others = (n_flagged.sum() - n_flagged) / (n_labels.sum() - n_labels).clip(lower=1)
    table["share"] = n_flagged / n_labels
    table["chance"] = 1.0
    is_high = (table["share"] > _NOTABLE_RATIO * others) & (n_flagged > 1)
    # Fisher's test of each group against the rest, allowing for how many groups are tried.
    table.loc[is_high, "chance"] = len(table) * stats.hypergeom.sf(
        n_flagged[is_high] - 1, n_labels.sum(), n_flagged.sum(), n_labels[is_high]
    )
    found = table[table["chance"] < 0.05].sort_values("share", ascending=False, kind="stable")
    return {
        "rows": _records(found),
        "n_all": len(table),
        "n_standing_out": len(found),
        "share": n_flagged.sum() / max(n_labels.sum(), 1),
    }


def standout_annotators(report: pd.DataFrame) -> dict[str, Any]:
    """An annotator stands out whose whole interval lies below the others' accuracy."""
    report = report.dropna(subset="accuracy")
    n_labels = report["n_labels"]
    n_right = n_labels * report["accuracy"]
    others = (n_right.sum() - n_right) / (n_labels.sum() - n_labels)
    table = report.assign(stands_out=report["accuracy_high"] < others)
    table = table.sort_values(["stands_out", "accuracy"], ascending=[False, True], kind="stable")
    for column in ("confuses", "confused_with"):
        table[column] = [as_text(name) for name in table[column].tolist()]
    return {
        "rows": _records(table),
        "n_all": len(table),
        "n_standing_out": int(table["stands_out"].sum()),
    }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    top = table.head(_MOST_LISTED)
    pairs = zip(top.index, top.to_dict("records"), strict=True)
    return [record | {"name": as_text(name)} for name, record in pairs]
