"""The data sets and base estimators of the accuracy benchmarks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from skepd.datasets import load_mnist, load_svhn
from skepd.noise import NoiseTransition

TABLES = ["adult", "page-blocks", "phoneme", "satimage", "spambase"]
DIGITS = {"mnist": load_mnist, "svhn": load_svhn}
CROWD_FILES = {"labelme": "labelme.npz", "music": "music-genre.npz"}


@dataclass
class Problem:
    X_train: Any
    y_given: np.ndarray
    y_true: np.ndarray
    X_test: Any
    y_test: np.ndarray


def corrupt(y: np.ndarray, noise: str, seed: int) -> np.ndarray:
    """``noise`` is "clean", or a kind and a rate, such as "pair 0.4"."""
    if noise == "clean":
        return y
    kind, rate = noise.split()
    return NoiseTransition(kind, float(rate), random_state=seed).fit_transform(y)


def load_problem(data: Path, name: str, noise: str, seed: int) -> Problem:
    """Features are scaled here, without labels, so that every method gets the same matrix."""
    if name == "ag-news":
        return _load_ag_news(data)
    if name == "trec":
        return _load_trec(data)
    if name in DIGITS:
        X, y, X_test, y_test = DIGITS[name](data)
        X, X_test = X.reshape(len(X), -1), X_test.reshape(len(X_test), -1)
        return Problem(X, corrupt(y, noise, seed), y, X_test, y_test)
    if name in CROWD_FILES:
        stored = np.load(data / "crowd" / CROWD_FILES[name])
        X, X_test = stored["X_train"].astype(np.float32), stored["X_test"].astype(np.float32)
        given, y, y_test = (stored[key].astype(int) for key in ("y_noisy", "y_true", "y_test"))
    else:
        table = pd.read_csv(data / "tabular" / f"{name}.tsv.gz", sep="\t")
        y = np.unique(table.pop("target"), return_inverse=True)[1]
        # One split for all seeds, so that its test rows stay unseen while tuning.
        X, X_test, y, y_test = train_test_split(
            table.to_numpy(float), y, test_size=0.3, stratify=y, random_state=0
        )
        given = corrupt(y, noise, seed)
    scaler = StandardScaler().fit(X)
    return Problem(scaler.transform(X), given, y, scaler.transform(X_test), y_test)


def _load_ag_news(data: Path) -> Problem:
    train = pd.read_csv(data / "crowd" / "ag-news-train.csv.gz")
    test = pd.read_csv(data / "crowd" / "ag-news-test.csv.gz")
    vectorizer = TfidfVectorizer(min_df=2, sublinear_tf=True).fit(train["text"])
    classes, y = np.unique(train["y_true"], return_inverse=True)
    return Problem(
        vectorizer.transform(train["text"]),
        np.searchsorted(classes, train["y_noisy"]),
        y,
        vectorizer.transform(test["text"]),
        np.searchsorted(classes, test["y_true"]),
    )


def _load_trec(data: Path) -> Problem:
    """Labelled by the majority of the keyword rules that fired; ties are drawn at random."""
    stored = np.load(data / "crowd" / "trec-rules.npz")
    votes = (stored["answers"][:, :, None] == np.arange(len(stored["classes"]))).sum(axis=1)
    given = np.argmax(votes + np.random.default_rng(0).random(votes.shape), axis=1)
    vectorizer = TfidfVectorizer(min_df=2, sublinear_tf=True).fit(stored["text"])
    X, X_test = (vectorizer.transform(stored[name]) for name in ("text", "text_test"))
    return Problem(X, given, stored["gold"].astype(int), X_test, stored["gold_test"].astype(int))


def make_model(model: str, seed: int) -> Any:
    """scikit-learn's defaults, but for a shorter MLP and a logistic regression that converges."""
    return {
        "boosting": HistGradientBoostingClassifier(random_state=seed),
        "mlp": MLPClassifier(learning_rate_init=0.003, max_iter=50, random_state=seed),
        "logistic": LogisticRegression(max_iter=1000),
    }[model]
