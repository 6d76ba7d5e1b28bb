"""EPDRegressor: an audit of measurements, and then a final fit."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import MetaEstimatorMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import check_is_fitted

from skepd._data._checks import check_order
from skepd._data._identity import index_from, index_levels
from skepd._data._values import check_measurements
from skepd._deployment import check_has_rows, copy_for_deployment
from skepd._ensemble._progress import progress_bar
from skepd._ensemble._rehearsal import check_final
from skepd._learners import make_learner
from skepd._regression._new_rows import Reference
from skepd._regression._record import ValueAudit
from skepd._regression._stages import fit_final, prepare, run_audit
from skepd._routing import metadata_router, route_params
from skepd._settings import RegressionSettings
from skepd._warnings import keeping_filters, noting_warnings, warn
from skepd.exceptions import LeakageWarning

_DEPLOYED = (
    "engine_",
    "n_members_",
    "member_epochs_",
    "noise_rate_",
    "noise_rate_interval_",
    "caveats_",
    "_for_new_rows",
)


class EPDRegressor(RegressorMixin, MetaEstimatorMixin, RegressionSettings):
    """Train any scikit-learn or skorch regressor on measurements that cannot be trusted.

    Copies of the regressor, called members, predict the rows that they did not train on. A value
    that lies too far from its prediction, for such a row, is mended or replaced, and the members
    train again. One final model then trains on the cleaned values.

    Parameters
    ----------
    base_estimator : regressor, default=None
        A scikit-learn or skorch regressor, or a Pipeline that ends in one. None is a
        ``HistGradientBoostingRegressor``.
    n_members : int or "auto", default="auto"
        The number of members in the last round; at least ``1 / eval_fraction``. That many train in
        each earlier round, and under "auto".
    eval_fraction : float, default=1/3
        The share of rows (of groups, with ``groups``) that each member does not train on.
    member_epochs : int or "auto", default="auto"
        How long members train, in epochs or boosting rounds. "auto" takes the length with the
        least held-out error, and fits an estimator that has no such length whole.
    epoch_param : str or None, default="auto"
        The parameter that counts epochs, for an estimator that skepd does not know. None fits
        every member whole.
    final_estimator : regressor, default=None
        The final model. None is ``base_estimator`` at its own full length.
    memory : str, path or joblib.Memory, default=None
        Where to cache the members' predictions, so that a fit can resume, and one with other
        ``verified`` rows can reuse them. It needs an integer ``random_state``.
    n_jobs : int, default=None
        How many members train at once, as in joblib. It does not change the result.
    random_state : int, RandomState instance or None, default=None
        Fixes the subsamples, the members and the final fit.
    verbose : int, default=0
        1 shows a progress bar.
    unlabeled : scalar, default=None
        The value that means no label in y, such as ``np.nan`` or -999. Such a row gets a suggested
        value, is never an issue, and is neither trained on nor counted by ``score``.

    Attributes
    ----------
    estimator_ : regressor
        The final model, a plain object of its own class.
    held_out_predictions_ : ndarray of shape (n_samples,)
        The mean prediction of the last round's members that did not train on each row.
    targets_ : ndarray of shape (n_samples,)
        The values of the final fit. That leaves out the rows without a label or with a code such
        as 999, unless they were verified; here they have their expected value.
    n_members_ : int
        How many members the last round had.
    member_epochs_ : int or None
        Their training length; None if they were fitted whole.
    engine_ : str
        What trained them: "scikit-learn" or "skorch".
    noise_rate_ : float
        The share of wrong values among those that the features can show to be so. With
        ``verified``, it is the estimated share that the reviewer would change.
    noise_rate_interval_ : (float, float)
        With ``verified``, a 95% interval for that share. Without, the low end counts only slips
        by a factor and codes, and the high end is 1.
    caveats_ : tuple of str
        "chance_level", "steady_bias", "one_sided_review" or "unchecked_band". Each also gives a
        warning.
    n_features_in_ : int
        The number of columns of X, where it has columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where they are all strings.

    See Also
    --------
    audit_labels : The label issues alone, without a final model.
    EPDClassifier : The same for labels that are classes.
    skepd.plotting.ExpectedValueDisplay : Draws the given values against the expected ones.

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from sklearn.linear_model import Ridge
    >>> from skepd import EPDRegressor
    >>> X, y = make_regression(200, 3, bias=500, noise=5, random_state=0)
    >>> y[:2] *= 10
    >>> model = EPDRegressor(Ridge(), random_state=0).fit(X, y)
    >>> model.label_issues().query("is_issue")["likely_cause"].to_dict()
    {0: 'x10', 1: 'x10'}
    """

    # Without this, cross-validation would hand groups to its splitter only, and refuse the rest.
    __metadata_request__fit = dict.fromkeys(("groups", "verified"), True)

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        verified: Any = None,
        **params: Any,
    ) -> Self:
        """Train the members, then the final model. A fit that fails changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame, list, dict of arrays or torch Dataset
            Anything that the base estimator takes, with one entry per row.
        y : array-like of shape (n_samples,)
            The given values. None takes a Dataset's own.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the members and the final fit. Rows of weight zero are judged, but have no
            say in the model of the errors.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group, such as a patient, are held out together.
        verified : DataFrame, Series or array-like of shape (n_samples,), default=None
            The right values of some rows, while y keeps the original ones. They settle their rows,
            measure ``noise_rate_``, and correct a steady bias. Best are the batches of
            ``skepd.review.next_rows``, with the column ``answer``. Those, or a Series of the
            checked rows alone, are joined by the index of X, or else of y. An array has NaN for
            the unchecked rows.
        **params : dict
            Passed to the base estimator's ``fit``, as in ``EPDClassifier.fit``.

        Returns
        -------
        self : EPDRegressor
        """
        member_params, final_params = route_params(self, params, groups)
        columns = {"sample_weight": sample_weight, "groups": groups, "verified": verified}
        with keeping_filters(), noting_warnings() as notes:
            job = prepare(self, X, y, member_params, **columns)
            learner = job.learner
            if self.final_estimator is not None:
                learner = make_learner(self.final_estimator)
                check_final(learner, replace(job.data, params=final_params))
            with progress_bar(1, self.verbose) as progress:
                found = run_audit(job, progress)
                estimator, reference = fit_final(job, learner, final_params, found, progress)
        self._remember_columns(job.data.X, estimator)
        self.estimator_ = estimator
        self.engine_ = found.evaluation.engine
        self.held_out_predictions_ = found.evaluation.mean_proba[:, 0]
        self.n_members_ = found.evaluation.n_members
        self.member_epochs_ = found.evaluation.epochs
        self.targets_ = found.targets
        self.noise_rate_ = found.audit.noise_rate
        self.noise_rate_interval_ = found.audit.interval
        self.caveats_ = found.audit.caveats
        # Plain fields, so that a pickle names no private class.
        self._audit = vars(found.audit)
        self._for_new_rows = reference.stored()
        self._index_levels = index_levels(job.index)
        self._warnings = tuple(dict.fromkeys(notes))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The final model's values for X, of shape (n_samples,)."""
        X = self._with_known_columns(X)
        return make_learner(self.estimator_, None).predict_values(X)

    def label_issues(self, X: Any = None, y: Any = None) -> pd.DataFrame:
        """Judge the training values, or those of rows that arrived after the fit.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame, list, dict of arrays or Dataset, default=None
            New rows, however few. Each is judged by the final model's prediction and by the errors
            of the training values. A batch that is clearly worse than those is judged by its own
            errors, and gets the caveat "worse_batch". None judges the training rows, by their
            held-out predictions.
        y : array-like of shape (n_samples,), default=None
            The values given to the new rows.

        Returns
        -------
        issues : DataFrame
            A row per row, in order, with the index of X (or else of y). The columns are
            ``given_label``, ``suggested_label``, ``label_quality`` (the probability that the given
            value is right), ``is_issue`` (another value is suggested), ``expected_low`` and
            ``expected_high`` (95% of right values lie between them), ``expected_label`` (their
            mean), ``likely_cause`` (such as "x10" or "x0.001" for a value that is that many times
            the right one, "code" for one that recurs whatever the row, and otherwise "") and
            ``corrected_label`` (the given value, changed only where it is an issue). ``verified``
            adds ``is_verified``, ``quality_before`` and how each row of a batch was drawn.
            ``issues.attrs`` holds those rows' ``noise_rate`` and ``caveats``.
        """
        check_is_fitted(self)
        training = self._audit["columns"].get("given_label", ())
        if X is None:
            if y is not None:
                raise ValueError(
                    "y was given without X. Pass both, or neither for the training rows."
                )
            check_has_rows(len(training), "training rows")
            return ValueAudit(**self._audit).table(index_from(self._index_levels))
        values = check_measurements(X, y, self.unlabeled)
        index = check_order(len(values), X=X, y=y)
        if np.array_equal(values, training, equal_nan=True):
            warn(
                "These seem to be the training rows, whose values the final model has seen, so "
                "errors may be missed. Call label_issues() without arguments for those.",
                LeakageWarning,
            )
        reference = Reference.from_stored(self._for_new_rows)
        return reference.judge(values, self.predict(X), self.caveats_).table(index)

    def for_deployment(self) -> Self:
        """A copy that holds none of the training rows' ids, values or verdicts.

        It predicts, and judges new rows with ``label_issues(X, y)``, as this model does. For that
        it keeps summaries of the values, such as quantiles and codes. What your own estimator
        keeps stays in it.

        Returns
        -------
        model : EPDRegressor
        """
        check_is_fitted(self)
        audit: dict[str, Any] = self._audit | {"columns": {}}
        return copy_for_deployment(self, _DEPLOYED, _audit=audit, _index_levels=None, _warnings=())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows that have a label."""
        if self.unlabeled is None:
            return super().score(X, y, sample_weight)
        values = check_measurements(X, y, self.unlabeled)
        if not (rows := ~np.isnan(values)).any():
            raise ValueError("None of these rows has a label, so there is nothing to score.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return r2_score(values[rows], self.predict(X)[rows], sample_weight=weights)

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe which metadata this estimator takes, and which it passes on."""
        return metadata_router(self)
