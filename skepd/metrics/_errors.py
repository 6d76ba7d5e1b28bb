"""Where the wrong labels are, as the checked rows of an audit measure it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skepd._data._batches import draws_in
from skepd._data._evidence import Evidence
from skepd._data._labels import encode_column, encode_labels
from skepd._sampling._error_rate import error_rate
from skepd._sampling._estimate import Estimator
from skepd._sampling._one_sided import SUSPECT, is_one_sided, lacks_corrections
from skepd._sampling._sample import NOTABLY_OPEN, Sample, sample_of
from skepd._sampling._statistic import Statistic, ones

_COLUMNS = ["given_label", "suggested_label", "is_verified", "quality_before"]


def error_rates(issues: Any, by: Any = "given_label", *, groups: Any = None) -> pd.DataFrame:
    """Measure the share of wrong labels for each class, rater or site.

    Each figure rests on that one's checked rows alone, so few of them give a wide interval.

    Parameters
    ----------
    issues : DataFrame or EPDClassifier
        The whole issue table of an audit with ``verified``, or the model that was fitted so.
    by : str, Series or array-like of shape (n_samples,), default="given_label"
        A column of ``issues``, or each row's rater, site or any other kind. A Series is joined by
        its index.
    groups : Series or array-like of shape (n_samples,), default=None
        Those of the audit. They matter only for answers without chances that come from few groups.

    Returns
    -------
    rates : DataFrame
        For each value of ``by``: the ``rate``, a 95% interval from ``low`` to ``high``, and its
        ``n_labels`` and ``n_checked``. Where many rows are unlike any that was checked, there is
        only the interval.

    See Also
    --------
    noise_matrix : Which label each true class gets.

    Examples
    --------
    >>> import numpy as np
    >>> from skepd import audit_proba
    >>> from skepd.metrics import error_rates
    >>> truth, site = np.arange(1000) % 2, np.repeat(["north", "south"], 500)
    >>> y = truth ^ (np.random.default_rng(0).random(1000) < np.where(site == "south", 0.3, 0.05))
    >>> answers = np.where(np.arange(1000) % 5 == 0, truth, None)
    >>> rates = error_rates(audit_proba(y, 0.1 + 0.8 * np.eye(2)[truth], verified=answers), site)
    >>> bool(rates.loc["north", "high"] < rates.loc["south", "low"])
    True
    """
    issues = _table_of(issues)
    by = issues[by] if isinstance(by, str) and by in issues else by
    kinds, names = _encoded("by", by, issues)
    data, sample, quality = _reviewed(issues, groups, kinds)
    found, n_checked = {}, np.bincount(kinds, data.is_verified).astype(int)
    for kind, rows in pd.Series(kinds).groupby(kinds).indices.items():
        rate = error_rate(data, sample, quality, rows)
        found[kind] = (*_measured(rate), len(rows), n_checked[kind])
    index = pd.Index(names[list(found)], name=getattr(by, "name", None), tupleize_cols=False)
    return pd.DataFrame(found.values(), index, ["rate", "low", "high", "n_labels", "n_checked"])


def noise_matrix(issues: Any, *, groups: Any = None) -> pd.DataFrame:
    """Measure the share of each true class's rows that got each label.

    Parameters
    ----------
    issues, groups
        As in ``error_rates``.

    Returns
    -------
    matrix : DataFrame
        A row for each ``true_label`` and ``given_label``, with the ``share`` and a 95% interval
        from ``low`` to ``high``. ``matrix["share"].unstack()`` is the matrix itself.

    See Also
    --------
    error_rates : The share of wrong labels for each class, rater or site.
    """
    data, sample, _ = _reviewed(_table_of(issues), groups)
    places = range(len(data.classes))
    # Unchecked rows with one label are alike here, and joining them keeps many classes quick.
    parts = np.where(data.is_verified, len(places) + np.arange(len(data)), data.labels)
    _, rows, parts = np.unique(parts, return_index=True, return_inverse=True)
    data, sample = data.take(rows), sample.joined(parts)
    found = [_share_labelled(data, sample, true, given) for true in places for given in places]
    index = pd.MultiIndex.from_product([data.classes] * 2, names=["true_label", "given_label"])
    return pd.DataFrame(found, index, ["share", "low", "high"])


def _share_labelled(data: Evidence, sample: Sample, true: int, given: int) -> tuple[float, ...]:
    has_label, seems_true = data.labels == given, data.labels == true
    scores = [ones(len(data), 2), np.broadcast_to(has_label[:, None], (len(data), 2))]
    share = Statistic(scores, lambda totals: totals[..., 1, 1] / totals[..., 0, 1])
    strata = 2 * has_label + seems_true
    found = Estimator(share, sample, strata, 1 * seems_true, 1 * (data.answers == true))
    return _measured(found)


def _measured(found: Estimator) -> tuple[float, ...]:
    """The estimate would take the given labels' word for the open rows."""
    is_open = found.open.sum() > NOTABLY_OPEN * found.sample.sizes.sum()
    return np.nan if is_open else found.estimate, *found.interval


def _table_of(issues: Any) -> pd.DataFrame:
    issues = issues.label_issues() if hasattr(issues, "label_issues") else issues
    if not isinstance(issues, pd.DataFrame) or not set(_COLUMNS) <= set(issues.columns):
        raise ValueError(
            "Only checked rows can measure the errors. Have next_rows checked, audit again with "
            "verified=, and pass that model or its whole issue table."
        )
    return issues


def _encoded(name: str, values: Any, issues: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For the rows that have a label."""
    if isinstance(values, str):
        raise ValueError(f"issues has no column {values!r}. Pass the column itself as {name}.")
    if isinstance(values, pd.Series) and not values.index.equals(issues.index):
        if not values.index.is_unique or not issues.index.isin(values.index).all():
            raise ValueError(
                f"{name} is joined by its index, which lacks or repeats rows of the issue table. "
                f"Give it the index of X, or pass {name}.to_numpy()."
            )
        values = values.reindex(issues.index)
    if len(values) != len(issues):
        raise ValueError(f"{name} has {len(values):,} rows, but the issues have {len(issues):,}.")
    has_label = issues["quality_before"].notna().to_numpy()
    return encode_column(name, pd.Series(values)[has_label], has_label.sum())


def _reviewed(
    issues: pd.DataFrame, groups: Any, *kinds: np.ndarray
) -> tuple[Evidence, Sample, np.ndarray]:
    table = issues[issues["quality_before"].notna().to_numpy()]
    both = [*table["given_label"].tolist(), *table["suggested_label"].tolist()]
    codes, classes = encode_labels(both, name="issues")
    labels, suggested = np.split(codes, 2)
    verified = np.where(table["is_verified"].to_numpy(bool), suggested, -1)
    data = Evidence(labels=labels, classes=classes, verified=verified, draws=draws_in(table))
    if groups is not None:
        data = replace(data, groups=_encoded("groups", groups, issues)[0])
    quality = table["quality_before"].to_numpy(float)
    is_void = is_one_sided(data) or lacks_corrections(data, quality < SUSPECT)
    is_void |= "one_sided_review" in issues.attrs.get("caveats", ())
    return data, sample_of(data, [quality], [labels, *kinds], is_void), quality
