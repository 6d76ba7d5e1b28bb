"""The settings that the estimators share with audit_labels, and their checks."""

import os
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, check_memory, validate_data

from skepd._compat import StoredEstimator
from skepd._data._parameters import (
    as_number,
    check_choice,
    is_count,
    is_one_of,
    require,
)
from skepd._data._rows import as_indexable, has_columns
from skepd._ensemble._holdout import members_per_partition
from skepd._ensemble._size import ensemble_sizes
from skepd._learners import Learner
from skepd._learners._catboost_copies import clonable
from skepd._learners._checks import check_estimator
from skepd._training._targets import RULES
from skepd._warnings import warn
from skepd.exceptions import CacheWarning


class SharedSettings(StoredEstimator):
    """What the members and the final fit need, for classes and for numbers."""

    base_estimator: Any
    n_members: int | str
    eval_fraction: float
    member_epochs: int | str
    epoch_param: str | None
    final_estimator: Any
    memory: Any
    n_jobs: int | None
    random_state: Any
    verbose: int
    unlabeled: Any

    def __sklearn_clone__(self) -> Any:
        return super(SharedSettings, clonable(self)).__sklearn_clone__()

    def _base(self) -> Any:
        raise NotImplementedError

    def _final(self) -> Any:
        return self._base() if self.final_estimator is None else self.final_estimator

    def _remember_columns(self, X: Any, estimator: Any) -> None:
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self, name):
                delattr(self, name)
        if has_columns(X):
            validate_data(self, X, skip_check_array=True)
        elif isinstance(X, list) and hasattr(estimator, "n_features_in_"):
            self.n_features_in_ = estimator.n_features_in_

    def _with_known_columns(self, X: Any) -> Any:
        check_is_fitted(self)
        X = as_indexable(X)
        if has_columns(X):
            validate_data(self, X, reset=False, skip_check_array=True)
        return X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = [get_tags(estimator).input_tags for estimator in (self._base(), self._final())]
        # The default's scaler centres X, whatever a Pipeline's tags say.
        tags.input_tags.sparse = self.base_estimator is not None and all(i.sparse for i in inputs)
        tags.input_tags.allow_nan = all(each.allow_nan for each in inputs)
        tags.input_tags.positive_only = any(each.positive_only for each in inputs)
        return tags


class Settings(SharedSettings):
    """The parameters, which EPDClassifier documents."""

    def __init__(
        self,
        base_estimator: Any = None,
        n_members: int | str = "auto",
        eval_fraction: float = 1 / 3,
        member_epochs: int | str = "auto",
        *,
        targets: str = "auto",
        thresholds: tuple[float, float] = (0.5, 0.9),
        epoch_param: str | None = "auto",
        final_estimator: Any = None,
        engine: str = "auto",
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        unlabeled: Any = None,
        noise_model: Any = "any",
    ) -> None:
        self.base_estimator = base_estimator
        self.n_members = n_members
        self.eval_fraction = eval_fraction
        self.member_epochs = member_epochs
        self.targets = targets
        self.thresholds = thresholds
        self.epoch_param = epoch_param
        self.final_estimator = final_estimator
        self.engine = engine
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.unlabeled = unlabeled
        self.noise_model = noise_model

    def _base(self) -> Any:
        if self.base_estimator is None:
            from sklearn.neural_network import MLPClassifier  # slow to import

            return make_pipeline(StandardScaler(), MLPClassifier())
        return self.base_estimator

    def _sizes(self) -> tuple[int, int]:
        return ensemble_sizes(self.n_members, self.eval_fraction, self.member_epochs, self.targets)


class RegressionSettings(SharedSettings):
    """The parameters, which EPDRegressor documents."""

    def __init__(
        self,
        base_estimator: Any = None,
        n_members: int | str = "auto",
        eval_fraction: float = 1 / 3,
        member_epochs: int | str = "auto",
        *,
        epoch_param: str | None = "auto",
        final_estimator: Any = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        unlabeled: Any = None,
    ) -> None:
        self.base_estimator = base_estimator
        self.n_members = n_members
        self.eval_fraction = eval_fraction
        self.member_epochs = member_epochs
        self.epoch_param = epoch_param
        self.final_estimator = final_estimator
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.unlabeled = unlabeled

    def _base(self) -> Any:
        if self.base_estimator is None:
            from sklearn.ensemble import HistGradientBoostingRegressor  # slow to import

            return HistGradientBoostingRegressor()
        return self.base_estimator


def check_settings(settings: Settings) -> None:
    check_choice("targets", settings.targets, RULES)
    check_choice("engine", settings.engine, ("auto", "skorch"))
    limits = np.asarray(settings.thresholds)
    is_pair = limits.shape == (2,) and limits.dtype.kind in "fiu"
    is_ordered = is_pair and 0 <= limits[0] <= limits[1] <= 1
    require(
        "thresholds", settings.thresholds, is_ordered, "a pair (T0, T2) with 0 <= T0 <= T2 <= 1"
    )
    _check_shared(settings, "classifier")


def check_regression_settings(settings: RegressionSettings) -> None:
    epochs = settings.member_epochs
    is_length = is_count(epochs) or is_one_of(epochs, ("auto",))
    require("member_epochs", epochs, is_length, "'auto' or a positive integer")
    _check_shared(settings, "regressor")


def _check_shared(settings: SharedSettings, kind: str) -> None:
    _check_ensemble_size(settings.n_members, settings.eval_fraction, settings.member_epochs)
    name, n_jobs, verbose = settings.epoch_param, settings.n_jobs, settings.verbose
    require("epoch_param", name, isinstance(name, str | None), "'auto', None or a parameter's name")
    is_valid = n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)
    require("n_jobs", n_jobs, is_valid, "None or an integer other than 0")
    require("verbose", verbose, isinstance(verbose, Integral), "an integer")
    check_marker(settings.unlabeled)
    check_estimator("base_estimator", settings._base(), kind)
    check_estimator("final_estimator", settings._final(), kind)


def check_marker(marker: Any) -> None:
    is_valid = pd.api.types.is_scalar(marker) and not isinstance(marker, bool | np.bool_)
    require("unlabeled", marker, is_valid, "the value that means no label, such as -1 or np.nan")


def _check_ensemble_size(n_members: Any, eval_fraction: float, member_epochs: Any) -> None:
    is_auto = is_one_of(n_members, ("auto",))
    require("n_members", n_members, is_auto or is_count(n_members), "'auto' or a positive integer")
    is_fraction = 0 < as_number(eval_fraction) < 1
    require("eval_fraction", eval_fraction, is_fraction, "a number above 0 and below 1")
    is_length = is_count(member_epochs) or is_one_of(member_epochs, ("auto", "entropy"))
    require("member_epochs", member_epochs, is_length, "'auto', 'entropy' or a positive integer")
    if is_auto:
        return
    needed = members_per_partition(float(eval_fraction))
    if n_members < needed:
        raise ValueError(
            f"With eval_fraction={eval_fraction:.3g}, every row gets a vote only from {needed} "
            f"members on; got n_members={n_members}. Set n_members to at least {needed}."
        )
    if member_epochs == "entropy" and n_members < 2 * needed:
        raise ValueError(
            "member_epochs='entropy' needs at least two votes on each row, so set n_members to "
            f"at least {2 * needed}; got {n_members}."
        )


def check_length_applies(member_epochs: Any, learner: Learner) -> None:
    if learner.full_length is None and member_epochs != "auto":
        raise ValueError(
            f"member_epochs={member_epochs!r} cannot be applied: no parameter of "
            f"{type(learner.estimator).__name__} is known to set its training length. Name one "
            "with epoch_param, or leave member_epochs at 'auto' to fit each member whole."
        )


def check_cache(memory: Any, random_state: Any) -> Any:
    if memory is None:
        return None
    memory = check_memory(os.fspath(memory) if isinstance(memory, os.PathLike) else memory)
    if getattr(memory, "location", True) is None:
        return None
    if random_state is None:
        warn(
            "With random_state=None each fit draws new members, so memory will never be reused. "
            "Set random_state to an integer.",
            CacheWarning,
        )
    return memory
