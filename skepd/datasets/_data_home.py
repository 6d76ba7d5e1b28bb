"""Where data sets are kept."""

import os
from pathlib import Path


def resolve_data_home(data_home: str | os.PathLike[str] | None) -> Path:
    """The given folder, or else ``SKEPD_DATA``, or else ``~/skepd_data``."""
    return Path(data_home or os.environ.get("SKEPD_DATA") or "~/skepd_data").expanduser()
