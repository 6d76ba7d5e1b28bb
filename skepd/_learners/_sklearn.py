"""Members and final fits for estimators with scikit-learn's interface."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import get_tags

from skepd._data._evidence import TrainingSet
from skepd._data._parameters import is_count
from skepd._data._rows import count_rows
from skepd._learners._absent_classes import (
    present_class_settings,
    present_classes,
    with_placeholders,
)
from skepd._learners._balance import fit_despite_samplers
from skepd._learners._base import Learner, Observer, Outputs, TargetForm, spread_columns
from skepd._learners._boosters import (
    expects_every_class,
    last_sound_round,
    warn_of_trained_starts,
    without_validation,
)
from skepd._learners._catboost_copies import with_catboost_quiet
from skepd._learners._clones import seeded_clone, temporary_params
from skepd._learners._groups import groups_delivered
from skepd._learners._numbering import check_named_classes, gets_numbers, with_numbered_validation
from skepd._learners._outputs import (
    aligned_proba,
    as_proba,
    held_out_scores,
    member_proba,
    output_classes,
    predicted_columns,
)
from skepd._learners._parts import is_from, is_net, parts, sklearn_family
from skepd._learners._schedules import Run, Schedule, by_epoch, refit, sklearn_schedule
from skepd._learners._threads import thread_limits
from skepd._learners._weights import (
    accepts_users_weights,
    declines_users_weights,
    own_requests,
    takes_our_weights,
    weights_delivered,
)
from skepd._warnings import warn
from skepd.exceptions import EstimatorWarning

ENGINE = "scikit-learn"
# Above this many rows, HistGradientBoosting's early_stopping="auto" holds some of them out.
_AUTO_STOPPING_ROWS = 10_000


class SklearnLearner(Learner):
    """A subclass for another library overrides these values and the four methods below."""

    package = "sklearn"
    # What None stands for, as the training length and as n_jobs.
    unset_length: int | None = None
    unset_n_jobs = 1
    # Each parameter that shifts the balance of the classes, with the value that turns it off.
    balance_off: ClassVar[dict[str, Any]] = {
        "class_weight": None,
        "priors": None,
        "class_prior": None,
    }

    def find_schedule(self) -> tuple[str | None, Schedule]:
        """The parameter that counts the estimator's epochs, if any, and how to follow them."""
        return sklearn_schedule(self.estimator)

    def disable_early_stopping(self, model: Any, fit_params: dict[str, Any]) -> dict[str, Any]:
        """Make a member train for the length that it is given. Returns its fit parameters."""
        is_booster = is_from(model, "sklearn") and hasattr(model, "staged_predict")
        return without_validation(fit_params) if is_booster else fit_params

    def member_fit_params(self, fit_params: dict[str, Any]) -> dict[str, Any]:
        """Without those that are meant for one fit, and not for many."""
        return fit_params

    def takes_copies(self, n_rows: int) -> bool:
        """Whether a weighted copy of a row for each class stands for its soft target."""
        return not _splits_rows(self.estimator, n_rows)

    def __init__(self, estimator: Any, epoch_param: str | None) -> None:
        self.estimator = estimator
        # Predicting reads no parameters, which a pickle from another scikit-learn may lack.
        known_param, schedule = self.find_schedule() if epoch_param else (None, refit)
        self.epoch_param = known_param if epoch_param == "auto" else epoch_param
        self.schedule = schedule if self.epoch_param == known_param else refit
        self.full_length = self._own_length(self.epoch_param) if self.epoch_param else None
        self.takes_weights = takes_our_weights(estimator)

    @property
    def takes_features_as_given(self) -> bool:  # type: ignore[override]
        """Not if it may drop a column that must not be used, as a Pipeline in a search may."""
        return not any(
            sklearn_family(part, "Pipeline")
            or (is_from(part, "catboost") and "ignored_features" in part.get_params())
            for part in parts(self.estimator).values()
        )

    def check(self, data: TrainingSet) -> None:
        super().check(data)
        warn_of_trained_starts(self.estimator, data.params)
        for net in filter(is_net, parts(self.estimator).values()):
            from skepd._learners._torch._checks import check_prediction_order

            check_prediction_order(net, data.X)
        if gets_numbers(self.estimator):
            check_named_classes(self.estimator, data.classes)
            with_numbered_validation(data.params, data.classes)
        if len(data.classes) > 2 and is_from(self.estimator, "sklearn"):
            tags = get_tags(self.estimator).classifier_tags
            if tags is not None and not tags.multi_class:
                raise ValueError(
                    f"y has {len(data.classes)} classes, but this {type(self.estimator).__name__} "
                    "takes two classes only. Wrap it in a OneVsRestClassifier, or use another."
                )

    def accepts_sample_weight(self) -> bool:
        return accepts_users_weights(self.estimator)

    def target_form(self, n_rows: int) -> TargetForm:
        if not self.takes_weights:
            return "rows"
        # One that balances the classes by counting rows would count the copies.
        counts_rows = hasattr(self.estimator, "sampling_strategy") or any(
            getattr(self.estimator, name, None) is True for name in self.balance_off
        )
        return "copies" if self.takes_copies(n_rows) and not counts_rows else "weights"

    def train_member(self, train: TrainingSet, X_held: Any, seed: int, observer: Observer) -> str:
        shape = (count_rows(X_held), len(train.classes))
        if len(present := present_classes(train)) == 1:
            # Most estimators refuse a single class, and could only predict it anyway.
            proba = spread_columns(np.ones((shape[0], 1)), present, shape[1])
            for length in observer.checkpoints or [None]:  # type: ignore[list-item]
                observer.record(length, proba)
            return ENGINE
        model = with_catboost_quiet(seeded_clone(self.estimator, seed))
        train = replace(train, params=self.member_fit_params(train.params))
        train = self._with_every_class(self._with_requested_weights(train))
        model.set_params(**thread_limits(model, self.unset_n_jobs))
        model.set_params(**present_class_settings(model, train))
        if self.schedule is by_epoch and getattr(model, "class_weight", None) == "balanced":
            model.set_params(class_weight=None)  # partial_fit refuses "balanced"
            train = replace(train, weights=_balanced_weights(train))
        if self.epoch_param is None:
            columns = self._fit_whole(model, train)
            observer.record(
                None, member_proba(model, held_out_scores(model, X_held), columns, shape)
            )
            return ENGINE
        present = present_classes(train)
        with _fit_arguments(model, train, train.params) as (y, fit_params):
            fit_params = self.disable_early_stopping(model, fit_params)
            run = Run(model, self.epoch_param, train.X, y, fit_params, X_held)
            for length, output in self.schedule(run, observer):
                columns = output_classes(run.model, train.classes, present)
                if not observer.record(length, member_proba(run.model, output, columns, shape)):
                    break
        return ENGINE

    def fit(self, data: TrainingSet, seed: int) -> tuple[Any, np.ndarray]:
        return fit_despite_samplers(self.estimator, partial(self._fit, data, seed))

    def _fit(self, data: TrainingSet, seed: int, estimator: Any) -> tuple[Any, np.ndarray]:
        data = self._with_requested_weights(data.used_rows())
        model = seeded_clone(estimator, seed, keep_own_seeds=True)
        overrides: dict[str, Any] = thread_limits(model, self.unset_n_jobs)
        if data.targets is not None and self.takes_weights and self.takes_copies(len(data)):
            data = _one_row_per_target(data, data.targets)
            if getattr(model, "early_stopping", None) == "auto":
                overrides["early_stopping"] = False
            if getattr(model, "class_weight", None) in ("balanced", "balanced_subsample"):
                overrides["class_weight"] = None  # the estimator would count the copies
                data = replace(data, weights=_balanced_weights(data))
        data = self._with_every_class(data)
        with temporary_params(model, overrides | present_class_settings(model, data)):
            columns = self._fit_whole(model, data)
            if length := last_sound_round(model, data, columns):
                warn(
                    f"The final boosting model diverged, so it was cut back to {length} rounds. "
                    "An l2_regularization above 0 prevents that.",
                    EstimatorWarning,
                )
                model.set_params(max_iter=length, warm_start=False)
                self._fit_whole(model, data)
        return model, columns

    def read_labels(self, outputs: Outputs, columns: np.ndarray) -> np.ndarray:
        predictions = np.asarray(outputs("predict"))
        # XGBoost predicts a table for two classes under a multiclass objective.
        if predictions.size == len(predictions):
            labels = columns[predicted_columns(self.estimator, predictions)]
            if (labels >= 0).all():
                return labels
        return columns[np.where(columns >= 0, outputs("predict_proba"), -1).argmax(axis=1)]

    def read_scores(
        self, method: str, scores: np.ndarray, columns: np.ndarray, n_classes: int
    ) -> np.ndarray:
        if method == "predict_proba":
            return aligned_proba(self.estimator, scores, columns, n_classes)
        if np.array_equal(columns, np.arange(n_classes)):
            return scores
        if scores.ndim == 1 and n_classes == 2:
            return -scores  # they favour the second of its classes_, which is our first
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
        return spread_columns(scores, columns, n_classes, fill=np.finfo(np.float32).min)

    def check_proba(self, proba: np.ndarray) -> None:
        as_proba(self.estimator, proba)

    def _with_requested_weights(self, data: TrainingSet) -> TrainingSet:
        """The weights are the user's times the rule's, and either may not be for this estimator."""
        if data.weights is None:
            return data
        gets_users = self.accepts_sample_weight() and not declines_users_weights(self.estimator)
        if gets_users and self.takes_weights:
            return data
        rules = np.ones(len(data)) if data.rule_weights is None else data.rule_weights
        weights = data.weights / rules if gets_users else rules
        is_needed = (gets_users or self.takes_weights) and (weights != 1).any()
        return replace(data, weights=weights if is_needed else None)

    def _with_every_class(self, data: TrainingSet) -> TrainingSet:
        if len(present_classes(data)) == len(data.classes) or not self.accepts_sample_weight():
            return data
        return with_placeholders(data) if expects_every_class(self.estimator, data.params) else data

    def _fit_whole(self, model: Any, data: TrainingSet) -> np.ndarray:
        """Returns the class of each of the model's columns."""
        with _fit_arguments(model, data, data.params) as (y, fit_params):
            model.fit(data.X, y, **fit_params)
        return output_classes(model, data.classes, present_classes(data))

    def _own_length(self, epoch_param: str) -> int:
        own = self.estimator.get_params().get(epoch_param)
        length: Any = self.unset_length if own is None else own
        if not is_count(length):
            raise ValueError(
                f"The estimator's {epoch_param} counts its epochs, so it must be a positive "
                f"integer; got {length!r}. Set it, or change epoch_param."
            )
        return int(length)


@contextmanager
def _fit_arguments(
    model: Any, data: TrainingSet, params: dict[str, Any]
) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
    """y, and the other arguments of a fit that takes place inside the block."""
    y = data.y  # the user's own labels, which class_weight refers to
    if gets_numbers(model):
        y = np.searchsorted(present_classes(data), data.labels)  # it takes only 0, 1, 2...
        params = with_numbered_validation(params, data.classes[present_classes(data)])
    elif y.dtype.kind == "U" and sklearn_family(model, "SelfTrainingClassifier"):
        y = y.astype(object)  # it takes text in no other form
    aliases = {alias: name for name, alias in own_requests(model).items() if isinstance(alias, str)}
    params = {aliases.get(name, name): value for name, value in params.items()}
    with (
        groups_delivered(model, data.X, y, params) as others,
        weights_delivered(model, others, data.weights) as fit_params,
        _shaping_targets(model) if data.is_numeric else nullcontext(),
    ):
        yield y, fit_params


def _shaping_targets(model: Any) -> AbstractContextManager[Any]:
    """A flat y against a net's column of outputs would teach it only the mean."""
    if not any(map(is_net, parts(model).values())):
        return nullcontext()
    from skepd._learners._torch._skorch_loop import shaping_targets

    return shaping_targets()


def _splits_rows(model: Any, n_rows: int) -> bool:
    """Whether fit validates on some of its rows, so that copies of a row would leak."""
    if sklearn_family(model, "GradientBoostingClassifier"):
        return model.n_iter_no_change is not None
    if sklearn_family(model, "HistGradientBoostingClassifier") and model.early_stopping == "auto":
        return n_rows > _AUTO_STOPPING_ROWS
    flags = ("early_stopping", "oob_score", "probability")
    return hasattr(model, "cv") or any(getattr(model, flag, None) is True for flag in flags)


def _one_row_per_target(data: TrainingSet, targets: np.ndarray) -> TrainingSet:
    rows, labels = np.nonzero(targets)
    weights = targets[rows, labels] * (1 if data.weights is None else data.weights[rows])
    return replace(replace(data, targets=None).take(rows), labels=labels, weights=weights)


def _balanced_weights(data: TrainingSet) -> np.ndarray:
    weights = np.ones(len(data)) if data.weights is None else data.weights
    totals = np.bincount(data.labels, weights)
    return weights * totals.sum() / (np.count_nonzero(totals) * totals[data.labels])
