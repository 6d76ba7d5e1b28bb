import gc
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

gc.set_threshold(50_000)  # at the default, the imports spend a quarter of their time collecting
os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

LONGEST = ("test_browser.py", "test_manual.py")


def pytest_collection_modifyitems(items):
    """The longest files go first and the short doctests last, so that the workers end together."""
    items.sort(
        key=lambda item: (item.path.name not in LONGEST, isinstance(item, pytest.DoctestItem))
    )


def pytest_collection_finish():
    gc.freeze()  # what was imported stays, so no later collection need walk through it


@pytest.fixture(autouse=True)
def seeded_global_states():
    """A test that leaves random_state at None still draws the same numbers in every run."""
    import torch  # not above, or the workers would wait for xdist's controller to load it

    np.random.seed(0)  # noqa: NPY002
    torch.default_generator.manual_seed(0)  # torch.manual_seed formats a stack for each kind of GPU


@pytest.fixture(scope="session")
def data_home():
    folder = os.environ.get("SKEPD_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real data: set SKEPD_DATA to its folder")
    return Path(folder).resolve()
