"""Apnea-ECG on RR: shuffled minutes, against the official split, against a split by person."""

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import cohen_kappa_score, make_scorer

from benchmarks.apnea_data import in_test_set, load_rr
from benchmarks.harness import ECG, FIT, option_parser, publish_table, run_cells
from benchmarks.variability import gap_text, gap_to_cell
from skepd import EPDClassifier, NoiseTransition, NoisyLabelClassifier
from skepd.diagnostics import split_gap
from skepd.models import ApneaNet, make_net

FLIPPED = 0.35
CONDITIONS = [("plain", 0.0), ("plain", FLIPPED), ("EPD", FLIPPED)]


def measure(options, method, flipped, split):
    X, windows = load_rr(options.data)
    y, people = (windows["label"] == "apnea").to_numpy(np.int64), windows["subject"].to_numpy()
    model, params = make_net(ApneaNet, max_epochs=200 if options.paper else 20), {}
    if method == "EPD":
        model = EPDClassifier(model, 100 if options.paper else 6, random_state=0)
        params = {"groups": people}
    model = NoisyLabelClassifier(model, NoiseTransition("pair", flipped, random_state=0))
    if split == "official":
        return official_split(model, X, y, in_test_set(windows), params)
    kappa = make_scorer(cohen_kappa_score)
    # Two folds, so that every model trains on half of the minutes, as in the official split.
    return gap_to_cell(
        split_gap(model, X, y, people, cv=2, scoring=kappa, params=params, random_state=0)
    )


def official_split(model, X, y, is_test, params):
    """Kappa on the test nights, and on all nights when the two sets also change places."""
    predicted = np.empty_like(y)
    for test in (is_test, ~is_test):
        torch.manual_seed(0)
        model.fit(X[~test], y[~test], **{name: value[~test] for name, value in params.items()})
        predicted[test] = model.predict(X[test])
    return {
        "official": cohen_kappa_score(y[is_test], predicted[is_test]),
        "both_ways": cohen_kappa_score(y, predicted),
    }


def main():
    options = option_parser(__doc__, measures=[*FIT, "diagnostics", *ECG, "models"]).parse_args()
    cells = [
        {"method": method, "flipped": flipped, "split": split}
        for method, flipped in CONDITIONS
        for split in ("official", "shuffled and by person")
    ]
    results = run_cells("variability-apnea", measure, cells, options)
    conditions = results.groupby(["method", "flipped"], sort=False).first()
    rows = [
        {
            "Training": method,
            "Labels flipped": f"{flipped:.0%}",
            "Shuffled minutes": f"{cell['random_score']:.3f}",
            "Official, both ways": f"{cell['both_ways']:.3f}",
            "By person": f"{cell['subject_score']:.3f}",
            "Shuffled minus by person (95% interval)": gap_text(cell),
            "Official test nights only": f"{cell['official']:.3f}",
        }
        for (method, flipped), cell in conditions.iterrows()
    ]
    publish_table("variability-apnea", pd.DataFrame(rows), options)


if __name__ == "__main__":
    main()
