"""The EPD paper's apnea experiments: plain training beside EPD, in Cohen's kappa.

By default they run on RR intervals, which need only Apnea-ECG's and slpdb's annotations, and on one
night of respiration and oximetry. With --paper they run on the paper's own signals and settings,
which needs both databases in full:

    python -c "from skepd.datasets import fetch_physionet as f; f('apnea-ecg'); f('slpdb')"
"""

import warnings
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import GroupKFold, StratifiedKFold, train_test_split

from benchmarks.apnea_data import in_test_set, load
from benchmarks.harness import (
    ECG,
    FIT,
    grid,
    mean_and_error,
    option_parser,
    publish_table,
    run_cells,
)
from benchmarks.last_epochs import LastPredictions
from skepd import EPDClassifier, NoiseTransition
from skepd._audit import prepare
from skepd.models import ApneaNet, make_net

MEASURED = [*FIT, *ECG, "models"]
METHODS = {"plain": "Plain", "epd": "EPD"}
FLIP_RATES = [0.0, 0.2, 0.35, 0.45]
SHARES_OF_APNEA_ECG = [0.25, 0.125, 0.05, 0.0125, 0.0]
# The paper's non-expert agreed with the experts on 94%, 85.5% and 74.5% of the minutes.
NON_EXPERT_RATES = {"Resp N": 0.06, "Resp A": 0.145, "SpO2": 0.255}


@dataclass(frozen=True)
class Protocol:
    epochs: int  # of the plain net, and of EPD's final one
    member_epochs_cap: int
    ensemble: dict = field(default_factory=dict)
    scored_epochs: int = 1  # kappa is the mean over this many last epochs


SMALL_DATA = {"n_members": 200, "eval_fraction": 0.1, "member_epochs": 20}
PAPER = Protocol(200, 4, {"n_members": 100, "member_epochs": 4, "targets": "votes"}, 10)
PAPER_SMALL_DATA = Protocol(200, 20, SMALL_DATA | {"targets": "votes"}, 10)


def fit(method, protocol, X, y, seed, memory=None, callbacks=None):
    """The plain net, or EPD's final one."""
    final = make_net(ApneaNet, max_epochs=protocol.epochs, callbacks=callbacks)
    member = make_net(ApneaNet, max_epochs=protocol.member_epochs_cap)
    model = EPDClassifier(member, final_estimator=final, memory=memory, random_state=seed)
    if method == "epd":
        return model.set_params(**protocol.ensemble).fit(X, y).estimator_
    torch.manual_seed(prepare(model, X, y, {}).final_seed)
    return final.fit(X, y)


def predict(method, protocol, X, y, X_test, seed, memory=None):
    """Test predictions, a row for each scored epoch."""
    if protocol.scored_epochs == 1:
        return fit(method, protocol, X, y, seed, memory).predict(X_test)[np.newaxis]
    callbacks = [LastPredictions(X_test, protocol.scored_epochs)]
    history = fit(method, protocol, X, y, seed, memory, callbacks).history
    return np.array(history[-protocol.scored_epochs :, "test_predictions"])


def score(protocol, options, method, X, y, splits, rate, seed):
    """Kappa against the experts' labels, over the test rows of all splits together."""
    given = NoiseTransition("pair", rate, random_state=seed).fit_transform(y)
    with warnings.catch_warnings(record=True, action="always") as caught:
        predictions = np.hstack(
            [
                predict(method, protocol, X[train], given[train], X[test], seed, options.cache)
                for train, test in splits
            ]
        )
    truth = np.concatenate([y[test] for _, test in splits])
    return {
        "kappa": np.mean([cohen_kappa_score(truth, row) for row in predictions]),
        "warned_of_chance": any("than chance" in str(warning.message) for warning in caught),
    }


def draw_minutes(windows, signal, share, test_share, seed):
    """Training rows, as a share of all minutes, and test rows.

    The paper shuffles the minutes of its eight nights. RR has all 70, so there the test rows are
    the official test nights, and training rows come from the others.
    """
    order = np.random.default_rng(seed).permutation(len(windows))
    is_test = in_test_set(windows)[order]
    if signal != "RR":
        is_test = np.arange(len(order)) < round(test_share * len(order))
    return order[~is_test][: round(share * len(order))], order[is_test]


def flipped(protocol, options, method, signal, split, rate, seed):
    X, y, windows = load(options.data, "apnea-ecg", signal)
    rows = np.arange(len(y))
    if split == "shuffled":
        # The paper does not give this experiment's test share.
        splits = [train_test_split(rows, test_size=0.25, random_state=seed)]
    else:
        splits = list(GroupKFold(4).split(rows, groups=windows["subject"]))
    return score(protocol, options, method, X, y, splits, rate, seed)


def one_night(protocol, options, method, signal, rate, seed):
    X, y, _ = load(options.data, "santa-fe-b", signal)
    splits = list(StratifiedKFold(4, shuffle=True, random_state=seed).split(X, y))
    return score(protocol, options, method, X, y, splits, rate, seed)


def mixed(protocol, options, method, signal, share, seed):
    X, y, windows = load(options.data, "apnea-ecg", signal)
    X_slp, y_slp, _ = load(options.data, "slpdb", signal.replace("Resp N", "Resp (nasal)"))
    train, test = draw_minutes(windows, signal, share, 0.75, seed)
    splits = [(np.r_[train, len(y) + np.arange(len(y_slp))], test)]
    return score(
        protocol, options, method, np.vstack([X, X_slp]), np.r_[y, y_slp], splits, 0.0, seed
    )


def small_data(protocol, options, method, signal, rate, seed):
    X, y, windows = load(options.data, "apnea-ecg", signal)
    splits = [draw_minutes(windows, signal, 0.05, 0.95, seed)]
    return score(protocol, options, method, X, y, splits, rate, seed)


def experiments(paper):
    """By name: the function that measures a cell, and the settings of the table's rows."""
    if paper:
        table_2 = grid(signal=NON_EXPERT_RATES, split=["shuffled", "by subject"], rate=FLIP_RATES)
        non_expert = [{"signal": signal, "rate": rate} for signal, rate in NON_EXPERT_RATES.items()]
        return {
            "flipped": (partial(flipped, PAPER), table_2),
            "mixed": (partial(mixed, PAPER), grid(signal=["Resp N"], share=SHARES_OF_APNEA_ECG)),
            "small-data": (partial(small_data, PAPER_SMALL_DATA), non_expert),
        }
    return {
        # An epoch of one night is only two batches.
        "one-night": (
            partial(one_night, Protocol(100, 100)),
            grid(signal=["Resp (chest)", "SO2"], rate=FLIP_RATES),
        ),
        "mixed": (partial(mixed, Protocol(20, 8)), grid(signal=["RR"], share=SHARES_OF_APNEA_ECG)),
        "small-data": (
            partial(small_data, Protocol(100, 20, SMALL_DATA)),
            grid(signal=["RR"], rate=NON_EXPERT_RATES.values()),
        ),
    }


def tabulate(results, settings):
    headings = {
        "signal": "Signal",
        "split": "Split",
        "rate": "Labels flipped",
        "share": "Share of Apnea-ECG",
    }
    varied = [key for key in settings[0] if len({one[key] for one in settings}) > 1]
    rows = []
    for setting in settings:
        own = results[(results[list(setting)] == pd.Series(setting)).all(axis=1)]
        kappas = {name: own["kappa"][own["method"] == key] for key, name in METHODS.items()}
        rows.append(
            {headings[key]: setting[key] for key in varied}
            | {name: mean_and_error(k) if len(k) else "not measured" for name, k in kappas.items()}
            | {"Seeds": min(map(len, kappas.values()))}
        )
    return pd.DataFrame(rows)


def main(arguments=None):
    parser = option_parser(__doc__, caches=True, measures=MEASURED, rivals=["plain"])
    parser.add_argument("--experiments", nargs="+", choices=[*experiments(paper=True), "one-night"])
    parser.add_argument("--methods", nargs="+", choices=list(METHODS), default=list(METHODS))
    options = parser.parse_args(arguments)
    for name, (measure, settings) in experiments(options.paper).items():
        if options.experiments and name not in options.experiments:
            continue
        cells = [
            setting | run
            for run in grid(seed=range(options.seeds), method=options.methods)
            for setting in settings
        ]
        results = run_cells(f"apnea-{name}", measure, cells, options)
        if len(results):
            publish_table(f"apnea-{name}", tabulate(results, settings), options)


if __name__ == "__main__":
    main()
