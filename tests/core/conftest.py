import numpy as np
import pytest
from sklearn.datasets import make_blobs

from skepd import NoiseTransition


@pytest.fixture
def blobs():
    """X, the labels given (a fifth of them wrong) and the true ones, for three clear classes."""
    X, true = make_blobs(240, centers=[[0, 0], [3, 0], [0, 3]], cluster_std=0.4, random_state=0)
    given = NoiseTransition("symmetric", 0.2, random_state=0).fit_transform(true)
    return X.astype(np.float32), given, true
