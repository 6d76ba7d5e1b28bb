"""How groups reach the splitters inside an estimator, with and without metadata routing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from skepd._learners._clones import temporary_params
from skepd._learners._parts import pipeline_steps, resamples, sklearn_family
from skepd._learners._weights import declared_requests, is_routing_on, routing_of

_NAME = "groups"


def with_groups(estimator: Any, fit_params: dict[str, Any], groups: Any) -> dict[str, Any]:
    """The fit parameters, joined by the groups under each name that the estimator needs."""
    if groups is None or not hasattr(estimator, "get_params"):
        return fit_params
    return dict.fromkeys(_names(estimator), np.asarray(groups)) | fit_params


@contextmanager
def groups_delivered(
    model: Any, X: Any, y: np.ndarray, fit_params: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    """A model whose fit may not hand groups to its splitter gets the splits instead."""
    if _NAME not in fit_params or not _splits_by_group(model) or _hands_groups_on(model):
        yield fit_params
        return
    with temporary_params(model, {"cv": list(model.cv.split(X, y, fit_params[_NAME]))}):
        is_needed = takes_groups(model) if is_routing_on() else _NAME in _inner_names(model)
        yield {name: value for name, value in fit_params.items() if name != _NAME or is_needed}


@contextmanager
def groups_delivered_to_steps(
    pipeline: Any, X: Any, y: np.ndarray, fit_params: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    """Routing does not reach every transformer's splitter, so those get the splits too."""
    if _NAME not in fit_params or not is_routing_on() or resamples(pipeline):
        yield fit_params
        return
    splits = {
        f"{prefix}cv": list(step.cv.split(X, y, fit_params[_NAME]))
        for prefix, step in pipeline_steps(pipeline)[:-1]
        # A TargetEncoder fails without the groups, even if it has the splits.
        if _splits_by_group(step) and not sklearn_family(step, "TargetEncoder")
    }
    with temporary_params(pipeline, splits):
        yield {k: value for k, value in fit_params.items() if k != _NAME or takes_groups(pipeline)}


def _hands_groups_on(model: Any) -> bool:
    """Whether its fit does so without routing. With it, a calibration may still drop them."""
    return has_fit_parameter(model, _NAME) or bool(sklearn_family(model, "BaseSearchCV", "RFECV"))


def needs_unrouted_groups(estimator: Any) -> bool:
    """Whether it splits by group, though metadata routing would not give it any."""
    return _splits_by_group(estimator) and not takes_groups(estimator)


def _names(estimator: Any) -> list[str]:
    if steps := pipeline_steps(estimator):
        names = [prefix + name for prefix, step in steps for name in _names(step)]
        return [_NAME] if names and is_routing_on() else names
    if is_routing_on():
        return [_NAME] if takes_groups(estimator) or _splits_by_group(estimator) else []
    # An argument of this name may mean something else, such as groups of features.
    asks = declared_requests(estimator, "fit").get(_NAME) is True
    return [_NAME] * (asks or _splits_by_group(estimator)) + _inner_names(estimator)


def _inner_names(estimator: Any) -> list[str]:
    """Those that its fit passes on. A search keeps ``groups`` itself for its own splitter."""
    if sklearn_family(estimator, "BaseSearchCV"):
        return [name for name in _names(estimator.estimator) if name != _NAME]
    if sklearn_family(estimator, "CalibratedClassifierCV"):
        return _names(estimator.estimator)
    if sklearn_family(estimator, "TransformedTargetRegressor"):
        return _names(estimator.regressor)
    return []


def _splits_by_group(estimator: Any) -> bool:
    cv = getattr(estimator, "cv", None)
    if not hasattr(cv, "get_n_splits"):
        return False
    # A user's own splitter has no way to ask while routing is off.
    may_need = not type(cv).__module__.startswith("sklearn.") and takes_groups(estimator)
    return may_need or bool(routing_of(cv).consumes("split", [_NAME]))


def takes_groups(estimator: Any) -> bool:
    if is_routing_on():
        return bool(routing_of(estimator).consumes("fit", [_NAME]))
    return _hands_groups_on(estimator)
