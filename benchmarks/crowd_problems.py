"""Crowds for the benchmarks: real ones, and simulated ones whose faults are known."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from benchmarks.problems import CROWD_FILES, Problem, load_problem

REAL = {"labelme": "LabelMe", "music": "music", "trec": "TREC rules"}
TABLES = ["satimage", "spambase", "phoneme", "page-blocks"]
KINDS = ["equal", "unequal", "biased", "spammers", "hard rows", "models", "sparse", "rules"]
ROWS = 1500


@dataclass
class Crowd:
    problem: Problem  # y_given is the majority
    answers: np.ndarray  # rows by annotators, -1 for none


def load_crowd(data: Path, name: str, seed: int) -> Crowd:
    """``name`` is a real set, or a table and a kind of crowd, such as "satimage/biased"."""
    rng = np.random.default_rng(seed)
    table, _, kind = name.partition("/")
    problem = load_problem(data, table, "clean", seed)
    if kind:
        rows = rng.permutation(len(problem.y_true))[:ROWS]
        problem = replace(problem, X_train=problem.X_train[rows], y_true=problem.y_true[rows])
        answers = simulate(kind, problem.X_train, problem.y_true, rng)
    else:
        answers = np.load(data / "crowd" / CROWD_FILES.get(name, "trec-rules.npz"))["answers"]
    answers = answers.astype(int)
    given = majority(answers, problem.y_test.max() + 1, rng)
    return Crowd(replace(problem, y_given=given), answers)


def majority(answers: np.ndarray, n_classes: int, rng: np.random.Generator) -> np.ndarray:
    """Ties, and rows with no answer, are drawn at random."""
    votes = (answers[:, :, None] == np.arange(n_classes)).sum(axis=1)
    return np.argmax(votes + rng.random(votes.shape), axis=1)


def one_answer(answers: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One of each row's answers, drawn at random, and who gave it."""
    annotators = np.argmax((answers >= 0) + rng.random(answers.shape) / 2, axis=1)
    return answers[np.arange(len(answers)), annotators], annotators


def simulate(kind: str, X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Three of 20 annotators answer each row; of 500, if "sparse". Rules answer where they fire."""
    if kind in ("rules", "keywords"):
        return _rules(X, y, rng) if kind == "rules" else _keywords(X, y, rng)
    n_rows, n_classes, n_annotators = len(y), y.max() + 1, 500 if kind == "sparse" else 20
    shape = (n_rows, n_annotators)
    errors = np.full(n_annotators, 0.2) if kind == "equal" else rng.uniform(0.03, 0.45, shape[1])
    wrong = (y[:, None] + rng.integers(1, n_classes, shape)) % n_classes
    if kind == "biased":
        errors = rng.beta(1, 3, (n_classes, n_annotators))[y]
        wrong = (y[:, None] + rng.integers(1, n_classes, (n_classes, n_annotators))[y]) % n_classes
    if kind == "hard rows":
        errors = np.minimum(errors * rng.exponential(size=(n_rows, 1)), 1 - 1 / n_classes)
    answers = np.where(rng.random(shape) < errors, wrong, y[:, None])
    if kind == "spammers":
        answers[:, :4] = rng.integers(n_classes, size=(n_rows, 4))
        answers[:, 4:7] = rng.integers(n_classes, size=3)
        answers[:, 7] = (y + 1) % n_classes
    if kind == "models":
        trees = (_tree(X, y, 60, 4, rng)[0] for _ in range(n_annotators))
        answers = np.column_stack([tree.predict(X) for tree in trees])
    return np.where(rng.random(shape).argsort(axis=1) < 3, answers, -1)


def _tree(X, y, n_rows, depth, rng):
    rows = rng.permutation(len(y))[:n_rows]
    seed = int(rng.integers(2**31))
    tree = DecisionTreeClassifier(max_depth=depth, max_features="sqrt", random_state=seed)
    return tree.fit(X[rows], y[rows]), rows


def _rules(X: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each rule is the leaf of a small tree that holds most of one class, each class in turn."""
    columns = []
    for target in np.resize(np.unique(y), 20):
        tree, rows = _tree(X, y == target, 100, 2, rng)
        if (y[rows] == target).any():
            leaf = np.bincount(tree.apply(X[rows[y[rows] == target]])).argmax()
            columns.append(np.where(tree.apply(X) == leaf, target, -1))
    return np.column_stack(columns)


def _keywords(X, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each class, the ten words that are most in excess in its share of 150 texts."""
    has_word, rows = X.toarray() > 0, rng.permutation(len(y))[:150]
    columns = []
    for target in np.unique(y):
        own, others = has_word[rows[y[rows] == target]], has_word[rows[y[rows] != target]]
        words = np.argsort(others.mean(axis=0) - own.mean(axis=0), kind="stable")[:10]
        columns.append(np.where(has_word[:, words], target, -1))
    return np.hstack(columns)
