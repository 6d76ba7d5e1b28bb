"""Which of fit's other arguments go to the members, and which to the final model."""

from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import has_fit_parameter

from skepd._settings import Settings


def route_params(
    settings: Settings, params: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fit parameters of the members, and those of the final model."""
    if params and get_config()["enable_metadata_routing"]:
        routed = process_routing(settings, "fit", **params)
        final = "base_estimator" if settings.final_estimator is None else "final_estimator"
        return dict(routed["base_estimator"]["fit"]), dict(routed[final]["fit"])
    return params, params if settings.final_estimator is None else {}


def metadata_router(settings: Settings) -> MetadataRouter:
    router = MetadataRouter(owner=type(settings).__name__).add_self_request(settings)
    children = {"base_estimator": settings._base(), "final_estimator": settings.final_estimator}
    for name, child in children.items():
        if child is not None:
            mapping = MethodMapping().add(caller="fit", callee="fit")
            router.add(method_mapping=mapping, **{name: _with_weights_unrouted(child)})
    return router


def _with_weights_unrouted(estimator: Any) -> Any:
    """A clone that need not request sample_weight, since we hand it the weights ourselves."""
    if not get_config()["enable_metadata_routing"]:
        return estimator
    estimator = clone(estimator)
    for part in (estimator, *estimator.get_params().values()):
        if isinstance(part, BaseEstimator) and has_fit_parameter(part, "sample_weight"):
            part.set_fit_request(sample_weight=False)
    return estimator
