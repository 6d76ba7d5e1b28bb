"""How sample weights reach an estimator, with and without metadata routing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from skepd._learners._parts import parts, pipeline_steps, resamples, sklearn_family

_NAME = "sample_weight"


def is_routing_on() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def routing_of(estimator: Any) -> Any:
    """What the estimator requests or routes. One that cannot route requests nothing."""
    try:
        return get_routing_for_object(estimator)
    except NotImplementedError:
        return get_routing_for_object(None)


def own_requests(estimator: Any, method: str = "fit") -> dict[str, Any]:
    """True, False, an alias or None for each argument that this method itself uses."""
    return declared_requests(estimator, method) if is_routing_on() else {}


def declared_requests(estimator: Any, method: str) -> dict[str, Any]:
    if not isinstance(estimator, BaseEstimator) or not hasattr(estimator, f"set_{method}_request"):
        return {}
    # A meta-estimator's own method would describe what it passes on too.
    return getattr(BaseEstimator.get_metadata_routing(estimator), method).requests


def answer_open_requests(estimator: Any, classifiers_want_weights: bool) -> None:
    """Settle, in place, each request for weights that the user has left unset."""
    for part in parts(estimator).values():
        for method in ("fit", "score"):
            if own_requests(part, method).get(_NAME, False) is None:
                wants = classifiers_want_weights and _predicts_y(part, estimator)
                getattr(part, f"set_{method}_request")(sample_weight=wants)
        if getattr(part, "scoring", None) is not None and _is_router(part):
            part.scoring = _as_scorers(part.scoring, classifiers_want_weights)


def _predicts_y(part: Any, whole: Any) -> bool:
    return bool(is_regressor(part) if is_regressor(whole) else is_classifier(part))


def _as_scorers(scoring: Any, wants_weights: bool) -> Any:
    """A scorer's name cannot request anything."""
    if isinstance(scoring, list | tuple | set):
        return {name: _as_scorers(name, wants_weights) for name in scoring}
    if isinstance(scoring, dict):
        return {name: _as_scorers(each, wants_weights) for name, each in scoring.items()}
    if scoring in get_scorer_names():
        return get_scorer(scoring).set_score_request(sample_weight=wants_weights)
    return scoring


def declines_users_weights(estimator: Any) -> bool:
    """Whether its fit has asked for no weights, or for those of another name."""
    return own_requests(estimator).get(_NAME) not in (None, True)


def takes_our_weights(estimator: Any) -> bool:
    """Whether the weights of cleaned labels can be given to it without the user's asking."""
    if not has_fit_parameter(estimator, _NAME) or own_requests(estimator).get(_NAME) is False:
        return False
    if sklearn_family(estimator, "CalibratedClassifierCV") and estimator.estimator is not None:
        # Otherwise they would reach the calibration alone.
        inner = estimator.estimator
        return takes_our_weights(inner) and not declines_users_weights(inner)
    return True


def accepts_users_weights(estimator: Any) -> bool:
    if _name_without_routing(estimator):
        return True
    return _is_router(estimator) and any(
        has_fit_parameter(part, _NAME) and _predicts_y(part, estimator)
        for part in parts(estimator).values()
    )


@contextmanager
def weights_delivered(
    model: Any, fit_params: dict[str, Any], weights: np.ndarray | None
) -> Iterator[dict[str, Any]]:
    """The fit parameters with the weights among them. Fit the model inside the block."""
    name = None if weights is None else _name_without_routing(model)
    # If nothing else needs routing, it is turned off, since not every estimator can route.
    is_routed = _is_router(model) and bool(
        fit_params or (weights is not None and (name is None or _has_requests(model)))
    )
    if is_routed and (weights is not None or _NAME in fit_params):
        answer_open_requests(model, classifiers_want_weights=True)
        is_wanted = has_fit_parameter(model, _NAME) or routing_of(model).consumes("fit", [_NAME])
        name = _NAME if is_wanted else None
    if weights is not None and name is not None:
        # It may have been given weights of its own too, under an alias or a step's name.
        own = fit_params.get(name)
        weighted = fit_params | {name: weights * (1 if own is None else np.asarray(own))}
    else:
        weighted = fit_params
    with config_context(enable_metadata_routing=None if is_routed or fit_params else False):
        yield weighted


def _is_router(estimator: Any) -> bool:
    return is_routing_on() and isinstance(routing_of(estimator), MetadataRouter)


def _has_requests(model: Any) -> bool:
    inner = (own_requests(part).get(_NAME) for part in parts(model).values())
    return any(each is not None for each in inner) or routing_of(model).consumes("fit", [_NAME])


def _name_without_routing(estimator: Any) -> str | None:
    """The argument of fit that carries weights to the classifier, or to all of them."""
    if not hasattr(estimator, "fit"):
        return None
    if has_fit_parameter(estimator, _NAME):
        return _NAME
    if steps := pipeline_steps(estimator):
        prefix, last = steps[-1]
        name = _name_without_routing(last)
        return prefix + name if name and not resamples(estimator) else None
    if sklearn_family(estimator, "BaseSearchCV", "RFE") and not sklearn_family(estimator, "RFECV"):
        return _name_without_routing(estimator.estimator)
    if sklearn_family(estimator, "TransformedTargetRegressor"):
        return _NAME if estimator.regressor is None else _name_without_routing(estimator.regressor)
    if sklearn_family(
        estimator, "VotingClassifier", "VotingRegressor", "StackingClassifier", "StackingRegressor"
    ):
        inner = [*dict(estimator.estimators).values(), getattr(estimator, "final_estimator", None)]
        names = {_name_without_routing(each) for each in inner if hasattr(each, "fit")}
        return _NAME if names == {_NAME} else None
    return None
