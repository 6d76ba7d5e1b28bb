"""Several annotators, one annotator a row, and rules, beside the usual ways of merging answers.

Its rivals need the benchmarks extra.
"""

import time
import tracemalloc
import warnings
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from unittest.mock import patch

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_label_quality_multiannotator
from scipy.special import softmax
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from benchmarks.crowd_problems import KINDS, REAL, TABLES, load_crowd, one_answer
from benchmarks.harness import (
    ANNOTATORS,
    grid,
    mean_and_worst,
    option_parser,
    publish_table,
    run_cells,
)
from benchmarks.problems import make_model
from skepd import EPDClassifier, audit_labels, audit_proba
from skepd._inference._pseudo_labels import confident_pseudo_labels

RIVALS = ["majority", "Dawid-Skene", "GLAD", "CROWDLAB"]
SIMULATED = [f"{table}/{kind}" for kind in KINDS for table in TABLES] + ["ag-news/keywords"]
SINGLE = ["equal", "unequal", "biased", "sparse", "sites"]
LEAST_ANSWERS = 20


def merged_by_crowdkit(method, answers):
    from crowdkit.aggregation import GLAD, DawidSkene

    rows, workers = np.nonzero(answers >= 0)
    table = pd.DataFrame({"task": rows, "worker": workers, "label": answers[rows, workers]})
    return {"Dawid-Skene": DawidSkene, "GLAD": GLAD}[method]().fit_predict(table).sort_index()


@cache
def merged_once(method, answers, n_annotators):
    """Neither method draws at random, so the seeds of a real set share a result."""
    return merged_by_crowdkit(method, np.frombuffer(answers, int).reshape(-1, n_annotators))


def crowdlab(base, X, majority, answers, seed):
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    proba = np.zeros((len(majority), answers.max() + 1))
    proba[:, np.unique(majority)] = cross_val_predict(
        base, X, majority, cv=folds, method="predict_proba"
    )
    table = pd.DataFrame(np.where(answers >= 0, answers, np.nan)).dropna(axis=1, how="all")
    found = get_label_quality_multiannotator(table, proba, verbose=False)
    quality = found["annotator_stats"]["annotator_quality"].reindex(range(answers.shape[1]))
    return found["label_quality"]["consensus_label"].to_numpy(int), quality.to_numpy()


def held_out_accuracy(base, X, y, problem):
    if len(set(y)) == 1:
        return np.mean(problem.y_test == y[0])
    return clone(base).fit(X, y).score(problem.X_test, problem.y_test)


def measure_crowd(options, data_set, seed):
    """Labels are counted on the rows that have an answer, which are also all that anyone fits."""
    warnings.simplefilter("ignore")
    crowd, base = load_crowd(options.data, data_set, seed), make_model("logistic", seed)
    problem, rows = crowd.problem, (crowd.answers >= 0).any(axis=1)
    X, answers, truth = problem.X_train[rows], crowd.answers[rows], problem.y_true[rows]
    labels = {"majority": problem.y_given[rows], "clean": truth}
    labels["CROWDLAB"], quality = crowdlab(base, X, labels["majority"], answers, seed)
    for method in ("Dawid-Skene", "GLAD") if data_set in REAL or seed == 0 else ("Dawid-Skene",):
        labels[method] = merged_once(method, answers.tobytes(), answers.shape[1]).to_numpy(int)
    found = {f"labels {name}": np.mean(y == truth) for name, y in labels.items()}
    found |= {f"test {name}": held_out_accuracy(base, X, y, problem) for name, y in labels.items()}

    model = EPDClassifier(base, unlabeled=-1, random_state=seed)
    model.fit(problem.X_train, annotations=crowd.answers)
    issues, report = model.label_issues()[rows], model.annotator_report()
    accuracy = np.sum(answers == truth[:, None], axis=0) / report.n_labels
    is_ranked = report.n_labels.to_numpy() >= LEAST_ANSWERS
    low, high = model.noise_rate_interval_
    return found | {
        "labels skepd": np.mean(issues.suggested_label == truth),
        "test skepd": model.score(problem.X_test, problem.y_test),
        "rank skepd": spearmanr(accuracy[is_ranked], report.accuracy[is_ranked])[0],
        "rank CROWDLAB": spearmanr(accuracy[is_ranked], quality[is_ranked])[0],
        "report holds": accuracy.between(report.accuracy_low, report.accuracy_high).mean(),
        "rate holds": float(low <= np.mean(issues.given_label != truth) <= high),
    }


def load_single(options, data_set, seed):
    """In "sites" all labels are right, and each site sees its own mix of classes."""
    crowd = load_crowd(options.data, data_set.replace("sites", "equal"), seed)
    rng, truth = np.random.default_rng(seed), crowd.problem.y_true
    if not data_set.endswith("sites"):
        return crowd.problem, *one_answer(crowd.answers, rng)
    anywhere = rng.integers(truth.max() + 1, size=len(truth))
    return crowd.problem, truth, np.where(rng.random(len(truth)) < 0.5, truth, anywhere)


def measure_single(options, data_set, model, seed):
    warnings.simplefilter("ignore")
    problem, given, who = load_single(options, data_set, seed)
    base = RandomForestClassifier(random_state=seed) if model == "forest" else make_model(model, 0)
    epd, found = EPDClassifier(base, memory=options.cache, random_state=seed), {}
    for name, annotators in {"without": None, "with": who}.items():
        issues = epd.fit(problem.X_train, given, annotators=annotators).label_issues()
        found[f"labels {name}"] = np.mean(issues.corrected_label == problem.y_true)
        found[f"test {name}"] = epd.score(problem.X_test, problem.y_test)
    return found


def measure_scale(options, n_answers, per_row):
    """From a dict for each row to the issue table, with 10,000 annotators and 10 classes."""
    warnings.simplefilter("ignore")
    rng, shape = np.random.default_rng(0), (n_answers // per_row, per_row)
    truth = rng.integers(10, size=shape[0])
    who = (rng.integers(10_000, size=(shape[0], 1)) + 997 * np.arange(per_row)) % 10_000
    is_right = rng.random(shape) < rng.uniform(0.3, 0.95, 10_000)[who]
    labels = np.where(is_right, truth[:, None], rng.integers(10, size=shape))
    dicts = [
        dict(zip(*row, strict=True)) for row in zip(who.tolist(), labels.tolist(), strict=True)
    ]
    proba = softmax(2 * np.eye(10)[truth] + rng.normal(size=(shape[0], 10)), axis=1)
    start = time.perf_counter()
    audit_proba(None, proba, annotations=dicts)
    seconds = time.perf_counter() - start
    tracemalloc.start()
    audit_proba(None, proba, annotations=dicts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"seconds": seconds, "megabytes": peak / 1e6}


def all_rows(proba, data):
    return confident_pseudo_labels(np.eye(proba.shape[1])[proba.argmax(axis=1)], data)


CROWD, CONFUSION = "skepd._inference._crowd", "skepd._inference._confusion"
ABLATIONS = {
    "nothing": {},
    "the four rounds": {"skepd._audit._CROWD_ROUNDS": 0},
    "teaching members only the sure rows": {f"{CROWD}.confident_pseudo_labels": all_rows},
    "learning the shrinkage": {f"{CROWD}_em._LEARN_PSEUDO_COUNTS_AT": ()},
    "keeping features out of well-known matrices": {f"{CROWD}._ANSWERS_PER_CELL": np.inf},
    "keeping out features that echo the answers": {f"{CROWD}_em._ECHO": 0},
    "weighing shared errors": {f"{CONFUSION}._LEAST_WEIGHT": 1},
    "rules: treat them as people": {f"{CROWD}.find_rules": lambda a: np.zeros(len(a.names), bool)},
    "rules: staying near a vote": {"skepd._inference._rules._OWN_WEIGHTS": 1},
    "rules: halving the features' say": {f"{CROWD}_em._FEATURES_BESIDE_RULES": 1},
    "one answer: the test for differences": {
        "skepd._inference._single_answers._DIFFERENT": -np.inf
    },
    "one answer: raising the noise rate": {"skepd._inference._infer._MORE_NOISE": 1},
    "one answer: each annotator's mix of classes": {
        f"{CONFUSION}._STEPS_IF_SINGLE": ("rate", "matrix", "labels")
    },
}
PEOPLE = ("biased", "sparse", "models")
ABLATED_ON = {
    "rules": ["trec", "ag-news/keywords", *[f"{table}/rules" for table in TABLES]],
    "one answer": ["labelme", "music", *[f"{t}/{k}" for t in TABLES for k in ("equal", "sites")]],
    "people": ["labelme", "music", *[f"{t}/{k}" for t in TABLES[1:] for k in PEOPLE]],
}


def kind_of(ablation):
    return ablation.partition(":")[0] if ":" in ablation else "people"


def measure_ablation(options, kind, without, data_set):
    warnings.simplefilter("ignore")
    if kind == "one answer":
        problem, given, who = load_single(options, data_set, 0)
        evidence, rows = {"y": given, "annotators": who}, slice(None)
    else:
        crowd = load_crowd(options.data, data_set, 0)
        problem, evidence = crowd.problem, {"annotations": crowd.answers}
        rows = (crowd.answers >= 0).any(axis=1)
    model = EPDClassifier(make_model("logistic", 0), memory=options.cache, random_state=0)
    with ExitStack() as stack:
        for name, value in ABLATIONS[without].items():
            stack.enter_context(patch(name, value))
        issues = audit_labels(model, problem.X_train, unlabeled=-1, **evidence)
    issues, truth = issues[rows], problem.y_true[rows]
    return {
        "right": np.mean(issues.suggested_label == truth),
        "loss": log_loss(issues.given_label == truth, issues.label_quality, labels=[False, True]),
    }


def real_table(runs):
    means = runs.groupby("data_set", sort=False).mean()
    rows = [
        {"Data": REAL[name], "Measure": heading}
        | {method: f"{own[f'{measure} {method}']:.3f}" for method in [*RIVALS, "skepd", "clean"]}
        for name, own in means.iterrows()
        for measure, heading in {"labels": "labels right", "test": "test accuracy"}.items()
    ]
    return pd.DataFrame(rows).rename(columns={"skepd": "**skepd**", "clean": "true labels"})


def points(gains):
    return mean_and_worst(100 * gains)


def kinds_of(runs):
    return runs.data_set.map(lambda name: REAL.get(name, f"simulated {name.partition('/')[2]}"))


def families_of(runs):
    return kinds_of(runs).where(
        lambda kinds: kinds.isin(REAL.values()) | kinds.str.contains("rules|keywords|sites"),
        "simulated people",
    )


def over_best_rival(runs, measure):
    """For each set. GLAD may have one seed, so each rival is compared on the seeds that it has."""
    gains = runs[[f"{measure} {name}" for name in RIVALS]].rsub(runs[f"{measure} skepd"], axis=0)
    return gains.groupby(runs.data_set).mean().min(axis=1)


def merging_table(runs, kinds):
    rows = []
    for kind, own in runs.groupby(kinds, sort=False):
        sets = own.groupby("data_set").mean()
        ranks = own[["rank skepd", "rank CROWDLAB"]].mean().dropna()
        rows.append(
            {
                "Crowd": kind,
                "Labels right": f"{own['labels skepd'].mean():.1%}",
                "Over the best rival": points(over_best_rival(own, "labels")),
                "Test accuracy over the best rival": points(over_best_rival(own, "test")),
                "Ranking, skepd / CROWDLAB": " / ".join(ranks.map("{:.2f}".format)),
                "Annotators' intervals hold": mean_and_worst(sets["report holds"], ".0%"),
                "The noise rate's interval holds": mean_and_worst(sets["rate holds"], ".0%"),
            }
        )
    return pd.DataFrame(rows)


def single_table(runs):
    rows = []
    for kind, own in runs.groupby(families_of(runs), sort=False):
        cases = own.groupby(["data_set", "model"]).mean()
        rows.append(
            {
                "Crowd": kind,
                "Labels right": points(cases["labels with"] - cases["labels without"]),
                "Test accuracy": points(cases["test with"] - cases["test without"]),
            }
        )
    return pd.DataFrame(rows)


def scale_table(runs):
    headings = {
        "n_answers": "Answers",
        "per_row": "To a row",
        "seconds": "Seconds",
        "megabytes": "MB",
    }
    table = runs[list(headings)].map("{:,.0f}".format).assign(seconds=runs.seconds.round(1))
    return table.rename(columns=headings)


def ablation_table(runs):
    runs, rows = runs.set_index(["without", "kind", "data_set"]), []
    for without in [each for each in list(ABLATIONS)[1:] if each in runs.index]:
        change = (runs.loc[without] - runs.loc["nothing"]).dropna()
        loss = mean_and_worst(change.loss, "+.3f", "max")
        rows.append({"Taken out": without, "Labels right": points(change.right), "Log loss": loss})
    return pd.DataFrame(rows)


def main():
    options = option_parser(__doc__, caches=True, measures=ANNOTATORS).parse_args()
    seeds = range(options.seeds)

    def run(part, measure, cells, **how):
        return run_cells(f"crowds-{part}", measure, cells, options, **how)

    def publish(name, make, runs):
        if len(runs):
            publish_table(f"crowds-{name}", make(runs), options)

    real = run("real", measure_crowd, grid(data_set=REAL, seed=seeds))
    simulated = run("simulated", measure_crowd, grid(seed=seeds, data_set=SIMULATED))
    both = pd.concat([real, simulated], ignore_index=True)
    publish("merging", lambda runs: merging_table(runs, families_of(runs)), both)
    publish("kinds", lambda runs: merging_table(runs, kinds_of(runs)), both)
    publish("real", real_table, real)

    cells = grid(data_set=["labelme", "music"], model=["logistic", "forest"], seed=seeds)
    tables = [f"{table}/{kind}" for kind in SINGLE for table in TABLES]
    cells += grid(data_set=tables, model=["logistic"], seed=seeds)
    publish("single", single_table, run("single", measure_single, cells))

    cells = [
        {"kind": kind, "without": without, "data_set": data_set}
        for kind, data_sets in ABLATED_ON.items()
        for without in ABLATIONS
        if without == "nothing" or kind_of(without) == kind
        for data_set in data_sets
    ]
    publish("ablations", ablation_table, run("ablations", measure_ablation, cells))

    cells = grid(per_row=[5, 1], n_answers=[100_000, 1_000_000])
    publish("scale", scale_table, run("scale", measure_scale, cells, parallel=False))


if __name__ == "__main__":
    # Under its own name, so that workers can find its cached functions.
    import_module("benchmarks.crowds").main()
