"""Is wrapping ever a mistake? The default against plain training, on cases that invite harm."""

import tempfile
import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score, f1_score

from benchmarks.harm_problems import (
    MODELS,
    NOISES,
    SETS,
    SETTLED_ON,
    draw_problem,
    graded_problem,
    make_base,
)
from benchmarks.harness import FIT, grid, mean_and_worst, option_parser, publish_table, run_cells
from skepd import EPDClassifier, audit_labels

CELL = ["data_set", "model", "noise"]
HALVES = ["settled on", "kept apart"]


def scores(model, problem):
    proba = model.predict_proba(problem.X_test)
    predicted, of_truth = model.predict(problem.X_test), proba[range(len(proba)), problem.y_test]
    return {
        "accuracy": np.mean(predicted == problem.y_test),
        "balanced": balanced_accuracy_score(problem.y_test, predicted),
        # The floor keeps a ratio of two perfect scores from being a ratio of rounding errors.
        "loss": max(-np.log(of_truth.clip(1e-15)).mean(), 0.001),
    }


def audit(estimator, problem, seed, cache):
    """The default's final model, and the verdict of the same members if noise is random."""
    X, y = problem.X_train, problem.y_given
    with tempfile.TemporaryDirectory() as scratch:
        epd = EPDClassifier(estimator, memory=cache or scratch, random_state=seed).fit(X, y)
        issues = audit_labels(epd, X, y, noise_model="random")
    is_wrong, default = y != problem.y_true, epd.label_issues()
    low, high = issues.attrs["noise_rate_interval"]
    return scores(epd, problem) | {
        "members": epd.n_members_,
        "wrong": is_wrong.mean(),
        "rate": issues.attrs["noise_rate"],
        "low": low,
        "high": high,
        "flagged": issues.is_issue.mean(),
        "f1": f1_score(is_wrong, issues.is_issue, zero_division=0),
        "default_rate": epd.noise_rate_,
        "default_flagged": default.is_issue.mean(),
        "default_f1": f1_score(is_wrong, default.is_issue, zero_division=0),
        "corrected": np.mean(default.corrected_label != problem.y_true),
    }


def measure(options, data_set, model, noise, seed):
    warnings.simplefilter("ignore")
    problem, estimator = draw_problem(options.data, data_set, noise, seed), make_base(model, seed)
    plain = scores(clone(estimator).fit(problem.X_train, problem.y_given), problem)
    found = audit(estimator, problem, seed, options.cache)
    found |= {f"plain_{name}": value for name, value in plain.items()}
    return {name: round(float(value), 5) for name, value in found.items()}


def measure_grades(options, n_grades, spread, rows, model, noise, seed):
    warnings.simplefilter("ignore")
    problem = graded_problem(n_grades, spread, rows, noise, seed)
    X, y = problem.X_train, problem.y_given
    issues = audit_labels(make_base(model, seed), X, y, random_state=seed)
    wrong = np.mean(y != problem.y_true)
    return {
        "gain": round(100 * (wrong - np.mean(issues.corrected_label != problem.y_true)), 2),
        "is_false": bool(issues.attrs["noise_rate_interval"][0] > wrong),
    }


def grades_table(runs):
    rows = [
        {
            "Labels": noise,
            "Rows": f"{n_rows:,}",
            "`corrected_label`": mean_and_worst(own.gain),
            "Runs that lose over a point": f"{np.sum(own.gain < -1)} of {len(own)}",
            "False minimums": own.is_false.sum(),
        }
        for (noise, n_rows), own in runs.groupby(["noise", "rows"])
    ]
    return pd.DataFrame(rows)


def with_comparisons(runs):
    return runs.assign(
        half=np.where(runs.data_set.isin(list(SETTLED_ON)), *HALVES),
        rows=runs.data_set.map(lambda name: SETS[name][1]),
        is_pure=runs.data_set.map(lambda name: SETS[name][2]),
        gain=100 * (runs.accuracy - runs.plain_accuracy),
        balanced_gain=100 * (runs.balanced - runs.plain_balanced),
        corrected_gain=100 * (runs.wrong - runs.corrected),
        holds=(runs.low <= runs.wrong) & (runs.wrong <= runs.high),
        error=(runs.rate - runs.wrong).abs(),
        width=runs.high - runs.low,
    )


def by_cell(runs):
    groups = runs.groupby([*CELL, "half"], sort=False)
    cells = groups.mean(numeric_only=True).assign(worst_gain=groups.gain.min()).reset_index()
    most_flags = np.where(cells.data_set.str.contains("grades"), 0.05, 0.03)
    is_large = cells.rows >= 2000
    return cells.assign(
        ratio=cells.loss / cells.plain_loss,
        is_behind=cells.gain < np.where(cells.rows < 200, -1, -0.5),
        is_clean=is_large & (cells.noise == "clean"),
        is_noisy=is_large & (cells.noise != "clean"),
        cries_wolf=(cells.flagged > most_flags) | (cells.rate >= 0.06),
    )


def targets_met(runs):
    cells = by_cell(runs)
    clean, noisy = cells[cells.is_clean], cells[cells.is_noisy]
    pure = noisy[noisy.is_pure > 0]

    def count(passes, worst):
        return f"{passes.sum()} of {len(passes)}; worst {worst}"

    return {
        "Cells at most 0.5 points behind (1 under 200 rows)": count(
            ~cells.is_behind, f"{cells.gain.min():+.1f}"
        ),
        "Runs at most 3 points behind": count(runs.gain >= -3, f"{runs.gain.min():+.1f}"),
        "Cells with log loss at most 1.05 times plain": count(
            cells.ratio <= 1.05, f"{cells.ratio.max():.2f}"
        ),
        "Cells whose `corrected_label` is at most 0.5 points behind the given labels": count(
            cells.corrected_gain >= -0.5, f"{cells.corrected_gain.min():+.1f}"
        ),
        "Clean cells with at most 3% flagged (grades: 5%) and a rate under 0.06": count(
            ~clean.cries_wolf, f"{clean.flagged.max():.1%} and {clean.rate.max():.2f}"
        ),
        "Noisy runs whose interval holds the truth": (
            f"{noisy.holds.mean():.0%}; worst cell {noisy.holds.min():.0%}"
        ),
        "Noisy cells with a pure core: rate within 0.06": count(
            pure.error <= 0.06, f"{pure.error.max():.2f}"
        ),
        "The same: interval under 0.15 wide": count(pure.width < 0.15, f"{pure.width.max():.2f}"),
    }


def worst_cells(cells):
    picks = [cells.nsmallest(5, "gain"), cells.nlargest(3, "ratio")]
    picks += [cells[cells.is_clean].nlargest(2, "flagged"), cells.nsmallest(1, "balanced_gain")]
    worst = pd.concat(picks).drop_duplicates(CELL)
    columns = {
        "Data": worst.data_set + np.where(worst.half == "kept apart", " (kept apart)", ""),
        "Model": worst.model,
        "Noise": worst.noise,
        "Accuracy": worst.gain.map("{:+.1f}".format),
        "Balanced accuracy": worst.balanced_gain.map("{:+.1f}".format),
        "Log loss": worst.ratio.map("{:.2f}".format),
        "`noise_rate_`": worst.rate.map("{:.2f}".format),
        "Flagged": worst.flagged.map("{:.1%}".format),
    }
    return pd.DataFrame(columns)


def gains(cells):
    """The default against plain training."""
    rows = []
    for noise, own in cells.groupby("noise", sort=False):
        own = own.set_index(own.data_set + " with " + own.model)
        rows.append(
            {
                "Labels": noise,
                "Accuracy": mean_and_worst(own.gain, named=True),
                "Cells behind": f"{own.is_behind.sum()} of {len(own)}",
                "Worst run": f"{own.worst_gain.min():+.1f}",
                "Balanced accuracy": mean_and_worst(own.balanced_gain),
                "Log loss": mean_and_worst(own.ratio, ".2f", "max"),
                "`corrected_label`": mean_and_worst(own.corrected_gain),
            }
        )
    return pd.DataFrame(rows)


def verdicts(cells):
    """The flags and the rate under each noise model, on the large sets."""
    clean, noisy = cells[cells.is_clean], cells[cells.is_noisy]
    rows = [
        {
            "`noise_model`": title,
            "Clean: rows flagged": mean_and_worst(clean[f"{prefix}flagged"], ".1%", "max"),
            "Clean: `noise_rate_`": mean_and_worst(clean[f"{prefix}rate"], ".0%", "max"),
            "Noisy: error of `noise_rate_`": mean_and_worst(
                100 * (noisy[f"{prefix}rate"] - noisy.wrong).abs(), ".1f", "max"
            ),
            "Noisy: F1 of the flags": mean_and_worst(noisy[f"{prefix}f1"], ".2f"),
        }
        for title, prefix in {"the default": "default_", '`"random"`': ""}.items()
    ]
    return pd.DataFrame(rows)


def default_verdicts(cells):
    """Over the models. The default's flags and rate, beside those under "random"."""

    def both(own, name, form=".2f"):
        return f"{own[f'default_{name}'].mean():{form}} / {own[name].mean():{form}}"

    rows = []
    for name, own in cells[cells.rows >= 2000].groupby("data_set", sort=False):
        clean, noisy = (own[own.noise == noise] for noise in NOISES[:2])
        rows.append(
            {
                "Data": name,
                "Clean: flagged": both(clean, "flagged", ".1%"),
                "Clean: `noise_rate_`": both(clean, "rate"),
                "Symmetric 0.2: `noise_rate_`": both(noisy, "rate"),
                "The interval's low end": f"{noisy.low.mean():.2f}",
                "F1 of the flags": both(noisy, "f1"),
            }
        )
    return pd.DataFrame(rows)


def all_cells(seeds):
    return grid(seed=range(seeds), data_set=SETS, model=MODELS, noise=NOISES)


def main():
    options = option_parser(__doc__, seeds=3, caches=True, measures=FIT).parse_args()
    runs = with_comparisons(run_cells("harm", measure, all_cells(options.seeds), options))
    met = {half.capitalize(): targets_met(own) for half, own in runs.groupby("half", sort=False)}
    cells = by_cell(runs)
    publish_table("harm", gains(cells), options)
    publish_table("harm-verdicts", verdicts(cells), options)
    publish_table("harm-targets", pd.DataFrame(met).reset_index(names="Target"), options)
    publish_table("harm-worst", worst_cells(cells), options)
    publish_table("harm-sets", default_verdicts(cells), options)
    cells = grid(
        seed=range(options.seeds),
        n_grades=[3, 4, 5, 7, 10],
        spread=[0.1, 0.25, 0.4],
        rows=[150, 300, 3000],
        model=["logistic", "forest"],
        noise=["clean", "symmetric 0.1"],
    )
    runs = run_cells("harm-grades", measure_grades, cells, options)
    publish_table("harm-grades", grades_table(runs), options)


if __name__ == "__main__":
    main()
