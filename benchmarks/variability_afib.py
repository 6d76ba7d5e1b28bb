"""Atrial fibrillation: how much data the score needs, and whether the model knows the patient.

With --paper, FFTInceptionNet trains for 150 epochs on the afdb waveforms, which must be in the
data folder: skepd.datasets.fetch_physionet("afdb") puts them there.
"""

import warnings
from dataclasses import asdict
from functools import cache
from importlib import import_module

import numpy as np
import pandas as pd
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from benchmarks.harness import ECG, grid, option_parser, publish_table, run_cells
from benchmarks.variability import curve_from_cell, gap_text, gap_to_cell
from skepd.diagnostics import redundancy_curve, split_gap, subject_leakage
from skepd.diagnostics._features import hidden_features
from skepd.ecg import ECGWindowizer
from skepd.models import FFTInceptionNet, make_net

NAMES = {
    "afdb-rr": "Small MLP, afdb RR",
    "mitdb": "FFTInceptionNet, mitdb",
    "afdb": "FFTInceptionNet, afdb",
}
# The paper leaves out these two records, which have no waveform.
WITHOUT_SIGNAL = {"00735", "03665"}
FRACTIONS = [0.01, 0.02, 0.05, 0.1, 0.25, 0.5]
CURVES = {
    "afdb-rr": {"fractions": FRACTIONS, "n_subsets": 3, "n_inits": 2},
    "mitdb": {"fractions": FRACTIONS[3:], "n_subsets": 2, "n_inits": 1},
    "afdb": {"fractions": FRACTIONS, "n_subsets": 1, "n_inits": 1},
}


@cache
def load(data, setting):
    """The windows' signals, their labels (1 for fibrillation) and patients, in time order."""
    folder = data / setting.removesuffix("-rr")
    records = [path for path in sorted(folder.glob("*.hea")) if path.stem not in WITHOUT_SIGNAL]
    if setting == "afdb-rr":
        windowizer = ECGWindowizer(["RR"], 16, sampling_rate=4, standardize=None, flatten=True)
        # The beat annotations stop before the rhythm annotations do.
        windows = windowizer.list_windows(records, "afib", align="episode")
    else:
        first_lead = {"mitdb": "MLII", "afdb": "ECG1"}[setting]
        windowizer = ECGWindowizer([first_lead], 16, sampling_rate=250)
        windows = windowizer.list_windows(records, "afib", align="episode", min_valid=0)
    windows = windows.sort_values(["record", "start_seconds"])
    y = (windows["label"] == "afib").to_numpy(np.int64)
    return windowizer.fit_transform(windows), y, windows["subject"].to_numpy()


def interval_quantiles(rr):
    """Quantiles of the intervals, and of their relative change over one second."""
    levels, logs = np.linspace(0, 1, 11), np.log(rr)
    changes = np.sqrt(np.abs(logs[:, 4:] - logs[:, :-4]))
    return np.hstack([np.quantile(values, levels, axis=1).T for values in (logs, changes)])


def make_model(setting):
    if setting == "mitdb":
        return make_net(FFTInceptionNet, max_epochs=20, batch_size=16)
    if setting == "afdb":
        device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        return make_net(FFTInceptionNet, max_epochs=150, device=device)
    warnings.simplefilter("ignore", ConvergenceWarning)
    mlp = MLPClassifier((40,), learning_rate_init=0.003, max_iter=100, random_state=0)
    return make_pipeline(FunctionTransformer(interval_quantiles), StandardScaler(), mlp)


def split_70_30(y):
    return train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=0)


def measure_curve(options, setting):
    X, y, _ = load(options.data, setting)
    train, test = split_70_30(y)
    curve = redundancy_curve(
        make_model(setting),
        X[train],
        y[train],
        X_test=X[test],
        y_test=y[test],
        scoring="f1_macro",
        n_jobs=options.jobs,
        random_state=0,
        **CURVES[setting],
    )
    return asdict(curve)


def measure_patients(options, setting):
    X, y, patients = load(options.data, setting)
    train, test = split_70_30(y)
    torch.manual_seed(0)
    model = make_model(setting).fit(X[train], y[train])
    layer = None if setting == "afdb-rr" else "pooling"
    forest_options = {"n_jobs": options.jobs, "random_state": 0}
    later = subject_leakage(model, X, patients, layer=layer, y=y, **forest_options)
    # The paper tests its forest on the shuffled split, which subject_leakage never does.
    features, _ = hidden_features(model, X, layer)
    forest = RandomForestClassifier(**forest_options).fit(features[train], patients[train])
    print(later.report.round(2).to_string())
    return {
        "n_windows": len(y),
        "n_afib": y.sum(),
        "n_patients": len(later.report),
        "f1": f1_score(y[test], model.predict(X[test]), average="macro"),
        "shuffled": forest.score(features[test], patients[test]),
        "later": later.accuracy,
        "chance": later.chance,
    }


def measure_gap(options, setting):
    result = split_gap(
        make_model(setting),
        *load(options.data, setting),
        cv=3,
        scoring="f1_macro",
        n_jobs=options.jobs,
        random_state=0,
    )
    return gap_to_cell(result)


def column(curve, patients, gap):
    shape = curve._shape()
    return {
        "Patients; windows": f"{patients['n_patients']}; {patients['n_windows']:,}",
        "Macro F1, all training data": f"{curve.mean[-1]:.3f}",
        "Macro F1, 25% of it": f"{curve.mean[curve.fractions == 0.25].item():.3f}",
        "Saturates at": f"{curve.saturation_fraction:.0%}" if shape == "saturated" else shape,
        "Patient named, shuffled windows": f"{patients['shuffled']:.0%}",
        "Patient named, later windows": f"{patients['later']:.0%}",
        "Chance for those, knowing the rhythm": f"{patients['chance']:.0%}",
        "F1 lost on new patients (95% interval)": gap_text(gap),
    }


def main():
    options = option_parser(__doc__, measures=["diagnostics", *ECG, "models"]).parse_args()
    cells = grid(setting=["afdb"] if options.paper else ["afdb-rr", "mitdb"])
    patients, curves, gaps = (
        run_cells(f"variability-afib-{name}", measure, cells, options, parallel=False)
        .set_index("setting")
        .to_dict("index")
        for name, measure in [
            ("patients", measure_patients),
            ("curve", measure_curve),
            ("gap", measure_gap),
        ]
    )
    published = ["23; 52,000", "0.988", "over 0.97", "25%", "95%", *[""] * 3]
    columns = {}
    for setting, cell in curves.items():
        curve = curve_from_cell(cell)
        columns[NAMES[setting]] = column(curve, patients[setting], gaps[setting])
    table = pd.DataFrame(columns)
    table.insert(0, "Paper", published)
    publish_table("variability-afib", table.reset_index(names=""), options)


if __name__ == "__main__":
    # Under its own name, so that workers can find its cached functions.
    import_module("benchmarks.variability_afib").main()
