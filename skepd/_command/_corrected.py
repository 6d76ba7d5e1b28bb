"""The label that each row ends with, where it came from, and the owner's file with those labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from skepd._command._dataset import DataFile, Dataset
from skepd._command._image_folder import PATH
from skepd._command._settling import Settled
from skepd._tables import copy_with_cells
from skepd.review._files import file_digest, write_csv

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
    final: pd.DataFrame, in_file: list[str], data: Dataset, source: DataFile, path: Path
) -> int:
    """``final`` has the columns of ``final_labels``. Returns how many cells were changed."""
    labels, old = final["final_label"].to_numpy(object), np.array(in_file, dtype=object)
    lines, is_settled = data.places.to_numpy(), True
    if not source.digest:
        table = pd.DataFrame({PATH: data.labels.index, data.labels.name: labels}, dtype=object)
        write_csv(table, path)
        return int(np.sum(labels != old))
    if source.answers is not None:  # the answers to the other tasks stay as they were given
        rows, lines = source.answers["row"].to_numpy(), source.answers.index.to_numpy()
        labels, old = labels[rows], source.answers["label"].fillna("").to_numpy(object)
        is_settled = ~final["label_source"].isin(["given", "edited"]).to_numpy()[rows]
    is_changed = (labels != old) & is_settled
    texts = dict(zip(lines[is_changed].tolist(), labels[is_changed], strict=True))
    if source.numbers is not None:
        texts = {line: source.numbers.spelled(label) for line, label in texts.items()}
    check_unchanged(source)
    copy_with_cells(source.label_column, path, texts, source.models, set(lines[old == ""]))
    check_unchanged(source)
    return len(texts)


def check_unchanged(source: DataFile) -> None:
    if file_digest(source.label_column.file) != source.digest:
        raise ValueError(f"{source.label_column.file} changed while this ran. Run it again.")
