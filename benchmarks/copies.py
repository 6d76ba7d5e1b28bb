"""Copies and outliers, beside cleanlab's Datalab on the same features."""

import contextlib
import io
import time
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.preprocessing import StandardScaler

from benchmarks.copy_problems import PLANTED, embedded, load_issues, load_rows, plant
from benchmarks.harness import FIT, grid, mean_and_worst, option_parser, publish_table, run_cells
from benchmarks.problems import TABLES, load_problem
from skepd import EPDClassifier, audit_labels
from skepd._audit import _with_neighbours
from skepd._neighbors._search import BRISK, THOROUGH, Effort
from skepd.diagnostics import find_duplicates, find_outliers

SEARCH = "skepd.diagnostics._copies_and_outliers.THOROUGH"
FEATURES = ["as they are", "Datalab's", "embeddings"]
MODELS = {
    "logistic": LogisticRegression(max_iter=300),
    "forest": RandomForestClassifier(30),
}


def as_matrix(X):
    """Datalab takes only a dense matrix."""
    if X.dtype == object:
        grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True, min_df=2)
        return TruncatedSVD(200, n_iter=2, random_state=0).fit_transform(grams.fit_transform(X))
    return X.reshape(len(X), -1) if X.ndim > 2 else StandardScaler().fit_transform(X)


def datalab(matrix):
    """Its copies, its outliers, and how strange it finds each row."""
    from cleanlab import Datalab

    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        lab = Datalab({"row": np.arange(len(matrix))}, verbosity=0)
        lab.find_issues(features=matrix, issue_types={"near_duplicate": {}, "outlier": {}})
    found = lab.get_issues()
    return found.is_near_duplicate_issue, found.is_outlier_issue, -found.outlier_score


def ours(X):
    outliers = find_outliers(X)
    return find_duplicates(X).is_duplicate, outliers.is_outlier, outliers.outlier_score


def measure_real(options, data_set, features):
    table = load_issues(options.data, data_set)
    X = table["text"].to_numpy(object)
    matrix = embedded(X, data_set, options.cache) if features == "embeddings" else None
    matrix = as_matrix(X) if features == "Datalab's" else matrix
    found = (
        {"skepd": ours(X)}
        if matrix is None
        else {"skepd": ours(matrix), "Datalab": datalab(matrix)}
    )
    result = {}
    for name, (is_copy, is_outlier, scores) in found.items():
        if data_set == "restaurants":
            result[f"{name} F1"] = f1_score(table["entity"].duplicated(keep=False), is_copy)
        else:
            result[f"{name} F1"] = f1_score(table["outlier"], is_outlier)
            result[f"{name} AUROC"] = roc_auc_score(table["outlier"], scores)
        result |= {f"{name} copies": is_copy.mean(), f"{name} outliers": is_outlier.mean()}
    return result


def measure_planted(options, data_set, change, seed):
    rows = load_rows(options.data, data_set, seed)
    X, is_copy = plant(rows, change, seed)
    matrix, result = as_matrix(X), {}
    methods = {"skepd": (ours, X), "same": (ours, matrix), "Datalab": (datalab, matrix)}
    for name, (method, given) in methods.items():
        before, is_outlier, _ = method(given[: len(rows)])
        found = method(given)[0].to_numpy()
        # The data hold near copies of their own, which no label marks.
        is_counted = is_copy | ~np.append(before, np.zeros(len(X) - len(rows), bool))
        result |= {
            f"{name} F1": f1_score(is_copy, found),
            f"{name} new F1": f1_score(is_copy[is_counted], found[is_counted]),
            f"{name} copies": before.mean(),
            f"{name} outliers": is_outlier.mean(),
        }
    identical = pd.DataFrame(rows.reshape(len(rows), -1)).duplicated(keep=False).mean()
    return result | {"identical": identical}


def measure_approximate(options, data_set, change):
    """The search in blocks, on data that would be searched exactly."""
    X, is_copy = plant(load_rows(options.data, data_set, 1), change, 1)
    result = {}
    for name, effort in {
        "Exact": Effort(np.inf, 1, 1),
        "The command's blocks": Effort(0, BRISK.block, BRISK.passes),
        "find_duplicates' blocks": Effort(0, THOROUGH.block, THOROUGH.passes),
    }.items():
        with patch(SEARCH, effort):
            found, is_outlier, _ = ours(X)
        result[name] = f"{f1_score(is_copy, found):.2f}; {is_outlier.mean():.1%}"
    return result


def measure_strange(options, data_set, model, seed):
    """The share of the strange rows that the audit flags, and of the other right labels."""
    if data_set == "clinc":
        table = load_issues(options.data, data_set)
        X = sparse.csr_array(TfidfVectorizer(min_df=2).fit_transform(table["text"]))
        given = true = table["domain"].to_numpy()
        is_strange = table["outlier"].to_numpy(bool)
    else:
        problem = load_problem(options.data, data_set, "symmetric 0.2", seed)
        X, true = problem.X_train[:2000].copy(), problem.y_true[:2000]
        is_strange = np.arange(len(X)) < 40
        X[is_strange] += np.random.default_rng(seed).normal(0, 6, (40, X.shape[1]))
        given = np.where(is_strange, true, problem.y_given[:2000])

    def flags():
        with warnings.catch_warnings(action="ignore"):
            return audit_labels(MODELS[model], X, given, n_members=3, random_state=seed).is_issue

    with patch("skepd._inference._infer.tempered", lambda log_given, *_: log_given):
        untempered = flags()
    tempered = flags()
    return {
        "untempered": untempered[is_strange].mean(),
        "tempered": tempered[is_strange].mean(),
        "others": tempered[~is_strange & (given == true)].mean(),
    }


def measure_cost(options, data_set):
    """The CPU time that a fit spends on copies and outliers, beside a logistic regression."""
    if data_set == "200,000 rows of 100 numbers":
        X, y = make_classification(200_000, 100, n_informative=20, random_state=0)
    else:
        problem = load_problem(options.data, data_set, "symmetric 0.3", 0)
        X, y = problem.X_train, problem.y_given
    spent = []

    def timed(*arguments):
        start = time.process_time()
        found = _with_neighbours(*arguments)
        spent.append(time.process_time() - start)
        return found

    with patch("skepd._audit._with_neighbours", timed), warnings.catch_warnings(action="ignore"):
        for rows in (slice(1_000), slice(None)):  # the first for the imports
            start = time.process_time()
            EPDClassifier(MODELS["logistic"], random_state=0).fit(X[rows], y[rows])
    whole = time.process_time() - start
    return {"fit": whole, "share": spent[-1] / whole}


def measure_speed(options, n_rows, method):
    """Normal numbers, in which a search has no structure to go by; 1% of them are near copies."""
    rng, n_planted = np.random.default_rng(0), n_rows // 100
    X = rng.standard_normal((n_rows, 100), np.float32)
    X[-n_planted:] = X[:n_planted] + rng.normal(0, 0.05, (n_planted, 100))
    is_copy = (np.arange(n_rows) < n_planted) | (np.arange(n_rows) >= n_rows - n_planted)
    run = {
        "find_duplicates": lambda X: [find_duplicates(X).is_duplicate],
        "find_duplicates and find_outliers": ours,
        "Datalab": datalab,
    }[method]
    run(X[:500])  # for the imports
    start = time.perf_counter()
    found = run(X)[0]
    return {"time": time.perf_counter() - start, "F1": f1_score(is_copy, found)}


def shown(runs, columns, keys):
    """``columns`` maps each heading to a figure and its format."""
    means = runs.groupby(list(keys.values()), sort=False).mean(numeric_only=True).reset_index()
    figures = {
        heading: means[name].map(form.format, na_action="ignore")
        for heading, (name, form) in columns.items()
    }
    return pd.DataFrame({heading: means[name] for heading, name in keys.items()} | figures)


def summary(restaurants, clinc, planted):
    rows = []
    for title, runs, name in [
        ("Restaurants: F1 of the copies", restaurants, "F1"),
        ("CLINC: AUROC of the outliers", clinc, "AUROC"),
        ("CLINC: F1 of the outliers", clinc, "F1"),
    ]:
        ours, theirs = (runs.set_index("features")[f"{who} {name}"] for who in ("skepd", "Datalab"))
        raw, matrix, embeddings = FEATURES
        figures = [ours[raw], theirs[matrix], ours[embeddings], theirs[embeddings]]
        rows.append([title, *map("{:.2f}".format, figures)])
    cases = planted.groupby(["data_set", "change"], sort=False).mean(numeric_only=True)
    sets, cases = cases.groupby("data_set").mean(), cases.set_axis(cases.index.map(" ".join))
    for title, own, name, form, worst in [
        ("Planted copies: F1", cases, "F1", ".2f", "min"),
        ("The same, without the data's own copies", cases, "new F1", ".2f", "min"),
        ("Nothing planted: called copies", sets, "copies", ".1%", "max"),
        ("Nothing planted: called outliers", sets, "outliers", ".1%", "max"),
    ]:
        both = (own[f"{who} {name}"] for who in ("skepd", "Datalab"))
        rows.append(
            [title, *(mean_and_worst(each, form, worst, named=True) for each in both), "", ""]
        )
    columns = ["Measure", "skepd", "Datalab", "skepd, embeddings", "Datalab, embeddings"]
    return pd.DataFrame(rows, columns=columns)


def main():
    options = option_parser(
        __doc__,
        seeds=1,
        caches=True,
        measures=[*FIT, "diagnostics/_copies_and_outliers.py"],
    ).parse_args()
    seeds, data = range(1, options.seeds + 1), {"Data": "data_set"}
    share = "{:.1%}"

    def publish(name, runs, columns, keys):
        if len(runs):
            publish_table(f"copies-{name}", shown(runs, columns, keys), options)

    def run(name, measure, cells):
        cells = [cell | {"part": name} for cell in cells]

        def without_part(options, part, **cell):
            return measure(options, **cell)

        return run_cells(f"copies-{name}", without_part, cells, options, parallel=name != "speed")

    real = {
        name: run(name, measure_real, grid(data_set=[name], features=FEATURES))
        for name in ("restaurants", "clinc")
    }
    cells = [{"data_set": a, "change": b, "seed": seed} for seed in seeds for a, b in PLANTED]
    runs = run("planted", measure_planted, cells)
    if all(len(each) == len(FEATURES) for each in real.values()) and len(runs):
        publish_table("copies", summary(*real.values(), runs), options)
    for name, own in real.items():
        publish_table(f"copies-{name}", own.round(3), options)
    who = {"skepd": "skepd", "skepd on Datalab's features": "same", "Datalab": "Datalab"}
    columns = {name: (f"{key} F1", "{:.2f}") for name, key in who.items()}
    columns |= {
        f"{name}, own copies aside": (f"{name} new F1", "{:.2f}") for name in ("skepd", "Datalab")
    }
    publish("planted", runs, columns, data | {"Change": "change"})
    columns = {"Identical rows": ("identical", share)} | {
        f"{what.capitalize()}, {name}": (f"{name} {what}", share)
        for what in ("copies", "outliers")
        for name in ("skepd", "Datalab")
    }
    publish("unplanted", runs, columns, data)

    cells = [{"data_set": a, "change": b} for a, b in PLANTED if b != "2 digits"]
    if len(runs := run("approximate", measure_approximate, cells)):
        table = runs.drop(columns=["change", "part"]).rename(columns={"data_set": "Data"})
        publish_table("copies-approximate", table, options)

    cells = grid(data_set=TABLES, model=MODELS, seed=seeds)
    runs = run(
        "strange", measure_strange, [*cells, {"data_set": "clinc", "model": "logistic", "seed": 1}]
    )
    names = {
        "Strange rows, untempered": "untempered",
        "Strange rows": "tempered",
        "Other right labels": "others",
    }
    publish(
        "strange", runs, {a: (b, "{:.0%}") for a, b in names.items()}, data | {"Model": "model"}
    )

    cells = grid(data_set=["satimage", "adult", "ag-news", "200,000 rows of 100 numbers"])
    columns = {"CPU seconds of the fit": ("fit", "{:.2f}"), "Share": ("share", "{:.0%}")}
    publish("cost", run("cost", measure_cost, cells), columns, data)

    cells = grid(n_rows=[100_000], method=["Datalab", "find_duplicates and find_outliers"])
    runs = run(
        "speed",
        measure_speed,
        cells + grid(n_rows=[100_000, 1_000_000], method=["find_duplicates"]),
    )
    columns = {"Seconds": ("time", "{:.0f}"), "F1 of the copies": ("F1", "{:.2f}")}
    if len(runs):
        runs["n_rows"] = runs["n_rows"].map("{:,}".format)
    publish("speed", runs, columns, {"Rows": "n_rows", "Call": "method"})


if __name__ == "__main__":
    main()
