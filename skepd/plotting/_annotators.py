"""The annotator report, drawn."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skepd._data._parameters import check_count
from skepd.plotting._canvas import as_text, pyplot
from skepd.plotting._ensemble import fitted_epd

_LONGEST_NAME = 30


class AnnotatorDisplay:
    """Each annotator's accuracy with its 95% interval, the least accurate on top.

    Parameters
    ----------
    report : DataFrame
        From ``EPDClassifier.annotator_report``.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    See Also
    --------
    skepd.EPDClassifier.annotator_report : The same as a table.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skepd import EPDClassifier
    >>> from skepd.plotting import AnnotatorDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> model = EPDClassifier(GaussianNB()).fit(X, y, annotators=["A", "B", "C"] * 50)
    >>> display = AnnotatorDisplay.from_estimator(model)
    """

    def __init__(self, report: pd.DataFrame) -> None:
        self.report = report

    @classmethod
    def from_estimator(cls, estimator: Any, *, n_annotators: int = 30, ax: Any = None) -> Self:
        """Plot a fitted ``EPDClassifier``, or a Pipeline that ends in one."""
        return cls(fitted_epd(estimator).annotator_report()).plot(ax, n_annotators=n_annotators)

    def plot(self, ax: Any = None, *, n_annotators: int = 30) -> Self:
        """Draw on ``ax``, or on a new figure. Of more than ``n_annotators``, it shows those whose
        intervals end lowest."""
        check_count("n_annotators", n_annotators)
        report = self.report.set_index("annotator") if "annotator" in self.report else self.report
        answered = report[report["n_labels"] > 0]
        shown = answered.nsmallest(n_annotators, "accuracy_high").sort_values("accuracy")
        if ax is None:
            size = (6.4, 1.4 + 0.25 * len(shown))
            ax = pyplot().subplots(figsize=size, layout="constrained")[1]
        places = np.arange(len(shown))
        ax.hlines(places, shown["accuracy_low"], shown["accuracy_high"], color="C0")
        ax.plot(shown["accuracy"], places, "o", color="C0")
        mean = np.average(answered["accuracy"], weights=answered["n_labels"])
        ax.axvline(mean, color="0.4", linestyle=":")
        names = [f"{_shortened(name)} ({size:,})" for name, size in shown["n_labels"].items()]
        ax.set_yticks(places, [as_text(name) for name in names])
        ax.set(
            xlabel="Estimated accuracy, with its 95% interval (dotted: all answers)",
            ylabel="Annotator (answers)",
            ylim=(len(shown) - 0.5, -0.5),
        )
        if len(shown) < len(answered):
            ax.set_title(
                f"The {len(shown)} of {len(answered):,} annotators whose intervals end lowest"
            )
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _shortened(name: Any) -> str:
    text = str(name)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"
