"""Finding wrong labels among new rows, and from held-out probabilities made elsewhere."""

import warnings

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.harness import grid, mean_and_error, option_parser, publish_table, run_cells
from benchmarks.problems import TABLES, corrupt, load_problem, make_model
from skepd import EPDClassifier, audit_proba

BATCH = 60
HEADINGS = {"data_set": "Data", "noise": "Noise", "model": "Model"}


def measure_new_rows(options, data_set, noise, model, seed):
    """The test rows get the same kind of noise, and are judged in batches."""
    warnings.simplefilter("ignore")
    problem = load_problem(options.data, data_set, noise, seed)
    epd = EPDClassifier(make_model(model, seed), random_state=seed)
    epd.fit(problem.X_train, problem.y_given)
    given = corrupt(problem.y_test, noise, seed + 1000)
    scores = []
    for start in range(0, len(given) - BATCH + 1, BATCH):
        rows = slice(start, start + BATCH)
        issues = epd.label_issues(problem.X_test[rows], given[rows])
        scores.append(f1_score(given[rows] != problem.y_test[rows], issues.is_issue))
    return {"f1": np.mean(scores), "worst": min(scores)}


def measure_proba(options, data_set, noise, model, seed):
    warnings.simplefilter("ignore")
    problem = load_problem(options.data, data_set, noise, seed)
    y, folds = problem.y_given, StratifiedKFold(5, shuffle=True, random_state=seed)
    estimator = make_model(model, seed)
    proba = cross_val_predict(estimator, problem.X_train, y, cv=folds, method="predict_proba")
    return {
        "cleanlab": f1_score(y != problem.y_true, find_label_issues(y, proba, n_jobs=1)),
        "skepd": f1_score(y != problem.y_true, audit_proba(y, proba).is_issue),
        "random": f1_score(
            y != problem.y_true, audit_proba(y, proba, noise_model="random").is_issue
        ),
    }


def proba_table(results):
    rows = []
    for (model, noise), own in results.groupby(["model", "noise"], sort=False):
        by_seed = own.groupby("seed")[["cleanlab", "skepd", "random"]].mean()
        lead = (own["skepd"] - own["cleanlab"]).groupby(own["data_set"]).mean()
        rows.append(
            {
                "Model": model,
                "Noise": noise,
                "cleanlab": mean_and_error(by_seed["cleanlab"]),
                "`audit_proba`": mean_and_error(by_seed["skepd"]),
                "Smallest lead": f"{lead.min():+.3f} ({lead.idxmin()})",
                'With `"random"`': mean_and_error(by_seed["random"]),
            }
        )
    return pd.DataFrame(rows)


def main():
    options = option_parser(__doc__).parse_args()
    seeds = range(options.seeds)
    cells = grid(data_set=["satimage"], noise=["pair 0.3"], model=["boosting"], seed=seeds)
    new_rows = run_cells("audit-new-rows", measure_new_rows, cells, options)
    table = new_rows.groupby(list(HEADINGS)).agg(
        **{"Mean F1": ("f1", mean_and_error), "Worst batch": ("worst", "min")}
    )
    publish_table("new-rows", table.round(3).reset_index().rename(columns=HEADINGS), options)
    noises = ["symmetric 0.2", "pair 0.4"]
    cells = grid(model=["boosting", "logistic"], noise=noises, data_set=TABLES, seed=seeds)
    results = run_cells("audit-proba", measure_proba, cells, options)
    publish_table("audit-proba", proba_table(results), options)


if __name__ == "__main__":
    main()
