"""The transformer from rows of a window table to their signals."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from skepd._compat import StoredEstimator
from skepd._data._parameters import check_choice, check_positive, check_share
from skepd._warnings import warn
from skepd.ecg._channels import NightChannels, Request
from skepd.ecg._listing import (
    Labels,
    nights_with_channels,
    read_spans,
    resolve_policy,
    valid_shares,
)
from skepd.ecg._nights import AnyPath, Night, find_nights, open_recording
from skepd.ecg._signals import Signal, resample
from skepd.ecg._spans import (
    TOLERANCE_SECONDS,
    episode_windows,
    fill_gaps,
    label_windows,
    whole_windows,
)
from skepd.ecg._subjects import Subjects, subjects_of
from skepd.ecg._window_table import check_windows
from skepd.exceptions import DroppedWindowsWarning, RecordingWarning

_SAMPLES_PER_BATCH = 2**20


class ECGWindowizer(TransformerMixin, StoredEstimator):
    """Cut WFDB and EDF recordings into labelled windows.

    A Pipeline step cannot change the number of rows, so the samples are the rows of a table:
    ``list_windows`` makes it, and ``transform`` turns each row into its signal. A row's
    signal depends on its own record alone, never on the other rows or on any label.

    Parameters
    ----------
    channels : str or list of str, default=("Resp N",)
        Signal names, in any case and spacing. ``"RR"`` is the time between heartbeats in seconds.
    window_seconds : float, default=60
        The length of a labelled window.
    sampling_rate : float or None, default=1.0
        Samples per second of the output. None: the recordings' own, that of the fastest channel
        asked for.
    context_seconds : float, default=0
        Extra signal on each side of the window. Past a record's ends, its first or last value is
        held.
    standardize : {"record", "window", "center"} or None, default="record"
        A z-score over the record's valid signal, a z-score over each window with its context, or
        only the subtraction of each window's median, which keeps amplitudes. None keeps the
        physical units.
    beats : str, default="qrs"
        For ``"RR"``: the extension of the beat annotations, or ``"detect"`` to find the beats in
        the ECG.
    ecg_channel : str or None, default=None
        For ``beats="detect"``. None: the first channel named like an ECG or one of its leads.
    rr_tolerance : float or None, default=None
        Remove intervals that are more than this share off their running median. 0.3 suits apnea;
        any value erases the irregularity of atrial fibrillation. Intervals under 0.2 s or over
        3 s are always removed.
    flatten : bool, default=False
        Return a 2-D array, channel after channel, for ordinary scikit-learn models.

    Attributes
    ----------
    sampling_rate_ : float
        The rate of the output. With ``sampling_rate=None``, later recordings are resampled to it.

    Examples
    --------
    >>> import tempfile, numpy as np, pandas as pd, wfdb
    >>> from skepd.ecg import ECGWindowizer
    >>> folder = tempfile.TemporaryDirectory()
    >>> flow = np.sin(np.arange(1800) / 6).reshape(-1, 1)  # three minutes at 10 Hz
    >>> wfdb.wrsamp("night", 10, ["mV"], ["Flow"], flow, fmt=["16"], write_dir=folder.name)
    >>> events = pd.DataFrame({"record": "night", "onset": [70], "duration": 20, "label": "apnea"})
    >>> windowizer = ECGWindowizer(["flow"])
    >>> windows = windowizer.list_windows(folder.name, events, unlabelled="normal")
    >>> windows.label.tolist()
    ['normal', 'apnea', 'normal']
    >>> windowizer.fit_transform(windows).shape
    (3, 1, 60)
    >>> folder.cleanup()
    """

    def __init__(
        self,
        channels: str | Sequence[str] = ("Resp N",),
        window_seconds: float = 60,
        *,
        sampling_rate: float | None = 1.0,
        context_seconds: float = 0,
        standardize: Literal["record", "window", "center"] | None = "record",
        beats: str = "qrs",
        ecg_channel: str | None = None,
        rr_tolerance: float | None = None,
        flatten: bool = False,
    ):
        self.channels = channels
        self.window_seconds = window_seconds
        self.sampling_rate = sampling_rate
        self.context_seconds = context_seconds
        self.standardize = standardize
        self.beats = beats
        self.ecg_channel = ecg_channel
        self.rr_tolerance = rr_tolerance
        self.flatten = flatten

    def list_windows(
        self,
        records: AnyPath | Iterable[AnyPath],
        labels: Labels = None,
        *,
        align: Literal["grid", "episode"] = "grid",
        stride_seconds: float | None = None,
        mixed: str | Sequence[Hashable] = "auto",
        unlabelled: Hashable = None,
        min_valid: float = 0.0,
        subjects: Subjects = None,
    ) -> pd.DataFrame:
        """List the whole windows of some records, with their labels.

        Parameters
        ----------
        records : path or list of paths
            Records, with or without their extension, or folders of them. A folder's records that
            lack a channel are left out with a warning.
        labels : str, LabelRule, DataFrame, path or None, default=None
            A preset (``"apnea-ecg"``, ``"slpdb"``, ``"afib"``), a ``LabelRule``,
            or a table of events with the columns record, onset, duration (in seconds) and label,
            as a DataFrame or a CSV file. None lists every window, without a label.
        align : {"grid", "episode"}, default="grid"
            Count windows from the start of the record, or from the start of each episode of one
            label, keeping those that fit inside it.
        stride_seconds : float or None, default=None
            From one window's start to the next. None: ``window_seconds``.
        mixed : {"auto", "majority", "drop"} or list of labels, default="auto"
            The label of a window that holds more than one.

            - ``"majority"``: the one that covers most of it, the earlier in a tie. It must cover
              more than the unlabelled time does.
            - ``"drop"``: none; only windows with one label throughout are listed.
            - A list: the first of these labels that the window touches at all. Without any of
              them, the majority, provided that all of the window is labelled.
            - ``"auto"``: ``["apnea"]`` where that is a label, otherwise ``"majority"``. Your own
              events always outrank the label given as ``unlabelled``.
        unlabelled : label or None, default=None
            The label of all time that has none, for scorings that mark only the events. With
            None, windows without a label are left out.
        min_valid : float, default=0.0
            Leave out windows in which a channel has less than this share of valid signal, and
            warn with their number. Gaps, an oximeter's zeros, any other signal that stays
            constant for 10 s, and time without an accepted beat interval are not valid.
        subjects : dict, callable or None, default=None
            The person behind each record name. None joins the PhysioNet records that are one
            person's, and takes every other name for a person of its own.

        Returns
        -------
        windows : DataFrame
            The columns ``record`` (a path), ``start_seconds``, ``duration_seconds``, ``label`` and
            ``subject``. ``windows.attrs["left_out"]`` counts the windows that were left out as
            ``"unlabelled"`` and as ``"invalid"``.
        """
        request, window = self._check_parameters(), self.window_seconds
        stride = window if stride_seconds is None else stride_seconds
        _check_listing_options(labels, align, stride, mixed, unlabelled, min_valid)
        sources = nights_with_channels(find_nights(records), request)
        nights = [source.night for source in sources]
        people = subjects_of(nights, subjects)
        all_spans = [{} for _ in nights] if labels is None else read_spans(labels, nights)
        policy, weakest = resolve_policy(mixed, labels, all_spans, unlabelled)

        tables, left_out = [], {"unlabelled": 0, "invalid": 0}
        for source, spans, subject in zip(sources, all_spans, people, strict=True):
            if unlabelled is not None:
                spans = fill_gaps(spans, unlabelled, source.seconds)
            if align == "grid":
                starts = whole_windows(0, source.seconds, window, stride)
            else:
                starts = episode_windows(spans, source.seconds, window, stride)
            given = label_windows(spans, starts, window, policy, weakest)
            kept = pd.notna(given) | (labels is None)
            left_out["unlabelled"] += int(np.count_nonzero(~kept))
            if min_valid > 0 and kept.any():
                invalid = kept & (valid_shares(source, starts, window) < min_valid)
                left_out["invalid"] += int(np.count_nonzero(invalid))
                kept &= ~invalid
            columns = {
                "record": source.recording.path,
                "start_seconds": starts[kept],
                "duration_seconds": float(window),
                "label": given[kept],
                "subject": subject,
            }
            tables.append(pd.DataFrame(columns))

        windows = pd.concat(tables, ignore_index=True).infer_objects()
        windows.attrs["left_out"] = left_out
        if left_out["invalid"]:
            warn(
                f"Left out {left_out['invalid']} of {left_out['invalid'] + len(windows)} windows, "
                f"in which less than {min_valid:.0%} of the signal is valid.",
                DroppedWindowsWarning,
            )
        if empty := [night.name for night, rows in zip(nights, tables, strict=True) if rows.empty]:
            warn(
                f"No windows are listed for {', '.join(empty)}: they have no {window:g} s that are "
                "whole, labelled and valid. If only events are marked, see the option unlabelled.",
                DroppedWindowsWarning,
            )
        elif left_out["unlabelled"] > len(windows) + left_out["invalid"]:
            warn(
                f"Left out {left_out['unlabelled']} windows without a label, and kept only "
                f"{len(windows)}. If only events are marked, see the option unlabelled.",
                DroppedWindowsWarning,
            )
        return windows

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        """Check the parameters, the table and its records' headers. No signal is read.

        Parameters
        ----------
        X : DataFrame
            Rows of a table from ``list_windows``.
        y : ignored

        Returns
        -------
        self : ECGWindowizer
        """
        sources = [source for source, _, _ in self._locate(X)]
        self.sampling_rate_ = self.sampling_rate or _common_rate(sources)
        return self

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        """Read each row's signal. Gaps are bridged, so that every row is kept and finite.

        Parameters
        ----------
        X : DataFrame
            Rows of a table from ``list_windows``, in any order.

        Returns
        -------
        signals : ndarray of float32, shape (n_windows, n_channels, n_samples)
            With ``flatten``, of shape (n_windows, n_channels * n_samples).
        """
        located = self._locate(X)
        rate = (
            self.sampling_rate
            or getattr(self, "sampling_rate_", None)
            or _common_rate([source for source, _, _ in located])
        )
        channels = self._channel_names()
        output = np.empty((len(X), len(channels), self._n_samples(rate)), dtype=np.float32)
        for source, rows, starts in located:
            for column, signal in enumerate(source.read(rate)):
                if not signal.valid.any():
                    warn(
                        f"{channels[column]} of {source.recording.path} has no valid signal. "
                        "list_windows(min_valid=...) leaves such windows out.",
                        RecordingWarning,
                    )
                self._cut(resample(signal, rate), starts, output[:, column], rows)
        return output.reshape(len(X), -1) if self.flatten else output

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Name the columns of the flattened output: the channel, then the sample's number.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        names : ndarray of str
        """
        samples = range(self._n_samples(self.sampling_rate or self.sampling_rate_))
        names = [f"{channel}_{sample}" for channel in self._channel_names() for sample in samples]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _channel_names(self) -> list[str]:
        return [self.channels] if isinstance(self.channels, str) else list(self.channels)

    def _n_samples(self, rate: float) -> int:
        return max(round((self.window_seconds + 2 * self.context_seconds) * rate), 1)

    def _check_parameters(self) -> Request:
        channels = self._channel_names() if isinstance(self.channels, Iterable) else []
        if not channels or not all(isinstance(channel, str) for channel in channels):
            raise ValueError(f'channels must be signal names or "RR"; got {self.channels!r}.')
        if not isinstance(self.beats, str):
            raise ValueError(f'beats must be an extension or "detect"; got {self.beats!r}.')
        check_positive("window_seconds", self.window_seconds)
        check_positive("context_seconds", self.context_seconds, or_zero=True)
        if self.sampling_rate is not None:
            check_positive("sampling_rate", self.sampling_rate)
        if self.rr_tolerance is not None:
            check_share("rr_tolerance", self.rr_tolerance)
        check_choice("standardize", self.standardize, ["record", "window", "center", None])
        check_choice("flatten", self.flatten, [False, True])
        return Request(channels, self.beats, self.ecg_channel, self.rr_tolerance)

    def _locate(self, X: pd.DataFrame) -> list[tuple[NightChannels, np.ndarray, np.ndarray]]:
        """Each record with its rows and their starts, all checked before any signal is read."""
        request, windows = self._check_parameters(), check_windows(X)
        if windows.empty:
            raise ValueError("The window table has no rows.")
        durations = windows["duration_seconds"]
        if len(other := durations[(durations - self.window_seconds).abs() > TOLERANCE_SECONDS]):
            raise ValueError(
                f"The table has windows of {other.iloc[0]:g} s, but window_seconds is "
                f"{self.window_seconds:g}, so its labels would be wrong. List the windows again, "
                "or vary context_seconds instead."
            )
        located = []
        for path, rows in windows.groupby("record", sort=False).indices.items():
            source = NightChannels(Night(open_recording(path)), request)
            source.check()
            starts = windows["start_seconds"].to_numpy()[rows]
            if (end := starts.max() + self.window_seconds) > source.seconds + TOLERANCE_SECONDS:
                raise ValueError(
                    f"A window ends at {end:g} s, after {source.recording.path} does at "
                    f"{source.seconds:g} s. List the windows again."
                )
            located.append((source, rows, starts))
        return located

    def _cut(
        self, signal: Signal, starts: np.ndarray, output: np.ndarray, rows: np.ndarray
    ) -> None:
        values, length = signal.values, output.shape[1]
        if self.standardize == "record":
            values = _z_score(values, values[signal.valid] if signal.valid.any() else values)
        firsts = np.floor((starts - self.context_seconds) * signal.rate + 0.5).astype(np.intp)
        before, after = max(-firsts.min(), 0), max(firsts.max() + length - len(values), 0)
        views = sliding_window_view(np.pad(values, (before, after), mode="edge"), length)
        # In batches, so that overlapping windows need no second copy of the output.
        batch = max(_SAMPLES_PER_BATCH // length, 1)
        for first in range(0, len(rows), batch):
            windows = views[firsts[first : first + batch] + before]
            if self.standardize == "window":
                windows = _z_score(windows, windows)
            elif self.standardize == "center":
                windows -= np.median(windows, axis=1, keepdims=True)
            output[rows[first : first + batch]] = windows


def _z_score(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    mean = reference.mean(axis=-1, keepdims=True, dtype=float)
    spread = reference.std(axis=-1, keepdims=True, dtype=float)
    # What varies by no more than float32's rounding is constant, and must not be blown up.
    spread[spread <= 1e-6 * np.abs(mean)] = np.inf
    return (values - mean.astype(np.float32)) / spread.astype(np.float32)


def _common_rate(sources: Sequence[NightChannels]) -> float:
    examples = {source.own_rate: source.recording.path for source in sources}
    if len(examples) > 1:
        found = "; ".join(f"{path} has {rate:g} Hz" for rate, path in examples.items())
        raise ValueError(f"The records differ in rate ({found}). Set sampling_rate.")
    return next(iter(examples))


def _check_listing_options(
    labels: Labels, align: str, stride: float, mixed: Any, unlabelled: Hashable, min_valid: float
) -> None:
    check_choice("align", align, ["grid", "episode"])
    check_positive("stride_seconds", stride)
    check_share("min_valid", min_valid, or_zero=True)
    if not isinstance(mixed, list | tuple) and str(mixed) not in ("auto", "majority", "drop"):
        raise ValueError(
            f'mixed must be "auto", "majority", "drop" or a list of labels; got {mixed!r}.'
        )
    if labels is None and (align == "episode" or unlabelled is not None):
        raise ValueError('align="episode" and unlabelled need labels.')
