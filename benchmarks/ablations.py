"""What each part of the default rule earns: the same fits, with that part taken out."""

import tempfile
import warnings
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold

from benchmarks import real_problems
from benchmarks.harm import scores
from benchmarks.harm_problems import NOISES, SETTLED_ON, draw_problem, graded_problem, make_base
from benchmarks.harness import FIT, grid, mean_and_worst, option_parser, publish_table, run_cells
from benchmarks.problems import CROWD_FILES, Problem, load_problem
from skepd import EPDClassifier
from skepd._inference._pool import pooled_log_proba
from skepd._inference._posterior import Sources
from skepd._inference._rate import RateEstimate, read_rate
from skepd._training._final import fit_final

MODEL, RATE, CLEANING, GUESSES = (
    f"skepd._inference._{name}" for name in ("noise_model", "rate", "cleaning", "guesses")
)
NOTHING = "nothing"


def confident_half(ranking, *_):
    return RateEstimate(*[ranking.confident_disagreement] * 4)


def even_pattern(counts, _):
    return (1 - np.eye(len(counts))) / (len(counts) - 1)


def equal_distances(rows, _):
    return np.ones(len(rows) * (len(rows) - 1) // 2)


def judging_every_class(prior, likelihood, is_unrecognised):
    return Sources(prior, likelihood, np.zeros_like(is_unrecognised))


def as_if_balanced(disagrees, groups, n_classes, _):
    return read_rate(disagrees, groups, n_classes, 0.5)


def without_histograms(members, panel, data):
    return pooled_log_proba(members, None if panel is None else panel[:-1], data)


# What is taken out, and the names that are replaced to do it.
ABLATIONS = {
    NOTHING: {},
    "the panel": {"skepd._ensemble._evaluation.Ensemble.panel": None},
    "its histograms": {"skepd._inference._infer.pooled_log_proba": without_histograms},
    "guesses": {f"{GUESSES}._GUESSES": 0},
    "slips": {"skepd._inference._transition._SLIPS": 1e-9},
    "the pattern of errors": {f"{MODEL}.error_pattern": even_pattern},
    "the second round of ranking": {f"{MODEL}._ROUNDS": 1},
    "the curves: the rate is the clear half's disagreement": {
        "skepd._inference._ranking.Ranking.shared_rate": confident_half
    },
    "the prior for no noise": {f"{RATE}._PRIOR_OF_NO_NOISE": 0.001},
    "mistakes at full confidence": {f"{RATE}._BLIND_SHARES": (0,)},
    "curves for unequal classes": {"skepd._inference._ranking.read_rate": as_if_balanced},
    "noise must show outside the largest class": {
        "skepd._inference._ranking.Ranking.rate_outside_largest_class": (
            lambda _: RateEstimate(1, 1, 1, 1)
        )
    },
    "its limit to low rates": {f"{MODEL}._MOST_BASELINE_RISK": 1},
    "no caution where classes stand apart": {f"{MODEL}._APART": 0},
    "a rate per class": {f"{MODEL}._MORE_NOISE": 1},
    "its limit on overlap": {f"{MODEL}._MOST_OVERLAP": 1},
    "its test on far rows": {f"{MODEL}._LEAST_FAR": -1},
    "the limit from the first ranking": {
        "skepd._inference._ranking.Ranking.bound_on_shared_rate": lambda _: 1
    },
    "the search for merged classes": {f"{MODEL}._unmerged": lambda model, _: model},
    "its second estimate": {"skepd._inference._noise.pdist": equal_distances},
    "the test against chance": {f"{MODEL}.is_at_chance": lambda *_: False},
    "unrecognised classes stand": {"skepd._inference._infer.Sources": judging_every_class},
    "the cautious rate: train at the median": {f"{RATE}._CAUTIOUS": 0.5},
    "softening for estimators that overfit": {f"{CLEANING}._LEAST_DISAGREEMENT": 1},
    "its least disagreement": {f"{CLEANING}._LEAST_DISAGREEMENT": 0},
    "no softening on few rows": {f"{CLEANING}._LEAST_ROWS_PER_CLASS": 0},
    "the return to plain training": {"skepd._training._auto._follows": lambda *_: True},
    "holding copies out together": {"skepd._audit.groups_of_copies": lambda X, groups, _: groups},
}


def uneven(data, name, seed):
    """Each class has a rate of its own."""
    problem = draw_problem(data, name, "clean", seed)
    y = problem.y_true
    rates = np.resize([0.3, 0.03, 0.4, 0.15], y.max() + 1)
    is_wrong = np.random.default_rng([seed, 1]).random(len(y)) < rates[y]
    return replace(problem, y_given=np.where(is_wrong, (y + 1) % len(rates), y))


def swapped(data, name, seed):
    """Two classes swap 40% of their labels."""
    problem = draw_problem(data, name, "clean", seed)
    y = problem.y_true
    is_wrong = (np.random.default_rng([seed, 1]).random(len(y)) < 0.4) & np.isin(y, [1, 2])
    return replace(problem, y_given=np.where(is_wrong, 3 - y, y))


def graded(noise, data, name, seed):
    n_grades, _, n_rows, *_ = name.split()
    spread = 0.4 if name.endswith("blurred") else 0.25
    return graded_problem(int(n_grades), spread, int(n_rows), noise, seed)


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


def rare_class(distance, visible, data, name, seed):
    """Clean labels. Only a share of the rare class lies apart from the common one."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(18_000, 5)), (rng.random(18_000) < float(name.split()[-1])).astype(int)
    X[:, 0] += distance * y * (rng.random(len(y)) < visible)
    return Problem(X[:10_000], y[:10_000], y[:10_000], X[10_000:], y[10_000:])


def curved(data, name, seed):
    """Clean labels. Two of 20 columns matter, and the risk does not rise steadily along them."""
    rng = np.random.default_rng(seed)
    X, chance = rng.normal(size=(9500, 20)), rng.normal(0, 0.3, 9500)
    shapes = {
        "U": (abs(X[:, 0]) + chance > 1) | (abs(X[:, 1]) > 1.5),
        "wave": np.sin(2.5 * X[:, 0]) + X[:, 1] / 2 + chance > 0,
    }
    y = shapes[name].astype(int)
    return Problem(X[:1500], y[:1500], y[:1500], X[1500:], y[1500:])


def typos(data, name, seed):
    """Six rows get a class that does not exist."""
    problem = draw_problem(data, name, "clean", seed)
    return replace(problem, y_given=np.r_[[problem.y_true.max() + 1] * 6, problem.y_true[6:]])


def real(labels, data, name, seed):
    """Crowd sets are scored on a fifth of their training rows, so their test rows stay unseen."""
    if name not in CROWD_FILES:
        return real_problems.load_real(data, name, labels, seed)
    whole = load_problem(data, name, "crowd", seed)
    fit, held = list(KFold(5, shuffle=True, random_state=0).split(whole.y_true))[seed % 5]
    X, y = whole.X_train, whole.y_true
    return Problem(
        X[fit], (y if labels == "true" else whole.y_given)[fit], y[fit], X[held], y[held]
    )


def injected(noise, data, name, seed):
    return draw_problem(data, name, noise, seed)


PROBLEMS = {noise: partial(injected, noise) for noise in [*NOISES, "pair 0.3"]}
PROBLEMS |= {labels: partial(real, labels) for labels in ("given", "true")}
PROBLEMS |= {"uneven": uneven, "every row twice": twice, "five slips": five_slips}
RARE = {"baseline risk": (1.5, 0.6), "weak signal": (0.6, 1), "no signal": (0, 1)}
PROBLEMS |= {name: partial(rare_class, *shape) for name, shape in RARE.items()} | {"typos": typos}
PROBLEMS |= {"curved": curved, "swapped": swapped}
GRADED = {
    f"graded, {noise}": partial(graded, noise) for noise in ("clean", "symmetric 0.1", "pair 0.2")
}
PROBLEMS |= GRADED
SEPARABLE = ["spambase", "satimage", "digits, 500 rows"]
SCALES = [f"{n} grades, {rows} rows" for n in (4, 7, 10) for rows in (500, 3000)]
SCALES += [f"{scale}, blurred" for scale in SCALES]
FAST = ["logistic", "naive Bayes", "forest"]
CASES = [
    *grid(data_set=SETTLED_ON, model=FAST, noise=NOISES),
    *grid(data_set=["adult", "phoneme", "spambase", "5% class"], model=["boosting"], noise=NOISES),
    *grid(data_set=SEPARABLE, model=["logistic"], noise=["uneven", "five slips", "typos"]),
    *grid(data_set=["satimage", "digits, 500 rows"], model=FAST, noise=["swapped"]),
    *grid(data_set=SCALES, model=["logistic", "forest"], noise=GRADED),
    *grid(data_set=SEPARABLE, model=["forest"], noise=["every row twice"]),
    *grid(data_set=["share 0.04", "share 0.12", "share 0.25"], model=["logistic"], noise=RARE),
    *grid(data_set=["5% class"], model=["logistic", "forest"], noise=["pair 0.3"]),
    *grid(data_set=["U", "wave"], model=["shallow tree", "forest", "boosting"], noise=["curved"]),
    *grid(data_set=real_problems.SETTLED_ON, model=["logistic"], noise=["given", "true"]),
]


def remembering(fit):
    """Most ablations leave a case's targets as they were, and so its final model."""
    fitted = {}

    def fit_once(learner, data, targets, weights, *others):
        key = (targets.tobytes(), weights.tobytes())
        if key not in fitted:
            fitted[key] = fit(learner, data, targets, weights, *others)
        return fitted[key]

    return fit_once


def measure(options, data_set, model, noise, seed):
    warnings.simplefilter("ignore")
    problem = PROBLEMS[noise](options.data, data_set, seed)
    is_real, is_wrong = noise in ("given", "true"), problem.y_given != problem.y_true
    base = real_problems.make_base(model, problem, seed) if is_real else make_base(model, seed)
    found, fit_once = {}, remembering(fit_final)
    with tempfile.TemporaryDirectory() as cache:
        for without, changes in ABLATIONS.items():
            with ExitStack() as stack:
                for name, value in (
                    changes | {"skepd._training._auto.fit_final": fit_once}
                ).items():
                    stack.enter_context(patch(name, value))
                epd = EPDClassifier(base, memory=cache, random_state=seed)
                issues = epd.fit(problem.X_train, problem.y_given).label_issues()
            own = scores(epd, problem) | {
                "labels": np.mean(issues.corrected_label == problem.y_true),
                "f1": f1_score(is_wrong, issues.is_issue) if is_wrong.any() else None,
                "flagged": None if is_wrong.any() else issues.is_issue.mean(),
                "claims": epd.noise_rate_interval_[0] > is_wrong.mean(),
            }
            found[without] = {k: v if v is None else round(float(v), 4) for k, v in own.items()}
    return found


def summarise(runs):
    whole, rows = pd.DataFrame(runs[NOTHING].tolist()), []
    for without in list(ABLATIONS)[1:]:
        own = pd.DataFrame(runs[without].tolist())
        change, ratio = own - whole, own.loss / whole.loss
        accuracy, labels, flags = (100 * change[name] for name in ("accuracy", "labels", "flagged"))
        rows.append(
            {
                "Taken out": without,
                "Accuracy": mean_and_worst(accuracy),
                "Log loss": f"{np.exp(np.log(ratio).mean()):.2f} ({ratio.max():.2f})",
                "`corrected_label`": mean_and_worst(labels),
                "F1 of the flags": mean_and_worst(change.f1, "+.2f"),
                "Flags on clean labels": mean_and_worst(flags, worst="max"),
                "False minimums": f"{change.claims.sum():+.0f}",
            }
        )
    return pd.DataFrame(rows)


def main():
    options = option_parser(__doc__, seeds=1, measures=FIT).parse_args()
    cells = [case | {"seed": seed} for seed in range(options.seeds) for case in CASES]
    table = summarise(run_cells("ablations", measure, cells, options))
    shown = ["Taken out", "Accuracy", "`corrected_label`", "F1 of the flags", "False minimums"]
    publish_table("ablations", table[shown], options)
    publish_table("ablations-in-full", table, options)


if __name__ == "__main__":
    main()
