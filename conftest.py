import gc
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

gc.set_threshold(50_000)  # at the default, the imports spend a quarter of their time collecting
os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded_global_states():
    """A test that leaves random_state at None still draws the same numbers in every run."""
    np.random.seed(0)  # noqa: NPY002
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def data_home():
    folder = os.environ.get("SKEPD_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real data: set SKEPD_DATA to its folder")
    return Path(folder).resolve()
