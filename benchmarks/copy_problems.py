"""Data with planted copies, and the same data without them."""

import string
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.problems import TABLES
from skepd.datasets import load_mnist

MOST_ROWS, PLANTED_SHARE = 5_000, 0.05
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def retyped(texts, rng):
    """One character in 40 is dropped, doubled or mistyped, and half the texts lose their case."""

    def slip(letter):
        return rng.choice(["", 2 * letter, rng.choice(list(string.ascii_lowercase))])

    typed = ["".join(slip(c) if rng.random() < 1 / 40 else c for c in text) for text in texts]
    return np.array([text.lower() if rng.random() < 0.5 else text for text in typed], dtype=object)


def significant(rows, digits):
    units = 10 ** (np.floor(np.log10(np.where(rows == 0, 1, abs(rows)))) + 1 - digits)
    return np.round(rows / units) * units


def shifted(images, rng):
    """By one pixel, in any of eight directions. The edge that comes in is black."""
    moves = [(down, right) for down in range(3) for right in range(3) if (down, right) != (1, 1)]
    padded = np.pad(images, [(0, 0), (1, 1), (1, 1)])
    pairs = zip(padded, rng.choice(moves, len(images)), strict=True)
    return np.stack([each[down : down + 28, right : right + 28] for each, (down, right) in pairs])


CHANGES = {
    "retyped": retyped,
    "3 digits": lambda rows, _: significant(rows, 3),
    "2 digits": lambda rows, _: significant(rows, 2),
    "shifted": shifted,
}
PLANTED = [
    ("ag-news", "retyped"),
    *((table, change) for table in TABLES for change in ("3 digits", "2 digits")),
    ("mnist", "shifted"),
]


def load_rows(data: Path, name: str, seed: int) -> np.ndarray:
    if name == "ag-news":
        rows = pd.read_csv(data / "crowd" / "ag-news-train.csv.gz")["text"].to_numpy(object)
    elif name == "mnist":
        rows = load_mnist(data)[0][:, 0]
    else:
        table = pd.read_csv(data / "tabular" / f"{name}.tsv.gz", sep="\t")
        rows = table.drop(columns="target").to_numpy(float)
    return rows[np.random.default_rng(seed).permutation(len(rows))[:MOST_ROWS]]


def plant(rows, change, seed):
    """The rows followed by changed copies of the first, and which rows have a copy.

    Rows that were identical to begin with are copies too.
    """
    n_planted = int(PLANTED_SHARE * len(rows))
    X = np.concatenate([rows, CHANGES[change](rows[:n_planted], np.random.default_rng(seed))])
    is_repeated = pd.DataFrame(rows.reshape(len(rows), -1)).duplicated(keep=False).to_numpy()
    is_copy = np.r_[is_repeated | (np.arange(len(rows)) < n_planted), np.ones(n_planted, bool)]
    return X, is_copy


def load_issues(data: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(data / "other-issues" / f"{name}.csv.gz")


def embedded(texts, name, cache):
    file = Path(cache or "", f"{name}-embeddings.npy")
    if cache and file.exists():
        return np.load(file)
    from sentence_transformers import SentenceTransformer

    embeddings = SentenceTransformer(ENCODER, device="cpu").encode(list(texts))
    if cache:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, embeddings)
    return embeddings
