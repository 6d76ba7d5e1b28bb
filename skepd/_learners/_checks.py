"""Which estimators can be wrapped."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags


def check_classifier(name: str, estimator: Any) -> None:
    if isinstance(estimator, type) or not all(hasattr(estimator, m) for m in ("fit", "get_params")):
        raise TypeError(
            f"{name} must be a scikit-learn or skorch classifier instance, such as "
            f"LogisticRegression() or skepd.models.make_net(module); got {estimator!r}."
        )
    tags = get_tags(estimator)
    if isinstance(estimator, FrozenEstimator):
        raise ValueError(f"{name} is frozen, but skepd has to train it. Pass the estimator itself.")
    if tags.estimator_type != "classifier" and (
        tags.estimator_type or not hasattr(estimator, "predict")
    ):
        raise ValueError(f"{name} must be a classifier; got {type(estimator).__name__}.")
    if tags.input_tags.pairwise:
        raise ValueError(
            f"{name} takes a precomputed kernel or distance matrix, which skepd does not "
            "support. Give it the features, and a kernel or metric by name."
        )
