"""The time of a default fit, side by side with cleanlab's. Needs an idle machine."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import torch
from scipy.stats import gmean
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.harm_problems import draw_problem
from benchmarks.harness import FIT, grid, option_parser, publish_table, run_cells
from benchmarks.problems import corrupt, load_problem, make_model
from benchmarks.rivals import clean_learning
from benchmarks.speed import SmallMLP, side_by_side
from skepd import EPDClassifier
from skepd.models import make_net

NOISES = ["clean", "symmetric 0.3"]
MODELS = ["logistic", "forest", "mlp", "default mlp", "boosting", "skorch net"]
CELLS = grid(data_set=["satimage", "digits"], model=MODELS, noise=NOISES)
CELLS += grid(data_set=["ag-news"], model=["logistic"], noise=NOISES)
# Small or overlapping sets, on which three members leave the noise rate uncertain.
HARD = ["3 grades", "page-blocks", "overlap, 300 rows"]
HARD_CELLS = grid(data_set=HARD, model=["logistic", "forest", "mlp"], noise=["symmetric 0.2"])
# Their coarse probabilities take 12 members.
COARSE = {"tree": DecisionTreeClassifier(random_state=0), "neighbours": KNeighborsClassifier()}
COARSE_CELLS = grid(data_set=["satimage", "digits"], model=COARSE, noise=["symmetric 0.3"])


def load(data, data_set, noise):
    if data_set in HARD:
        problem = draw_problem(data, data_set, noise, 0)
        return problem.X_train.astype(np.float32), problem.y_given
    if data_set == "digits":
        X, y = load_digits(return_X_y=True)
        return X.astype(np.float32) / 16, corrupt(y, noise, 0)
    problem = load_problem(data, data_set, "clean", 0)
    return problem.X_train.astype(np.float32), corrupt(problem.y_true, noise, 0)


def make_base(model, X, y):
    others = COARSE | {
        "skorch net": make_net(partial(SmallMLP, X.shape[1], y.max() + 1), max_epochs=20),
        "forest": RandomForestClassifier(random_state=0),
        "default mlp": MLPClassifier(random_state=0),
    }
    return others[model] if model in others else make_model(model, 0)


def measure(options, data_set, model, noise):
    X, y = load(options.data, data_set, noise)
    estimator = make_base(model, X, y)
    epd = EPDClassifier(estimator, random_state=0)
    seconds = side_by_side(
        lambda: clean_learning(estimator, 0).fit(X, y),
        lambda: epd.fit(X, y),
        {"logistic": 7, "skorch net": 3, "tree": 5, "neighbours": 5}.get(model, 1),
    )
    return seconds | {"members": epd.n_members_}


def main():
    options = option_parser(__doc__, measures=FIT).parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        cells = CELLS + HARD_CELLS + COARSE_CELLS
        runs = run_cells("speed-cleanlab", measure, cells, options, parallel=False)
    runs["share"] = runs.ours / runs.theirs
    usual = runs[~runs.data_set.isin(HARD) & ~runs.model.isin(COARSE)]
    parts = dict(list(usual.groupby("model", sort=False)))
    parts["**all of scikit-learn's**"] = usual[usual.model != "skorch net"]
    parts["small or overlapping sets"] = runs[runs.data_set.isin(HARD)]
    parts |= {model: runs[runs.model == model] for model in COARSE}
    rows = [
        {
            "Model": model,
            "Share of cleanlab's time": f"{gmean(own.share):.2f} ({own.share.max():.2f})",
            "Most members": own.members.max(),
        }
        for model, own in parts.items()
        if len(own)
    ]
    publish_table("speed-cleanlab", pd.DataFrame(rows), options)
    publish_table("speed-cleanlab-cells", runs.round(2), options)


if __name__ == "__main__":
    main()
