"""EPDRegressor on added and on real errors, beside plain training, robust losses and cleanlab."""

import time
import warnings
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks import regression_problems as problems
from benchmarks.harness import (
    FIT,
    grid,
    mean_and_worst,
    option_parser,
    publish_figure,
    publish_table,
    run_cells,
)
from benchmarks.regression_problems import ERRORS, MODELS, REAL, SHAPES, TABLES, make_model, split
from skepd import EPDRegressor
from skepd._regression._mixture import FIRST_RATES
from skepd.plotting import ExpectedValueDisplay
from skepd.review import next_rows

BATCHES, CHECKED = (100, 200), 100
_MIXTURE = "skepd._regression._mixture"
ABLATIONS = {
    "As it is": {},
    "One round": {"skepd._regression._stages._MOST_ROUNDS": 1},
    "No fences": {"skepd._regression._stages.within_fences": lambda y, known: y},
    "No point masses": {"skepd._regression._verdict.point_masses": lambda y: y[:0]},
    "No prior on tails": {f"{_MIXTURE}._TAIL_COSTS": np.zeros(6)},
    "No blend of widths": {f"{_MIXTURE}._TAIL_COSTS": np.array([6, 4, 2, 0.5, 0, 1e9])},
    "No allowance for misfit": {f"{_MIXTURE}._MISFIT": 0},
    "Weak models too": {f"{_MIXTURE}._WEAKEST": -1},
    "No test of the corners": {f"{_MIXTURE}._corners_refute": lambda *_: False},
    "No second fit without swaps": {f"{_MIXTURE}._swaps_earn_more": lambda *_: True},
    "No other unit": {f"{_MIXTURE}.FIRST_RATES": np.r_[FIRST_RATES[:-1], 0]},
    "No test of standing apart": {f"{_MIXTURE}._is_a_tail": lambda *_: False},
    "No tree for misfit": {"skepd._regression._stages.is_misfit": lambda *_: False},
    "No test of a shared unit": {"skepd._regression._misfit._share_a_unit": lambda *_: False},
    "All rates anew for a batch": {
        "skepd._regression._verdict.ErrorModel.with_causes_of": lambda _, batch: batch
    },
}


def timed_fit(model, X, y, **params):
    """The model, and its CPU seconds on one thread."""
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        start = time.process_time()
        return model.fit(X, y, **params), time.process_time() - start


def fit(model, X, y, **params):
    return timed_fit(model, X, y, **params)[0]


def cleanlab(model, seed):
    from cleanlab.regression.learn import CleanLearning  # only some cells need it

    CleanLearning(Ridge()).fit(*problems.made_up("stars", 0, 50))  # its first fit imports more
    return CleanLearning(make_model(model, seed), seed=seed)


def alarm_share(epd, X, y, size):
    batches = np.arange(len(y) // size * size).reshape(-1, size)[:10]
    caveats = [epd.label_issues(X[rows], y[rows]).attrs["caveats"] for rows in batches]
    return np.mean(["worse_batch" in each for each in caveats]) if caveats else np.nan


def measure_added(options, table, errors, model, seed):
    X, true = problems.load_table(options.data, table)
    train, test = split(len(true), seed)
    given = problems.with_errors(true[train], errors, seed)
    epd, seconds = timed_fit(
        EPDRegressor(make_model(model, seed), random_state=seed), X[train], given
    )
    models = {"epd": epd, "plain": fit(make_model(model, seed), X[train], given)}
    is_clean = errors == "clean"
    models["true"] = (
        models["plain"] if is_clean else fit(make_model(model, seed), X[train], true[train])
    )
    if errors == "swap" and (robust := problems.make_robust_model(model, seed)) is not None:
        models["robust"] = fit(robust, X[train], given)
    issues, is_wrong = epd.label_issues(), given != true[train]
    result = {
        "flagged": issues["is_issue"].mean(),
        "f1": f1_score(is_wrong, issues["is_issue"], zero_division=0),
        "covered": issues["given_label"]
        .between(issues.expected_low, issues.expected_high)[~is_wrong]
        .mean(),
        "seconds": seconds,
    }
    for kind in ERRORS if is_clean else [errors]:
        new = problems.with_errors(true[test], kind, seed)
        result |= {f"alarm_{kind}_{size}": alarm_share(epd, X[test], new, size) for size in BATCHES}
    if errors == "unit" and seed == 0:
        models["cleanlab"], result["cleanlab_seconds"] = timed_fit(
            cleanlab(model, 0), X[train], given
        )
    return result | {name: each.score(X[test], true[test]) for name, each in models.items()}


def real_problem(options, table, model, seed):
    X, given, true, is_wrong = problems.load_real(options.data, table)
    return X, given, true, is_wrong, *split(len(true), len(MODELS) * seed + MODELS.index(model))


def measure_rival(options, table, model, seed):
    X, given, true, is_wrong, train, test = real_problem(options, table, model, seed)
    rival = fit(cleanlab(model, seed), X[train], given[train])
    quality = rival.get_label_issues()["label_quality"]
    return {
        "cleanlab": rival.score(X[test], true[test]),
        "cleanlab_auroc": roc_auc_score(is_wrong[train], -quality),
    }


def measure_real(options, table, model, seed):
    X, given, true, is_wrong, train, test = real_problem(options, table, model, seed)
    X_train, y = X[train], given[train]
    epd, reviewed = (EPDRegressor(make_model(model, seed), random_state=seed) for _ in range(2))
    issues = fit(epd, X_train, y).label_issues()
    batch = next_rows(issues, CHECKED, random_state=seed)
    models = {
        "epd": epd,
        "checked": fit(
            reviewed, X_train, y, verified=batch.assign(answer=true[train][batch.index])
        ),
        "plain": fit(make_model(model, seed), X_train, y),
        "true": fit(make_model(model, seed), X_train, true[train]),
    }
    return {name: each.score(X[test], true[test]) for name, each in models.items()} | {
        "flagged": issues["is_issue"].mean(),
        "auroc": roc_auc_score(is_wrong[train], -issues["label_quality"]),
    }


def measure_ablation(options, ablation, seed):
    """Ridge on clean made-up shapes, on a new batch of each with some codes, on one site's unit,
    and on two tables with each error, in few rows and many."""
    flagged, in_batch, lost = [], [], []
    with ExitStack() as stack:
        for target, value in ABLATIONS[ablation].items():
            stack.enter_context(patch(target, value))
        for shape in SHAPES:
            epd = fit(EPDRegressor(Ridge(), random_state=seed), *problems.made_up(shape, seed))
            flagged.append(epd.label_issues()["is_issue"].mean())
            X, y = problems.made_up(shape, seed + 100, 500)
            in_batch.append(epd.label_issues(X, np.r_[[999] * 30, y[30:]])["is_issue"][30:].mean())
        X, given, true = problems.site_in_pounds(seed)
        epd = fit(EPDRegressor(Ridge(), random_state=seed), X, given)
        lost.append(np.clip(Ridge().fit(X, true).score(X, true) - epd.score(X, true), 0, 1))
        for table in TABLES[:2]:
            X, true = problems.load_table(options.data, table)
            rows, test = split(len(true), seed)
            for cell in grid(errors=[*ERRORS, "gross"], train=[rows[:100], rows[:300], rows]):
                train, ridge = cell["train"], make_model("ridge", seed)
                given = problems.with_errors(true[train], cell["errors"], seed)
                epd = fit(EPDRegressor(ridge, random_state=seed), X[train], given)
                flagged += [epd.label_issues()["is_issue"].mean()] * (cell["errors"] == "clean")
                best = ridge.fit(X[train], true[train]).score(X[test], true[test])
                lost.append(np.clip(best - epd.score(X[test], true[test]), 0, 1))
    return {"flagged": flagged, "in_batch": in_batch, "lost": lost}


def in_full(name, cells, options):
    publish_table(f"regression-{name}-cells", cells.round(3).reset_index(), options)


def publish_added(runs, options):
    cells = runs.groupby(["errors", "table", "model"], sort=False).mean()
    rows = []
    for errors, title in ERRORS.items():
        own = cells.loc[errors]
        named = own.set_axis(own.index.map(" with ".join))
        rows.append(
            {
                "Errors": title,
                "Plain": f"{own.plain.mean():.3f}",
                "skepd": f"{own.epd.mean():.3f}",
                "Against true values": mean_and_worst(named.epd - named.true, "+.3f", named=True),
                "F1 of the flags": "" if errors == "clean" else mean_and_worst(own.f1, ".2f"),
                "False alarms": mean_and_worst(alarms(own, errors), ".0%", "max"),
                "Caught": (
                    ""
                    if errors == "clean"
                    else mean_and_worst(alarms(cells.loc["clean"], errors), ".0%")
                ),
            }
        )
    publish_table("regression-added", pd.DataFrame(rows), options)
    in_full("added", cells[["plain", "robust", "epd", "true", "flagged", "f1", "covered"]], options)
    timed = runs.dropna(subset="cleanlab_seconds")
    shares = (timed.seconds / timed.cleanlab_seconds).groupby(timed.model, sort=False)
    table = shares.agg(mean_and_worst, ".2f", "max").to_frame().T
    table.insert(0, "Model", "Share of cleanlab's time")
    publish_table("regression-time", table, options)


def alarms(cells, errors):
    """The share of the batches with these errors that are called worse, by table and size."""
    return cells[[f"alarm_{errors}_{size}" for size in BATCHES]].groupby("table").mean().stack()


def publish_real(runs, options):
    axes = ["seed", "table", "model"]
    rivals = run_cells("regression-rival", measure_rival, runs[axes].to_dict("records"), options)
    cells = runs.merge(rivals, on=axes).groupby(["table", "model"], sort=False).mean()
    rows = [
        {
            "Data": name,
            "Plain": f"{own.plain.mean():.3f}",
            "cleanlab": f"{own.cleanlab.mean():.3f}",
            "skepd": f"{own.epd.mean():.3f}",
            f"Gain from {CHECKED} checked": mean_and_worst(own.checked - own.plain, "+.3f"),
            "True values": f"{own.true.mean():.3f}",
            "AUROC, skepd / cleanlab": f"{own.auroc.mean():.2f} / {own.cleanlab_auroc.mean():.2f}",
        }
        for name, own in cells.groupby("table", sort=False)
    ]
    publish_table("regression-real", pd.DataFrame(rows), options)
    in_full("real", cells, options)


def publish_ablations(runs, options):
    by_ablation = runs.groupby("ablation", sort=False)

    def column(name, form):
        return (
            by_ablation[name].sum().map(lambda all_: mean_and_worst(pd.Series(all_), form, "max"))
        )

    table = {
        "Clean rows flagged": column("flagged", ".1%"),
        "Right values flagged beside codes": column("in_batch", ".1%"),
        "R² lost": column("lost", ".3f"),
    }
    publish_table("regression-ablations", pd.DataFrame(table).reset_index(), options)


def draw_example(options):
    """The manual's picture."""
    X, y = problems.load_table(options.data, "houses")
    rows = split(len(y), 0)[0][:2000]
    given = problems.with_errors(y[rows] / 1000, "unit", 0)
    given[:60] = 0
    epd = fit(EPDRegressor(random_state=0), X[rows], given)
    publish_figure("regression", ExpectedValueDisplay.from_estimator(epd).figure_, options)


def main():
    options = option_parser(
        __doc__, measures=[*FIT, "_regression", "_regressor.py"], rivals=["regression-rival"]
    ).parse_args()
    seeds = range(options.seeds)
    added = grid(seed=seeds, errors=ERRORS, table=TABLES, model=MODELS)
    real = grid(seed=seeds[:1], table=REAL, model=MODELS)
    for name, measure, cells, report in (
        ("added", measure_added, added, publish_added),
        ("real", measure_real, real, publish_real),
        (
            "ablations",
            measure_ablation,
            grid(seed=seeds[:2], ablation=ABLATIONS),
            publish_ablations,
        ),
    ):
        runs = run_cells(f"regression-{name}", measure, cells, options)
        if len(runs) == len(cells):
            report(runs, options)
    if not options.report and not options.only:
        draw_example(options)


if __name__ == "__main__":
    main()
