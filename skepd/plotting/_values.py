"""The issue table of a regressor, drawn."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skepd._regression._bins import Bins
from skepd._regressor import EPDRegressor
from skepd.plotting._canvas import axes_or_new
from skepd.plotting._ensemble import fitted_epd

_COLUMNS = ["given_label", "expected_label", "expected_low", "expected_high", "is_issue"]


class ExpectedValueDisplay:
    """Each given value against the expected one, with the expected range and the flagged rows.

    A flagged value that lies far from all the others is drawn as a triangle at the edge.

    Parameters
    ----------
    issues : DataFrame
        From ``EPDRegressor.label_issues``, or from ``audit_labels`` with a regressor.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    See Also
    --------
    skepd.EPDRegressor : Makes the table of issues.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from skepd import audit_labels
    >>> from skepd.plotting import ExpectedValueDisplay
    >>> issues = audit_labels(LinearRegression(), *load_diabetes(return_X_y=True))
    >>> display = ExpectedValueDisplay(issues).plot()
    """

    def __init__(self, issues: pd.DataFrame) -> None:
        self.issues = issues

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Plot a fitted ``EPDRegressor``, or a Pipeline that ends in one."""
        return cls(fitted_epd(estimator, EPDRegressor).label_issues()).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        if not set(_COLUMNS) <= set(self.issues.columns) or not self.issues.given_label.count():
            raise ValueError(
                f"issues needs labelled rows and the columns {', '.join(_COLUMNS)}, as from "
                "EPDRegressor.label_issues. For classes, use LabelQualityDisplay."
            )
        ax, table = axes_or_new(ax), self.issues[_COLUMNS].dropna().sort_values("expected_label")
        given, expected, low, high, flags = table.to_numpy(float).T
        is_issue, bins = flags > 0, Bins(expected)
        # Ranges differ from row to row, so the band goes through their means.
        band = [np.r_[each[0], bins.means(each), each[-1]] for each in (expected, low, high)]
        ax.fill_between(*band, color="0.88", linewidth=0, label="expected range (95%)")
        usual = np.r_[given[~is_issue], band[1], band[2]]
        edges = np.array([usual.min(), usual.max()]) + np.ptp(usual) * np.array([-0.25, 0.25])
        shown = given.clip(*edges)

        def draw(rows: np.ndarray, **style: Any) -> None:
            ax.scatter(expected[rows], shown[rows], linewidths=0, **style)

        draw(~is_issue, s=8, c="C0", alpha=0.5, label=f"not flagged ({np.sum(~is_issue):,})")
        draw(is_issue & (shown == given), s=14, c="C3", label=f"flagged ({is_issue.sum():,})")
        for rows, marker, side in ((given > shown, "^", "above"), (given < shown, "v", "below")):
            if rows.any():
                draw(rows, c="C3", marker=marker, label=f"of those, far {side} ({rows.sum():,})")
        ax.set(xlabel="Expected value", ylabel="Given value")
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
        self.ax_, self.figure_ = ax, ax.figure
        return self
