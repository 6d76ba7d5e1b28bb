"""The EPD paper's Table 1: its own net on all of MNIST, or on SVHN, under injected noise."""

import time

import numpy as np
import pandas as pd
import torch

from benchmarks.harness import FIT, grid, mean_and_error, option_parser, publish_table, run_cells
from benchmarks.last_epochs import LastPredictions
from benchmarks.problems import load_problem
from benchmarks.rivals import METHODS, RIVALS, fit_method, measures
from skepd.models import MNISTNet, SVHNNet, make_net

NOISES = [
    *("pair 0.4", "pair 0.45", "symmetric 0.2", "symmetric 0.5", "symmetric 0.63"),
    *("symmetric 0.8", "alphanumeric 0.45"),
]
ALL_RIVALS_AT = "pair 0.45"
# Plain training and EPD in the paper's Table 1, in the order of NOISES.
PUBLISHED = {
    "mnist": [(0.621, 0.979), (0.561, 0.950), (0.914, 0.981), (0.639, 0.973), (0.473, 0.966)],
    "svhn": [(0.587, 0.849), (0.523, 0.736), (0.835, 0.905), (0.593, 0.877), (0.429, 0.850)],
}
MODULES = {"mnist": MNISTNet, "svhn": SVHNNet}
MEMBER_EPOCHS = 4
SCORED_EPOCHS = 10


def channels_last(kind):
    """The same function in the layout that skepd's engine uses, so that the rivals cost less."""
    return kind().to(memory_format=torch.channels_last)


def measure(options, data_set, noise, method, seed):
    problem = load_problem(options.data, data_set, noise, seed)
    settings = {"max_epochs": 200 if options.paper else 10, "device": options.device}
    if options.paper:
        settings["callbacks"] = [LastPredictions(problem.X_test, SCORED_EPOCHS)]
    torch.manual_seed(seed)
    start = time.perf_counter()
    if method in ("votes", "default"):
        outcome = fit_method(
            method,
            make_net(MODULES[data_set], max_epochs=MEMBER_EPOCHS, device=options.device),
            problem,
            seed,
            n_members=100 if options.paper else "auto",
            member_epochs=MEMBER_EPOCHS if options.paper else "auto",
            final_estimator=make_net(MODULES[data_set], **settings),
            memory=options.cache,
            n_jobs=options.jobs,
        )
    else:
        net = make_net(
            channels_last, module__kind=MODULES[data_set], optimizer__fused=True, **settings
        )
        outcome = fit_method(method, net, problem, seed)
    found = {"fit_seconds": time.perf_counter() - start} | measures(outcome, problem)
    if options.paper and method != "early":
        final = getattr(outcome.model, "estimator_", getattr(outcome.model, "clf", outcome.model))
        predictions = np.array(final.history[-SCORED_EPOCHS:, "test_predictions"])
        found["accuracy"] = np.mean(predictions == problem.y_test)
    return found


def report(results, options):
    def column(method, measure, digits):
        rows = results[results["method"] == method].reindex(columns=["noise", measure])
        texts = rows.groupby("noise")[measure].agg(mean_and_error, digits=digits)
        return texts.astype(object).reindex(NOISES).fillna("not measured")

    published = pd.DataFrame(PUBLISHED[options.data_set], NOISES[:5]).map("{:.3f}".format)
    table = {
        "Plain": column("plain", "accuracy", 3),
        METHODS["default"]: column("default", "accuracy", 3),
        "Paper, plain": published[0],
        "Paper, EPD": published[1],
    }
    table = pd.DataFrame(table).reindex(NOISES).reset_index(names="Noise")
    publish_table(options.data_set, table, options)
    rates = {name: column("default", name, 3) for name in ("wrong", "noise_rate")}
    publish_table(f"{options.data_set}-rates", pd.DataFrame(rates).reset_index(), options)
    compared = results[results["noise"].isin(results["noise"][results["method"] == "votes"])]
    accuracy = compared.groupby(["noise", "method"])["accuracy"].agg(mean_and_error, digits=3)
    table = accuracy.unstack().reindex(columns=METHODS).rename(columns=METHODS)
    publish_table(f"{options.data_set}-rivals", table.reset_index(names="Noise"), options)


def main(arguments=None):
    parser = option_parser(__doc__, seeds=1, caches=True, measures=[*FIT, "models"], rivals=RIVALS)
    parser.add_argument("--data-set", choices=list(MODULES), default="mnist")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)
    runs = grid(noise=["symmetric 0.5"], method=["votes"])
    runs += grid(noise=NOISES, method=["default", "plain"])
    runs += grid(noise=[ALL_RIVALS_AT], method=["votes", "early", "ceiling", "cleanlab"])
    cells = [
        {"data_set": options.data_set, **run, "seed": seed}
        for seed in range(options.seeds)
        for run in runs
    ]
    results = run_cells(options.data_set, measure, cells, options, parallel=False)
    if len(results):
        report(results, options)


if __name__ == "__main__":
    main()
