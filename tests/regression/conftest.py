import numpy as np
import pytest


@pytest.fixture
def table():
    """Features and true values: 600 rows to train on, and 600 more."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 3))
    y = 50 + X @ [8, 5, 3] + rng.normal(0, 2, 1200)
    return X[:600], y[:600], X[600:], y[600:]
