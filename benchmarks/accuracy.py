"""Test accuracy and the finding of wrong labels: tables with injected noise, and crowd labels."""

import warnings

import pandas as pd

from benchmarks.harness import grid, mean_and_error, option_parser, publish_table, run_cells
from benchmarks.problems import TABLES, load_problem, make_model
from benchmarks.rivals import METHODS, fit_method, measures

MODELS = ["boosting", "mlp", "logistic"]
NOISES = ["clean", "symmetric 0.2", "pair 0.4"]
CROWD_CASES = [
    *grid(data_set=["labelme", "music"], model=["logistic", "mlp"]),
    {"data_set": "ag-news", "model": "logistic"},
    *grid(data_set=["labelme", "music"], model=["boosting"]),
]
HEADINGS = {"data_set": "Data", "noise": "Noise", "model": "Model"}


def measure(options, data_set, noise, model, method, seed):
    warnings.simplefilter("ignore")
    problem = load_problem(options.data, data_set, noise, seed)
    settings = {"memory": options.cache, "n_members": 100 if options.paper else "auto"}
    return measures(fit_method(method, make_model(model, seed), problem, seed, **settings), problem)


def all_cells(seeds):
    tables = grid(model=MODELS, noise=NOISES, data_set=TABLES)
    crowd = [case | {"noise": "crowd"} for case in CROWD_CASES]
    return [
        case | run
        for case in tables + crowd
        for run in grid(seed=range(seeds), method=METHODS)
        # On the tables, the ceiling is plain training on clean labels, whatever the noise.
        if run["method"] != "ceiling" or case["noise"] == "crowd"
    ]


def with_ceilings(results):
    clean = results.query("noise == 'clean' and method == 'plain'")
    copies = [clean.assign(noise=noise, method="ceiling") for noise in NOISES]
    return pd.concat([results, *copies], ignore_index=True)


def summarise(results, rows, columns):
    """A mean over whatever ``rows`` leaves open, with its standard error over the seeds.

    ``columns`` maps each heading to a method and one of its measures.
    """
    table = {}
    for heading, (method, name) in columns.items():
        own = results[results["method"] == method].reindex(columns=[*rows, "seed", name]).dropna()
        by_seed = own.groupby([*rows, "seed"], sort=False)[name].mean()
        table[heading] = by_seed.groupby(rows, sort=False).agg(mean_and_error)
    order = results.set_index(rows).index.unique()
    return pd.DataFrame(table).reindex(order).reset_index().rename(columns=HEADINGS)


def report(results, options):
    def of_each_method(name):
        return {heading: (method, name) for method, heading in METHODS.items()}

    results = with_ceilings(results)
    tables = results.query("noise != 'crowd'")
    boosting = tables.query("model == 'boosting'")
    seven = results.query("noise == 'crowd'")
    crowd = pd.concat([seven, seven.assign(data_set="**mean**", model="")])
    finding = {
        f"{heading}, {who}": (method, name)
        for name, heading in {
            "auroc": "AUROC",
            "precision": "Precision",
            "recall": "Recall",
        }.items()
        for method, who in {"cleanlab": "cleanlab", "default": "skepd"}.items()
    }
    rates = {
        "Wrong": ("default", "wrong"),
        "`noise_rate_`": ("default", "noise_rate"),
        "Flagged, skepd": ("default", "flagged"),
        "Flagged, cleanlab": ("cleanlab", "flagged"),
    }
    noisy = pd.concat([tables.query("noise != 'clean'"), seven.assign(model="seven cases")])
    headline = pd.concat([tables, seven])
    rare = tables.query("data_set == 'page-blocks'")
    crowd_rates = seven.query("model == 'logistic'")
    for name, table in {
        "tables": summarise(tables, ["model", "noise"], of_each_method("accuracy")),
        "tables-by-set": summarise(boosting, ["noise", "data_set"], of_each_method("accuracy")),
        "rare-classes": summarise(rare, ["model", "noise"], of_each_method("balanced")),
        "crowd": summarise(crowd, ["data_set", "model"], of_each_method("accuracy")),
        "finding": summarise(noisy, ["model", "noise"], finding),
        "noise-rates": summarise(pd.concat([boosting, crowd_rates]), ["noise", "data_set"], rates),
        "headline": summarise(headline, ["noise"], of_each_method("accuracy")).drop(
            columns=["early-stopped", "clean labels"]
        ),
    }.items():
        publish_table(name, table, options)


def main():
    options = option_parser(__doc__, caches=True).parse_args()
    report(run_cells("accuracy", measure, all_cells(options.seeds), options), options)


if __name__ == "__main__":
    main()
