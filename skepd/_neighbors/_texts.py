"""Texts as TF-IDF of hashed character n-grams, which need no words and survive a typo.

scikit-learn's vectorisers take ten times as long, since they cut each n-gram in Python.
"""

import re

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

_N, _HASH_BITS = 3, 18
_LONGEST_TEXT = 5_000
# Past this many n-grams in all, each text keeps a sample of its own, but no fewer than the least.
_MOST_GRAMS, _LEAST_GRAMS = 5_000_000, 32
_BATCH = 1_000
_SEPARATORS = re.compile(r"[\s\x00-/:-@\[-`{-\x7f‘’“”–—…]+")  # noqa: RUF001
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def text_vectors(texts: np.ndarray, n_known: int) -> sparse.csr_array:
    """Rows of unit length. The first ``n_known`` texts say how common each n-gram is."""
    codes, distinct = pd.factorize(texts)
    most = max(_MOST_GRAMS // len(distinct), _LEAST_GRAMS)
    batches = gen_batches(len(distinct), _BATCH)
    counts = sparse.vstack([_counts(distinct[batch], most) for batch in batches], format="csr")
    n_distinct = codes[:n_known].max() + 1
    holders = np.bincount(counts.indices[: counts.indptr[n_distinct]], minlength=counts.shape[1])
    rarity = (1 + np.log((1 + n_distinct) / (1 + holders))).astype(np.float32)
    counts.data = (1 + np.log(counts.data)) * rarity[counts.indices]
    return sparse.csr_array(normalize(counts, copy=False))[codes]


def _counts(texts: np.ndarray, most: int) -> sparse.csr_array:
    plain = [_plain(str(text)[:_LONGEST_TEXT]) for text in texts]
    lengths = np.array(list(map(len, plain)))
    letters = np.frombuffer("".join(plain).encode("utf-32-le", "surrogatepass"), np.uint32)
    rows = np.repeat(np.arange(len(plain), dtype=np.int32), lengths)
    n_starts = len(letters) - _N + 1
    hashes = np.zeros(n_starts, np.uint64)
    for at in range(_N):
        hashes = (hashes + letters[at : at + n_starts]) * _MIXER
        hashes ^= hashes >> np.uint64(29)
    rows, is_within = rows[:n_starts], rows[:n_starts] == rows[_N - 1 :]
    # The hash decides, so that two like texts keep the same n-grams.
    is_kept = is_within & (hashes.astype(np.uint16) < (2**16 * most / lengths)[rows])
    columns = (hashes[is_kept] >> np.uint64(64 - _HASH_BITS)).astype(np.int32)
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, (rows[is_kept], columns)), (len(plain), 2**_HASH_BITS))


def _plain(text: str) -> str:
    """Without case, punctuation and spacing, unless there is nothing else."""
    return f" {_SEPARATORS.sub(' ', text.casefold()).strip() or text.strip()} ".ljust(_N)
