"""The interface between the method and the estimators that it trains."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from skepd._data._rows import TrainingSet, take_rows
from skepd._ensemble._holdout import Member
from skepd._learners._seeding import numpy_seeded


class Observer(Protocol):
    """Receives a member's held-out probabilities as it trains."""

    # Ascending training lengths. Empty: fit the estimator whole, and record once.
    checkpoints: Sequence[int]
    # Whether every checkpoint is a candidate, or only the last one has to be recorded.
    compares_lengths: bool

    def record(self, epochs: int | None, proba: np.ndarray) -> bool:
        """Take probabilities of shape (held-out rows, classes); say whether to train on."""


class Learner(ABC):
    """Trains clones of one estimator, and never the estimator itself."""

    estimator: Any
    # The estimator's own training length; None if it has no parameter for that.
    full_length: int | None
    takes_weights: bool
    # Whether the loss itself takes soft targets, so that no row has to be repeated.
    takes_soft_targets = False
    engine = "scikit-learn"
    stack_size = 1
    # A GPU is driven by one process, which stacks members instead.
    needs_one_process = False

    def check(self, data: TrainingSet) -> None:
        """Refuse, before any training, what cannot work."""
        if data.weights is not None and not self.takes_weights:
            raise ValueError(
                f"sample_weight was given, but {type(self.estimator).__name__} cannot be trained "
                "with weights. Leave sample_weight out, or use an estimator that takes it "
                "(for a net: a stock cross-entropy criterion and DataLoader)."
            )

    def prepare(self, data: TrainingSet) -> TrainingSet:
        """Do once what all members would each do, and settle the engine and its stack size."""
        return data

    def train_members(
        self, data: TrainingSet, members: Sequence[Member], observers: Sequence[Observer]
    ) -> None:
        for member, observer in zip(members, observers, strict=True):
            train = data.take(member.training_rows(data.is_used))
            with numpy_seeded(member.seed):
                self.train_member(train, take_rows(data.X, member.held_out), member.seed, observer)

    @abstractmethod
    def train_member(self, train: TrainingSet, X_held: Any, seed: int, observer: Observer) -> None:
        """Train one member and show the observer its predictions for X_held."""

    @abstractmethod
    def fit(self, data: TrainingSet, seed: int) -> tuple[Any, np.ndarray]:
        """Fit the final model on the rows with weight. Return it, and its columns' classes."""

    @abstractmethod
    def predict(self, X: Any, columns: np.ndarray) -> np.ndarray:
        """The class indices that the (fitted) estimator predicts."""

    @abstractmethod
    def scores(self, method: str, X: Any, columns: np.ndarray, n_classes: int) -> np.ndarray:
        """The (fitted) estimator's predict_proba or decision_function, aligned to all classes."""

    def check_fitted(self, X: Any, columns: np.ndarray, n_classes: int) -> None:
        """Refuse a final model whose training diverged."""
        if hasattr(self.estimator, "predict_proba"):
            check_proba(self.scores("predict_proba", X, columns, n_classes))


def check_proba(proba: np.ndarray) -> None:
    if not np.isfinite(proba).all():
        raise ValueError(
            "The model predicted NaN or infinite probabilities. Look for NaN in X, unscaled "
            "features, or a learning rate that is too high."
        )
