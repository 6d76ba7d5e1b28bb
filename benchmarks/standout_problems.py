"""Simulated sites and raters over the public tables."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.problems import load_problem

N_ROWS, N_UNITS, N_PATIENTS = 3000, 6, 60


@dataclass(frozen=True)
class Scenario:
    """The first site or rater is the one that differs."""

    title: str
    role: str  # the argument of the audit that names them
    rate: float
    times: int = 1  # the first one's errors, as a multiple of the others'
    errors: str = "random"  # or "hard", "copied"
    rows: str = "random"  # or "hard", "mix", "patients"
    n_checked: int = 0

    @property
    def is_worse(self):
        return self.times > 1 or self.errors == "copied"


SCENARIOS = {
    "site": Scenario("A site with 30% wrong, the others 10%", "groups", 0.1, 3),
    "rater": Scenario("A rater with 30% wrong, the others 10%", "annotators", 0.1, 3),
    "site-few": Scenario("A site with 9% wrong, the others 3%", "groups", 0.03, 3),
    "site-hard": Scenario(
        "A site with 24%, the others 8%, on hard rows", "groups", 0.08, 3, "hard"
    ),
    "patient": Scenario(
        "One of 60 patients with 30% wrong, the others 10%", "groups", 0.1, 3, rows="patients"
    ),
    "site-copies": Scenario(
        "A site that copies a model's labels, the others 3% wrong, with 300 rows checked",
        "groups",
        0.03,
        errors="copied",
        n_checked=300,
    ),
    "equal": Scenario("Equal sites, 10% wrong", "groups", 0.1),
    "mix": Scenario("Sites that differ in class mix, 3% wrong", "groups", 0.03, rows="mix"),
    "hard-clean": Scenario("A rater of the hard rows, no errors", "annotators", 0, rows="hard"),
    "hard": Scenario("A rater of the hard rows, 10% wrong", "annotators", 0.1, rows="hard"),
    "hard-errors": Scenario(
        "A rater of the hard rows, where all err most, with 300 rows checked",
        "annotators",
        0.08,
        1,
        "hard",
        "hard",
        300,
    ),
    "patient-groups": Scenario("60 patients, 3% wrong", "groups", 0.03, rows="patients"),
    "patients": Scenario("Raters of whole patients, 3% wrong", "annotators", 0.03, rows="patients"),
}


@cache
def _table(data, name):
    """With the two likeliest classes' margin by a forest, which the audit never sees."""
    problem = load_problem(data, name, "clean", 0)
    X, y = (
        np.r_[problem.X_train, problem.X_test][:8000],
        np.r_[problem.y_true, problem.y_test][:8000],
    )
    forest = RandomForestClassifier(min_samples_leaf=3, oob_score=True, random_state=0).fit(X, y)
    proba = forest.oob_decision_function_
    return X, y, proba, np.diff(np.sort(proba)[:, -2:])[:, 0]


def simulate(data, name, scenario, seed):
    """The features, the given and the true labels, and the audit's groups and annotators."""
    rng = np.random.default_rng(seed)
    table = _table(data, name)
    rows = rng.permutation(len(table[0]))[:N_ROWS]
    X, truth, proba, margin = (each[rows] for each in table)
    hardness = pd.Series(-margin).rank(method="first", pct=True).to_numpy()
    unit, roles = rng.integers(N_UNITS, size=N_ROWS), {}
    if scenario.rows == "hard":  # four fifths of the hardest fifth
        unit = np.where((hardness > 0.8) & (rng.random(N_ROWS) < 0.8), 0, unit)
    elif scenario.rows == "mix":
        shares = rng.dirichlet(np.full(N_UNITS, 2), truth.max() + 1)
        unit = rng.multinomial(1, shares[truth]).argmax(axis=1)
    elif scenario.rows == "patients":  # clusters of similar rows
        roles["groups"] = KMeans(N_PATIENTS, n_init=1, random_state=seed).fit_predict(X)
        unit = roles["groups"] = rng.permutation(N_PATIENTS)[roles["groups"]]
        unit = unit if scenario.role == "groups" else unit % N_UNITS
    chances = scenario.rate * np.where(unit == 0, scenario.times, 1)
    others = np.ones_like(proba)
    if scenario.errors == "hard":  # and towards the classes that the row resembles
        chances, others = chances * 3 * hardness**2, proba + 0.01
    others[np.arange(N_ROWS), truth] = 0
    wrong = rng.multinomial(1, others / others.sum(axis=1, keepdims=True)).argmax(axis=1)
    given = np.where(rng.random(N_ROWS) < chances, wrong, truth)
    if scenario.errors == "copied":  # errors that look right to the audit's model
        given = np.where(unit == 0, make_model("logistic").fit(X, truth).predict(X), given)
    return X, given, truth, {scenario.role: unit} | roles


def make_model(name):
    """The two that ``skepd audit`` chooses between, with fewer trees."""
    if name == "logistic":
        return LogisticRegression(solver="newton-cholesky")
    return HistGradientBoostingClassifier(
        learning_rate=0.25, max_iter=20, max_leaf_nodes=16, l2_regularization=10, max_bins=32
    )
