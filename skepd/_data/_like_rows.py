"""What a comparison of raters or sites needs of each row, as an issue table's attrs carry it.

The arrays are packed as text. pandas copies attrs deeply in every operation, compares them with ==
and writes them as JSON, and only a string is both quick and safe under all three.
"""

import base64
import zlib
from typing import Any

import numpy as np
import pandas as pd

LIKE_ROWS = "like_rows"
BANDS = 8  # of clarity, within each class


def packed(quality: np.ndarray, **arrays: np.ndarray | None) -> dict[str, Any]:
    texts = {
        name: base64.b64encode(zlib.compress(values.astype("<i4").tobytes(), 1)).decode()
        for name, values in arrays.items()
        if values is not None
    }
    return {"n_rows": len(quality), "checksum": _checksum(quality), **texts}


def unpacked(issues: pd.DataFrame, name: str) -> np.ndarray | None:
    """None unless the table still has the audit's rows, in their order."""
    stored = issues.attrs.get(LIKE_ROWS, {})
    quality = issues["label_quality"].to_numpy(float, na_value=np.nan)
    if name not in stored or stored["checksum"] != _checksum(quality):
        return None
    return np.frombuffer(zlib.decompress(base64.b64decode(stored[name])), "<i4").astype(int)


def is_part(issues: pd.DataFrame) -> bool:
    """Whether rows were taken out or added, so that the audit's totals are not the table's."""
    return issues.attrs.get(LIKE_ROWS, {}).get("n_rows", len(issues)) != len(issues)


def _checksum(quality: np.ndarray) -> int:
    return zlib.crc32(np.nan_to_num(quality, nan=-1).astype("<f8").tobytes())
