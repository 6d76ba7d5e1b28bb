"""The corrected score, in the form that scikit-learn's searches call."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.metadata_routing import MetadataRequest

from skepd._data._batches import ANSWER, carried_draws, draw_columns
from skepd._data._parameters import check_choice
from skepd._learners._parts import last_step, parts
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning
from skepd.metrics._formulas import METRICS
from skepd.metrics._inputs import check_test_rows
from skepd.metrics._measuring import score_estimator


class true_scorer:
    """A scorer that skips rows without a label, and corrects for wrong ones where it has answers.

    A row has no label if it holds the ``unlabeled`` of the ``EPDClassifier`` that is scored. As
    for every scorer, greater is better, so the log loss comes with a minus sign.

    Parameters
    ----------
    metric : str
        As in ``true_score``.
    verified : DataFrame or Series, default=None
        Answered batches, or a Series of answers. They are joined to each fold by the index of X,
        or else of y. With metadata routing on, the scorer is also given the ``verified`` of the
        search's ``fit``, in any form, and this can be left out.
    pos_label : scalar, default=None
        As in ``true_score``.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skepd import EPDClassifier
    >>> from skepd.metrics import true_scorer
    >>> X, y = load_iris(return_X_y=True)
    >>> y[::3] = -1
    >>> model = EPDClassifier(GaussianNB(), unlabeled=-1, random_state=0)
    >>> bool(cross_val_score(model, X, y, scoring=true_scorer("accuracy")).mean() > 0.9)
    True
    """

    def __init__(self, metric: str, *, verified: Any = None, pos_label: Any = None) -> None:
        check_choice("metric", metric, list(METRICS))
        if verified is not None and not isinstance(verified, pd.DataFrame | pd.Series):
            raise ValueError(
                "A scorer sees only a fold, so it finds its answers by their index. Pass verified "
                "as a Series with the index of X, or of y."
            )
        self.metric, self.verified, self.pos_label = metric, verified, pos_label

    def __call__(self, estimator: Any, X: Any, y: Any, verified: Any = None) -> float:
        if self.verified is not None:
            _check_named(X, y)
            verified = self.verified
            verified = _as_batch(verified) if isinstance(verified, pd.Series) else verified
        if verified is None and _has_answers(estimator):
            warn(
                "The model was fitted with verified, but its scorer has no answers, and so scores "
                "the given labels. Pass them to true_scorer too, or turn metadata routing on.",
                ReviewWarning,
            )
        data = check_test_rows(y, verified, None, marker_of(estimator), X=X)
        predictions = {"The prediction": self._prediction(estimator, X)}
        found = score_estimator(data, self.metric, predictions, self.pos_label)[0]
        return -found.estimate if self.metric == "log_loss" else found.estimate

    def __repr__(self) -> str:
        return f"true_scorer({self.metric!r})"

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for ``verified``."""
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="verified", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """A search with several scorers asks each of them this, by this name."""
        return False

    def _prediction(self, estimator: Any, X: Any) -> Any:
        if METRICS[self.metric].takes_labels:
            return estimator.predict(X)
        if self.metric == "log_loss" or hasattr(estimator, "predict_proba"):
            scores = estimator.predict_proba(X)
        else:
            scores = estimator.decision_function(X)
            scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return pd.DataFrame(scores, columns=estimator.classes_)


def marker_of(estimator: Any) -> Any:
    """The value that means no label, to the estimator or to one inside it."""
    inside = parts(estimator).values() if hasattr(estimator, "get_params") else ()
    markers = (getattr(each, "unlabeled", None) for each in inside)
    return next((marker for marker in markers if marker is not None), np.nan)


def _as_batch(answers: pd.Series) -> pd.DataFrame:
    """A table is always joined by its index. It keeps the chances that imported answers carry."""
    draws = carried_draws(answers, answers)
    return answers.to_frame(ANSWER).assign(**({} if draws is None else draw_columns(draws)))


def _has_answers(estimator: Any) -> bool:
    audit = getattr(last_step(estimator), "_audit", {})
    return bool(np.any(audit.get("more_columns", {}).get("is_verified")))


def _check_named(X: Any, y: Any) -> None:
    if not any(isinstance(each, pd.DataFrame | pd.Series) for each in (X, y)):
        raise ValueError(
            "The scorer finds a fold's answers by their index, but neither X nor y has one. Make y "
            "a Series."
        )
