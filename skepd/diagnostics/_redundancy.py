"""How much of the training data a score needs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils.parallel import Parallel, delayed

from skepd._data._evidence import TrainingSet
from skepd._data._labels import encode_labels
from skepd._data._parameters import as_number, check_count, check_share, require
from skepd._data._rows import as_indexable, count_rows, take_rows
from skepd.diagnostics._arguments import (
    Scoring,
    Seed,
    check_scorer,
    draw_seed,
    encode_subjects,
    make_rng,
)
from skepd.diagnostics._fitting import (
    check_classes_left,
    check_no_marker,
    check_problem,
    check_score,
    fitted_copy,
)

_DEFAULT_FRACTIONS = (0.01, 0.02, 0.05, 0.1, 0.25)
_DEFAULT_ROWS_PER_CLASS = 5
_N_GUESSERS = 20
# A curve is flat if, at its pace, doubling the rows this often would gain less than the tolerance.
_DOUBLINGS_AHEAD = 3

# The training rows of a split, then its test data.
_Split = tuple[np.ndarray, Any, np.ndarray]


@dataclass(frozen=True, repr=False, eq=False)
class RedundancyCurve:
    """What ``redundancy_curve`` found. Printing it gives the curve and a verdict.

    Attributes
    ----------
    fractions : ndarray of shape (n_fractions,)
        The shares of the training rows, ascending; the last is 1.
    train_sizes : ndarray of shape (n_fractions,)
        Those shares in rows, averaged over the splits.
    scores : ndarray of shape (n_fractions, n_splits, n_subsets, n_inits)
        Every test score. All of the data is a single subset, so its scores are repeated.
    chance : float
        The best score of 20 guessers who know only how common each class is.
    tolerance : float
        How far below the full score still counts as saturated.
    scoring : str
        The name of the score.
    """

    fractions: np.ndarray
    train_sizes: np.ndarray
    scores: np.ndarray
    chance: float
    tolerance: float
    scoring: str

    @property
    def mean(self) -> np.ndarray:
        """The mean score at each fraction."""
        return self.scores.mean(axis=(1, 2, 3))

    @property
    def init_std(self) -> np.ndarray:
        """The standard deviation between initialisations on one subset; NaN if n_inits is 1."""
        return np.sqrt(_variance(self.scores).mean(axis=(1, 2)))

    @property
    def subset_std(self) -> np.ndarray:
        """The standard deviation between subsets; NaN if n_subsets is 1.

        The part that initialisation explains is taken out, unless n_inits is 1.
        """
        between = _variance(self.scores.mean(axis=3)).mean(axis=1)
        explained = np.nan_to_num(self.init_std) ** 2 / self.scores.shape[3]
        return np.sqrt(np.maximum(between - explained, 0))

    @property
    def saturation_fraction(self) -> float:
        """The smallest fraction whose mean score is within `tolerance` of the full score.

        A curve that is still rising can have one too. The printed verdict tells them apart.
        """
        shortfall = (self.mean[-1] - self.mean).round(12)
        return float(self.fractions[np.argmax(shortfall <= self.tolerance)])

    def __repr__(self) -> str:
        columns = {
            "share": [_percent(fraction) for fraction in self.fractions],
            "rows": self.train_sizes,
            self.scoring: self.mean,
            "sd of subsets": self.subset_std,
            "sd of inits": self.init_std,
        }
        table = pd.DataFrame(columns).to_string(index=False, float_format="%.3f", na_rep="-")
        return f"{table}\n{self._verdict()}"

    def _verdict(self) -> str:
        full, share, shape = self.mean[-1], self.saturation_fraction, self._shape()
        within = f"within {self.tolerance:g} of the full {self.scoring} ({full:.3f})"
        close = f"{_percent(share)} of the training rows come {within}"
        if shape == "no better than guessing":
            return (
                f"No verdict: the full {self.scoring} ({full:.3f}) is hardly better than guessing "
                f"({self.chance:.3f})."
            )
        if shape == "not saturated":
            return f"Not saturated: no smaller share that was tried comes {within}."
        if shape == "too noisy to tell":
            return f"No verdict: {close}, but the scores vary by more than that. Raise n_subsets."
        if shape == "still rising":
            return f"Not saturated: {close}, but the score is still rising."
        return f"Saturated: {close}."

    def _shape(self) -> str:
        mean, tolerance = self.mean, self.tolerance
        if mean[-1] <= self.chance + tolerance:
            return "no better than guessing"
        if self.saturation_fraction == 1:
            return "not saturated"
        plateau = np.flatnonzero(self.fractions >= self.saturation_fraction)[:-1]
        rises = (mean[-1] - mean[plateau]).round(12)
        paces = rises / -np.log2(self.fractions[plateau])
        if rises[-1] > tolerance / 2 or paces.min() * _DOUBLINGS_AHEAD > tolerance:
            return "still rising"
        # Each split and subset is compared with the full score on the same test rows.
        gaps = (self.scores[-1] - self.scores[plateau[0]]).mean(axis=2).ravel()
        if rises.max() > tolerance or np.sqrt(_variance(gaps) / len(gaps)).round(12) > tolerance:
            return "too noisy to tell"
        return "saturated"


def redundancy_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    X_test: Any = None,
    y_test: Any = None,
    groups: Any = None,
    cv: Any = None,
    fractions: Iterable[float] | None = None,
    n_subsets: int = 3,
    n_inits: int = 2,
    tolerance: float = 0.01,
    scoring: Scoring = None,
    params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> RedundancyCurve:
    """Score a classifier against the share of the training data that it is given.

    If a small share scores as well as all of it, the rest adds little for this model: the rows
    resemble each other, or the model cannot use more.

    Parameters
    ----------
    estimator : classifier
        A scikit-learn or skorch classifier, a Pipeline or an EPDClassifier. Copies are fitted.
    X : array-like of shape (n_samples, ...)
        Whatever `estimator` takes.
    y : array-like of shape (n_samples,)
        The labels.
    X_test, y_test : array-like, default=None
        A test set. Without one, `X` is cross-validated.
    groups : array-like of shape (n_samples,), default=None
        The subject of each row; no subject is then on both sides of a cross-validation split.
        The estimator gets them too, as in ``split_gap``.
    cv : int, cross-validation splitter or iterable of splits, default=None
        An int is that many shuffled, stratified folds. None: 5.
    fractions : iterable of float, default=None
        The shares to try; 1 is always added. None: 1, 2, 5, 10, 25 and 50%, without the small
        ones that leave fewer than five rows per class.
    n_subsets : int, default=3
        Random subsets at each share. They are stratified, and hold every class.
    n_inits : int, default=2
        Fits on each subset, with another seed for torch and for every ``random_state`` in the
        estimator. 1 is enough for a model with no randomness.
    tolerance : float, default=0.01
        How far below the full score still counts as saturated.
    scoring : str or callable, default=None
        A scikit-learn scorer or its name. None: accuracy.
    params : dict, default=None
        Passed to the estimator's ``fit``; those with a value per row are subset along with `X`.
    n_jobs : int, default=None
        Fits to run in parallel.
    random_state : int, RandomState instance or None, default=None
        Fixes the folds, the subsets and the initialisations.

    Returns
    -------
    curve : RedundancyCurve

    See Also
    --------
    representative_subset : Chooses the rows of a small training set.
    skepd.plotting.RedundancyCurveDisplay : Draws the result.

    Notes
    -----
    The defaults cost about 38 fits on a fold's training rows. A net with fixed epochs takes fewer
    steps on a smaller share, so give it enough for the smallest. The verdict is "Saturated" only if
    the curve has also levelled off, and there is none if the scores vary by more than `tolerance`.

    References
    ----------
    Illarionov and Khudorozhkov. Not quite unreasonable effectiveness of machine learning
    algorithms.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skepd.diagnostics import redundancy_curve
    >>> X, y = make_blobs(1000, centers=[[0, 0], [9, 9]], random_state=0)
    >>> curve = redundancy_curve(GaussianNB(), X, y, fractions=[0.05], n_inits=1, random_state=0)
    >>> curve.saturation_fraction
    0.05
    """
    check_count("n_subsets", n_subsets)
    check_count("n_inits", n_inits)
    require("tolerance", tolerance, as_number(tolerance) >= 0, "a number, 0 or more")
    scorer, score_name = check_scorer(scoring)
    folds = 5 if cv is None and X_test is None else cv
    data, rng = check_problem(estimator, X, y, groups, params, folds), make_rng(random_state)
    if X_test is None and y_test is None:
        splits = _cross_validation_splits(data, groups, cv, draw_seed(rng))
    else:
        check_no_marker(estimator, "y_test", y_test)
        splits = [_given_split(data, X_test, y_test, groups, cv)]
    n_train = np.array([len(train) for train, _, _ in splits])
    shares = _checked_fractions(fractions, n_train.min(), len(data.classes))
    sizes = np.rint(np.outer(shares, n_train)).astype(int)
    chance = _best_guess(data, splits, scorer, draw_seed(rng))

    scores = np.empty((len(shares), len(splits), n_subsets, n_inits))
    seeds = rng.integers(2**31 - 1, size=scores.shape)
    orders = {
        (split, subset): train[_stratified_order(data.labels[train], rng)]
        for (split, (train, _, _)), subset in product(enumerate(splits), range(n_subsets))
    }
    fits = [fit for fit in np.ndindex(scores.shape) if shares[fit[0]] < 1 or fit[2] == 0]

    def jobs() -> Iterator[Any]:
        for fit in fits:
            share, split, subset, _ = fit
            # Sorted, so that the estimator meets the rows in the user's order.
            rows = np.sort(orders[split, subset][: sizes[share, split]])
            yield delayed(_fit_and_score)(
                estimator, data, rows, *splits[split][1:], scorer, int(seeds[fit])
            )

    scores[tuple(np.transpose(fits))] = Parallel(n_jobs)(jobs())
    scores[-1] = scores[-1, :, :1]
    train_sizes = np.rint(sizes.mean(axis=1)).astype(int)
    return RedundancyCurve(shares, train_sizes, scores, chance, float(tolerance), score_name)


def _fit_and_score(
    estimator: Any,
    data: TrainingSet,
    rows: np.ndarray,
    X_test: Any,
    y_test: np.ndarray,
    scorer: Callable[..., float],
    seed: int,
) -> float:
    with fitted_copy(estimator, data.take(rows), seed, keep_own_seeds=False) as model:
        return check_score(scorer(model, X_test, y_test), f"after a fit on {len(rows)} rows")


def _given_split(data: TrainingSet, X_test: Any, y_test: Any, groups: Any, cv: Any) -> _Split:
    if X_test is None or y_test is None:
        raise ValueError("A test set needs both X_test and y_test.")
    is_handed_on = any(name.endswith("groups") for name in data.params)
    if cv is not None or (groups is not None and not is_handed_on):
        raise ValueError(
            "groups and cv shape the cross-validation, and there is none with X_test. Leave them "
            "out."
        )
    if groups is not None:
        encode_subjects(groups, len(data))
    X_test = as_indexable(X_test)
    codes, classes = encode_labels(y_test, count_rows(X_test), "y_test")
    if not set(classes.tolist()) & set(data.classes.tolist()):
        raise ValueError(
            f"y_test shares no class with y: {classes[:5].tolist()} against "
            f"{data.classes[:5].tolist()}. Give both the same kind of label."
        )
    return np.arange(len(data)), X_test, classes[codes]


def _cross_validation_splits(data: TrainingSet, groups: Any, cv: Any, seed: int) -> list[_Split]:
    subjects = None if groups is None else encode_subjects(groups, len(data))[0]
    if cv is None or isinstance(cv, Integral):
        n_folds = 5 if cv is None else int(cv)
        check_count("cv", n_folds, 2)
        if subjects is None:
            cv = StratifiedKFold(n_folds, shuffle=True, random_state=seed)
        else:
            n_folds = min(n_folds, subjects.max() + 1)
            cv = StratifiedGroupKFold(n_folds, shuffle=True, random_state=seed)
    splits = []
    for sides in check_cv(cv).split(np.zeros(len(data)), data.labels, subjects):
        train, test = (np.arange(len(data))[side] for side in sides)
        if subjects is not None and np.isin(subjects[test], subjects[train]).any():
            raise ValueError(
                "cv puts a subject on both sides of a split. Pass a number of folds or a splitter "
                "that uses groups, such as GroupKFold; or leave groups out."
            )
        if len(test):  # StratifiedGroupKFold can leave a fold empty
            check_classes_left(data, data.labels[train])
            splits.append((train, take_rows(data.X, test), data.classes[data.labels[test]]))
    if not splits:
        raise ValueError("cv gave no splits. If it is a generator, it may have been used up.")
    return splits


def _checked_fractions(fractions: Any, n_train: int, n_classes: int) -> np.ndarray:
    if fractions is None:
        least = _DEFAULT_ROWS_PER_CLASS * n_classes
        fractions = [share for share in _DEFAULT_FRACTIONS if share * n_train >= least] + [0.5]
    fractions = list(fractions) if isinstance(fractions, Iterable) else [fractions]
    for share in fractions:
        check_share("Each of fractions", share)
        if round(share * n_train) < n_classes:
            raise ValueError(
                f"The fraction {share:g} of {n_train} training rows cannot hold each of the "
                f"{n_classes} classes. Pass larger fractions."
            )
    return np.unique([*fractions, 1.0])


def _stratified_order(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A shuffle whose every beginning has the classes in proportion, and none missing."""
    order = rng.permutation(len(labels))
    shuffled = labels[order]
    rank = pd.Series(shuffled).groupby(shuffled).cumcount().to_numpy()
    position = np.where(rank == 0, 0, (rank + 0.5) / np.bincount(shuffled)[shuffled])
    return order[np.argsort(position, kind="stable")]


class _Guesser(DummyClassifier):
    """Takes every kind of X, and answers every kind of scorer."""

    def predict(self, X: Any) -> np.ndarray:
        return super().predict(np.empty(count_rows(X)))

    def predict_proba(self, X: Any) -> np.ndarray:
        return super().predict_proba(np.empty(count_rows(X)))

    def decision_function(self, X: Any) -> np.ndarray:
        proba = self.predict_proba(X)
        return proba[:, 1] - 0.5 if proba.shape[1] == 2 else proba


def _best_guess(
    data: TrainingSet, splits: list[_Split], scorer: Callable[..., float], seed: int
) -> float:
    """Also shows, before any training, whether every test set can be scored."""
    y, stream = data.classes[data.labels], np.random.RandomState(seed)
    means = []
    for strategy in ["prior"] + ["stratified"] * (_N_GUESSERS - 1):
        guesser = _Guesser(strategy=strategy, random_state=stream).fit(y, y)
        scores = [scorer(guesser, X_test, y_test) for _, X_test, y_test in splits]
        means.append(np.mean([check_score(score, "on a test set") for score in scores]))
    return float(max(means))


def _variance(values: np.ndarray) -> np.ndarray:
    if values.shape[-1] < 2:
        return np.full(values.shape[:-1], np.nan)
    return values.var(axis=-1, ddof=1)


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
