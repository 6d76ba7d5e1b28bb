"""Every classifier of scikit-learn, imbalanced-learn and the three boosters as the base estimator.

Each gets text labels, a tenth of them wrong, and a rare class. The table is in docs/estimators.md.
"""

import inspect
import warnings

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from imblearn import ensemble
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import all_estimators
from xgboost import XGBClassifier, XGBRFClassifier

from benchmarks.harness import option_parser, publish_table
from skepd import EPDClassifier
from skepd._learners import make_learner

RARE_ROWS = (9, 1)
COMMON_ROWS = 60
# Smaller than the defaults, for speed.
SIZES = {"n_estimators": 3, "iterations": 6, "Cs": 2, "n_jobs": 1, "thread_count": 1}
SETTINGS = {
    "MLPClassifier": {"hidden_layer_sizes": (8,), "learning_rate_init": 0.1, "max_iter": 11},
    "HistGradientBoostingClassifier": {"max_iter": 4},
    "SGDClassifier": {"max_iter": 8},
    "Perceptron": {"max_iter": 8},
    "EasyEnsembleClassifier": {"estimator": LogisticRegression()},
    "LGBMClassifier": {"verbose": -1},
    "CatBoostClassifier": {"verbose": False, "depth": 2},
    "XGBClassifier": {"n_estimators": 3, "n_jobs": 1},
    "XGBRFClassifier": {"n_estimators": 3, "n_jobs": 1},
    "SelfTrainingClassifier": {"estimator": LogisticRegression()},
}
REQUIRED = {
    "estimator": LogisticRegression(),
    "estimators": [("linear", LogisticRegression()), ("bayes", GaussianNB())],
}


def classifiers():
    found = dict(all_estimators("classifier"))
    found |= {name: getattr(ensemble, name) for name in ensemble.__all__}
    boosters = (XGBClassifier, XGBRFClassifier, LGBMClassifier, CatBoostClassifier)
    return found | {kind.__name__: kind for kind in boosters}


def build(kind):
    declared = inspect.signature(kind).parameters
    required = {
        name: value
        for name, value in REQUIRED.items()
        if name in declared and declared[name].default is inspect.Parameter.empty
    }
    sizes = {name: value for name, value in SIZES.items() if name in declared}
    if "iterations" in sizes:
        del sizes["n_estimators"]
    return kind(**required | sizes | SETTINGS.get(kind.__name__, {}))


def problem(n_rare):
    """X, the given labels and the true ones. Small counts are an input that every model takes."""
    rng = np.random.default_rng(0)
    true = np.repeat([0, 1, 2], [COMMON_ROWS, COMMON_ROWS, n_rare])
    X = rng.binomial(2, np.where(true[:, None] == np.arange(9) % 3, 0.85, 0.1)).astype(float)
    given = np.where((np.arange(len(true)) % 10 == 5) & (true < 2), 1 - true, true)
    names = np.array(["well", "ill", "rare"])
    return X, names[given], names[true]


def attempt(estimator, n_rare):
    """The fitted model, or the error."""
    X, given, _ = problem(n_rare)
    with warnings.catch_warnings(action="ignore"):
        try:
            return EPDClassifier(estimator, 3, random_state=0).fit(X, given)
        except Exception as error:
            return error


def outcome(result):
    """What the table says of a fit: that it worked, or the fix that its error names."""
    if not isinstance(result, Exception):
        return "fits"
    text = " ".join([str(result), *getattr(result, "__notes__", ())])
    for start in ("estimator's settings: ", "in none of them: ", "Put it on the outside: "):
        if start in text:
            fix = text.partition(start)[2].partition(". ")[0].removesuffix(".")
            return f"refused: {'use ' * fix.startswith('Multi')}{fix}"
    if "takes two classes" in text:
        return "refused: it takes two classes"
    raise result


def row(name, estimator, results):
    learner = make_learner(estimator)
    return {
        "Classifiers": f"`{name}`",
        "Members stop early by": f"`{learner.epoch_param}`" if learner.epoch_param else "",
        "Takes `sample_weight`": "yes" if learner.accepts_sample_weight() else "no",
        "With a rare class": "; ".join(dict.fromkeys(map(outcome, results))),
    }


def grouped(rows):
    """One line for the classifiers that behave alike."""
    table = pd.DataFrame(rows)
    alike = table.groupby(["With a rare class", *table.columns[1:3]])
    return alike["Classifiers"].agg(", ".join).reset_index()[table.columns]


def main():
    options = option_parser(__doc__).parse_args()
    if options.report:
        return  # nothing is saved, since a test repeats the fits
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        estimators = {name: build(kind) for name, kind in classifiers().items()}
    rows = [
        row(name, estimator, [attempt(estimator, n_rare) for n_rare in RARE_ROWS])
        for name, estimator in estimators.items()
    ]
    publish_table("estimators", grouped(rows), options)


if __name__ == "__main__":
    main()
