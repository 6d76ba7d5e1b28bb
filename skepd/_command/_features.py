"""The columns as matrices. They are made without the labels, so once serves every member."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, normalize

from skepd._command._columns import Column
from skepd._command._words import terms

# A linear model has a weight for each term and class.
_MOST_WEIGHTS, _MOST_TERMS = 2_000_000, 100_000
# Every distinct pair of words is counted before the rare ones are dropped, which takes memory.
_MOST_CHARACTERS_FOR_PAIRS = 10_000_000
_MOST_CATEGORIES = 250  # under what boosted trees take
_FEW_VALUES = 12
_TOPICS = 30


class Features:
    def __init__(self, columns: list[Column], n_classes: int) -> None:
        texts = [column.values for column in columns if column.kind == "text"]
        n_terms = min(_MOST_WEIGHTS // n_classes, _MOST_TERMS) // max(len(texts), 1)
        self._texts = [_term_weights(values, max(n_terms, 100)) for values in texts]
        self._ranks = [_ranks(values) for values in _measures(columns)]
        self._codes = [_codes(column.values) for column in columns if column.kind == "category"]

    @property
    def is_text_only(self) -> bool:
        return not self._ranks and not self._codes

    @property
    def n_terms(self) -> int:
        return sum(weights.shape[1] for weights in self._texts)

    def for_linear_model(self) -> sparse.csr_matrix:
        """The terms come first."""
        blocks = [*self._texts, *map(_one_hot, self._codes), *map(_curve, self._ranks)]
        return sparse.hstack(blocks, format="csr", dtype=np.float64)

    def _topics(self) -> np.ndarray:
        """Latent semantic analysis of all the text columns together."""
        weights = sparse.hstack(self._texts, format="csr")
        if min(weights.shape) <= _TOPICS:
            return weights[:, :_TOPICS].toarray()
        return normalize(TruncatedSVD(_TOPICS, n_iter=3, random_state=0).fit_transform(weights))

    def for_trees(self) -> tuple[np.ndarray, list[bool]]:
        """The matrix, and which of its columns are categories."""
        topics = [self._topics()] if self._texts else []
        matrix = np.column_stack([*self._codes, *self._ranks, *topics])
        # scikit-learn's trees fail on a column that has only gaps in a member's rows.
        matrix[np.isnan(matrix)] = -1
        return matrix, [at < len(self._codes) for at in range(matrix.shape[1])]


def _measures(columns: list[Column]) -> Iterator[np.ndarray]:
    for column in columns:
        if column.kind in ("number", "date"):
            yield column.values
        if column.kind == "date":
            dates = pd.to_datetime(np.round(column.values), unit="s")
            parts = (dates.month, dates.day_of_week, dates.hour)
            yield from (part.to_numpy(dtype=float) for part in parts if part.nunique() > 1)


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 0 to 1, so that neither a unit nor an outlier matters."""
    return (pd.Series(values).rank().to_numpy() - 0.5) / np.sum(~np.isnan(values))


def _codes(values: np.ndarray) -> np.ndarray:
    """The categories by how common they are, with the rarest as one."""
    counts = pd.Series(values).value_counts(sort=False).sort_values(ascending=False, kind="stable")
    return counts.index[counts > 1][:_MOST_CATEGORIES].get_indexer(values) + 1.0


def _one_hot(codes: np.ndarray) -> sparse.csr_matrix:
    return OneHotEncoder().fit_transform(codes[:, None])


def _curve(ranks: np.ndarray) -> sparse.csr_matrix:
    """A trend, and room to bend it. A few distinct values may be codes, so each gets a weight."""
    is_gap = np.isnan(ranks)
    filled = np.where(is_gap, 0.5, ranks)
    if len(np.unique(filled)) <= _FEW_VALUES:
        bends = _one_hot(filled)
    else:
        bends = SplineTransformer(degree=1, sparse_output=True).fit_transform(filled[:, None])
    trend = sparse.csr_matrix(np.column_stack([special.ndtri(filled), is_gap]))
    return sparse.hstack([trend, bends], format="csr") / 2


def _term_weights(texts: np.ndarray, n_terms: int) -> sparse.csr_matrix:
    vectorizer = TfidfVectorizer(
        analyzer=partial(terms, with_pairs=sum(map(len, texts)) <= _MOST_CHARACTERS_FOR_PAIRS),
        min_df=2,
        max_features=n_terms,
        sublinear_tf=True,
    )
    try:
        return vectorizer.fit_transform(texts)
    except ValueError:  # no word occurs twice
        return sparse.csr_matrix((len(texts), 1))
