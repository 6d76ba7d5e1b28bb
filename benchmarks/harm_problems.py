"""The data sets and base estimators of the harm benchmark: cases where cleaning can do damage."""

from functools import cache, partial

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.problems import Problem, corrupt, load_problem, make_model

MODELS = ["logistic", "naive Bayes", "shallow tree", "forest", "boosting", "mlp"]
NOISES = ["clean", "symmetric 0.2", "pair 0.4"]
LARGE, TEST_ROWS = 2000, 8000


def make_base(model, seed):
    others = {
        "naive Bayes": GaussianNB(),
        "shallow tree": DecisionTreeClassifier(max_depth=3, random_state=seed),
        "forest": RandomForestClassifier(50, random_state=seed),
    }
    return others[model] if model in others else make_model(model, seed)


def shifted(shares, distance, data, rng, n_rows):
    """Normal classes in 5 dimensions. Each but the first is moved along an axis of its own."""
    y = rng.choice(len(shares), n_rows, p=shares)
    return rng.normal(size=(n_rows, 5)) + distance * np.eye(6)[y, 1:], y


def grades(n_grades, spread, data, rng, n_rows):
    """Equal bands of a score, of which X shows only a part."""
    X = rng.normal(size=(n_rows, 5))
    score = X[:, :3].sum(axis=1) / np.sqrt(3) + spread * rng.normal(size=n_rows)
    return X, np.digitize(score, np.quantile(score, np.arange(1, n_grades) / n_grades))


def categories(is_certain, data, rng, n_rows):
    """Three columns of three levels, one-hot. They settle the class, or only give its risk."""
    levels = rng.integers(3, size=(n_rows, 3))
    score = levels @ [1.5, 1.0, 0.6] - 3.0
    y = score > (0 if is_certain else rng.logistic(size=n_rows))
    return np.eye(3)[levels].reshape(n_rows, -1), y.astype(int)


@cache
def _training_part(data, name):
    """The accuracy benchmark's test rows stay unseen."""
    problem = load_problem(data, name, "clean", 0)
    X, y = problem.X_train[:12_000], problem.y_true[:12_000]
    return (PCA(30, random_state=0).fit_transform(X) if name == "mnist" else X), y


def shared(name, data, rng, n_rows):
    return _training_part(data, name)


def bundled(load, data, rng, n_rows):
    return load(return_X_y=True)


# By name: the source of the rows, the number to train on, and whether every class has a pure core.
SETTLED_ON = {
    "adult": (partial(shared, "adult"), LARGE, False),
    "phoneme": (partial(shared, "phoneme"), LARGE, False),
    "satimage": (partial(shared, "satimage"), LARGE, True),
    "spambase": (partial(shared, "spambase"), LARGE, True),
    "overlap, 2 classes": (partial(shifted, [0.5, 0.5], 1), LARGE, False),
    "5 grades": (partial(grades, 5, 0.7), LARGE, False),
    "categories": (partial(categories, True), LARGE, True),
    "5% class": (partial(shifted, [0.95, 0.05], 2), LARGE, False),
    "digits, 50 rows": (partial(bundled, load_digits), 50, True),
    "digits, 500 rows": (partial(bundled, load_digits), 500, True),
}
KEPT_APART = {
    "page-blocks": (partial(shared, "page-blocks"), LARGE, False),
    "MNIST, 30 components": (partial(shared, "mnist"), LARGE, True),
    "clear classes": (partial(shifted, [0.5, 0.3, 0.2], 4.5), LARGE, True),
    "overlap, 3 classes": (partial(shifted, [0.5, 0.3, 0.2], 1.5), LARGE, False),
    "3 grades": (partial(grades, 3, 0.5), LARGE, False),
    "risk by category": (partial(categories, False), LARGE, False),
    "1% class": (partial(shifted, [0.99, 0.01], 4), LARGE, False),
    "wine, 80 rows": (partial(bundled, load_wine), 80, True),
    "breast cancer, 150 rows": (partial(bundled, load_breast_cancer), 150, True),
    "overlap, 300 rows": (partial(shifted, [0.7, 0.3], 1.5), 300, False),
}
SETS = SETTLED_ON | KEPT_APART


def draw_problem(data, name, noise, seed):
    source, n_train, _ = SETS[name]
    X, y = source(data, np.random.default_rng(seed), n_train + TEST_ROWS)
    X, X_test, y, y_test = train_test_split(X, y, train_size=n_train, stratify=y, random_state=seed)
    scaler = StandardScaler().fit(X)
    return Problem(
        scaler.transform(X), corrupt(y, noise, seed), y, scaler.transform(X_test), y_test
    )


def graded_problem(n_grades, spread, n_train, noise, seed):
    X, y = grades(n_grades, spread, None, np.random.default_rng(seed), n_train + TEST_ROWS)
    train, test = slice(n_train), slice(n_train, None)
    return Problem(X[train], corrupt(y[train], noise, seed), y[train], X[test], y[test])
