"""Members and final fits for estimators with scikit-learn's interface."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn import config_context
from sklearn.utils.validation import has_fit_parameter

from skepd._data._evidence import TrainingSet
from skepd._data._parameters import is_count
from skepd._data._rows import count_rows
from skepd._learners._base import Learner, Observer, Outputs, TargetForm, spread_columns
from skepd._learners._boosters import last_sound_round, without_validation
from skepd._learners._clones import (
    is_from,
    seeded_clone,
    sklearn_family,
    temporary_params,
    thread_limits,
)
from skepd._learners._schedules import (
    Run,
    Schedule,
    by_epoch,
    held_out_scores,
    refit,
    sklearn_schedule,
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
        is_booster = is_from(model, "sklearn") and hasattr(model, "staged_predict_proba")
        return without_validation(fit_params) if is_booster else fit_params

    def own_labels(self, data: TrainingSet, columns: np.ndarray) -> np.ndarray:
        """y for the estimator: the user's own labels, which class_weight refers to."""
        return data.classes[data.labels]

    def own_fit_params(self, fit_params: dict[str, Any], classes: np.ndarray) -> dict[str, Any]:
        """The parameters of a whole fit on these classes."""
        return fit_params

    def __init__(self, estimator: Any, epoch_param: str | None) -> None:
        self.estimator = estimator
        # Predicting reads no parameters, which a pickle from another scikit-learn may lack.
        known_param, schedule = self.find_schedule() if epoch_param else (None, refit)
        self.epoch_param = known_param if epoch_param == "auto" else epoch_param
        self.schedule = schedule if self.epoch_param == known_param else refit
        self.full_length = self._own_length(self.epoch_param) if self.epoch_param else None
        self.takes_weights = has_fit_parameter(estimator, "sample_weight")

    def target_form(self, n_rows: int) -> TargetForm:
        if not self.takes_weights:
            return "rows"
        # One that balances the classes by counting rows would count the copies.
        counts_rows = hasattr(self.estimator, "sampling_strategy") or any(
            getattr(self.estimator, name, None) is True for name in self.balance_off
        )
        return "weights" if counts_rows or _splits_rows(self.estimator, n_rows) else "copies"

    def train_member(self, train: TrainingSet, X_held: Any, seed: int, observer: Observer) -> str:
        n_classes = len(train.classes)
        columns = np.flatnonzero(np.bincount(train.labels))
        if len(columns) == 1:
            # Most estimators refuse a single class, and could only predict it anyway.
            proba = spread_columns(np.ones((count_rows(X_held), 1)), columns, n_classes)
            for length in observer.checkpoints or [None]:  # type: ignore[list-item]
                observer.record(length, proba)
            return ENGINE
        model = seeded_clone(self.estimator, seed)
        model.set_params(**thread_limits(model, self.unset_n_jobs))
        model.set_params(**_present_class_weights(model, train, columns))
        if self.schedule is by_epoch and getattr(model, "class_weight", None) == "balanced":
            model.set_params(class_weight=None)  # partial_fit refuses "balanced"
            train = replace(train, weights=_balanced_weights(train))
        if self.epoch_param is None:
            self._fit_whole(model, train, columns)
            proba = held_out_scores(model, X_held)
            observer.record(None, spread_columns(proba, columns, n_classes))
            return ENGINE
        y = self.own_labels(train, columns)
        fit_params = self.disable_early_stopping(model, _fit_params(train))
        run = Run(model, self.epoch_param, train.X, y, fit_params, X_held)
        with _routing_only_for(train.params):
            for length, proba in self.schedule(run, observer):
                if not observer.record(length, spread_columns(proba, columns, n_classes)):
                    break
        return ENGINE

    def fit(self, data: TrainingSet, seed: int) -> tuple[Any, np.ndarray]:
        data = data.used_rows()
        model = seeded_clone(self.estimator, seed, keep_own_seeds=True)
        overrides: dict[str, Any] = thread_limits(model, self.unset_n_jobs)
        if not self.takes_weights:
            data = replace(data, weights=None)
        elif data.targets is not None and not _splits_rows(model, len(data)):
            data = _one_row_per_target(data, data.targets)
            if getattr(model, "early_stopping", None) == "auto":
                overrides["early_stopping"] = False
            if getattr(model, "class_weight", None) in ("balanced", "balanced_subsample"):
                overrides["class_weight"] = None  # the estimator would count the copies
                data = replace(data, weights=_balanced_weights(data))
        columns = np.flatnonzero(np.bincount(data.labels))
        with temporary_params(model, overrides | _present_class_weights(model, data, columns)):
            self._fit_whole(model, data, columns)
            if length := last_sound_round(model, data, columns):
                warn(
                    f"The final boosting model diverged, so it was cut back to {length} rounds. "
                    "An l2_regularization above 0 prevents that.",
                    EstimatorWarning,
                )
                model.set_params(max_iter=length, warm_start=False)
                self._fit_whole(model, data, columns)
        return model, columns

    def read_labels(self, outputs: Outputs, columns: np.ndarray) -> np.ndarray:
        predictions = np.ravel(outputs("predict"))
        return columns[np.searchsorted(self.estimator.classes_, predictions)]

    def read_scores(
        self, method: str, scores: np.ndarray, columns: np.ndarray, n_classes: int
    ) -> np.ndarray:
        if method == "predict_proba" or len(columns) == n_classes:
            return spread_columns(scores, columns, n_classes)
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
        return spread_columns(scores, columns, n_classes, fill=np.finfo(np.float32).min)

    def _fit_whole(self, model: Any, data: TrainingSet, columns: np.ndarray) -> None:
        fit_params = self.own_fit_params(_fit_params(data), data.classes[columns])
        with _routing_only_for(data.params):
            model.fit(data.X, self.own_labels(data, columns), **fit_params)

    def _own_length(self, epoch_param: str) -> int:
        own = self.estimator.get_params()[epoch_param]
        length: Any = self.unset_length if own is None else own
        if not is_count(length):
            raise ValueError(
                f"The estimator's {epoch_param} counts its epochs, so it must be a positive "
                f"integer; got {length!r}. Set it, or change epoch_param."
            )
        return int(length)


def _fit_params(data: TrainingSet) -> dict[str, Any]:
    if data.weights is None:
        return data.params
    # A Pipeline's last step may have been given weights of its own, as step__sample_weight.
    own = data.params.get("sample_weight")
    return data.params | {"sample_weight": data.weights * (1 if own is None else np.asarray(own))}


def _routing_only_for(params: dict[str, Any]) -> Any:
    """With routing on, a meta-estimator would refuse our weights, which nobody has requested."""
    return config_context(enable_metadata_routing=None if params else False)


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


def _present_class_weights(model: Any, data: TrainingSet, columns: np.ndarray) -> dict[str, Any]:
    """class_weight without the classes that these rows lack, which estimators refuse."""
    weights = getattr(model, "class_weight", None)
    absent = set(np.delete(data.classes, columns).tolist())
    if not absent or not isinstance(weights, dict):
        return {}
    return {"class_weight": {name: value for name, value in weights.items() if name not in absent}}
