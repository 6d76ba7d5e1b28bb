"""Old pickles, and each lean on behaviour that another library does not promise."""

import inspect
from typing import Any

from sklearn.base import BaseEstimator


class StoredEstimator(BaseEstimator):
    """An estimator whose old pickles get the default of each parameter that was added since."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        parameters = inspect.signature(type(self)).parameters.values()
        defaults = {
            each.name: each.default for each in parameters if each.default is not each.empty
        }
        super().__setstate__(defaults | state)
