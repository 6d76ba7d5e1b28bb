"""The label-issue table, drawn."""

import math
from typing import Any, Self

import numpy as np
import pandas as pd

from skepd._data._identity import is_reordered
from skepd._data._rows import as_indexable, count_rows, take_rows
from skepd._warnings import warn
from skepd.exceptions import RowOrderWarning
from skepd.plotting._canvas import as_text, axes_or_new, pyplot
from skepd.plotting._ensemble import fitted_epd

_IMAGES_PER_ROW = 6
_COLOUR_CHANNELS = (1, 3, 4)


class LabelQualityDisplay:
    """A histogram of label quality, with the flagged rows in a colour of their own.

    Parameters
    ----------
    issues : DataFrame
        From ``label_issues`` or ``audit_labels``.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    See Also
    --------
    skepd.audit_labels : Makes the table of issues.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skepd import audit_labels
    >>> from skepd.plotting import LabelQualityDisplay
    >>> issues = audit_labels(GaussianNB(), *load_iris(return_X_y=True))
    >>> display = LabelQualityDisplay(issues).plot()
    """

    def __init__(self, issues: pd.DataFrame) -> None:
        self.issues = issues

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Plot a fitted ``EPDClassifier``, or a Pipeline that ends in one."""
        return cls(fitted_epd(estimator).label_issues()).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        ax, quality, is_issue = axes_or_new(ax), self.issues.label_quality, self.issues.is_issue
        ax.hist(
            [quality[is_issue], quality[~is_issue]],
            np.linspace(0, 1, 21),
            stacked=True,
            color=["C3", "C0"],
            label=[
                f"flagged ({is_issue.sum():,})",
                f"not flagged ({quality[~is_issue].count():,})",
            ],
        )
        ax.set(xlabel="Probability that the given label is right", ylabel="Rows")
        ax.legend(loc="upper center")
        self.ax_, self.figure_ = ax, ax.figure
        return self


class SuspectImagesDisplay:
    """The flagged images of the lowest label quality, with given and suggested label.

    Parameters
    ----------
    issues : DataFrame
        The whole table from ``label_issues`` or
        ``audit_labels``, in its own order.
    images : array-like
        The image of each row, in the same order: (n, height, width), with 1, 3 or 4 channels
        first or last, or none.

    Attributes
    ----------
    axes_ : list of matplotlib Axes
        One for each image shown, the most suspect first.
    figure_ : matplotlib Figure

    See Also
    --------
    skepd.review.write_report : A page on which to answer for such images.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skepd import audit_labels
    >>> from skepd.plotting import SuspectImagesDisplay
    >>> digits = load_digits()
    >>> digits.target[0] = 7
    >>> issues = audit_labels(KNeighborsClassifier(), digits.data, digits.target, random_state=0)
    >>> display = SuspectImagesDisplay(issues, digits.images).plot(n_images=6)
    """

    def __init__(self, issues: pd.DataFrame, images: Any) -> None:
        self.issues = issues
        self.images = images
        self._order_is_known = False

    @classmethod
    def from_estimator(
        cls, estimator: Any, images: Any, *, n_images: int = 12, figure: Any = None
    ) -> Self:
        """Plot a fitted ``EPDClassifier``, or a Pipeline that ends in one."""
        display = cls(fitted_epd(estimator).label_issues(), images)
        display._order_is_known = True
        return display.plot(figure, n_images=n_images)

    def plot(self, figure: Any = None, *, n_images: int = 12) -> Self:
        """Draw up to ``n_images`` on ``figure``, which may be a subfigure, or on a new one."""
        images = as_indexable(self.images)
        if count_rows(images) != len(self.issues):
            raise ValueError(
                f"There are {count_rows(images)} images for {len(self.issues)} rows of issues. "
                "Pass the whole table, and the image of each of its rows."
            )
        if not self._order_is_known:
            _check_unsorted(self.issues)
        if n_images < 1:
            raise ValueError(f"n_images must be at least 1; got {n_images!r}.")
        order = np.argsort(self.issues.label_quality.to_numpy(), kind="stable")
        rows = order[self.issues.is_issue.to_numpy()[order]][:n_images]
        pictures = [_as_picture(image) for image in take_rows(images, rows)] if len(rows) else []
        n_rows = max(math.ceil(len(rows) / _IMAGES_PER_ROW), 1)
        if figure is None:
            figure = pyplot().figure(figsize=(10, 1.9 * n_rows), layout="constrained")
        if not pictures:
            figure.text(0.5, 0.5, "No label is flagged.", ha="center")
        self.axes_: list[Any] = []
        self.figure_ = figure
        for picture, issue in zip(pictures, self.issues.iloc[rows].itertuples(), strict=True):
            ax = figure.add_subplot(n_rows, _IMAGES_PER_ROW, len(self.axes_) + 1)
            ax.imshow(picture, cmap="gray")
            title = f"given {issue.given_label}\nsuggested {issue.suggested_label}"
            ax.set_title(as_text(title), size="medium")
            ax.set(xticks=[], yticks=[], xlabel=as_text(f"row {issue.Index}"))
            self.axes_.append(ax)
        return self


def _check_unsorted(issues: pd.DataFrame) -> None:
    if issues.index.is_monotonic_increasing:
        return
    if _is_sorted(issues.label_quality) and issues.label_quality.nunique() > 2:
        raise ValueError(
            "The issues are sorted by label quality, so they no longer match the images. "
            "Pass the table in its original order."
        )
    # Only a warning, since X itself may have been sorted by class.
    is_rearranged = is_reordered(issues.index, pd.RangeIndex(len(issues)))
    if is_rearranged and any(_is_sorted(column) for _, column in issues.items()):
        warn(
            "The issues seem to have been sorted. They are paired with the images by position, "
            "so pass both in the same order.",
            RowOrderWarning,
        )


def _is_sorted(column: pd.Series) -> bool:
    is_monotonic = column.is_monotonic_increasing or column.is_monotonic_decreasing
    return is_monotonic and column.nunique() > 1


def _as_picture(image: Any) -> np.ndarray:
    """Channels last and values from 0 to 1, as imshow takes colour."""
    picture = np.asarray(image, dtype=float)
    if picture.ndim == 3 and picture.shape[-1] not in _COLOUR_CHANNELS:
        picture = np.moveaxis(picture, 0, -1)
    if picture.ndim != 2 and not (picture.ndim == 3 and picture.shape[-1] in _COLOUR_CHANNELS):
        raise ValueError(
            f"An image needs height, width and 1, 3 or 4 channels; got shape {np.shape(image)}. "
            "Reshape flat rows first, as in X.reshape(-1, 28, 28)."
        )
    return (picture - picture.min()) / (np.ptp(picture) or 1)
