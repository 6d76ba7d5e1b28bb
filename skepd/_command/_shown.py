"""What a reviewer sees of a row, which is more than the model may."""

from collections import Counter

import pandas as pd

from skepd._command._dataset import DataFile, Dataset
from skepd._command._rows import Rows
from skepd.review._page._pictures import ImageFiles

_VOTES = "all answers"


def shown_columns(data: Dataset, source: DataFile) -> pd.DataFrame:
    shown = pd.concat([data.columns, source.paths], axis=1)
    if data.annotations is not None and _VOTES not in shown:
        shown[_VOTES] = data.annotations.map(_votes)
    return shown


def shown_images(data: Rows) -> pd.Series | None:
    if not data.images:
        return None
    rows = (ImageFiles(filter(None, row)) for row in zip(*data.images.values(), strict=True))
    return pd.Series([row or None for row in rows], data.places.index, dtype=object)


def _votes(answers: dict[str, str]) -> str:
    counts = Counter(sorted(answers.values())).most_common()
    return ", ".join(f"{label} ({count})" for label, count in counts)
