"""The results of skepd.diagnostics, drawn."""

from typing import Any, Self

import numpy as np

from skepd.diagnostics import (
    RedundancyCurve,
    SplitGap,
    SubjectLeakage,
    redundancy_curve,
    split_gap,
    subject_leakage,
)
from skepd.plotting._canvas import as_text, axes_or_new, pyplot

_MAX_NAMED_SUBJECTS = 50


class RedundancyCurveDisplay:
    """The score against the share of the training data, on a log scale.

    The band is one standard deviation between subsets, and the bars one between initialisations.
    A ring marks the saturation fraction, if the curve has levelled off.

    Parameters
    ----------
    result : RedundancyCurve
        From ``redundancy_curve``.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    line_ : matplotlib Line2D
        The mean score.

    See Also
    --------
    skepd.diagnostics.redundancy_curve : Measures the curve.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skepd.plotting import RedundancyCurveDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> RedundancyCurveDisplay.from_estimator(GaussianNB(), X, y, n_inits=1).ax_.get_xscale()
    'log'
    """

    def __init__(self, result: RedundancyCurve) -> None:
        self.result = result

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, ax: Any = None, **options: Any
    ) -> Self:
        """Run ``redundancy_curve`` with `options`, and plot on `ax`."""
        pyplot()
        return cls(redundancy_curve(estimator, X, y, **options)).plot(ax)

    def plot(self, ax: Any = None, *, name: str | None = None) -> Self:
        """Draw the curve.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; several curves can share one. None: a new figure.
        name : str, default=None
            The curve's name in the legend.

        Returns
        -------
        self : RedundancyCurveDisplay
        """
        curve, ax = self.result, axes_or_new(ax)
        percent, mean = 100 * curve.fractions, curve.mean
        at = np.searchsorted(curve.fractions, curve.saturation_fraction)
        shape = curve._shape()
        ending = f"saturates at {percent[at]:.3g}%" if shape == "saturated" else shape
        label = ending if name is None else f"{as_text(name)}: {ending}"
        if label.startswith("_"):  # matplotlib would leave it out of the legend
            label = f" {label}"
        (self.line_,) = ax.plot(percent, mean, marker=".", label=label)
        colour, spread = self.line_.get_color(), curve.subset_std
        ax.fill_between(percent, mean - spread, mean + spread, color=colour, alpha=0.2, linewidth=0)
        ax.errorbar(percent, mean, np.nan_to_num(curve.init_std), fmt="none", color=colour)
        if shape == "saturated":
            ax.plot(percent[at], mean[at], "o", color=colour, markersize=11, fillstyle="none")
        ax.set(xscale="log", xlabel="Share of the training data", ylabel=as_text(curve.scoring))
        ax.xaxis.set_major_locator(pyplot().LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}%")
        ax.xaxis.set_minor_formatter("")
        ax.legend(loc="lower right")
        self.ax_, self.figure_ = ax, ax.figure
        return self


class SubjectLeakageDisplay:
    """How often each subject is named correctly, against chance.

    Parameters
    ----------
    result : SubjectLeakage
        From ``subject_leakage``.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    bars_ : matplotlib BarContainer
        Each subject's recall, highest first.

    See Also
    --------
    skepd.diagnostics.subject_leakage : Makes the result.

    Examples
    --------
    >>> import numpy as np
    >>> from skepd.plotting import SubjectLeakageDisplay
    >>> subjects = np.repeat([0, 1, 2], 20)
    >>> len(SubjectLeakageDisplay.from_estimator(None, subjects[:, None], subjects).bars_)
    3
    """

    def __init__(self, result: SubjectLeakage) -> None:
        self.result = result

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, groups: Any, *, ax: Any = None, **options: Any
    ) -> Self:
        """Run ``subject_leakage`` with `options`, and plot on `ax`."""
        pyplot()
        return cls(subject_leakage(estimator, X, groups, **options)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on the matplotlib Axes `ax`, or on a new figure, and return self."""
        result, ax = self.result, axes_or_new(ax)
        recall = result.report["recall"].sort_values(ascending=False, kind="stable")
        self.bars_ = ax.bar(range(len(recall)), recall, color="#56B4E9")
        ax.axhline(result.accuracy, color="black", label=f"all windows: {result.accuracy:.0%}")
        ax.axhline(result.chance, color="#D55E00", ls="--", label=f"chance: {result.chance:.0%}")
        names = list(map(as_text, recall.index)) if len(recall) <= _MAX_NAMED_SUBJECTS else []
        ax.set_xticks(range(len(names)), names, rotation=90, fontsize="small")
        ax.set(xlabel="Subject", ylabel="Later windows named correctly", ylim=(0, 1.15))
        ax.set_yticks(np.linspace(0, 1, 6), [f"{percent}%" for percent in range(0, 101, 20)])
        ax.legend(loc="upper right", ncols=2, frameon=False, fontsize="small")
        self.ax_, self.figure_ = ax, ax.figure
        return self


class SplitGapDisplay:
    """The score under random splits beside that on unseen subjects.

    The bar on the second is the gap's 95% interval: the gap is clear if it ends below the first.

    Parameters
    ----------
    result : SplitGap
        From ``split_gap``.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    line_ : matplotlib Line2D
        The two scores.

    See Also
    --------
    skepd.diagnostics.split_gap : Makes the result.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skepd.plotting import SplitGapDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> SplitGapDisplay.from_estimator(GaussianNB(), X, y, np.arange(150) % 10).ax_.get_ylabel()
    'accuracy'
    """

    def __init__(self, result: SplitGap) -> None:
        self.result = result

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, groups: Any, *, ax: Any = None, **options: Any
    ) -> Self:
        """Run ``split_gap`` with `options`, and plot on `ax`."""
        pyplot()
        return cls(split_gap(estimator, X, y, groups, **options)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on the matplotlib Axes `ax`, or on a new figure, and return self."""
        result, ax = self.result, axes_or_new(ax)
        scores, (low, high) = [result.random_score, result.subject_score], result.interval
        ax.axhline(scores[0], color="0.6", linestyle=":")
        (self.line_,) = ax.plot([0, 1], scores, "o", color="#0072B2")
        ax.errorbar(1, scores[1], (high - low) / 2, color="#0072B2", capsize=5)
        for place, score in enumerate(scores):
            ax.annotate(f"{score:.3f}", (place, score), xytext=(8, 4), textcoords="offset points")
        ax.set_xticks([0, 1], ["Random splits", "Unseen subjects"])
        ax.set(xlim=(-0.5, 1.5), ylabel=as_text(result.scoring))
        ax.margins(y=0.12)
        ax.set_title(f"Gap {result.gap:.3f} (95%: {low:.3f} to {high:.3f})")
        self.ax_, self.figure_ = ax, ax.figure
        return self
