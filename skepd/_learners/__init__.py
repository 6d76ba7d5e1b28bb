"""All that differs between kinds of estimator, behind the Learner interface."""

import sys
from typing import Any

from sklearn.pipeline import Pipeline

from skepd._learners._base import Learner, Observer
from skepd._learners._pipeline import PipelineLearner
from skepd._learners._sklearn import SklearnLearner

__all__ = ["Learner", "Observer", "make_learner"]


def make_learner(estimator: Any, epoch_param: str | None = "auto", engine: str = "auto") -> Learner:
    if epoch_param not in ("auto", None) and epoch_param not in estimator.get_params():
        last_step = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        if epoch_param not in last_step.get_params():
            raise ValueError(
                f"epoch_param={epoch_param!r} is not a parameter of {type(estimator).__name__}. "
                f"Choose from: {', '.join(estimator.get_params())}."
            )
    if isinstance(estimator, Pipeline):
        name, last_step = estimator.steps[-1]
        last_param = epoch_param and epoch_param.removeprefix(f"{name}__")
        return PipelineLearner(estimator, make_learner(last_step, last_param, engine))
    # A net can only exist if its owner has imported skorch already.
    skorch = sys.modules.get("skorch")
    if skorch is not None and isinstance(estimator, skorch.NeuralNet):
        from skepd._learners._torch._skorch import SkorchLearner

        return SkorchLearner(estimator, epoch_param, engine)
    return SklearnLearner(estimator, epoch_param)
