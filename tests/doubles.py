"""Small estimators and nets that the tests can see into."""

from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import nn

from skepd.models import make_net


class Spy(ClassifierMixin, BaseEstimator):
    """Logs each fit. Column 0 of X is the row's number, and column 1 the class to predict."""

    log: ClassVar[list] = []

    def __init__(self, length=5):
        self.length = length

    def fit(self, X, y, sample_weight=None, extra=None):
        self.classes_ = np.unique(y)
        rows = np.asarray(X)[:, 0].astype(int)
        self.entry_ = {"rows": rows, "y": y, "weights": sample_weight, "extra": extra}
        self.log.append(self.entry_ | {"length": self.length})
        self.entry_ = self.log[-1]
        return self

    def predict(self, X):
        self.entry_["predicted"] = np.asarray(X)[:, 0].astype(int)
        return np.asarray(X)[:, 1].astype(int)


def numbered(predictions):
    Spy.log.clear()
    return np.column_stack([np.arange(len(predictions)), predictions])


class Dense(nn.Sequential):
    def __init__(self, n_in=2, n_out=3, dropout=0.0, norm=False, head=nn.Identity):
        middle = nn.BatchNorm1d(16) if norm else nn.Identity()
        layers = (nn.Linear(n_in, 16, bias=not norm), middle, nn.Tanh(), nn.Dropout(dropout))
        super().__init__(nn.Flatten(), *layers, nn.Linear(16, n_out), head())


def small_net(module=Dense, **options):
    return make_net(module, **{"max_epochs": 6, "lr": 0.05, "batch_size": 64} | options)
