"""Real labelling errors, and their twins with the true labels: plain training, cleanlab, skepd."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from benchmarks.harness import grid, option_parser, publish_table, run_cells
from benchmarks.real_problems import MODELS, SETS, SETTLED_ON, load_real, make_base
from benchmarks.rivals import clean_learning
from skepd import EPDClassifier

# A class is rare below this share of the rows that an even split would give it.
RARE = 0.5
CELL = ["data_set", "labels", "model"]


def finding(problem, quality, flags):
    is_wrong, sizes = problem.y_given != problem.y_true, np.bincount(problem.y_given)
    found = {"flagged": flags.mean(), "brier": np.mean((1 - quality - is_wrong) ** 2)}
    rarest = np.argmin(np.where(sizes > 0, sizes, np.inf))
    if sizes[rarest] < RARE * sizes.mean():
        found["rare_flagged"] = flags[problem.y_given == rarest].mean()
    if is_wrong.any():
        found |= {"auroc": roc_auc_score(is_wrong, -quality), "recall": flags[is_wrong].mean()}
        found["precision"] = is_wrong[flags].mean() if flags.any() else 0
    return found


def scores(model, problem):
    predicted = model.predict(problem.X_test)
    return {
        "accuracy": np.mean(predicted == problem.y_test),
        "balanced": balanced_accuracy_score(problem.y_test, predicted),
    }


def rounded(found):
    return {name: np.round(np.asarray(value, float), 4) for name, value in found.items()}


def measure_rivals(options, data_set, labels, model, seed):
    warnings.simplefilter("ignore")
    problem = load_real(options.data, data_set, labels, seed)
    X, y, base = problem.X_train, problem.y_given, make_base(model, problem, seed)
    # cleanlab needs the classes numbered without a gap.
    classes, numbers = np.unique(y, return_inverse=True)
    rival = clean_learning(base, seed).fit(X, numbers)
    issues = rival.get_label_issues()
    found = finding(problem, issues.label_quality.to_numpy(), issues.is_label_issue.to_numpy())
    rival.predict = lambda X: classes[rival.clf.predict(X)]
    found = {f"cleanlab_{name}": value for name, value in (found | scores(rival, problem)).items()}
    plain = scores(clone(base).fit(X, y), problem)
    return rounded(found | {f"plain_{name}": value for name, value in plain.items()})


def measure(options, data_set, labels, model, seed):
    warnings.simplefilter("ignore")
    problem = load_real(options.data, data_set, labels, seed)
    epd = EPDClassifier(make_base(model, problem, seed), memory=options.cache, random_state=seed)
    issues = epd.fit(problem.X_train, problem.y_given).label_issues()
    quality, is_wrong = issues.label_quality.to_numpy(), problem.y_given != problem.y_true
    found = finding(problem, quality, issues.is_issue.to_numpy()) | scores(epd, problem)
    # The share of the errors among the worst 0%, 1%, 2%... of the rows.
    among_worst = np.r_[0, np.cumsum(is_wrong[np.argsort(quality, kind="stable")])]
    curve = among_worst[np.linspace(0, len(quality), 101).round().astype(int)]
    shuffled = np.random.default_rng(seed).permutation(problem.y_test)[:500]
    return rounded(
        found
        | {
            "wrong": is_wrong.mean(),
            "rate": epd.noise_rate_,
            "low": epd.noise_rate_interval_[0],
            "high": epd.noise_rate_interval_[1],
            "members": epd.n_members_,
            "corrected": np.mean(issues.corrected_label != problem.y_true),
            "curve": curve / max(is_wrong.sum(), 1),
        }
        | new_batch("true_batch", epd, problem, problem.y_test[:500])
        | new_batch("shuffled_batch", epd, problem, shuffled)
    )


def new_batch(name, epd, problem, labels):
    """The first test rows, under their true labels or under shuffled ones."""
    rows = np.flatnonzero(np.isin(labels, epd.classes_))
    issues = epd.label_issues(problem.X_test[rows], labels[rows])
    is_wrong = labels[rows] != problem.y_test[rows]
    return {
        f"{name}_flagged": issues.is_issue[is_wrong if is_wrong.any() else ~is_wrong].mean(),
        f"{name}_worse": "worse_batch" in issues.attrs["caveats"],
    }


def with_comparisons(runs):
    shares = np.linspace(0, 1, 101)
    return runs.assign(
        as_many=[np.interp(run.cleanlab_flagged, shares, run.curve) for run in runs.itertuples()],
        holds=(runs.low <= runs.wrong) & (runs.wrong <= runs.high),
        gain=100 * (runs.accuracy - runs.plain_accuracy),
        cleanlab_gain=100 * (runs.cleanlab_accuracy - runs.plain_accuracy),
        corrected_gain=100 * (runs.wrong - runs.corrected),
    )


def summary(cells):
    real, twins = (cells[cells.labels == labels] for labels in ("given", "true"))

    def both(own, name, form="{:.3f}", theirs=None):
        return " / ".join(
            form.format(own[each].mean()) for each in (name, theirs or f"cleanlab_{name}")
        )

    def gains(own, name):
        return f"{own[name].mean():+.1f} ({own[name].min():+.1f})"

    return {
        "Flagged": both(real, "flagged", "{:.1%}"),
        "Precision of the flags": both(real, "precision", "{:.2f}"),
        "Recall of the flags": both(real, "recall", "{:.2f}"),
        "Recall in as many rows as cleanlab flags": both(real, "as_many", theirs="cleanlab_recall"),
        "AUROC of `label_quality`": both(real, "auroc"),
        "Its Brier score": both(real, "brier"),
        "Accuracy over plain training": f"{gains(real, 'gain')} / {gains(real, 'cleanlab_gain')}",
        "`corrected_label` over the given labels": gains(real, "corrected_gain"),
        "Runs whose interval holds the truth": f"{real.holds.mean():.0%}",
        "Twins: flagged": both(twins, "flagged", "{:.1%}"),
        "Twins: flagged, of a rare class": both(twins, "rare_flagged", "{:.0%}"),
        "Twins: accuracy over plain training": (
            f"{gains(twins, 'gain')} / {gains(twins, 'cleanlab_gain')}"
        ),
        "Twins: `corrected_label` over the given labels": gains(twins, "corrected_gain"),
        "Twins: runs whose interval reaches 0": f"{twins.holds.mean():.0%}",
    }


def by_set(cells):
    real = cells[cells.labels == "given"]
    first, second = (real[real.model == model].set_index("data_set") for model in MODELS)

    def pairs(ours, theirs, form):
        return ours.map(form.format) + " / " + theirs.map(form.format)

    columns = {
        "Wrong": first.wrong.map("{:.0%}".format),
        "Flagged": first.flagged.map("{:.0%}".format),
        "At least": first.low.map("{:.0%}".format),
        "`noise_rate_`": first.rate.map("{:.0%}".format),
        "Precision": pairs(first.precision, first.cleanlab_precision, "{:.2f}"),
        "Recall": pairs(first.recall, first.cleanlab_recall, "{:.2f}"),
        "AUROC": pairs(first.auroc, first.cleanlab_auroc, "{:.2f}"),
        "Accuracy": pairs(first.gain, first.cleanlab_gain, "{:+.1f}"),
        "Accuracy, forest": pairs(second.gain, second.cleanlab_gain, "{:+.1f}"),
    }
    return pd.DataFrame(columns).reset_index(names="Data")


def new_batches(cells):
    rows = {}
    for labels, own in cells.groupby("labels", sort=False):
        rows[f"the {labels} labels"] = {
            "True labels: flagged": f"{own.true_batch_flagged.mean():.0%}",
            "True labels: called worse": f"{own.true_batch_worse.mean():.0%}",
            "Shuffled: errors flagged": (
                f"{own.shuffled_batch_flagged.mean():.0%} ({own.shuffled_batch_flagged.min():.0%})"
            ),
            "Shuffled: called worse": f"{own.shuffled_batch_worse.mean():.0%}",
        }
    return pd.DataFrame(rows).T.reset_index(names="Trained on")


def all_cells(seeds):
    return grid(seed=range(seeds), data_set=SETS, model=MODELS, labels=["given", "true"])


def run(cells, options):
    ours = run_cells("real", measure, cells, options)
    rivals = run_cells("real-rivals", measure_rivals, cells, options)
    runs = with_comparisons(ours.merge(rivals, on=[*CELL, "seed"]))
    return runs.groupby(CELL, sort=False).mean(numeric_only=True).reset_index()


def main():
    options = option_parser(__doc__, caches=True).parse_args()
    cells = run(all_cells(options.seeds), options)
    is_settled = cells.data_set.isin(SETTLED_ON)
    parts = {"Settled on": cells[is_settled], "Kept apart": cells[~is_settled], "All": cells}
    parts |= {f"All, {model}": own for model, own in cells.groupby("model", sort=False)}
    table = pd.DataFrame({name: summary(own) for name, own in parts.items() if len(own)})
    table = table.reset_index(names="skepd / cleanlab")
    publish_table("real", table.iloc[:, :4], options)
    publish_table("real-models", table.iloc[[1, 2, 4, 6, 11], [0, -2, -1]], options)
    publish_table("real-sets", by_set(cells), options)
    publish_table("real-batches", new_batches(cells), options)


if __name__ == "__main__":
    main()
