"""Pipelines: the preprocessing is fitted once, on the real rows, and the last step is trained."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing

from skepd._data._rows import TrainingSet, as_indexable
from skepd._learners._base import Learner, Observer
from skepd._learners._clones import seeded_clone


class PipelineLearner(Learner):
    def __init__(self, pipeline: Any, last: Learner) -> None:
        self.estimator = pipeline
        self.last = last
        self.full_length = last.full_length
        self.engine = last.engine
        self.needs_one_process = last.needs_one_process
        # An imbalanced-learn sampler makes new rows, which have neither weights nor targets.
        self.resamples = any(_resamples(step) for _, step in pipeline.steps)
        self.takes_weights = last.takes_weights and not self.resamples
        self.takes_soft_targets = last.takes_soft_targets and not self.resamples

    def check(self, data: TrainingSet) -> None:
        super().check(data)
        last_params = self._params_by_step(data.params)[self.estimator.steps[-1][0]]
        self.last.check(replace(data, params=last_params))

    def train_member(self, train: TrainingSet, X_held: Any, seed: int, observer: Observer) -> None:
        pipeline = seeded_clone(self.estimator, seed)
        train = self._fit_preprocessing(pipeline, train)
        self.last.train_member(train, _preprocess(pipeline, X_held), seed, observer)

    def fit(self, data: TrainingSet, seed: int) -> tuple[Any, np.ndarray]:
        pipeline = seeded_clone(self.estimator, seed, keep_own_seeds=True)
        if self.resamples:
            data = replace(data.used_rows(), weights=None, targets=None)
        # The preprocessing sees the dropped rows too, or their categories would be unknown to it.
        model, columns = self.last.fit(self._fit_preprocessing(pipeline, data), seed)
        pipeline.steps[-1] = (pipeline.steps[-1][0], model)
        return pipeline, columns

    def predict(self, X: Any, columns: np.ndarray) -> np.ndarray:
        return self.last.predict(_preprocess(self.estimator, X), columns)

    def scores(self, method: str, X: Any, columns: np.ndarray, n_classes: int) -> np.ndarray:
        return self.last.scores(method, _preprocess(self.estimator, X), columns, n_classes)

    def check_fitted(self, X: Any, columns: np.ndarray, n_classes: int) -> None:
        self.last.check_fitted(_preprocess(self.estimator, X), columns, n_classes)

    def _fit_preprocessing(self, pipeline: Any, data: TrainingSet) -> TrainingSet:
        params = self._params_by_step(data.params)
        X, y, labels = data.X, data.classes[data.labels], data.labels
        for name, step in _preprocessing(pipeline):
            own = params.pop(name)
            if data.weights is not None and _requests_weights(step):
                own["sample_weight"] = data.weights
            if _resamples(step):
                X, y = step.fit_resample(X, y, **own)
                labels = np.searchsorted(data.classes, y)
                continue
            if hasattr(step, "fit_transform"):
                X = step.fit_transform(X, y, **own)
            else:
                X = step.fit(X, y, **own).transform(X)
            for later in params.values():
                for key in later.keys() & set(pipeline.transform_input or ()):
                    later[key] = _transform_input(step, later[key])
        return replace(data, X=as_indexable(X), labels=labels, params=params[pipeline.steps[-1][0]])

    def _params_by_step(self, params: dict[str, Any]) -> dict[str, dict[str, Any]]:
        by_step: dict[str, dict[str, Any]] = {name: {} for name, _ in self.estimator.steps}
        if params and get_config()["enable_metadata_routing"]:
            for name, methods in process_routing(self.estimator, "fit", **params).items():
                for method in ("fit", "fit_transform", "fit_resample"):
                    by_step[name] |= methods.get(method, {})
            return by_step
        for key, value in params.items():
            name, _, param = key.partition("__")
            if name not in by_step or not param:
                raise ValueError(
                    f"A Pipeline's fit parameters are named step__parameter; got {key!r}. "
                    f"The steps are: {', '.join(by_step)}."
                )
            by_step[name][param] = value
        return by_step


def _resamples(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def _requests_weights(step: Any) -> bool:
    if not get_config()["enable_metadata_routing"]:
        return False
    return bool(get_routing_for_object(step).consumes("fit", ["sample_weight"]))


def _transform_input(step: Any, value: Any) -> Any:
    """As Pipeline treats the metadata that its transform_input names."""
    return tuple(map(step.transform, value)) if isinstance(value, tuple) else step.transform(value)


def _preprocessing(pipeline: Any) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in pipeline.steps[:-1] if step not in (None, "passthrough")]


def _preprocess(pipeline: Any, X: Any) -> Any:
    for _, step in _preprocessing(pipeline):
        if not _resamples(step):
            X = step.transform(X)
    return X
