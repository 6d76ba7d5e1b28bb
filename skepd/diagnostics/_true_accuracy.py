"""The accuracy that a model would score if its test labels were right."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from skepd._audit import audit_proba
from skepd._data._checks import check_order
from skepd._data._identity import row_index
from skepd._data._labels import encode_labels, is_marker, places_among
from skepd._data._rows import as_indexable, count_rows
from skepd._data._verified import UNCHECKED, check_verified
from skepd._inference._checked_rate import few_groups_widening
from skepd._warnings import filtering
from skepd.diagnostics._arguments import encode_subjects
from skepd.exceptions import SkepdWarning

_DRAWS = 4000
# Fewer checked rows than this say nothing about the rows of their kind.
_LEAST_CHECKED = 2


@dataclass(frozen=True, repr=False)
class TrueAccuracy:
    """The result of ``true_accuracy``. Print it for a summary.

    Attributes
    ----------
    estimate : float
        The accuracy on correct labels. Without verified rows it is ``agreement``, uncorrected.
    interval : (float, float)
        A 95% interval, for these rows or, with ``groups``, for new groups. Without verified rows,
        only bounds.
    agreement : float
        The accuracy on the labels as they were given.
    n_verified : int
        How many rows had an answer.
    assumption : str
        What the interval takes for granted.
    """

    estimate: float
    interval: tuple[float, float]
    agreement: float
    n_verified: int
    assumption: str

    def __repr__(self) -> str:
        low, high = self.interval
        found = f"{self.estimate:.3f} (95% interval {low:.3f} to {high:.3f})"
        if not self.n_verified:
            found = f"between {low:.3f} and {high:.3f}"
        return (
            f"Accuracy on the given labels: {self.agreement:.3f}. On correct labels: {found}.\n"
            f"{self.assumption}"
        )


def true_accuracy(
    model: Any, X: Any, y: Any, *, verified: Any = None, groups: Any = None
) -> TrueAccuracy:
    """Estimate a model's accuracy on correct labels, from noisy ones and a checked sample.

    All the rows show how often the model agrees with the given labels. The checked rows show how
    often it is right when it agrees, and when it does not. This is prediction-powered inference,
    stratified by agreement, so either kind of row may be checked more often than the other.

    Parameters
    ----------
    model : classifier
        Fitted, and not on these rows.
    X : array-like, sparse matrix, DataFrame or list
        The test rows.
    y : array-like of shape (n_samples,)
        Their labels, as given.
    verified : array-like of shape (n_samples,) or Series, default=None
        A reviewer's answers, as in ``EPDClassifier.fit``. Without any, the result is only bounds.
    groups : array-like of shape (n_samples,), default=None
        Whose each row is. The interval is then for new groups, and is resampled by group.

    Returns
    -------
    result : TrueAccuracy

    See Also
    --------
    split_gap : Whether the score holds for new subjects.

    References
    ----------
    Angelopoulos, Bates, Fannjiang, Jordan and Zrnic (2023). Prediction-powered inference. Science.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skepd import NoiseTransition
    >>> from skepd.diagnostics import true_accuracy
    >>> X, y = make_blobs(3000, centers=[[0], [3]], random_state=0)
    >>> model = LogisticRegression().fit(X[2000:], y[2000:])
    >>> given = NoiseTransition("symmetric", 0.2, random_state=0).fit_transform(y[:2000])
    >>> answers = np.where(np.arange(2000) < 300, y[:2000], None)
    >>> result = true_accuracy(model, X[:2000], given, verified=answers)
    >>> result.agreement < 0.8 < result.interval[0] < model.score(X, y) < result.interval[1]
    True
    """
    labels, classes = encode_labels(y, count_rows(as_indexable(X)))
    marker = getattr(model[-1] if isinstance(model, Pipeline) else model, "unlabeled", None)
    if is_marker(classes, marker).any():
        raise ValueError(f"y holds {marker!r}, which to this model is no label. Drop those rows.")
    check_order(len(labels), X=X, y=y, verified=verified, groups=groups)
    predictions = np.ravel(model.predict(X))
    known = np.asarray(getattr(model, "classes_", np.unique(predictions)))
    if (places_among(known, classes) < 0).all():
        raise ValueError(
            f"The model predicts labels such as {known.tolist()[0]!r}, but y has "
            f"{classes[:10].tolist()}. Give y the labels that the model was fitted on."
        )
    given, classes = classes[labels], np.union1d(classes, known)
    labels, answers = np.searchsorted(classes, given), np.full(len(labels), UNCHECKED)
    if verified is not None:
        answers, labels, classes = check_verified(verified, labels, classes, row_index(X, y), None)
    units = None if groups is None else encode_subjects(groups, len(labels))[0]
    predicted = places_among(classes, predictions)
    agrees, is_checked = predicted == labels, answers != UNCHECKED
    is_right = is_checked & (predicted == answers)
    # Six kinds of row: agreeing or not, by unchecked, checked and wrong, or checked and right.
    kinds = 3 * agrees + is_checked + is_right
    counts = np.bincount(kinds, minlength=6).reshape(2, 3)
    draws, widening = _resampled(kinds, units), 1.0
    if units is not None:
        n_seen = len(np.unique(units[is_checked] if is_checked.any() else units))
        widening = few_groups_widening(n_seen) * np.sqrt((n_seen + 1) / max(n_seen - 1, 1))
    agreement = float(agrees.mean())
    if is_checked.any():
        estimate, bounds, assumption = _from_checked_rows(counts, draws, units is not None)
    else:
        shares = draws[:, 1].sum(axis=1) / draws.sum(axis=(1, 2))
        most = _most_noise(model, X, given, predictions, groups)
        estimate, bounds = agreement, np.quantile(shares, [0.025, 0.975]) + np.array([-most, most])
        assumption = (
            f"This assumes that at most {most:.0%} of the labels are wrong, which holds only if "
            "errors do not depend on the item. People's do: have a random sample checked."
        )
    low, high = np.clip(estimate + widening * (bounds - estimate), 0, 1).tolist()
    interval = (min(low, estimate), max(high, estimate))
    return TrueAccuracy(estimate, interval, agreement, int(is_checked.sum()), assumption)


def _resampled(kinds: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    """The counts of each kind of row, under a Bayesian bootstrap of the rows or of their groups."""
    rng = np.random.default_rng(0)
    if units is None:
        return rng.gamma(np.bincount(kinds, minlength=6), size=(_DRAWS, 6)).reshape(-1, 2, 3)
    by_unit = np.bincount(6 * units + kinds, minlength=6 * (units.max() + 1)).reshape(-1, 6)
    draws = [rng.exponential(size=len(by_unit)) @ by_unit for _ in range(_DRAWS)]
    return np.reshape(draws, (-1, 2, 3))


def _from_checked_rows(
    counts: np.ndarray, draws: np.ndarray, for_new_groups: bool
) -> tuple[float, np.ndarray, str]:
    checked = counts[:, 1:].sum(axis=1)
    is_known = (checked >= _LEAST_CHECKED) | (counts[:, 0] == 0)
    # Where nobody checked, the estimate takes the given labels' word, and the interval does not.
    right = np.where(is_known, counts[:, 2] / np.maximum(checked, 1), [0, 1])
    estimate = float(right @ counts.sum(axis=1) / counts.sum())
    # Jeffreys' prior.
    rng = np.random.default_rng(1)
    outcomes = draws[:, :, 1:] + rng.gamma(0.5, size=(_DRAWS, 2, 2))
    bounds = []
    for end, point in ((0, 0.025), (1, 0.975)):
        rates = np.where(is_known, outcomes[:, :, 1] / outcomes.sum(axis=2), end)
        if for_new_groups:
            accuracies = np.average(rates, axis=1, weights=draws.sum(axis=2))
        else:
            accuracies = (rng.binomial(counts[:, 0], rates) + counts[:, 2]).sum(
                axis=1
            ) / counts.sum()
        bounds.append(np.quantile(accuracies, point))
    assumption = (
        "This assumes that the checked rows are a random sample, both of the rows where the model "
        "agrees with the given label and of those where it does not."
    )
    if not is_known.all():
        assumption += " One of those kinds was hardly checked, which is why the interval is wide."
    return estimate, np.array(bounds), assumption


def _most_noise(model: Any, X: Any, y: np.ndarray, predictions: np.ndarray, groups: Any) -> float:
    if len(np.unique(y)) == 1:
        return 1.0  # labels of one class cannot be audited
    if hasattr(model, "predict_proba"):
        proba = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    else:
        proba = pd.get_dummies(predictions, dtype=float)
    proba = proba.reindex(columns=proba.columns.union(np.unique(y)), fill_value=0.0)
    # What they would warn of is in the width of the bound.
    with filtering("ignore", category=SkepdWarning):
        issues = audit_proba(y, proba, groups=groups, noise_model="random")
    return issues.attrs["noise_rate_interval"][1]
