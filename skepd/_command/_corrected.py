"""The label that each row ends with, where it came from, and the owner's file with those labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from skepd._command._dataset import DataFile, Dataset
from skepd._command._settling import Settled
from skepd._tables import copy_with_cells
from skepd.review._files import file_digest

SUGGESTION = "suggestion"


def final_labels(settled: Settled, in_file: list[str]) -> pd.DataFrame:
    """Before any suggestion is accepted."""
    labels, original = np.array(in_file, dtype=object), np.array(settled.labels, dtype=object)
    sources = np.where(labels == original, "given", "edited").astype(object)
    sources[list(settled.accepted)] = SUGGESTION
    for at, answer in settled.answers.items():
        labels[at], sources[at] = answer, "ruling" if at in settled.ruled else "answer"
    return pd.DataFrame({"final_label": labels, "label_source": sources}, dtype=object)


def write_corrected(
    labels: pd.Series, in_file: list[str], data: Dataset, source: DataFile, path: Path
) -> int:
    """Returns how many cells were changed."""
    is_changed = labels.to_numpy() != np.array(in_file, dtype=object)
    texts = dict(zip(data.places[is_changed].tolist(), labels[is_changed], strict=True))
    check_unchanged(source)
    copy_with_cells(source.label_column, path, texts, source.models)
    check_unchanged(source)
    return len(texts)


def check_unchanged(source: DataFile) -> None:
    if file_digest(source.label_column.file) != source.digest:
        raise ValueError(f"{source.label_column.file} changed while this ran. Run it again.")
