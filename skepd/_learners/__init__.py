"""All that differs between kinds of estimator, behind the Learner interface."""

from functools import partial
from typing import Any

from sklearn.base import is_regressor

from skepd._learners._balance import with_balance_off
from skepd._learners._base import Learner, Member, Observer, TargetForm
from skepd._learners._catboost import CatBoostLearner
from skepd._learners._lightgbm import LightGBMLearner
from skepd._learners._parts import is_from, is_net, last_step, pipeline_steps
from skepd._learners._pipeline import PipelineLearner
from skepd._learners._sklearn import SklearnLearner
from skepd._learners._xgboost import XGBoostLearner

__all__ = [
    "Learner",
    "Member",
    "Observer",
    "TargetForm",
    "is_net",
    "make_learner",
    "without_balancing",
]

# A library whose estimators need more than scikit-learn's interface has a file, and an entry here.
_LIBRARIES = (XGBoostLearner, LightGBMLearner, CatBoostLearner)


def make_learner(estimator: Any, epoch_param: str | None = "auto", engine: str = "auto") -> Learner:
    if epoch_param not in ("auto", None) and epoch_param not in estimator.get_params():
        last = last_step(estimator)
        # CatBoost lists only the parameters that were set.
        is_unlisted = is_from(last, "catboost") and epoch_param.endswith("iterations")
        if epoch_param not in last.get_params() and not is_unlisted:
            raise ValueError(
                f"epoch_param={epoch_param!r} is not a parameter of {type(estimator).__name__}. "
                f"Choose from: {', '.join(estimator.get_params())}."
            )
    if steps := pipeline_steps(estimator):
        prefix, _ = steps[-1]
        last_param = epoch_param and epoch_param.removeprefix(prefix)
        return PipelineLearner(
            estimator, partial(make_learner, epoch_param=last_param, engine=engine)
        )
    if is_net(estimator) and is_regressor(estimator):
        from skepd._learners._torch._regressor import SkorchRegressorLearner

        return SkorchRegressorLearner(estimator, epoch_param, "skorch")
    if is_net(estimator):
        from skepd._learners._torch._skorch import SkorchLearner

        return SkorchLearner(estimator, epoch_param, engine)
    own = (kind for kind in _LIBRARIES if is_from(estimator, kind.package))
    return next(own, SklearnLearner)(estimator, epoch_param)


def without_balancing(estimator: Any) -> Any:
    """The estimator without its class weights and resampling; itself, if it has none."""
    values = {k: v for kind in (SklearnLearner, *_LIBRARIES) for k, v in kind.balance_off.items()}
    unweighted = with_balance_off(estimator, values)
    if unweighted is not estimator:
        make_learner(estimator, None).pass_on_start(unweighted)
    return unweighted
