"""Per-night figures on Apnea-ECG's 35 test nights, after training on flipped labels.

Each night's predicted apnea minutes per hour stand against the experts' and against the AHI that
the database publishes.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.apnea import METHODS, Protocol, predict
from benchmarks.apnea_data import in_test_set, load
from benchmarks.harness import (
    grid,
    mean_and_error,
    option_parser,
    publish_figure,
    publish_table,
    run_cells,
)
from skepd import NoiseTransition
from skepd.ecg import summarize_nights

# The net and lengths of benchmarks.apnea, with a third of its members.
PROTOCOL = Protocol(20, 8, {"n_members": 4})
FLIP_RATES = [0.35, 0.2, 0.0]
THRESHOLDS = [5, 15]


def published_ahi(data):
    text = (data / "apnea-ecg" / "additional-information.txt").read_text(encoding="latin-1")
    rows = [line.split() for line in text.splitlines() if re.match(r"[abcx]\d\d\s", line)]
    return {row[0]: float(row[7]) for row in rows}


def measure(options, seed, rate, method):
    X, y, windows = load(options.data, "apnea-ecg", "RR with context")
    test = in_test_set(windows)
    given = NoiseTransition("pair", rate, random_state=seed).fit_transform(y)
    [predicted] = predict(method, PROTOCOL, X[~test], given[~test], X[test], seed)
    experts = summarize_nights(windows[test]).apnea_minutes_per_hour
    model = summarize_nights(windows[test], np.where(predicted, "apnea", "normal"))
    ahi = published_ahi(options.data)
    return {
        "predicted": model.apnea_minutes_per_hour.to_numpy().round(3),
        "experts": experts.to_numpy().round(3),
        "ahi": [ahi[Path(record).name] for record in experts.index],
    }


def against_experts(predicted, experts):
    difference = np.subtract(predicted, experts)
    return {
        "error": np.abs(difference).mean(),
        "worst": np.abs(difference).max(),
        "bias": difference.mean(),
        "spread": 1.96 * difference.std(ddof=1),
    }


def against_ahi(predicted, ahi):
    predicted, ahi = np.array(predicted), np.array(ahi)
    return {
        "Correlation with the AHI": np.corrcoef(predicted, ahi)[0, 1],
        "Mean distance from the AHI": np.abs(predicted - ahi).mean(),
    } | {
        f"Right side of {limit}": np.sum((predicted >= limit) == (ahi >= limit))
        for limit in THRESHOLDS
    }


def tabulate(results):
    agreement, screening = [], []
    first = results.iloc[0]
    groups = [
        ({"Labels flipped": f"{rate:.0%}", "Training": METHODS[method]}, runs["predicted"])
        for rate, by_rate in results.groupby("rate")
        for method, runs in reversed(list(by_rate.groupby("method")))
    ]
    for names, runs in groups:
        scores = pd.DataFrame([against_experts(run, first["experts"]) for run in runs])
        bias, spread = scores["bias"].mean(), scores["spread"].mean()
        agreement.append(
            names
            | {
                "Error per night": mean_and_error(scores["error"], 1),
                "Worst seed": f"{scores['error'].max():.1f}",
                "Worst night": f"{scores['worst'].max():.1f}",
                "Bias": f"{bias:+.1f}",
                "95% limits of agreement": f"{bias - spread:+.1f} to {bias + spread:+.1f}",
            }
        )
    reference = ({"Labels flipped": "", "Training": "the experts' own minutes"}, [first["experts"]])
    for names, runs in [reference, *groups]:
        scores = pd.DataFrame([against_ahi(run, first["ahi"]) for run in runs])
        row = {name: f"{scores[name].mean():.1f}" for name in scores}
        row["Correlation with the AHI"] = f"{scores['Correlation with the AHI'].mean():.2f}"
        for name in scores.columns[2:]:
            row[name] += f" ({scores[name].min()})" if len(scores) > 1 else ""
        screening.append(names | row)
    return pd.DataFrame(agreement), pd.DataFrame(screening)


def bland_altman(results):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5.5), layout="constrained")
    axes = figure.subplots(2, 3, sharex=True, sharey=True)
    for (rate, method), runs in results.groupby(["rate", "method"]):
        ax = axes[list(METHODS).index(method), sorted(FLIP_RATES).index(rate)]
        predicted, experts = np.vstack(runs["predicted"]), np.vstack(runs["experts"])
        scores = pd.DataFrame(map(against_experts, predicted, experts)).mean()
        ax.scatter((predicted + experts) / 2, predicted - experts, s=9, color="#0072B2", alpha=0.6)
        for sign, style in [(-1, ":"), (0, "-"), (1, ":")]:
            level = scores["bias"] + sign * scores["spread"]
            ax.axhline(level, color="0.3", linestyle=style, linewidth=1)
        ax.margins(y=0.1)
        ax.set_title(f"{METHODS[method]}, {rate:.0%} flipped", loc="left", fontsize="medium")
    figure.supxlabel("Mean of predicted and experts' apnea minutes per hour", fontsize="medium")
    figure.supylabel("Predicted less experts' (minutes per hour)", fontsize="medium")
    return figure


def main(arguments=None):
    options = option_parser(__doc__).parse_args(arguments)
    cells = grid(seed=range(options.seeds), rate=FLIP_RATES, method=METHODS)
    results = run_cells("apnea-nights", measure, cells, options)
    if len(results):
        agreement, screening = tabulate(results)
        publish_table("apnea-nights", agreement, options)
        publish_table("apnea-nights-ahi", screening, options)
        publish_figure("apnea-nights", bland_altman(results), options)


if __name__ == "__main__":
    main()
