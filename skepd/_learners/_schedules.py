"""How each family of scikit-learn style estimators is stopped at checkpoints.

A schedule trains one model and yields (length, held-out scores); it trains no further than it is
asked to. All but `refit` take every checkpoint from a single run.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from skepd._learners._base import Observer
from skepd._learners._clones import is_from, sklearn_family
from skepd._learners._interrupts import interruptible

# XGBoost's n_estimators=None stands for this many rounds.
_XGBOOST_ROUNDS = 100
# Each leg of a boosting run bins the data again, so the legs are few and double in length.
_FIRST_LEG = 32
_LIGHTGBM_ROUND_ALIASES = (
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round"),
    *("num_rounds", "nrounds", "num_boost_round", "max_iter"),
)


@dataclass
class Run:
    model: Any
    epoch_param: str
    X: Any
    y: np.ndarray
    fit_params: dict[str, Any]
    X_held: Any

    def fit(self, length: int, **params: Any) -> None:
        self.model.set_params(**{self.epoch_param: length})
        with interruptible():
            self.model.fit(self.X, self.y, **self.fit_params, **params)


Steps = Iterator[tuple[int, np.ndarray]]
Schedule = Callable[[Run, Observer], Steps]


def find_schedule(estimator: Any) -> tuple[str | None, Schedule]:
    """The parameter that counts the estimator's epochs, if we know it, and how to follow them."""
    known: list[tuple[str, str, Schedule]] = [
        ("MLPClassifier", "max_iter", by_epoch),
        ("SGDClassifier", "max_iter", by_epoch),
        ("Perceptron", "max_iter", by_epoch),
        ("HistGradientBoostingClassifier", "max_iter", by_stage),
        ("GradientBoostingClassifier", "n_estimators", by_stage),
        ("AdaBoostClassifier", "n_estimators", by_stage),
    ]
    for name, epoch_param, schedule in known:
        if family := sklearn_family(estimator, name):
            # partial_fit would bypass a subclass's own fit, and L-BFGS has none.
            steps = hasattr(estimator, "partial_fit") and type(estimator).fit is family.fit
            return epoch_param, refit if schedule is by_epoch and not steps else schedule
    params = estimator.get_params()
    if is_from(estimator, "xgboost"):
        if any(kind.__name__ == "XGBRFClassifier" for kind in type(estimator).__mro__):
            return None, refit
        # Dart rescales earlier trees and gblinear has none, so a prefix is not a shorter run.
        additive = params["booster"] in (None, "gbtree")
        return "n_estimators", by_xgboost_round if additive else refit
    if is_from(estimator, "lightgbm") and params["boosting_type"] != "rf":
        # An alias overrides n_estimators.
        name = next((name for name in _LIGHTGBM_ROUND_ALIASES if name in params), "n_estimators")
        return name, refit if params["boosting_type"] == "dart" else by_lightgbm_round
    return None, refit


def own_length(estimator: Any, epoch_param: str) -> int:
    length = estimator.get_params()[epoch_param]
    if length is None and is_from(estimator, "xgboost"):
        return _XGBOOST_ROUNDS
    if isinstance(length, bool) or not isinstance(length, int | np.integer) or length < 1:
        raise ValueError(
            f"The estimator's {epoch_param} counts its epochs, so it must be a positive integer; "
            f"got {length!r}. Set it, or change epoch_param."
        )
    return int(length)


def held_out_scores(model: Any, X: Any) -> np.ndarray:
    """Probabilities in the order of model.classes_, or the nearest thing that the model has."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    one_per_class = getattr(model, "decision_function_shape", "ovr") == "ovr"
    if hasattr(model, "decision_function") and one_per_class:
        margins = model.decision_function(X)
        if margins.ndim == 1:
            margins = np.column_stack([-margins, margins]) / 2
        return softmax(margins, axis=1)
    return (np.asarray(model.predict(X))[:, None] == model.classes_).astype(float)


def refit(run: Run, observer: Observer) -> Steps:
    for length in observer.checkpoints[0 if observer.compares_lengths else -1 :]:
        run.model = clone(run.model)
        run.fit(length)
        yield length, held_out_scores(run.model, run.X_held)


def by_epoch(run: Run, observer: Observer) -> Steps:
    model, own_end = run.model, observer.checkpoints[-1]
    is_sgd = not sklearn_family(model, "MLPClassifier")
    if observer.compares_lengths and is_sgd and model.tol is not None:
        # SGD ends by tol long before max_iter, and only fit can tell when.
        own_end = clone(model).fit(run.X, run.y, **run.fit_params).n_iter_
    # An integer seed would repeat the same shuffle in every epoch.
    model.set_params(early_stopping=False, random_state=np.random.RandomState(model.random_state))
    classes = np.unique(run.y)
    for epoch in range(1, observer.checkpoints[-1] + 1):
        with interruptible():
            known = classes if epoch == 1 else None
            model.partial_fit(run.X, run.y, classes=known, **run.fit_params)
        if epoch in observer.checkpoints:
            yield epoch, held_out_scores(model, run.X_held)
            if epoch >= own_end:
                return


def by_stage(run: Run, observer: Observer) -> Steps:
    model = run.model
    settings = {"early_stopping": False, "warm_start": True}
    if sklearn_family(model, "GradientBoostingClassifier"):
        settings["n_iter_no_change"] = None  # type: ignore[assignment]
    model.set_params(**{name: value for name, value in settings.items() if hasattr(model, name)})
    for leg in _legs(observer) if hasattr(model, "warm_start") else [observer.checkpoints]:
        run.fit(leg[-1])
        for stage, proba in enumerate(model.staged_predict_proba(run.X_held), start=1):
            if stage in leg:
                yield stage, proba
        # AdaBoost ends by itself once it fits perfectly.
        yield from ((length, proba) for length in leg if length > stage)


def by_xgboost_round(run: Run, observer: Observer) -> Steps:
    model = run.model
    done = 0
    for leg in _legs(observer):
        run.fit(leg[-1] - done, **({"xgb_model": model.get_booster()} if done else {}))
        done = leg[-1]
        for length in leg:
            yield length, model.predict_proba(run.X_held, iteration_range=(0, length))


def by_lightgbm_round(run: Run, observer: Observer) -> Steps:
    model = run.model
    done = 0
    for leg in _legs(observer):
        run.fit(leg[-1] - done, **({"init_model": model.booster_} if done else {}))
        done = leg[-1]
        for length in leg:
            yield length, model.predict_proba(run.X_held, num_iteration=length)


def _legs(observer: Observer) -> Iterator[Sequence[int]]:
    """The checkpoints in runs, between which training can stop."""
    remaining = list(observer.checkpoints)
    end = _FIRST_LEG if observer.compares_lengths else remaining[-1]
    while remaining:
        leg = [length for length in remaining if length <= end]
        remaining = remaining[len(leg) :]
        end *= 2
        if leg:
            yield leg
