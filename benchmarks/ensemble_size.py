"""What n_members="auto" gives up against 12 members, and what it gains over 3."""

import tempfile
import warnings

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from benchmarks import against_cleanlab, harm_problems
from benchmarks.harness import grid, option_parser, publish_table, run_cells
from benchmarks.problems import Problem, corrupt, load_problem
from benchmarks.rivals import fit_method, measures

TIMED = [cell for cell in against_cleanlab.CELLS if cell["model"] != "default mlp"]
HARD = grid(
    data_set=harm_problems.KEPT_APART,
    model=["logistic", "forest", "mlp"],
    noise=["symmetric 0.2", "pair 0.4"],
)


def timed_problem(data, data_set, noise, seed):
    if data_set == "digits":
        X, y = load_digits(return_X_y=True)
        X, X_test, y, y_test = train_test_split(X / 16, y, test_size=0.3, random_state=0)
    else:
        clean = load_problem(data, data_set, "clean", 0)
        X, X_test, y, y_test = clean.X_train, clean.X_test, clean.y_true, clean.y_test
    X, X_test = X.astype(np.float32), X_test.astype(np.float32)
    return Problem(X, corrupt(y, noise, seed), y, X_test, y_test)


def measure(options, data_set, model, noise, seed):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    if data_set in harm_problems.SETS.keys() - {"satimage"}:
        problem = harm_problems.draw_problem(options.data, data_set, noise, seed)
        base = harm_problems.make_base(model, seed)
    else:
        problem = timed_problem(options.data, data_set, noise, seed)
        base = against_cleanlab.make_base(model, problem.X_train, problem.y_given)
    with tempfile.TemporaryDirectory() as cache:

        def fit(size):
            outcome = fit_method("default", base, problem, seed, n_members=size, memory=cache)
            return measures(outcome, problem)

        found = {"auto": fit("auto")}
        # "auto" is the same fit as one with the number that it chose.
        for size in (3, 12):
            found[size] = found["auto"] if found["auto"]["members"] == size else fit(size)
    names = ("accuracy", "auroc")
    figures = {f"{name} {size}": own.get(name) for size, own in found.items() for name in names}
    return figures | {"members": found["auto"]["members"]}


def main():
    options = option_parser(__doc__, seeds=1).parse_args()
    rows = []
    for name, cases in {"The timed cases": TIMED, "Hard cases, kept apart": HARD}.items():
        cells = [case | {"seed": seed} for seed in range(options.seeds) for case in cases]
        runs = run_cells("ensemble-size", measure, cells, options)
        for size in ("auto", 3):
            accuracy = 100 * (runs[f"accuracy {size}"] - runs["accuracy 12"])
            auroc = runs[f"auroc {size}"] - runs["auroc 12"]
            rows.append(
                {
                    "Cases": f"{name} ({len(runs)})",
                    "`n_members`": size,
                    "Mean members": f"{np.mean(runs.members if size == 'auto' else size):.1f}",
                    "Accuracy, points": f"{accuracy.mean():+.2f} ({accuracy.min():+.1f})",
                    "AUROC": f"{auroc.mean():+.4f} ({auroc.min():+.3f})",
                }
            )
    publish_table("ensemble-size", pd.DataFrame(rows), options)


if __name__ == "__main__":
    main()
