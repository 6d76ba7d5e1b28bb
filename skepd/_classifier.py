"""EPDClassifier: an audit, and then a final fit."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, MetaEstimatorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skepd._audit import Job, prepare, run_audit
from skepd._data._checks import FORMS, check_new_labels, check_order
from skepd._data._identity import index_from, index_levels
from skepd._data._issues import Audit
from skepd._data._labels import encode_with_gaps
from skepd._data._rows import as_indexable, count_rows
from skepd._deployment import check_has_rows, copy_for_deployment
from skepd._ensemble._progress import progress_bar
from skepd._ensemble._rehearsal import check_final
from skepd._inference._new_rows import judge_new_rows
from skepd._learners import Learner, make_learner
from skepd._migrations import migrated
from skepd._routing import metadata_router, route_params
from skepd._settings import Settings
from skepd._training._auto import fit_auto
from skepd._training._final import fit_final
from skepd._training._new_rows import new_row_settings
from skepd._warnings import keeping_filters, noting_warnings, warn
from skepd.exceptions import LeakageWarning

_DEPLOYED = (
    "classes_",
    "engine_",
    "n_members_",
    "member_epochs_",
    "noise_transition_",
    "noise_rate_",
    "noise_rate_interval_",
    "caveats_",
    "_final_columns",
    "_for_new_rows",
)


def _final_model_has(method: str) -> Any:
    def check(epd: "EPDClassifier") -> bool:
        return hasattr(epd.estimator_ if hasattr(epd, "estimator_") else epd._final(), method)

    return available_if(check)


class EPDClassifier(ClassifierMixin, MetaEstimatorMixin, Settings):
    """Train any scikit-learn or skorch classifier on labels that cannot be trusted.

    Copies of the classifier, called members, each train on part of the rows, stop before they
    memorise errors, and predict the rows that they did not see. Those predictions and the given
    labels become the targets and weights of one final model. EPD stands for Evaluation
    Probabilities-based Distillation, and "the paper" is the first of the references.

    Parameters
    ----------
    base_estimator : classifier, default=None
        A scikit-learn or skorch classifier, or a Pipeline that ends in one. None is an
        ``MLPClassifier`` behind a ``StandardScaler``.
    n_members : int or "auto", default="auto"
        The number of members; at least ``1 / eval_fraction``. At the default fraction, "auto"
        trains 3, and goes on to 12 if most labels may be wrong, if those give only coarse
        probabilities, or if they leave the noise rate in doubt where the panel is left out; at 0.1,
        10 or 20. It is 12 for the paper's ``targets`` and for
        ``member_epochs="entropy"``. The paper uses 100.
    eval_fraction : float, default=1/3
        The share of rows (of groups, with ``groups``) that each member does not train on.
    member_epochs : int, "auto" or "entropy", default="auto"
        How long members train, in epochs or boosting rounds. "auto" takes the length at which
        the first members agree best with held-out labels, and fits an estimator that has no
        such length whole. "entropy" is the paper's rule, the least entropy of the votes. Neither
        goes past the base estimator's own length. It sets ``max_epochs`` of a skorch net;
        ``max_iter`` of an MLP, SGD, Perceptron or HistGradientBoosting; and the rounds of the other
        boosters. If ``epoch_curve_`` still rises at its end, let the base estimator train for
        longer.
    targets : {"auto", "votes", "blend", "threshold", "filter"}, default="auto"
        What the final model trains on. "auto" weighs each given label against the members'
        predictions, and may improve between releases. The rest are the paper's: the vote shares,
        weighted by the largest one; their blend with the given label (Eq. 5); dropping and
        relabelling by ``thresholds`` (Eq. 3, 4); the rows whose label wins the vote (Eq. 2).
    thresholds : (float, float), default=(0.5, 0.9)
        For ``targets="threshold"``: a row is dropped if its largest vote share is below the
        first, and relabelled if it is above the second. With two classes, 0.5 drops nothing.
    epoch_param : str or None, default="auto"
        The parameter that counts epochs, for an estimator that skepd does not know. None fits
        every member whole.
    final_estimator : classifier, default=None
        The final model. None is ``base_estimator`` at its own full length.
    engine : {"auto", "skorch"}, default="auto"
        "auto" trains nets with skepd's faster loop wherever that does the same as skorch's;
        "skorch" turns it off. It has no effect on other estimators.
    memory : str, path or joblib.Memory, default=None
        Where to cache the members' predictions, so that a fit can resume, and one with other
        ``targets`` or ``verified`` rows can reuse them. It needs an integer ``random_state``.
    n_jobs : int, default=None
        How many members train at once, as in joblib. It does not change the result.
    random_state : int, RandomState instance or None, default=None
        Fixes the subsamples, the members and the final fit.
    verbose : int, default=0
        1 shows a progress bar, which names the engine.
    unlabeled : scalar, default=None
        The value that means no label, in y and in ``annotations``, such as -1 or ``np.nan`` (which
        stands for None and NA too). A row with no label or answer gets a suggested label, is never
        an issue, and is not trained on. ``score`` and ``skepd.metrics.true_scorer`` skip it, but
        scikit-learn's scorers take the value for a class. With None, every value of y is a class.
    noise_model : {"any", "random"}, array-like or NoiseTransition, default="any"
        What to assume of the errors. "any" allows them to fall on the hard items too, as those of
        people, language models and rules do; X and y cannot show how many of those there are, so
        the verdicts rest in part on a prior. "random" assumes that a label's chance of being wrong
        depends on its true class alone, and takes the other disagreement for overlap. A matrix of
        P(given label j | true class i), in the order of ``classes_`` or as a DataFrame under their
        names, or a ``NoiseTransition``, is taken as known, and is not tested against the data.
        "any" and "random" give the same final model.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    estimator_ : classifier
        The final model, a plain object of its own class. A skorch net predicts indices into
        ``classes_``, and an XGBoost model into those that were not voted out.
    evaluation_proba_ : ndarray of shape (n_samples, n_classes)
        Each class's share of each row's votes (the paper's Algorithm 1), whatever ``targets`` is.
    held_out_proba_ : ndarray of shape (n_samples, n_classes)
        The mean probabilities of the members that did not train on each row. They predict the
        given label, noise included; with several answers to a row, the likeliest one.
    label_proba_ : ndarray of shape (n_samples, n_classes)
        The probability of each row's true class, given those predictions, the panel's, and all
        the evidence.
    n_members_ : int
        How many members there were.
    n_votes_ : ndarray of shape (n_samples,)
        How many members voted on each row.
    targets_ : ndarray of shape (n_samples, n_classes)
        The targets of the final fit. Rows sum to 1. Under "auto" they clean only as far as held-out
        evidence supports, which is less than ``label_proba_`` suggests.
    sample_weight_ : ndarray of shape (n_samples,)
        The weights of the final fit: the rule's own, from 0 to 1, times ``sample_weight``.
    member_epochs_ : int or None
        The members' training length; None if they were fitted whole.
    engine_ : str
        What trained the members: "scikit-learn" (the estimator's own methods), "skorch", "torch"
        (skepd's loop) or "stacked torch" (several at once). Two are joined by "and". Where
        skepd's loop stood aside, "skorch" is followed by a colon and the reason.
    epoch_curve_ : dict of ndarray
        For each length that was compared: ``epochs``; ``agreement``, the share of held-out votes
        that went to the given label; and the mean ``entropy`` of the vote shares, in nats. Under
        "auto", where a row has one vote, it is the entropy of the predicted probabilities.
    noise_transition_ : ndarray of shape (n_classes, n_classes)
        The estimated probability that a row of true class i is given label j.
    noise_rate_ : float
        The share of wrong labels that ``label_proba_`` expects, plus half the labels of classes
        that are mixed up beyond telling. Under "any", and without checked rows or several answers,
        it is largely the prior's: report the interval instead. With ``verified``, it is the
        estimated share on which the reviewer would disagree.
    noise_rate_interval_ : (float, float)
        A 95% interval for the share of wrong labels. Under "any" its high end is 1, until
        ``verified`` rows or several answers to a row measure the errors.
    caveats_ : tuple of str
        Why the audit may be less certain than it looks: "chance_level", "class_overlap",
        "unjudged_classes", "trusted_rows", "one_sided_review", "unchecked_band" or
        "few_checked_rows". Each also gives a warning.
    n_features_in_ : int
        The number of columns of X, where it has columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where they are all strings.

    See Also
    --------
    EPDRegressor : The same for labels that are measurements.
    audit_labels : The label issues alone, without a final model.
    audit_proba : The same, from held-out probabilities that you already have.
    skepd.review.write_report : A page on which a reviewer checks the doubtful rows.

    Notes
    -----
    Memory peaks below 8 float64 arrays of rows by classes, beside X and each worker's rows of it.
    ``member_epochs="entropy"`` adds one for each length that it compares.

    With metadata routing on, a classifier gets weights unless it declines them. After
    ``set_fit_request(sample_weight=False)``, the final fit drops doubtful rows instead.

    A Pipeline subclass with its own ``fit`` or ``predict`` is fitted anew for each training length,
    which a fixed ``member_epochs`` avoids. A last step that takes a precomputed kernel fails once
    the final fit drops or repeats a row. If XGBoost appears only in a search's grid, number y from
    0. A step that draws from NumPy's global generator follows ``random_state``, except in threads
    and on Dask. CatBoost writes logs only if ``train_dir`` or ``allow_writing_files`` is set.

    ``GridSearchCV`` and other tools that clone a net discard its warm start, so give those a module
    instance.

    References
    ----------
    Nikolaidis, Plagemann, Kristiansen, Goebel and Kankanhalli (2021). Using under-trained deep
    ensembles to learn under extreme label noise.

    Dawid and Skene (1979). Maximum likelihood estimation of observer error-rates using the EM
    algorithm.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skepd import EPDClassifier
    >>> X, y = make_blobs(200, centers=[[0, 0], [9, 9]], random_state=0)
    >>> y[:3] = 1 - y[:3]
    >>> model = EPDClassifier(LogisticRegression(), random_state=0).fit(X, y)
    >>> model.label_issues().query("is_issue").index.tolist()
    [0, 1, 2]
    """

    estimator_: Any
    _final_columns: np.ndarray

    # Without this, cross-validation would hand groups to its splitter only, and refuse the rest.
    __metadata_request__fit = dict.fromkeys(("groups", "verified", *FORMS), True)

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        trusted: Any = None,
        *,
        verified: Any = None,
        annotators: Any = None,
        annotations: Any = None,
        given_proba: Any = None,
        **params: Any,
    ) -> Self:
        """Train the members, then the final model. A fit that fails changes nothing.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame, list, dict of arrays or torch Dataset
            Anything that the base estimator takes, with one entry per row.
        y : array-like of shape (n_samples,)
            The given labels. None takes the majority of ``annotations``, the likeliest class of
            ``given_proba``, or else a Dataset's own.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the members and the final fit.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group, such as a patient, are held out together.
        trusted : boolean array-like of shape (n_samples,), default=None
            Rows whose label in y is known to be right. They keep it at full weight, and are never
            flagged. After a review, use ``verified``, which also learns about the other rows.
        verified : DataFrame, Series or array-like of shape (n_samples,), default=None
            A reviewer's answers, while y keeps the original labels. They settle their rows, teach
            how far to believe the other labels, and measure ``noise_rate_``. Best are the batches
            of ``skepd.review.next_rows``, with the column ``answer``. Those, or a Series of the
            checked rows alone, are joined by the index of X, or else of y. An array has None or NaN
            for the unchecked rows. An answer may be a class that y lacks. A batch drawn from a
            slice of the table speaks only for that slice. One for each site, all in one round,
            makes a whole sample.
        annotators : array-like of shape (n_samples,), default=None
            Who gave each label in y. Where annotators differ, each is believed as they deserve.
        annotations : DataFrame or array of shape (n_samples, n_annotators), or dicts, default=None
            Several answers to each row: a column for each annotator or rule, with None or NaN in
            the gaps, or a dict from annotator to label for each row. The answers are then the
            evidence. y is only judged by them, and serves splitters and ``score``. But if y alone
            labels over a tenth of the rows, and is neither the answers' majority nor one of their
            columns, it counts as one more annotator, named "(y)".
        given_proba : array-like or DataFrame of shape (n_samples, n_classes), default=None
            Soft labels, in the order of ``classes_`` or under the classes' names. They too take
            the place of y as evidence.
        **params : dict
            Passed to the base estimator's ``fit``, and to the final fit unless there is a
            ``final_estimator`` (which gets what it requests, with metadata routing on). Values
            with one entry per row are sliced along with X.

        Returns
        -------
        self : EPDClassifier
        """
        member_params, final_params = route_params(self, params, groups)
        columns = {
            "sample_weight": sample_weight,
            "groups": groups,
            "trusted": trusted,
            "verified": verified,
            "annotators": annotators,
            "annotations": annotations,
            "given_proba": given_proba,
        }
        with keeping_filters(), noting_warnings() as notes:
            self._fit(prepare(self, X, y, member_params, **columns), final_params)
        self._warnings = tuple(dict.fromkeys(notes))
        return self

    def _fit(self, job: Job, final_params: dict[str, Any]) -> None:
        data = replace(job.data, params=final_params)
        epoch_param = self.epoch_param if self.final_estimator is None else "auto"
        learner = make_learner(self._final(), epoch_param, self.engine)
        if self.final_estimator is not None:
            check_final(learner, data)

        with progress_bar(1, self.verbose) as progress:
            found = run_audit(job, progress, learner)
            evaluation, inference, seed = found.evaluation, found.inference, job.final_seed
            engine = evaluation.engine.partition(":")[0]
            progress.set_description(f"members ({engine} engine), final fit")
            may_be_weighted = job.is_weighted or self.final_estimator is not None
            if found.weights is None:
                is_like_members = not may_be_weighted and evaluation.epochs is None
                final = fit_auto(learner, data, inference, found.targets, seed, is_like_members)
            else:
                final = fit_final(learner, data, found.targets, found.weights, seed)
            for_new_rows = new_row_settings(final, inference, may_be_weighted)
            progress.update()

        audit = replace(found.audit, corrected=final.corrected(found.audit.corrected))
        self._remember_columns(data.X, final.estimator)
        self.classes_ = data.classes
        self.estimator_ = final.estimator
        self.engine_ = evaluation.engine
        self.evaluation_proba_ = evaluation.vote_shares
        self.held_out_proba_ = evaluation.mean_proba
        self.n_members_ = evaluation.n_members
        self.n_votes_ = evaluation.n_votes
        self.member_epochs_ = evaluation.epochs
        self.epoch_curve_ = evaluation.curve
        self.label_proba_ = inference.posterior.proba
        self.noise_transition_ = audit.transition
        self.noise_rate_ = audit.noise_rate
        self.noise_rate_interval_ = audit.interval
        self.caveats_ = audit.caveats
        self.targets_ = final.targets
        self.sample_weight_ = final.weights
        self._final_columns = final.columns
        # Plain fields, so that a pickle names no private class.
        self._audit = vars(audit)
        self._for_new_rows = for_new_rows
        self._index_levels = index_levels(job.index)

    def predict(self, X: Any) -> np.ndarray:
        """The final model's labels for X, of shape (n_samples,)."""
        learner, X = self._fitted_learner(X)
        return self.classes_[learner.predict(X, self._final_columns)]

    @_final_model_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities of shape (n_samples, n_classes), in the order of ``classes_``."""
        return self._scores("predict_proba", X)

    @_final_model_has("predict_proba")
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of ``predict_proba``."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @_final_model_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        """The final model's decision values, where it has them."""
        return self._scores("decision_function", X)

    def label_issues(self, X: Any = None, y: Any = None) -> pd.DataFrame:
        """Judge the training labels, or those of rows that arrived after the fit.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame, list, dict of arrays or Dataset, default=None
            New rows, however few. Each is judged by the final model's ``predict_proba`` and by the
            noise of the training labels. A batch whose labels are clearly worse than those is
            judged more strictly, and gets the caveat "worse_batch". None judges the training rows,
            by their held-out predictions. Do not mix training rows in, since the model has seen
            their labels.
        y : array-like of shape (n_samples,), default=None
            The labels given to the new rows.

        Returns
        -------
        issues : DataFrame
            A row per row, in order, with the index of X (or else of y). The columns are
            ``given_label``, ``suggested_label``, ``label_quality`` (the probability that the
            given label is right), ``is_issue`` (another label is more probable),
            ``alternative_label`` (the likeliest other class, to offer a reviewer) and
            ``corrected_label`` (the given label, changed only where the final fit overruled it).
            ``verified`` adds ``is_verified``, ``quality_before`` (without the review) and how each
            row of a batch was drawn, and ``annotations`` adds ``n_annotations``.
            ``issues.attrs`` holds those rows' ``noise_rate`` and ``caveats``, and the model's
            ``noise_transition`` and ``classes``. For new rows, ``agreement`` is the share of their
            labels that the model agrees with, and the share that the training labels foretell.
        """
        check_is_fitted(self)
        if X is not None:
            return self._new_label_issues(X, y)
        if y is not None:
            raise ValueError("y was given without X. Pass both, or neither for the training rows.")
        check_has_rows(len(self._audit["given"]), "training rows")
        return Audit(**self._audit).table(index_from(self._index_levels), self.unlabeled)

    def annotator_report(self) -> pd.DataFrame:
        """How often each annotator or rule is right, after a fit with their names.

        Returns
        -------
        report : DataFrame
            A row per annotator. ``n_labels`` counts their answers. ``accuracy`` is the share of
            those that are expected to be right, with a 95% interval from
            ``accuracy_low`` to ``accuracy_high``. Their commonest error is to take the class under
            ``confuses`` for the one under ``confused_with``. An error that annotators share passes
            for right, unless ``verified`` rows show it. With one label a row and none checked,
            ``noise_model="any"`` gives no lower bound: ``accuracy_low`` is 0, and ``accuracy`` only
            ranks the annotators. So it is too if two classes are mixed up beyond telling.

        See Also
        --------
        skepd.plotting.AnnotatorDisplay : Draws the report.
        """
        check_is_fitted(self)
        check_has_rows(len(self._audit["given"]), "annotators")
        if (audit := Audit(**self._audit)).annotators is None:
            raise ValueError(
                "This fit was not told who gave the labels. Refit with annotators= or annotations=."
            )
        return audit.annotator_report()

    def for_deployment(self) -> Self:
        """A copy that holds none of the training rows' ids, labels or verdicts.

        It predicts, and judges new rows with ``label_issues(X, y)``, as this model does. What your
        own estimator keeps stays in it: a vectoriser's vocabulary comes from the data, and nearest
        neighbours and support vector machines keep training rows.

        Returns
        -------
        model : EPDClassifier
        """
        check_is_fitted(self)
        audit = vars(Audit(**self._audit).without_rows())
        return copy_for_deployment(self, _DEPLOYED, _audit=audit, _index_levels=None, _warnings=())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        if self.unlabeled is None:
            return super().score(X, y, sample_weight)
        labels, classes = encode_with_gaps(y, count_rows(as_indexable(X)), self.unlabeled)
        if not (has_label := labels >= 0).any():
            raise ValueError("None of these rows has a label, so there is nothing to score.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[has_label]
        given, predicted = classes[labels[has_label]], self.predict(X)[has_label]
        return accuracy_score(given, predicted, sample_weight=weights)

    def _new_label_issues(self, X: Any, y: Any) -> pd.DataFrame:
        if not hasattr(self, "predict_proba"):
            raise ValueError(
                "New rows are judged by the final model's probabilities, but it has no "
                "predict_proba. Refit with a final_estimator that has, such as a "
                "CalibratedClassifierCV around this one."
            )
        evidence = check_new_labels(X, y, self.classes_, self.unlabeled)
        index = check_order(len(evidence), X=X, y=y)
        training = Audit(**self._audit)
        if np.array_equal(evidence.labels, training.given):
            warn(
                "These seem to be the training rows, whose labels the final model has seen, so "
                "errors may be missed. Call label_issues() without arguments for those.",
                LeakageWarning,
            )
        audit = judge_new_rows(self.predict_proba(X), evidence, training, **self._for_new_rows)
        return audit.table(index, self.unlabeled)

    def _scores(self, method: str, X: Any) -> np.ndarray:
        learner, X = self._fitted_learner(X)
        return learner.scores(method, X, self._final_columns, len(self.classes_))

    def _fitted_learner(self, X: Any) -> tuple[Learner, Any]:
        X = self._with_known_columns(X)
        return make_learner(self.estimator_, None), X

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe which metadata this estimator takes, and which it passes on."""
        return metadata_router(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrated(state))
