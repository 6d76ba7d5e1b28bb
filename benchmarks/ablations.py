"""What each heuristic of the default rule earns: the same fits, with one of them taken out."""

import warnings
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from benchmarks.harm import audit
from benchmarks.harm_problems import MODELS, NOISES, SETTLED_ON, draw_problem, make_base
from benchmarks.harness import grid, option_parser, publish_table, run_cells
from benchmarks.problems import Problem, load_problem
from skepd._inference._rate import RateEstimate
from skepd._inference._verdict import judge

MODEL, RATE, AUTO = (
    f"skepd.{name}" for name in ("_inference._noise_model", "_inference._rate", "_training._auto")
)
NOTHING = "nothing"


def confident_half(ranking, _):
    return RateEstimate(*[ranking.confident_disagreement] * 5)


def even_pattern(counts, _):
    return (1 - np.eye(len(counts))) / (len(counts) - 1)


def judging_every_class(prior, transition, is_unrecognised, evidence):
    return judge(prior, transition, np.zeros_like(is_unrecognised), evidence)


# What is taken out, and the names that are replaced to do it.
ABLATIONS = {
    NOTHING: {},
    "the curve: the rate is the confident half's": {
        "skepd._inference._ranking.Ranking.one_rate": confident_half
    },
    "the prior for no noise": {f"{RATE}._PRIOR_OF_NO_NOISE": 0.001},
    "members' mistakes at full confidence": {
        f"{RATE}._BLIND": 0,
        f"{RATE}._BLIND_IF_OVERCONFIDENT": 0,
    },
    "curves with a plateau": {f"{RATE}._PLATEAUS": (0,)},
    "the allowance for misfit": {f"{RATE}._MISFIT": 0},
    "the pattern of errors": {f"{MODEL}.error_pattern": even_pattern},
    "the second round of ranking": {f"{MODEL}._ROUNDS": 1},
    "the rule for classes that stand apart": {f"{MODEL}._APART": 0},
    "a rate per class": {f"{MODEL}._MORE_NOISE": 1},
    "the test for a rate per class": {f"{MODEL}._is_called_for": lambda *_: True},
    "slips": {"skepd._inference._noise._SLIPS": 1e-9},
    "no cleaning at chance": {f"{MODEL}.is_at_chance": lambda *_: False},
    "unrecognised classes stand": {f"{MODEL}.judge": judging_every_class},
    "more caution on few rows": {f"{MODEL}._LEAST_ROWS": 0, f"{MODEL}._LEAST_ROWS_PER_CLASS": 0},
    "the cautious rate: train at the median": {f"{RATE}._CAUTIOUS": 0.5},
    "the bold rate": {f"{AUTO}.AutoFit._may_be_bold": lambda _: False},
    "the return to plain training": {f"{AUTO}.AutoFit._follows_its_targets": lambda *_: True},
    "soft targets: drop the flagged rows": {
        "skepd._learners._sklearn.SklearnLearner.target_form": lambda *_: "rows"
    },
    "holding copies out together": {"skepd._audit.groups_of_copies": lambda _: None},
    "members without class weights": {"skepd._audit.without_balancing": lambda model: model},
}


def uneven(data, name, seed):
    """Each class has a rate of its own."""
    problem = draw_problem(data, name, "clean", seed)
    y = problem.y_true
    rates = np.resize([0.3, 0.03, 0.4, 0.15], y.max() + 1)
    is_wrong = np.random.default_rng([seed, 1]).random(len(y)) < rates[y]
    return replace(problem, y_given=np.where(is_wrong, (y + 1) % len(rates), y))


def twice(data, name, seed):
    problem = draw_problem(data, name, "symmetric 0.2", seed)
    rows = np.repeat(np.arange(len(problem.y_true)), 2)
    columns = (problem.X_train, problem.y_given, problem.y_true)
    return Problem(*(column[rows] for column in columns), problem.X_test, problem.y_test)


def five_slips(data, name, seed):
    problem = draw_problem(data, name, "clean", seed)
    given = problem.y_true.copy()
    given[:5] = (given[:5] + 1) % (given.max() + 1)
    return replace(problem, y_given=given)


def crowd(data, name, seed):
    """Scored on a fifth of the training rows, so that the test rows stay unseen."""
    whole = load_problem(data, name, "crowd", seed)
    fit, held = list(KFold(5, shuffle=True, random_state=0).split(whole.y_true))[seed % 5]
    X, y = whole.X_train, whole.y_true
    return Problem(X[fit], whole.y_given[fit], y[fit], X[held], y[held])


def injected(noise, data, name, seed):
    return draw_problem(data, name, noise, seed)


PROBLEMS = {noise: partial(injected, noise) for noise in NOISES}
PROBLEMS |= {"uneven": uneven, "every row twice": twice, "five slips": five_slips, "crowd": crowd}
SEPARABLE = ["spambase", "satimage", "digits, 500 rows"]
CASES = [
    *grid(data_set=SETTLED_ON, model=MODELS, noise=NOISES),
    *grid(data_set=SEPARABLE, model=["logistic", "forest"], noise=["uneven", "five slips"]),
    *grid(data_set=SEPARABLE, model=["forest"], noise=["every row twice"]),
    *grid(data_set=["labelme", "music"], model=["logistic", "mlp"], noise=["crowd"]),
    *grid(
        data_set=["5% class", "adult"], model=["balanced logistic", "balanced tree"], noise=NOISES
    ),
]


def make_estimator(model, seed):
    if not model.startswith("balanced"):
        return make_base(model, seed)
    kind = "shallow tree" if model.endswith("tree") else "logistic"
    return make_base(kind, seed).set_params(class_weight="balanced")


def measure(options, without, data_set, model, noise, seed):
    warnings.simplefilter("ignore")
    problem = PROBLEMS[noise](options.data, data_set, seed)
    with ExitStack() as stack:
        for name, value in ABLATIONS[without].items():
            stack.enter_context(patch(name, value))
        found = audit(make_estimator(model, seed), problem, seed, options.cache)
    kept = ("accuracy", "loss", "wrong", "rate", "flagged", "f1")
    return {name: round(float(found[name]), 4) for name in kept}


def summarise(runs):
    cases = runs.groupby(["without", "data_set", "model", "noise"], sort=False).mean()
    whole = cases.loc[NOTHING]
    is_clean = whole.wrong == 0
    rows = []
    for without in runs.without.unique()[1:]:
        own = cases.loc[without].reindex(whole.index)
        gain, ratio = 100 * (own.accuracy - whole.accuracy), own.loss / whole.loss
        false_flags = 100 * (own.flagged - whole.flagged)[is_clean]
        f1 = (own.f1 - whole.f1)[~is_clean]
        rows.append(
            {
                "Taken out": without,
                "Accuracy": f"{gain.mean():+.2f} ({gain.min():+.1f})",
                "Log loss": f"{np.exp(np.log(ratio).mean()):.2f} ({ratio.max():.2f})",
                "Flags on clean labels": f"{false_flags.mean():+.1f} ({false_flags.max():+.1f})",
                "F1 of the flags": f"{f1.mean():+.3f} ({f1.min():+.2f})",
            }
        )
    return pd.DataFrame(rows)


def main():
    options = option_parser(__doc__, seeds=1, caches=True).parse_args()
    cells = [
        {"without": without, **case, "seed": seed}
        for seed in range(options.seeds)
        for without in ABLATIONS
        for case in CASES
    ]
    publish_table("ablations", summarise(run_cells("ablations", measure, cells, options)), options)


if __name__ == "__main__":
    main()
