"""Store this release's pickles and their outputs: python -m tests.stored.write_release"""

import pickle
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import wfdb
from sklearn.linear_model import LogisticRegression

from skepd import ECGWindowizer, EPDClassifier, NoiseTransition, NoisyLabelClassifier
from skepd.ecg import LabelRule, export_labels

NAMES = np.array(["apnea", "hypopnea", "normal"])
LABELS = NAMES[np.arange(60) % 3]
TABLE = pd.DataFrame(
    {"a": np.arange(60) % 3 + np.sin(np.arange(60)) / 4, "b": np.arange(60) % 3 == 1},
    index=np.arange(60) + 100,
)
EXPORTS = {"csv": "night.csv", "wfdb": "night.epd", "edf": "night.epd.edf"}


def write_night(folder):
    signal = np.sin(np.arange(1800) ** 1.2 / 90)[:, None]
    wfdb.wrsamp("night", 10, ["l"], ["Resp"], p_signal=signal, fmt=["16"], write_dir=str(folder))
    return Path(folder, "night")


def read_export(kind, folder, night):
    labels = {
        "csv": folder / EXPORTS["csv"],
        "wfdb": LabelRule("epd", epoch_seconds=60, folder=folder),
        "edf": LabelRule("epd.edf", folder=folder),
    }[kind]
    return ECGWindowizer(["Resp"]).list_windows(night, labels).label


def outputs(stored, night):
    """Everything that users read from the stored objects."""
    epd, noise, windowizer = stored["epd"], stored["noise"], stored["windowizer"]
    attributes = (
        *("classes_", "feature_names_in_", "evaluation_proba_", "n_votes_", "targets_"),
        *("sample_weight_", "noise_transition_", "noise_rate_"),
    )
    found = {name: getattr(epd, name) for name in attributes}
    found |= dict(epd.label_issues().reset_index().items())
    found |= {
        "predict": epd.predict(TABLE),
        "predict_proba": epd.predict_proba(TABLE),
        "decision_function": epd.decision_function(TABLE),
        "noisy predict_proba": stored["noisy"].predict_proba(TABLE),
        "matrix_": noise.matrix_,
        "corrupted": noise.transform(LABELS),
        "windows": windowizer.transform(windowizer.list_windows(night)),
    }
    return {name: np.array(np.asarray(value).tolist()) for name, value in found.items()}


def main():
    folder = Path(__file__).parent / version("skepd")
    folder.mkdir()
    noise = NoiseTransition("pair", 0.15, random_state=0).fit(LABELS)
    with tempfile.TemporaryDirectory() as scratch:
        night, windowizer = write_night(scratch), ECGWindowizer(["Resp"], context_seconds=5)
        windows = windowizer.list_windows(night)
        epd = EPDClassifier(LogisticRegression(), random_state=0)
        stored = {
            "epd": epd.fit(TABLE, noise.transform(LABELS)),
            "noise": noise,
            "noisy": NoisyLabelClassifier(LogisticRegression(), noise).fit(TABLE, LABELS),
            "windowizer": windowizer.fit(windows),
        }
        for name, estimator in stored.items():
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(estimator))
        np.savez_compressed(folder / "outputs.npz", **outputs(stored, night))
        for kind in EXPORTS:
            path = folder / EXPORTS[kind] if kind == "csv" else folder
            export_labels(windows, NAMES, path, format=kind)


if __name__ == "__main__":
    main()
