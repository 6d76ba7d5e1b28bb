"""One seeded fit of a copy of the user's estimator, as it runs in a worker."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin

from skepd._classifier import EPDClassifier
from skepd._compat import interruptible
from skepd._data._checks import check_training_set, own_labels
from skepd._data._evidence import TrainingSet
from skepd._data._labels import encode_with_gaps
from skepd._data._rows import take_rows
from skepd._learners import is_net
from skepd._learners._checks import check_classifier
from skepd._learners._clones import seeded_clone
from skepd._learners._parts import parts
from skepd._learners._seeding import numpy_seeded
from skepd._warnings import warn
from skepd.diagnostics._subjects import epds_in, needs_routing, with_subjects
from skepd.exceptions import LeakageWarning


def check_problem(
    estimator: Any, X: Any, y: Any, groups: Any, params: dict[str, Any] | None, cv: Any
) -> TrainingSet:
    """The checked rows, with the parameters that each fit gets."""
    check_classifier("estimator", estimator)
    for net in _own_nets(estimator):
        if net.initialized_ and net.module is net.module_ and len(net.history):
            warn(
                "This net is already trained and holds a module instance, so every copy starts "
                "from its weights. If it has seen these rows, the scores are too high. Pass the "
                "module's class, or a new net, instead.",
                LeakageWarning,
            )
    params = with_subjects(estimator, dict(params or {}), groups, cv)
    y = own_labels(X) if y is None else y
    check_no_marker(estimator, "y", y)
    return check_training_set(X, y, params)


def check_no_marker(estimator: Any, name: str, labels: Any) -> None:
    marker = next((epd.unlabeled for epd in epds_in(estimator)), None)
    if marker is None or labels is None:
        return
    if n_rows := np.sum(encode_with_gaps(labels, None, marker)[0] < 0):
        raise ValueError(
            f"{n_rows} rows of {name} are {marker!r}, which means no label, so they would be "
            "scored as errors. Leave those rows out."
        )


@contextmanager
def fitted_copy(
    estimator: Any, train: TrainingSet, seed: int, *, keep_own_seeds: bool
) -> Iterator[Any]:
    """Predict inside the block too: a net's DataLoader draws from torch's global generator."""
    model = seeded_clone(estimator, seed, keep_own_seeds=keep_own_seeds)
    nets = _own_nets(model)
    with ExitStack() as stack:
        if needs_routing(model, train.params):
            stack.enter_context(config_context(enable_metadata_routing=True))
        for net in nets:
            from skepd._learners._torch._seeding import seeded_globally

            stack.enter_context(seeded_globally(seed, net.device))
        try:
            with interruptible(), numpy_seeded(seed):
                model.fit(train.X, train.classes[train.labels], **train.params)
        except Exception as error:
            error.add_note(f"This happened in a fit on a subset of {len(train)} rows.")
            if nets:
                error.add_note(
                    "A skorch net outside an EPDClassifier usually needs X as a float32 array, and "
                    "y as int64 labels from 0, which sklearn.preprocessing.LabelEncoder gives."
                )
            raise
        is_wider = nets and _has_spare_columns(model, train)
        yield _ColumnsByLabel(model, train.classes) if is_wider else model


def _has_spare_columns(model: Any, train: TrainingSet) -> bool:
    """A net has a column for every label from 0, even for those that y skips."""
    classes = train.classes
    if classes.dtype.kind not in "iu" or classes[0] < 0 or classes[-1] < len(classes):
        return False
    rows = take_rows(train.X, np.arange(2))
    return hasattr(model, "predict_proba") and model.predict_proba(rows).shape[1] > classes[-1]


class _ColumnsByLabel(ClassifierMixin, BaseEstimator):
    """The model with one column for each class, as scorers expect."""

    def __init__(self, model: Any, classes_: np.ndarray) -> None:
        self.model = model
        self.classes_ = classes_

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model.predict_proba(X)[:, self.classes_]


def _own_nets(estimator: Any) -> list[Any]:
    """The nets in the estimator, except those that an EPDClassifier seeds itself."""
    inside = parts(estimator)
    seeded = tuple(name for name, part in inside.items() if isinstance(part, EPDClassifier))
    return [part for name, part in inside.items() if is_net(part) and not name.startswith(seeded)]


def check_classes_left(data: TrainingSet, train_labels: np.ndarray, needed: int = 2) -> None:
    counts = np.bincount(train_labels, minlength=len(data.classes))
    if np.count_nonzero(counts) < needed:
        raise ValueError(
            f"The classes {data.classes[counts == 0].tolist()} belong to so few subjects or rows "
            "that a fold has none to train on. Add subjects, or leave those classes out."
        )


def check_score(score: Any, where: str) -> float:
    if np.ndim(score) or isinstance(score, dict):
        raise ValueError(f"scoring must return one number; got {score!r}.")
    if not np.isfinite(score):
        raise ValueError(
            f"The score is {score} {where}. A class may be missing from those rows: use more "
            "data, fewer folds, or a scorer that does without it, such as 'accuracy'."
        )
    return float(score)
