import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_home():
    folder = os.environ.get("SKEPD_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real data: set SKEPD_DATA to its folder")
    return Path(folder).resolve()
