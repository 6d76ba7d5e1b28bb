"""The regression benchmark's tables, their errors, and its models."""

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import HuberRegressor, Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

TABLES = ["cpu-small", "houses", "diabetes", "satimage"]
REAL = ["emobank-valence", "movie-reviews", "selfreport-height", "airquality-co"]
MODELS = ["ridge", "boosting", "net"]
ERRORS = {
    "clean": "none",
    "unit": "3% ten times too large",
    "pounds": "3% 2.2 times too large",
    "code": "10% set to 0",
    "swap": "20% swapped",
}
MOST_ROWS = 4_000  # to train on, and to test on
# Clean targets that a line fits badly, from a linear signal f, normal noise e and the features.
SHAPES = {
    "lognormal": lambda f, e, X: np.exp(0.6 * f + e),
    "stars": lambda f, e, X: np.clip(np.round(3 + 0.3 * f + 0.5 * e), 1, 5),
    "zeros": lambda f, e, X: (X[:, 2] + X[::-1, 2] > -1.2) * np.exp(3 + f / 4 + e / 4),
    "interaction": lambda f, e, X: f + X[:, 1] * X[:, 2] + 0.1 * e,
    "parabola": lambda f, e, X: 10 + f**2 + 0.2 * e,
    "unpredictable shares": lambda f, e, X: 1 / (1 + np.exp(-f / 2 - 4 * e)),
    "shares": lambda f, e, X: 1 / (1 + np.exp(-2 * f - 3 * e)),
    "opposite slope": lambda f, e, X: 10 + f * np.where(X[:, 2] > 1.3, -1, 1) + 0.1 * e,
    "no slope in unmarked rows": lambda f, e, X: 10 + f * (X[::-1, 2] < 1.3) + 0.1 * e,
    "steeper slope": lambda f, e, X: 10 + f * np.where(X[:, 2] > 1.3, 3, 1) + 0.1 * e,
}


def make_model(name, seed):
    if name == "ridge":
        return make_pipeline(StandardScaler(), Ridge())
    if name == "boosting":
        return HistGradientBoostingRegressor(random_state=seed)
    net = MLPRegressor(
        hidden_layer_sizes=(32,), learning_rate_init=0.003, max_iter=40, random_state=seed
    )
    return _with_scaling(net)


def make_robust_model(name, seed):
    """With the Huber or the absolute loss. scikit-learn's net has neither."""
    if name == "boosting":
        return HistGradientBoostingRegressor(loss="absolute_error", random_state=seed)
    return _with_scaling(HuberRegressor()) if name == "ridge" else None


def _with_scaling(model):
    pipeline = make_pipeline(StandardScaler(), model)
    return TransformedTargetRegressor(pipeline, transformer=StandardScaler())


def split(n_rows, seed):
    rows = np.random.default_rng(seed).permutation(n_rows)
    n_train = min(MOST_ROWS, round(0.7 * n_rows))
    return rows[:n_train], rows[n_train:][:MOST_ROWS]


def load_table(data, name):
    if name == "diabetes":
        return load_diabetes(return_X_y=True)
    if name == "satimage":  # the last band of the last pixel, from the other 35 columns
        table = pd.read_csv(data / "tabular/satimage.tsv.gz", sep="\t").drop(columns="target")
    else:
        table = pd.read_csv(data / f"regression/{name}.tsv.gz", sep="\t")
    values = table.to_numpy(float)
    return values[:, :-1], values[:, -1]


def made_up(shape, seed, n_rows=MOST_ROWS):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, SHAPES[shape](X @ [0.8, 0.6, 0], rng.normal(size=len(X)), X)


def site_in_pounds(seed):
    """The features, the given and the true values. The fourth of seven sites has another unit."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=MOST_ROWS), rng.integers(7, size=MOST_ROWS)]
    true = 78 + 10 * X[:, 0] + rng.normal(0, 4, MOST_ROWS)
    return X, true * np.where(X[:, 1] == 3, 2.2, 1), true


def with_errors(y, errors, seed):
    rng, given = np.random.default_rng([seed, 1]), y.copy()
    share = {"clean": 0, "code": 0.1, "swap": 0.2}.get(errors, 0.03)
    rows = rng.choice(len(y), round(share * len(y)), replace=False)
    factor = {"unit": 10, "pounds": 2.2, "gross": 1e6}.get(errors, 0)
    given[rows] = np.roll(y[rows], 1) if errors == "swap" else factor * y[rows]
    return given


def load_real(data, name):
    """The features, the given and the true values, and which of the given count as wrong."""
    table = pd.read_csv(data / f"regression/{name}.csv.gz")
    given, true = (table.pop(column).to_numpy(float) for column in ("given", "true"))
    gaps = np.abs(given - true).round(6)
    is_wrong = (
        table.pop("true_error") == 1 if "true_error" in table else gaps > np.quantile(gaps, 0.9)
    )
    if "text" in table:
        words = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(table["text"].fillna(""))
        X = TruncatedSVD(40, random_state=0).fit_transform(words)
    else:
        X = pd.get_dummies(table).to_numpy(float)
    return X, given, true, np.asarray(is_wrong)
