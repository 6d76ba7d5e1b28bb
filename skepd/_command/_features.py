"""The columns as matrices. They are fitted without the labels, so once serves every member."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, normalize

from skepd._command._columns import Column
from skepd._command._words import terms

Form = Literal["linear", "trees"]

# A linear model has a weight for each term and class.
_MOST_WEIGHTS, _MOST_TERMS = 2_000_000, 100_000
# Every distinct pair of words is counted before the rare ones are dropped, which takes memory.
_MOST_CHARACTERS_FOR_PAIRS = 10_000_000
_MOST_CATEGORIES = 250  # under what boosted trees take
_FEW_VALUES = 12
_TOPICS = 32
_ROWS_SAMPLED = 30_000
# In a range of 1. Trees take far longer to bin weighted rows with over 255 distinct values.
_STEPS = 250
_FARTHEST = 10  # standard deviations
_PARTS_OF_A_DATE = ("month", "day_of_week", "hour")


@dataclass(frozen=True)
class Blocks:
    """Each column as numbers, with a row for each row."""

    terms: list[sparse.csr_matrix]  # TF-IDF, of length 1
    codes: list[np.ndarray]  # of categories; 0 for the rare ones and the unknown
    ranks: list[np.ndarray]  # from 0 to 1, or NaN
    vectors: list[np.ndarray]  # embeddings, centred and about as long as 1; 0 for a gap

    def take(self, rows: Any) -> "Blocks":
        return Blocks(*([block[rows] for block in blocks] for blocks in vars(self).values()))

    @property
    def n_terms(self) -> int:
        return sum(block.shape[1] for block in self.terms)

    @property
    def has_measures(self) -> bool:
        """Whether single columns mean something, as words and those of a long embedding do not."""
        return bool(self.codes or self.ranks) or any(v.shape[1] <= _TOPICS for v in self.vectors)


@dataclass
class Features:
    """What was fitted. The saved model stores these fields, so they hold no class of skepd's."""

    vocabularies: list[tuple[TfidfVectorizer | None, bool]]  # and whether it has pairs of words
    categories: list[list[str]]
    scales: list[dict[str, Any]]  # for each measure, the arguments of _ranks
    levels: list[np.ndarray]  # the ranks of a measure that has few; empty otherwise
    moments: list[tuple[np.ndarray, np.ndarray]]  # each embedding's centre and spread
    topics: list[np.ndarray | None] | None = None  # only trees need them

    @classmethod
    def fit(cls, columns: list[Column], n_classes: int) -> tuple[Self, Blocks]:
        texts = _values(columns, "text")
        n_terms = max(min(_MOST_WEIGHTS // n_classes, _MOST_TERMS) // max(len(texts), 1), 100)
        fitted = [_fit_vocabulary(values, n_terms) for values in texts]
        features = cls(
            [vocabulary for vocabulary, _ in fitted],
            [_common_values(values) for values in _values(columns, "category")],
            [_fit_scale(values) for values in _measures(columns)],
            [],
            [_fit_moments(each.vectors) for each in columns if each.vectors is not None],
        )
        blocks = features._blocks(columns, [weights for _, weights in fitted])
        levels = (np.unique(ranks[~np.isnan(ranks)]) for ranks in blocks.ranks)
        features.levels = [each if len(each) <= _FEW_VALUES else np.empty(0) for each in levels]
        return features, blocks

    def blocks(self, columns: list[Column]) -> Blocks:
        texts = zip(_values(columns, "text"), self.vocabularies, strict=True)
        return self._blocks(columns, [_term_weights(values, *each) for values, each in texts])

    def _blocks(self, columns: list[Column], weights: list[sparse.csr_matrix]) -> Blocks:
        categories = zip(_values(columns, "category"), self.categories, strict=True)
        measures = zip(_measures(columns), self.scales, strict=True)
        vectors = [each.vectors for each in columns if each.vectors is not None]
        return Blocks(
            weights,
            [pd.Index(known, object).get_indexer(values) + 1 for values, known in categories],
            [_ranks(values, **scale) for values, scale in measures],
            [
                _standard(each, *moments)
                for each, moments in zip(vectors, self.moments, strict=True)
            ],
        )

    def percentiles(self, kinds: Iterable[str]) -> Iterator[np.ndarray]:
        """Those of each column of numbers, given all columns' kinds. The others have none."""
        at = 0
        for kind in kinds:
            yield self.scales[at]["knots"] if kind == "number" else np.empty(0)
            at += {"number": 1, "date": 1 + len(_PARTS_OF_A_DATE)}.get(kind, 0)

    def matrix(self, blocks: Blocks, form: Form) -> Any:
        return self._for_trees(blocks) if form == "trees" else self._for_linear_model(blocks)

    def _for_linear_model(self, blocks: Blocks) -> Any:
        """The terms come first, and the embeddings last."""
        codes = zip(blocks.codes, self.categories, strict=True)
        parts = [
            *blocks.terms,
            *(_one_hot(each, np.arange(len(known) + 1)) for each, known in codes),
            *map(_curve, blocks.ranks, self.levels),
        ]
        n_columns, n_dense = (sum(x.shape[1] for x in each) for each in (parts, blocks.vectors))
        if not blocks.terms and n_columns < n_dense:
            return np.hstack([*(x.astype(np.float32).toarray() for x in parts), *blocks.vectors])
        parts += map(sparse.csr_matrix, blocks.vectors)
        return sparse.hstack(parts, format="csr", dtype=np.float64)

    def fit_topics(self, blocks: Blocks) -> None:
        """Latent semantic analysis of all the texts together, and the like of each embedding."""
        samples = map(_sample, _wide(blocks))
        svd = TruncatedSVD(_TOPICS, n_iter=3, random_state=0)
        self.topics = [
            svd.fit(each).components_.T.astype(np.float32) if each.shape[1] > _TOPICS else None
            for each in samples
        ]

    def _for_trees(self, blocks: Blocks) -> np.ndarray:
        """The categories come first."""
        assert self.topics is not None
        topics = [
            sparse.csr_matrix(each).toarray() if axes is None else normalize(each @ axes)
            for each, axes in zip(_wide(blocks), self.topics, strict=True)
        ]
        matrix = np.column_stack([*blocks.codes, *blocks.ranks, *(each / 2 for each in topics)])
        # scikit-learn's trees fail on a column that has only gaps in a member's rows.
        return np.nan_to_num(np.round(matrix * _STEPS) / _STEPS, False, -1)


def _values(columns: list[Column], kind: str) -> list[np.ndarray]:
    return [column.values for column in columns if column.kind == kind]


def _wide(blocks: Blocks) -> list[Any]:
    return ([sparse.hstack(blocks.terms, format="csr")] if blocks.terms else []) + blocks.vectors


def _sample(matrix: Any) -> Any:
    n_rows = matrix.shape[0]
    return matrix[np.sort(np.random.default_rng(0).permutation(n_rows)[:_ROWS_SAMPLED])]


def _measures(columns: list[Column]) -> Iterator[np.ndarray]:
    for column in columns:
        if column.kind in ("number", "date"):
            yield column.values
        if column.kind == "date":
            dates = pd.to_datetime(np.round(column.values), unit="s")
            yield from (getattr(dates, part).to_numpy(float) for part in _PARTS_OF_A_DATE)


def _fit_scale(values: np.ndarray) -> dict[str, Any]:
    known = np.sort(values[~np.isnan(values)])
    knots = np.unique(np.percentile(known, range(101)))
    below = known.searchsorted(knots, "left") + known.searchsorted(knots, "right")
    # A model that has never met a gap takes it for the median.
    gap = np.nan if len(known) < len(values) else np.median(known)
    return {"knots": knots, "ranks": below / (2 * len(known)), "gap": gap}


def _ranks(values: np.ndarray, knots: np.ndarray, ranks: np.ndarray, gap: float) -> np.ndarray:
    """From 0 to 1, so that neither a unit nor an outlier matters."""
    filled = np.where(np.isnan(values), gap, values)
    return np.where(np.isnan(filled), np.nan, np.interp(filled, knots, ranks))


def _common_values(values: np.ndarray) -> list[str]:
    """An encoder of scikit-learn's would also keep those of one row, which may be its name."""
    counts = pd.Series(values).value_counts(sort=False).sort_values(ascending=False, kind="stable")
    return counts.index[counts > 1][:_MOST_CATEGORIES].tolist()


def _one_hot(values: np.ndarray, known: np.ndarray) -> sparse.csr_matrix:
    return OneHotEncoder(handle_unknown="ignore").fit(known[:, None]).transform(values[:, None])


def _curve(ranks: np.ndarray, levels: np.ndarray) -> sparse.csr_matrix:
    """A trend, and room to bend it. A few distinct values may be codes, so each gets a weight."""
    is_gap = np.isnan(ranks)
    filled = np.where(is_gap, 0.5, ranks)
    if len(levels):
        bends = _one_hot(filled, levels)
    else:
        splines = SplineTransformer(degree=1, sparse_output=True).fit([[0], [1]])
        bends = splines.transform(filled[:, None])
    trend = sparse.csr_matrix(np.column_stack([special.ndtri(filled), is_gap]))
    return sparse.hstack([trend, bends], format="csr") / 2


def _fit_moments(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = pd.DataFrame(_sample(vectors), dtype=float)
    centre, spread = (each.fillna(0).to_numpy(np.float32) for each in (known.mean(), known.std()))
    # An encoder's dead dimensions hold only rounding errors, which must stay small.
    least = np.median(spread[spread > 0]) / 10 if spread.any() else 1
    return centre, spread.clip(least)


def _standard(vectors: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    scores, length = np.nan_to_num(vectors - centre, copy=False), len(centre) ** 0.5
    scores /= spread * length
    return scores.clip(-_FARTHEST / length, _FARTHEST / length, out=scores)


def _fit_vocabulary(texts: np.ndarray, n_terms: int) -> tuple[tuple[Any, bool], sparse.csr_matrix]:
    with_pairs = sum(map(len, texts)) <= _MOST_CHARACTERS_FOR_PAIRS
    # It is handed the terms, since its pickle must not name the function that makes them.
    vectorizer = TfidfVectorizer(analyzer=list, min_df=2, max_features=n_terms, sublinear_tf=True)
    try:
        weights = vectorizer.fit_transform(terms(text, with_pairs) for text in texts)
    except ValueError:  # no word occurs twice
        return (None, False), _term_weights(texts, None, False)
    return (vectorizer, with_pairs), weights


def _term_weights(texts: np.ndarray, vectorizer: Any, with_pairs: bool) -> sparse.csr_matrix:
    if vectorizer is None:
        return sparse.csr_matrix((len(texts), 1))
    return vectorizer.transform(terms(text, with_pairs) for text in texts)
