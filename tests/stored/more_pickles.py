"""The stored objects beyond the four plain ones, and what users read from each."""

import warnings

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skepd import EPDClassifier, NoiseTransition, diagnostics, models
from skepd.ecg import LabelRule

ROWS = np.arange(120)
TRUE = np.array(["apnea", "hypopnea", "normal"])[ROWS % 3]
GIVEN = NoiseTransition("pair", 0.15, random_state=0).fit_transform(TRUE)
SUBJECTS = ROWS // 20
X = np.column_stack([ROWS % 3 + np.sin(ROWS) / 4, ROWS % 3 == 1, SUBJECTS / 9])
TABLE = pd.DataFrame(X, pd.MultiIndex.from_arrays([SUBJECTS, ROWS]), ["a", "b", "c"])
SIGNALS = (ROWS[:, None, None] % 3 + np.sin(np.arange(120 * 32)).reshape(120, 1, 32)).astype("f")
INPUTS = {"pipeline": TABLE, "net": SIGNALS, "voted-out": X}
MODULE_SHAPES = {
    "MNISTNet": (1, 28, 28),
    "SVHNNet": (1, 28, 28),
    "FFTInceptionNet": (1, 2048),
}


def make_more():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    net = models.make_net(models.ApneaNet, module__n_classes=3, max_epochs=3, batch_size=16)
    with_typos = np.where(ROWS % 40 == 0, "arousal", GIVEN)
    with warnings.catch_warnings(action="ignore"):
        return {
            "pipeline": EPDClassifier(pipeline, random_state=0).fit(TABLE, GIVEN, groups=SUBJECTS),
            "net": EPDClassifier(net, 3, random_state=0).fit(SIGNALS, GIVEN),
            "voted-out": EPDClassifier(LogisticRegression(), targets="filter", random_state=0).fit(
                X, with_typos
            ),
            "rule": LabelRule("st", epoch_seconds=30),
            "gap": diagnostics.split_gap(GaussianNB(), X, GIVEN, SUBJECTS, cv=3, random_state=0),
            "leakage": diagnostics.subject_leakage(None, X, SUBJECTS, random_state=0),
            "curve": diagnostics.redundancy_curve(
                GaussianNB(), X, GIVEN, fractions=[0.5], n_inits=1, random_state=0
            ),
            # Without weights, which would take megabytes: the layers show that they open.
            "modules": {name: _without_weights(name) for name in MODULE_SHAPES},
        }


def _without_weights(name):
    with torch.device("meta"):
        return getattr(models, name)()


def more_outputs(stored):
    found = {}
    for name, rows in INPUTS.items():
        model = stored[name]
        found |= {f"{name} {key}": column for key, column in model.label_issues().items()}
        found[f"{name} index"] = model.label_issues().index.tolist()
        found[f"{name} predict"] = model.predict(rows)
        found[f"{name} predict_proba"] = model.predict_proba(rows)
    found["voted-out decision_function"] = stored["voted-out"].decision_function(X)
    found["rule"] = [stored["rule"].extension, str(stored["rule"].epoch_seconds)]
    found["gap"] = [stored["gap"].random_score, *stored["gap"].interval]
    found["leakage"] = stored["leakage"].report.select_dtypes("number").to_numpy(float)
    found["curve"] = stored["curve"].saturation_fraction or 0.0
    for name, shape in MODULE_SHAPES.items():
        found[name] = stored["modules"][name](torch.empty(2, *shape, device="meta")).shape
    return {name: np.array(np.asarray(value).tolist()) for name, value in found.items()}
