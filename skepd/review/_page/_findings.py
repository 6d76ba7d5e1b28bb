"""The classes, groups and annotators that stand out, for the page's panels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skepd.review._format import as_text

_MOST_LISTED = 8
_LARGEST_MATRIX = 10
# A group stands out with this many times the others' share of flags, if chance cannot explain it.
_NOTABLE_RATIO = 1.5


def confusions(issues: pd.DataFrame, classes: list[Any]) -> dict[str, Any]:
    """The flagged and corrected rows, by their label and the class that is suggested."""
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
