"""A label audit without a final model."""

from copy import deepcopy
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from skepd._classifier import EPDClassifier


def audit_labels(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    trusted: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """Find the labels that are probably wrong, and suggest others.

    This is ``EPDClassifier.label_issues`` without the final fit.

    Parameters
    ----------
    estimator : classifier or None
        The base estimator of the members, or an ``EPDClassifier`` whose settings to use.
    X : array-like, sparse matrix, DataFrame, list, dict of arrays or torch Dataset
        Anything that the estimator takes, with one entry per row.
    y : array-like of shape (n_samples,)
        The given labels.
    sample_weight, groups, trusted : array-like of shape (n_samples,), default=None
        As in ``EPDClassifier.fit``.
    **options : dict
        Parameters of ``EPDClassifier``, such as ``n_members``, ``n_jobs`` and
        ``random_state``.

    Returns
    -------
    issues : DataFrame
        A row per row of X, in order, with the index of X (or else of y). The columns are
        ``given_label``, ``suggested_label``, ``label_quality`` (the probability that the given
        label is right) and ``is_issue`` (another label is more probable).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skepd import audit_labels
    >>> X, y = load_iris(return_X_y=True)
    >>> y[7] = 2
    >>> issues = audit_labels(LogisticRegression(max_iter=500), X, y, random_state=0)
    >>> issues.nsmallest(1, "label_quality")[["given_label", "suggested_label"]]
       given_label  suggested_label
    7            2                0
    """
    if isinstance(estimator, Pipeline) and isinstance(estimator[-1], EPDClassifier):
        raise ValueError(
            "This Pipeline ends in an EPDClassifier, so every member would train an ensemble of "
            "its own. Use pipeline.fit(X, y)[-1].label_issues(), or end it in the base estimator."
        )
    given = estimator if isinstance(estimator, EPDClassifier) else EPDClassifier(estimator)
    # Not a clone, which would hide that a net has been trained already.
    epd = type(given)(**deepcopy(given.get_params(deep=False))).set_params(**options)
    return epd._fit(X, y, sample_weight, groups, trusted, {}, fits_final=False).label_issues()
