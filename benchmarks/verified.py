"""What a few checked rows buy on real label errors. The answers are the data's true labels."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.naive_bayes import MultinomialNB

from benchmarks.harness import grid, option_parser, publish_figure, publish_table, run_cells
from benchmarks.problems import load_problem, make_model
from benchmarks.rivals import clean_learning
from skepd import EPDClassifier, audit_proba
from skepd.diagnostics import true_accuracy
from skepd.review import next_rows

NAMES = {"labelme": "LabelMe", "music": "music", "ag-news": "NoisyAG-News", "trec": "TREC rules"}
SECOND = {"labelme": "mlp", "music": "mlp", "ag-news": "naive Bayes", "trec": "naive Bayes"}
BUDGETS = [0, 20, 50, 100, 300]
DRAWS = 200


def load(options, data_set):
    problem = load_problem(options.data, data_set, "crowd", 0)
    if data_set != "ag-news":
        return problem
    rows = np.random.default_rng(0).permutation(len(problem.y_true))[:3000]
    columns = {name: getattr(problem, name)[rows] for name in ("X_train", "y_given", "y_true")}
    return replace(problem, **columns)


def answers_for(truth, rows):
    answers = np.full(len(truth), np.nan)
    answers[rows] = truth[rows]
    return answers


def measure_budgets(options, data_set, model, seed):
    warnings.simplefilter("ignore")
    problem = load(options, data_set)
    X, given, truth = problem.X_train, problem.y_given, problem.y_true
    base = MultinomialNB() if model == "naive Bayes" else make_model(model, seed)
    epd = EPDClassifier(base, memory=options.cache, random_state=seed)
    order = np.random.default_rng(seed).permutation(len(truth))

    def score(fitted):
        return fitted.score(problem.X_test, problem.y_test)

    found = {"plain": score(clone(base).fit(X, given)), "clean": score(clone(base).fit(X, truth))}
    for budget in BUDGETS:
        rows = order[:budget]
        found[f"skepd {budget}"] = score(epd.fit(X, given, verified=answers_for(truth, rows)))
        if budget:
            found[f"alone {budget}"] = score(clone(base).fit(X[rows], truth[rows]))
    if model == "logistic":
        rival = clean_learning(base, seed).fit(X, given)
        worst = np.argsort(rival.get_label_issues()["label_quality"].to_numpy())
        for budget in BUDGETS:
            corrected = given.copy()
            corrected[worst[:budget]] = truth[worst[:budget]]
            fitted = clean_learning(base, seed).fit(X, corrected) if budget else rival
            found[f"cleanlab {budget}"] = score(fitted)
    return found


def measure_rounds(options, data_set, choice, seed):
    warnings.simplefilter("ignore")
    problem = load(options, data_set)
    epd = EPDClassifier(make_model("logistic", seed), memory=options.cache, random_state=seed)
    checked, intervals = [], []
    for _ in range(4):
        epd.fit(problem.X_train, problem.y_given, verified=answers_for(problem.y_true, checked))
        intervals.append(epd.noise_rate_interval_)
        issues = epd.label_issues()
        worst = issues[~issues.is_verified].nsmallest(100, "label_quality")
        checked += list(
            (worst if choice == "worst" else next_rows(issues, random_state=seed)).index
        )
    wrong, (lows, highs) = np.mean(problem.y_given != problem.y_true), np.array(intervals[1:]).T
    return {
        "wrong": wrong,
        "rate": epd.noise_rate_,
        "low": lows[-1],
        "high": highs[-1],
        "below": np.sum(highs < wrong),
        "above": np.sum(lows > wrong),
        "accuracy": epd.score(problem.X_test, problem.y_test),
    }


def summarise_draws(truth, draws):
    estimates, lows, highs = np.array(draws).T
    return {
        "truth": truth,
        "error": np.abs(estimates - truth).mean(),
        "holds": np.mean((lows <= truth) & (truth <= highs)),
        "width": np.mean(highs - lows),
    }


def measure_intervals(options, data_set):
    """The noise rate from 300 rows; and, for a model of half the rows, its accuracy on the rest."""
    warnings.simplefilter("ignore")
    problem, rng = load(options, data_set), np.random.default_rng(0)
    X, given, truth = problem.X_train, problem.y_given, problem.y_true
    base = make_model("logistic", 0)
    proba = EPDClassifier(base, memory=options.cache, random_state=0).fit(X, given).held_out_proba_
    fit, test = np.array_split(rng.permutation(len(truth)), 2)
    model = base.fit(X[fit], given[fit])
    is_right = model.predict(X[test]) == truth[test]
    rates, scores, alone = [], [], []
    for _ in range(DRAWS):
        answers = answers_for(truth, rng.permutation(len(truth))[:300])
        attrs = audit_proba(given, proba, verified=answers).attrs
        rates.append([attrs["noise_rate"], *attrs["noise_rate_interval"]])
        rows = rng.permutation(len(test))[: len(test) // 10]
        found = true_accuracy(model, X[test], given[test], verified=answers_for(truth[test], rows))
        scores.append([found.estimate, *found.interval])
        alone.append(
            np.ptp(binomtest(is_right[rows].sum(), len(rows)).proportion_ci(0.95, "wilson"))
        )
    return {
        "rate": summarise_draws(np.mean(given != truth), rates),
        "score": summarise_draws(is_right.mean(), scores)
        | {"alone": np.mean(alone), "agreement": found.agreement},
    }


def budget_table(runs):
    means = runs.groupby(["data_set", "model"], sort=False).mean(numeric_only=True)
    columns = {"plain": "plain", **{f"skepd {n}": f"{n} checked" for n in BUDGETS}}
    columns |= {"alone 300": "300 alone", "clean": "clean labels"}
    table = means[list(columns)].rename(columns=columns).map("{:.3f}".format).reset_index()
    for kind, is_kind in {"logistic": True, "second": False}.items():
        crowd = means.drop("trec").query(f"(model == 'logistic') == {is_kind}").sum()
        closed = (crowd["skepd 300"] - crowd["plain"]) / (crowd["clean"] - crowd["plain"])
        table.loc[len(table)] = {
            "data_set": "Gap closed on the three crowd sets",
            "model": kind,
            "300 checked": f"{closed:.0%}",
        }
    return table.replace(NAMES).rename(columns={"data_set": "Data", "model": "Model"})


def rounds_table(runs):
    rows = [
        {
            "Data": NAMES[data_set],
            "Chosen by": {"worst": "lowest quality", "next_rows": "`next_rows`"}[choice],
            "Wrong": f"{own.wrong.mean():.3f}",
            "`noise_rate_`": f"{own.rate.mean():.3f}",
            "Interval": f"{own.low.mean():.2f} to {own.high.mean():.2f}",
            "Below, above the truth": f"{own.below.sum()}, {own.above.sum()} of {3 * len(own)}",
            "Accuracy": f"{own.accuracy.mean():.3f}",
        }
        for (data_set, choice), own in runs.groupby(["data_set", "choice"])
    ]
    return pd.DataFrame(rows)


def interval_table(runs, name, headings):
    table = pd.DataFrame(list(runs[name]), runs.data_set.map(NAMES))[list(headings)]
    return table.map("{:.3f}".format).rename(columns=headings).reset_index(names="Data")


def draw_budgets(runs):
    means = runs.query("model == 'logistic'").groupby("data_set").mean(numeric_only=True)
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    lines = {
        "skepd": ("skepd, rows at random", "C0o-"),
        "cleanlab": ("cleanlab, its worst rows corrected", "C1s-"),
        "alone": ("the checked rows alone", "C7^--"),
    }
    for ax, (data_set, title) in zip(figure.subplots(1, 4), NAMES.items(), strict=True):
        own = means.loc[data_set]
        for key, (label, style) in lines.items():
            ax.plot(BUDGETS, [own.get(f"{key} {n}", np.nan) for n in BUDGETS], style, label=label)
        ax.axhline(own["clean"], color="black", linestyle=":", label="all labels right")
        ax.set(title=title, xlabel="Rows checked", ylim=(own["plain"] - 0.08, own["clean"] + 0.02))
    figure.axes[0].set_ylabel("Test accuracy")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def main():
    options = option_parser(__doc__, seeds=5, caches=True).parse_args()
    seeds = range(options.seeds)
    cells = [
        {"data_set": name, "model": model, "seed": seed}
        for seed in seeds
        for name in NAMES
        for model in ("logistic", SECOND[name])
    ]
    runs = run_cells("verified-budgets", measure_budgets, cells, options)
    publish_table("verified-budgets", budget_table(runs), options)
    publish_figure("verified", draw_budgets(runs), options)

    runs = run_cells("verified-intervals", measure_intervals, grid(data_set=NAMES), options)
    shared = {"error": "Mean error", "holds": "Holds the truth", "width": "Mean width"}
    publish_table(
        "verified-rate", interval_table(runs, "rate", {"truth": "Wrong"} | shared), options
    )
    headings = {"agreement": "On given labels", "truth": "On true labels"} | shared
    headings |= {"alone": "Width, checked rows alone"}
    publish_table("verified-score", interval_table(runs, "score", headings), options)

    cells = grid(seed=seeds, data_set=NAMES, choice=["worst", "next_rows"])
    runs = run_cells("verified-rounds", measure_rounds, cells, options)
    publish_table("verified-rounds", rounds_table(runs), options)


if __name__ == "__main__":
    main()
