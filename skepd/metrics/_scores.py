"""A score, a difference of two scores, or a prevalence, as the true labels would give it."""

from typing import Any

import numpy as np

from skepd._sampling._statistic import share_of_second_class
from skepd.metrics._inputs import against_the_rest, check_test_rows, positive_class
from skepd.metrics._measuring import estimator_of, result_of, score_estimator
from skepd.metrics._result import TrueScore


def true_score(
    y: Any,
    prediction: Any,
    metric: str,
    *,
    verified: Any,
    groups: Any = None,
    pos_label: Any = None,
) -> TrueScore:
    """Estimate a model's score on the true labels, from labels with errors and a checked sample.

    All the rows give the score on the given labels, and the checked rows show how far that is off.
    So the interval is usually narrower than one from the checked rows alone, except for the AUROC.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The test labels as they were given, uncorrected. Rows with None or NaN are left out.
    prediction : array-like of shape (n_samples,) or (n_samples, n_classes)
        From a model that has seen neither these rows nor their answers. Labels; or, for
        ``"roc_auc"`` and ``"log_loss"``, the probability of ``pos_label``, or a column for each
        class, sorted or named. ``"roc_auc"`` takes any scores.
    metric : str
        ``"accuracy"``, ``"balanced_accuracy"``, ``"precision"``, ``"recall"`` (sensitivity),
        ``"specificity"``, ``"f1"``, ``"roc_auc"`` or ``"log_loss"``.
    verified : DataFrame, Series or array-like of shape (n_samples,)
        Answered batches from ``next_rows``, or bare answers, as in ``EPDClassifier.fit``.
    groups : array-like of shape (n_samples,), default=None
        Whose each row is. The interval is then for new groups, such as new patients.
    pos_label : scalar, default=None
        The class that is scored against the rest. With two classes, None is 1, or the greater
        label where ``prediction`` is a probability. With more, ``"roc_auc"`` is then the mean over
        the classes. Both accuracies, and the log loss of a table, are always of all classes.

    Returns
    -------
    result : TrueScore

    See Also
    --------
    true_difference : Whether one model is better than another.
    true_scorer : The same estimate, for a search or a cross-validation.

    References
    ----------
    Angelopoulos, Bates, Fannjiang, Jordan and Zrnic (2023). Prediction-powered inference. Science.

    Examples
    --------
    >>> import numpy as np
    >>> from skepd.metrics import true_score
    >>> rng = np.random.default_rng(0)
    >>> truth = rng.random(2000) < 0.3
    >>> y, prediction = (truth ^ (rng.random(2000) < share) for share in (0.15, 0.05))
    >>> answers = np.where(np.arange(2000) < 300, truth, None)
    >>> result = true_score(y, prediction, "recall", verified=answers)
    >>> result.observed < 0.75 < result.interval[0] < 0.95 < result.interval[1]
    True
    """
    data = check_test_rows(y, verified, groups, prediction=prediction)
    found, name = score_estimator(data, metric, {"prediction": prediction}, pos_label)
    return result_of(found, name, data, "the same given label and prediction")


def true_difference(
    y: Any,
    prediction_a: Any,
    prediction_b: Any,
    metric: str,
    *,
    verified: Any,
    groups: Any = None,
    pos_label: Any = None,
) -> TrueScore:
    """Estimate how much higher model a scores than model b on the true labels.

    Both are scored on the same rows, so this is much surer than two separate intervals suggest.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        As in ``true_score``.
    prediction_a, prediction_b : array-like
        The two models' predictions, each as in ``true_score``.
    metric, verified, groups, pos_label
        As in ``true_score``.

    Returns
    -------
    result : TrueScore
        Of a minus b. For ``"log_loss"``, a is the better model if that is negative.
    """
    predictions = {"prediction_a": prediction_a, "prediction_b": prediction_b}
    data = check_test_rows(y, verified, groups, **predictions)
    found, name = score_estimator(data, metric, predictions, pos_label)
    name = f"first model's {name} minus the second's"
    return result_of(found, name, data, "the same given label and predictions")


def true_prevalence(y: Any, *, verified: Any, pos_label: Any, groups: Any = None) -> TrueScore:
    """Estimate the share of the rows that are truly of one class.

    Parameters
    ----------
    y, verified, groups
        As in ``true_score``.
    pos_label : scalar
        The class.

    Returns
    -------
    result : TrueScore
    """
    data = check_test_rows(y, verified, groups)
    place, kept = (
        positive_class(data.classes, pos_label, 1),
        data.take(np.flatnonzero(data.has_label)),
    )
    statistic = share_of_second_class(len(kept))
    found = estimator_of(statistic, kept, against_the_rest(kept, place), [], [])
    name = f"prevalence of class {str(data.classes[place])!r}"
    return result_of(found, name, data, "the same given label")
