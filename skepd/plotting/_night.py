"""One night's signal, with the given and the suggested labels."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from skepd.ecg import ECGWindowizer
from skepd.ecg._nights import AnyPath, Night, match_nights, open_recording, record_name
from skepd.ecg._window_table import check_no_overlap, check_rows_match, with_labels
from skepd.plotting._canvas import pyplot

# Okabe and Ito's colours stay apart for colour-blind readers.
_COLOURS = ["#D55E00", "#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#F0E442"]
_UNREMARKABLE = {"normal": "0.82", "other": "0.62"}


class NightDisplay:
    """One night's signal above its given labels, the suggested ones, and the confidence.

    Create it with ``from_predictions``.

    Parameters
    ----------
    signals : dict of str to ndarray of shape (n_windows, n_samples)
        Each channel's windows, without context.
    start_seconds : ndarray of shape (n_windows,)
        Where the windows start, in rising order.
    window_seconds : float
        Their length.
    given, suggested : ndarray of shape (n_windows,)
        The two sets of labels. ``given`` may be None, for a night that nobody scored.
    confidence : ndarray of shape (n_windows,) or None, default=None
        Between 0 and 1.
    confidence_name : str, default="Confidence"
        The name on its axis.
    title : str, default=""
        The figure's title.

    Attributes
    ----------
    figure_ : matplotlib Figure
    axes_ : ndarray of matplotlib Axes
        One for each channel, one for the labels, and one for the confidence if there is any.

    Examples
    --------
    >>> import numpy as np
    >>> from skepd.plotting import NightDisplay
    >>> display = NightDisplay(
    ...     signals={"Flow": np.sin(np.arange(120)).reshape(2, 60)},
    ...     start_seconds=np.array([0, 60]),
    ...     window_seconds=60,
    ...     given=np.array(["normal", "apnea"]),
    ...     suggested=np.array(["normal", "normal"]),
    ... ).plot()
    >>> len(display.axes_)
    2
    """

    def __init__(
        self,
        *,
        signals: Mapping[str, np.ndarray],
        start_seconds: np.ndarray,
        window_seconds: float,
        given: np.ndarray | None,
        suggested: np.ndarray,
        confidence: np.ndarray | None = None,
        confidence_name: str = "Confidence",
        title: str = "",
    ):
        self.signals = signals
        self.start_seconds = start_seconds
        self.window_seconds = window_seconds
        self.given = given
        self.suggested = suggested
        self.confidence = confidence
        self.confidence_name = confidence_name
        self.title = title

    @classmethod
    def from_predictions(
        cls,
        windowizer: ECGWindowizer,
        windows: pd.DataFrame,
        labels: ArrayLike | pd.DataFrame,
        *,
        confidence: ArrayLike | None = None,
        record: AnyPath | None = None,
        figure: Any = None,
    ) -> Self:
        """Read one night's signal, in physical units, and plot it.

        Parameters
        ----------
        windowizer : ECGWindowizer
            Its channels are shown, at its sampling rate.
        windows : DataFrame
            Rows of a table from ``list_windows``. Pass some of a night's rows to zoom in.
        labels : array-like of shape (n_windows,) or DataFrame
            Predictions, or a table from ``label_issues()``. With that, the suggested label differs
            from the given one only for issues, and the confidence is that in the given label.
        confidence : array-like of shape (n_windows,) or None, default=None
            For predictions, such as ``predict_proba(windows).max(axis=1)``.
        record : str, path or None, default=None
            The night to show, if the windows are of several.
        figure : matplotlib Figure or SubFigure, default=None
            Where to draw. None: a new figure.

        Returns
        -------
        display : NightDisplay
        """
        table = with_labels(windows, labels)
        if "given_label" not in table and "label" in windows:
            table["given_label"] = windows["label"].to_numpy()
        if confidence is not None:
            check_rows_match(windows, confidence, "confidence")
            shares = np.asarray(confidence, dtype=float)
            if shares.ndim != 1 or np.any((shares < 0) | (shares > 1)):
                raise ValueError(
                    "confidence must be one number from 0 to 1 per window, such as "
                    "predict_proba(windows).max(axis=1)."
                )
            table["label_quality"] = shares
        path = _choose_record(table["record"].unique().tolist(), record)
        night = table[table["record"] == path].sort_values("start_seconds")
        check_no_overlap(night, "their labels would hide each other")
        raw = clone(windowizer).set_params(standardize=None, context_seconds=0, flatten=False)
        signals = raw.set_output(transform="default").fit_transform(night).transpose(1, 0, 2)
        channels = [raw.channels] if isinstance(raw.channels, str) else raw.channels
        scored = "given_label" in night and night["given_label"].notna().any()
        return cls(
            signals=dict(zip(channels, signals, strict=True)),
            start_seconds=night["start_seconds"].to_numpy(),
            window_seconds=raw.window_seconds,
            given=night["given_label"].to_numpy() if scored else None,
            suggested=night["label"].to_numpy(),
            confidence=night["label_quality"].to_numpy() if "label_quality" in night else None,
            confidence_name="Confidence in\ngiven label" if confidence is None else "Confidence",
            title=record_name(path),
        ).plot(figure)

    def plot(self, figure: Any = None) -> Self:
        """Draw the night.

        Parameters
        ----------
        figure : matplotlib Figure or SubFigure, default=None
            Where to draw. None: a new figure.

        Returns
        -------
        display : NightDisplay
        """
        plt = pyplot()

        n_rows = len(self.signals) + 1 + (self.confidence is not None)
        if figure is None:
            figure = plt.figure(figsize=(11, 1 + 1.2 * n_rows), layout="constrained")
        axes = figure.subplots(n_rows, sharex=True, squeeze=False)[:, 0]
        for ax, (name, windows) in zip(axes, self.signals.items(), strict=False):
            ax.plot(*self._line(windows), color="0.25", linewidth=0.4)
            ax.set_ylabel(name, parse_math=False)
        self._draw_labels(axes[len(self.signals)])
        if self.confidence is not None:
            levels = np.column_stack([self.confidence, self.confidence])
            hours, heights = self._line(levels, to_the_end=True)
            axes[-1].fill_between(hours, heights, color="#0072B2", alpha=0.6, linewidth=0)
            axes[-1].set_ylim(0, 1)
            axes[-1].set_ylabel(self.confidence_name, parse_math=False)
        end = self.start_seconds[-1] + self.window_seconds
        axes[-1].set(xlim=(self.start_seconds[0] / 3600, end / 3600), xlabel="Hours from the start")
        axes[0].set_title(self.title, loc="left", parse_math=False)
        figure.align_ylabels(axes)
        self.figure_, self.axes_ = figure, axes
        return self

    def _line(self, windows: np.ndarray, to_the_end: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Hours and values, broken by NaN where a window is missing."""
        length = windows.shape[1]
        offsets = np.linspace(0, self.window_seconds, length, endpoint=to_the_end)
        hours = np.add.outer(self.start_seconds, offsets).ravel() / 3600
        jumps = np.diff(self.start_seconds) > self.window_seconds * 1.0001
        breaks = (np.flatnonzero(jumps) + 1) * length
        return np.insert(hours, breaks, np.nan), np.insert(windows.ravel(), breaks, np.nan)

    def _draw_labels(self, ax: Any) -> None:
        from matplotlib import colormaps
        from matplotlib.patches import Patch

        rows = {"Suggested": np.asarray(self.suggested, dtype=object)}
        if self.given is not None:
            rows = {"Given": np.asarray(self.given, dtype=object), **rows}
        classes = sorted({label for row in rows.values() for label in row[pd.notna(row)]}, key=str)
        palette = iter(
            _COLOURS
            if len(classes) <= len(_COLOURS)
            else colormaps["turbo"](np.linspace(0, 1, len(classes)))
        )
        colours = {label: _UNREMARKABLE.get(label) or next(palette) for label in classes}

        def strip(position: int, chosen: np.ndarray, colour: Any) -> None:
            bars = [(start, self.window_seconds) for start in self.start_seconds[chosen]]
            hours = np.reshape(bars, (-1, 2)) / 3600
            ax.broken_barh(hours, (position - 0.4, 0.8), facecolor=colour, antialiased=False)

        for position, row in enumerate(rows.values()):
            for label in classes:
                strip(position, row == label, colours[label])
        names = list(rows)
        if self.given is not None:
            strip(2, pd.notna(rows["Given"]) & (rows["Given"] != rows["Suggested"]), "black")
            names.append("Differ")
        ax.set_yticks(range(len(names)), names)
        ax.set_ylim(len(names) - 0.5, -0.5)
        legend = ax.legend(
            [Patch(color=colour) for colour in colours.values()],
            [str(label) for label in classes],
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            ncols=-(-len(classes) // 5),
        )
        for text in legend.get_texts():
            text.set_parse_math(False)


def _choose_record(paths: list[str], record: AnyPath | None) -> str:
    if record is None and len(paths) == 1:
        return paths[0]
    nights = {Night(open_recording(path)): path for path in paths}
    found = {} if record is None else match_nights([record], list(nights))
    if not found:
        raise ValueError(
            f"record must name one of the windows' nights, {list(map(record_name, paths))}; "
            f"got {record!r}."
        )
    return nights[found[record]]
