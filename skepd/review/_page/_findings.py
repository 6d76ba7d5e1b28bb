"""The pairs of classes that are confused, and a crowd's annotators, for the page's panels."""

from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from skepd.review._format import as_text
from skepd.review._issues import class_numbers, classes_of
from skepd.review._values import causes_in_words

_MOST_LISTED = 8
_LARGEST_MATRIX = 10
# Over the matrix's columns, this many letters fit side by side on a phone.
_LETTERS_ACROSS = 36


def confusions(issues: pd.DataFrame) -> dict[str, Any]:
    """The flagged and corrected rows, by their label and the class that is suggested."""
    names = [as_text(name) for name in classes_of(issues)]
    given, suggested = (
        class_numbers(issues, "given_label"),
        class_numbers(issues, "suggested_label"),
    )
    sizes = np.bincount(given[given >= 0], minlength=len(names))
    is_issue = issues["is_issue"].to_numpy(dtype=bool)
    counts = pd.DataFrame({"given": given, "true": suggested})[is_issue].groupby(["given", "true"])
    counts = counts.size().sort_values(ascending=False, kind="stable")
    pairs = [
        {
            "given": names[label],
            "true": names[true],
            "count": count,
            "share": count / sizes[label],
            "rows": np.flatnonzero(is_issue & (given == label) & (suggested == true)),
        }
        for (label, true), count in counts.head(_MOST_LISTED).items()
    ]
    matrix = None
    if len(names) <= _LARGEST_MATRIX and len(counts) > len(pairs):
        places = range(len(names))
        matrix = [[int(counts.get((label, true), 0)) for true in places] for label in places]
    # A name is never cut, since two may begin alike. Letters stand for those that do not fit.
    letters = ascii_uppercase if sum(map(len, names)) > _LETTERS_ACROSS else None
    return {
        "pairs": pairs,
        "n_pairs": len(counts),
        "matrix": matrix,
        "names": names,
        "letters": letters,
    }


def causes(issues: pd.DataFrame) -> dict[str, np.ndarray]:
    """The rows of each likely cause of a wrong measurement, the commonest first."""
    words = pd.Series(causes_in_words(issues), dtype=object)
    return {each: np.flatnonzero(words == each) for each in words.value_counts().index if each}


def crowd(report: pd.DataFrame) -> dict[str, Any]:
    """An annotator stands out whose whole interval lies below the others' accuracy."""
    report = report.dropna(subset="accuracy")
    n_labels = report["n_labels"]
    n_right = n_labels * report["accuracy"]
    others = (n_right.sum() - n_right) / (n_labels.sum() - n_labels)
    table = report.assign(stands_out=report["accuracy_high"] < others)
    table["name"] = [as_text(name) for name in table.index]
    table = table.sort_values(["stands_out", "accuracy"], ascending=[False, True], kind="stable")
    for column in ("confuses", "confused_with"):
        table[column] = [as_text(name) for name in table[column].tolist()]
    return {
        "rows": table.head(_MOST_LISTED).to_dict("records"),
        "n_all": len(table),
        "named": table.loc[table["stands_out"], "name"].tolist(),
    }
