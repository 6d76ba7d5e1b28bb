"""What a file holds of each row, apart from its id, label, group and annotator."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Rows:
    """Tables and series are indexed by the rows' ids. Arrays and lists are in the same order."""

    columns: pd.DataFrame  # as text
    # For each column of lists, a float32 row for each row; all NaN where it has none.
    embeddings: dict[str, np.ndarray] = field(default_factory=dict)
    # For each column of images, each row's file or that file's bytes; None where it has none.
    images: dict[str, list[Path | bytes | None]] = field(default_factory=dict)
    places: pd.Series  # each row's line in the file
    row_word: str
    decimal_commas: bool
