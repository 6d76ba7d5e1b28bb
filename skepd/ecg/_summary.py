"""Each night's figures from the labels of its windows."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skepd._warnings import warn
from skepd.ecg._window_table import check_no_overlap, with_labels
from skepd.exceptions import AnnotationWarning

_SEVERITY_FROM = {"none": 0, "mild": 5, "moderate": 15, "severe": 30}


def summarize_nights(
    windows: pd.DataFrame,
    labels: ArrayLike | pd.DataFrame | Mapping[str, ArrayLike | pd.DataFrame] | None = None,
    *,
    event: Hashable = "apnea",
) -> pd.DataFrame:
    """Count each night's apnea minutes, in all and per hour.

    The hours are those of the windows given, asleep or awake, and a minute counts once however
    many events it holds. So this is not the apnea-hypopnea index, which ``summarize_events``
    gives, and the AHI's classes are only a rough guide to it.

    Parameters
    ----------
    windows : DataFrame
        Rows of a table from ``ECGWindowizer.list_windows``. They must not overlap.
    labels : array-like of shape (n_windows,), DataFrame, dict or None, default=None
        Predictions, or a table from ``label_issues()``, whose ``corrected_label`` is counted;
        without that column, its issues count with their suggested label. None: the windows' own
        labels. A dict of these compares them, as with
        ``{"given": windows.label, "corrected": issues, "predicted": predicted}``.
    event : label, default="apnea"
        The label to count. It names the columns.

    Returns
    -------
    summary : DataFrame
        A row per record, with ``hours``, ``apnea_minutes`` and ``apnea_minutes_per_hour``.
        For a dict: ``hours``; for each name, such as given, ``given_apnea_minutes_per_hour`` and
        ``given_severity_by_minutes`` (none, or from 5, 15 and 30 on mild, moderate and severe); and
        ``severity_changes``, whether those differ.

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
    if isinstance(labels, Mapping):
        return _compare(windows, labels, event)
    table = with_labels(windows, labels)
    check_no_overlap(table, "their minutes would count twice")
    is_event = table["label"] == event
    # A healthy night has only these; other labels without the event suggest another name for it.
    if not is_event.any() and not table["label"].isin(["normal", "other"]).all():
        warn(
            f"No window is {event!r}; the labels are {table['label'].unique().tolist()}. "
            "Name the one to count with event=.",
            AnnotationWarning,
        )
    elif event == "apnea":
        others = table["label"][~is_event].astype(str).drop_duplicates()
        if uncounted := others[others.str.contains("pno?ea", case=False)].tolist():
            warn(
                f"Only 'apnea' is counted, not {uncounted}. Rename those that should be.",
                AnnotationWarning,
            )
    seconds = pd.DataFrame(
        {"all": table["duration_seconds"], "event": table["duration_seconds"] * is_event}
    )
    totals = seconds.groupby(table["record"].to_numpy(), sort=False).sum().rename_axis("record")
    hours, minutes = totals["all"] / 3600, totals["event"] / 60
    return pd.DataFrame(
        {"hours": hours, f"{event}_minutes": minutes, f"{event}_minutes_per_hour": minutes / hours}
    )


def severity(per_hour: pd.Series) -> pd.Series:
    bins = [*_SEVERITY_FROM.values(), np.inf]
    # Rounded, so that exactly 15 an hour is not mild by a float's last digit.
    return pd.cut(per_hour.round(9), bins, right=False, labels=list(_SEVERITY_FROM))


def _compare(
    windows: pd.DataFrame, labels: Mapping[str, ArrayLike | pd.DataFrame], event: Hashable
) -> pd.DataFrame:
    if not labels:
        raise ValueError('labels is an empty dict. Pass one such as {"given": windows.label}.')
    rate = f"{event}_minutes_per_hour"
    nights = {name: summarize_nights(windows, own, event=event) for name, own in labels.items()}
    rates = {f"{name}_{rate}": own[rate] for name, own in nights.items()}
    classes = {f"{name}_severity_by_minutes": severity(own[rate]) for name, own in nights.items()}
    changes = pd.DataFrame(classes).astype(str).nunique(axis=1) > 1
    hours = next(iter(nights.values()))["hours"]
    return pd.DataFrame({"hours": hours, **rates, **classes, "severity_changes": changes})
