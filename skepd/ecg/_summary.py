"""Each night's figures from the labels of its windows."""

from collections.abc import Hashable, Mapping
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skepd._data._parameters import check_share
from skepd._warnings import warn
from skepd.ecg._agreement import limits_of_agreement
from skepd.ecg._window_table import (
    MOSTLY_VALID,
    check_no_overlap,
    check_rows_match,
    holds_probabilities,
    with_labels,
)
from skepd.exceptions import AnnotationWarning

_SEVERITY_FROM = {"none": 0, "mild": 5, "moderate": 15, "severe": 30}


def summarize_nights(
    windows: pd.DataFrame,
    labels: ArrayLike | pd.DataFrame | Mapping[str, ArrayLike | pd.DataFrame] | None = None,
    *,
    event: Hashable = "apnea",
    reference: tuple[pd.DataFrame, pd.DataFrame] | None = None,
    min_valid: float = MOSTLY_VALID,
) -> pd.DataFrame:
    """Count each night's apnea minutes, in all and per hour.

    The hours are those of the windows that have a signal, asleep or awake, and a minute counts once
    however many events it holds. So this is not the apnea-hypopnea index, which
    ``summarize_events`` gives, and the AHI's classes are only a rough guide to it.

    Parameters
    ----------
    windows : DataFrame
        Rows of a table from ``ECGWindowizer.list_windows``. They must not overlap.
    labels : array-like of shape (n_windows,), DataFrame, dict or None, default=None
        - Predictions, or None for the windows' own labels.
        - Probabilities, as ``pd.DataFrame(proba, columns=model.classes_)``, from a model that was
          not trained on these people. Each figure then gets a 95% interval.
        - A table from ``label_issues()``, whose ``corrected_label`` is counted; without that
          column, its issues count with their suggested label.
        - A dict of these, to compare them: ``{"given": windows.label, "corrected": issues}``.
    event : label, default="apnea"
        The label to count. It names the columns.
    reference : (DataFrame, DataFrame) or None, default=None
        Scored windows and their held-out probabilities, which show how far the model's figure lies
        from the scorer's. The intervals hold for that scorer, and for nights like those. None: the
        windows that have a label themselves.
    min_valid : float, default=0.5
        Windows with a lower ``valid_share`` count neither as events nor as time.

    Returns
    -------
    summary : DataFrame
        A row per record, with ``hours``, ``apnea_minutes`` and ``apnea_minutes_per_hour``.
        For probabilities, also the interval's ends ``low`` and ``high``, and
        ``severity_by_minutes``: none, or from 5, 15 and 30 on mild, moderate and severe, or
        undecided if the interval spans two classes. For a dict: ``hours``; the other columns but
        the minutes for each name, as in ``given_severity_by_minutes``; and ``severity_changes``,
        whether the decided classes differ. With ``valid_share``, the last column is
        ``hours_without_signal``, which is NaN if the table has lost its ``attrs``. A night
        without any signal has 0 hours and no figure, and no row if you left other nights out.

    See Also
    --------
    summarize_events : The AHI, from scored events.

    Examples
    --------
    >>> import pandas as pd
    >>> from skepd.ecg import summarize_nights
    >>> windows = pd.DataFrame(
    ...     {"record": "a01", "start_seconds": range(0, 7200, 60), "duration_seconds": 60}
    ... )
    >>> summarize_nights(windows, ["apnea"] * 30 + ["normal"] * 90).loc["a01"].to_dict()
    {'hours': 2.0, 'apnea_minutes': 30.0, 'apnea_minutes_per_hour': 15.0}
    """
    check_share("min_valid", min_valid, or_zero=True)

    @cache
    def reference_nights() -> pd.DataFrame | None:
        return _reference_nights(*reference, event, min_valid) if reference else None

    def figures(own: ArrayLike | pd.DataFrame | None) -> pd.DataFrame:
        counts = _count(windows, own, event, min_valid)
        nights = _with_dead_nights(_by_night(counts), windows.attrs)
        if not holds_probabilities(own):
            return _figures(nights, None, event)
        if (scored := reference_nights()) is None:
            scored = _scored_nights(windows, counts, own.columns, event)
        return _figures(nights, scored, event)

    if isinstance(labels, Mapping):
        summary = _compare({name: figures(own) for name, own in labels.items()}, event)
    else:
        summary = figures(labels)
    if "valid_share" not in windows:
        return summary
    dead = windows[windows["valid_share"] < min_valid]
    listed = dead["duration_seconds"].groupby(dead["record"].astype(str)).sum()
    left_out = pd.Series(windows.attrs.get("seconds_without_signal", {}), dtype=float)
    return summary.assign(hours_without_signal=left_out.add(listed, fill_value=0) / 3600)


def severity(per_hour: pd.Series) -> pd.Series:
    bins = [*_SEVERITY_FROM.values(), np.inf]
    # Rounded, so that exactly 15 an hour is not mild by a float's last digit.
    return pd.cut(per_hour.round(9), bins, right=False, labels=list(_SEVERITY_FROM))


def _figures(nights: pd.DataFrame, scored: pd.DataFrame | None, event: Hashable) -> pd.DataFrame:
    figures = {
        "hours": nights["seconds"] / 3600,
        f"{event}_minutes": nights["events"] / 60,
        f"{event}_minutes_per_hour": 60 * nights["events"] / nights["seconds"],
    }
    if scored is not None:
        low, high = limits_of_agreement(nights, scored)
        classes = severity(low).cat.add_categories("undecided")
        classes = classes.mask(low.notna() & (severity(low) != severity(high)), "undecided")
        figures |= {"low": low, "high": high, "severity_by_minutes": classes}
    return pd.DataFrame(figures)


def _count(
    windows: pd.DataFrame,
    labels: ArrayLike | pd.DataFrame | None,
    event: Hashable,
    min_valid: float,
) -> pd.DataFrame:
    """Each window's seconds of signal and of events; of probabilities, their variance too."""
    table = with_labels(windows, labels)
    check_no_overlap(table, "their minutes would count twice")
    _warn_of_uncounted(table["label"], event)
    is_live = ~(np.asarray(windows.get("valid_share", 1), float) < min_valid)
    seconds = table["duration_seconds"] * is_live
    parts = {"seconds": seconds, "events": seconds * (table["label"] == event), "n": is_live}
    if holds_probabilities(labels):
        if event not in labels:
            raise ValueError(f"The probabilities have no column {event!r}. Name one with event=.")
        proba = labels[event].to_numpy(float)
        parts["variance"] = is_live * proba * (1 - proba)
    return pd.DataFrame(parts).set_axis(pd.Index(table["record"].to_numpy(), name="record"))


def _by_night(counts: pd.DataFrame) -> pd.DataFrame:
    nights = counts.groupby("record", sort=False).sum()
    # One pseudo-count, so that a model that is always certain still has a variance.
    variance = (nights.get("variance", 0) + 1) / nights["n"]
    return nights.assign(share=nights["events"] / nights["seconds"], variance=variance)


def _with_dead_nights(nights: pd.DataFrame, attrs: Mapping) -> pd.DataFrame:
    """Unless the user has chosen some of the nights, since the dead ones may be none of them."""
    lost, empty = attrs.get("seconds_without_signal", {}), attrs.get("without_windows", [])
    if set(lost) - set(nights.index) != set(empty):
        return nights
    dead = [record for record in empty if lost[record]]
    return nights.reindex([*nights.index, *dead]).fillna({"seconds": 0, "events": 0})


def _reference_nights(
    windows: pd.DataFrame, proba: pd.DataFrame, event: Hashable, min_valid: float
) -> pd.DataFrame:
    if not holds_probabilities(proba):
        raise ValueError(
            "reference needs pd.DataFrame(proba, columns=model.classes_) as its second."
        )
    check_rows_match(windows, proba, "reference")
    windows, proba = _labelled(windows, proba)
    counts = _count(windows, proba.set_axis(windows.index), event, min_valid)
    return _scored_nights(windows, counts, proba.columns, event)


def _scored_nights(
    windows: pd.DataFrame, counts: pd.DataFrame, classes: pd.Index, event: Hashable
) -> pd.DataFrame:
    """The model's ``counts`` beside the scorer's, on the windows that have a label."""
    windows, counts = _labelled(windows, counts)
    labels = windows["label"]
    if unknown := sorted(set(labels) - set(classes), key=str):
        raise ValueError(
            f"The scored windows have the labels {unknown}, and the probabilities the columns "
            f"{list(classes)}. Give both the same names."
        )
    _warn_of_uncounted(labels, event)
    nights = _by_night(counts.assign(scored=counts["seconds"] * (labels == event).to_numpy()))
    subjects = windows.get("subject", windows["record"]).groupby(counts.index.to_numpy())
    scored_share = nights["scored"] / nights["seconds"]
    return nights.assign(scored_share=scored_share, subject=subjects.first()).dropna(subset="share")


def _labelled(windows: pd.DataFrame, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    windows = windows.assign(label=windows.get("label"))
    has_label = windows["label"].notna().to_numpy()
    return windows[has_label], rows[has_label]


def _warn_of_uncounted(labels: pd.Series, event: Hashable) -> None:
    is_event = labels == event
    # A healthy night has only these; other labels without the event suggest another name for it.
    if not is_event.any() and not labels.isin(["normal", "other"]).all():
        warn(
            f"No window is {event!r}; the labels are {labels.unique().tolist()}. "
            "Name the one to count with event=.",
            AnnotationWarning,
        )
    elif event == "apnea":
        others = labels[~is_event].astype(str).drop_duplicates()
        if uncounted := others[others.str.contains("pno?ea", case=False)].tolist():
            warn(
                f"Only 'apnea' is counted, not {uncounted}. Rename those that should be.",
                AnnotationWarning,
            )


def _compare(nights: Mapping[str, pd.DataFrame], event: Hashable) -> pd.DataFrame:
    if not nights:
        raise ValueError('labels is an empty dict. Pass one such as {"given": windows.label}.')
    rate, classed = f"{event}_minutes_per_hour", "severity_by_minutes"
    rates = [
        own.filter([rate, "low", "high"]).add_prefix(f"{name}_") for name, own in nights.items()
    ]
    classes = pd.DataFrame(
        {f"{name}_{classed}": own.get(classed, severity(own[rate])) for name, own in nights.items()}
    )
    changes = classes.astype(object).where(classes.isin(list(_SEVERITY_FROM))).nunique(axis=1) > 1
    hours = next(iter(nights.values()))["hours"]
    return pd.concat([hours, *rates, classes, changes.rename("severity_changes")], axis=1)
