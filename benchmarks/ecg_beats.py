"""Beat detection against the reference beats of the MIT-BIH Arrhythmia Database."""

import numpy as np
import pandas as pd
import wfdb
from sleepecg import detect_heartbeats
from wfdb.processing import compare_annotations, xqrs_detect

from benchmarks.harness import grid, option_parser, publish_table, run_cells
from skepd.ecg._beats import BEAT_SYMBOLS
from skepd.ecg._detection import detect_beats
from skepd.ecg._signals import clean_signal

MATCH_SECONDS = 0.15
DETECTORS = {
    "skepd": lambda ecg, rate: np.rint(detect_beats(clean_signal(ecg, rate, "ECG")) * rate),
    "sleepecg alone": detect_heartbeats,
    "wfdb's XQRS": lambda ecg, rate: xqrs_detect(ecg, rate, verbose=False),
}


def measure(options, lead, detector):
    counts = {"found": 0, "missed": 0, "false": 0}
    for header in sorted((options.data / "mitdb").glob("*.hea")):
        stem = str(header.with_suffix(""))
        record, marks = wfdb.rdrecord(stem, channels=[lead]), wfdb.rdann(stem, "atr")
        beats = DETECTORS[detector](record.p_signal[:, 0], record.fs).astype(int)
        reference = marks.sample[np.isin(marks.symbol, BEAT_SYMBOLS)]
        match = compare_annotations(reference, beats, round(MATCH_SECONDS * record.fs))
        for name, count in zip(counts, (match.tp, match.fn, match.fp), strict=True):
            counts[name] += count
    return counts


def main():
    options = option_parser(__doc__).parse_args()
    cells = grid(lead=[0], detector=DETECTORS) + grid(lead=[1], detector=list(DETECTORS)[:2])
    results = run_cells("ecg-beats", measure, cells, options).sort_values("lead", kind="stable")
    found = results["found"]
    table = {
        "Lead": results["lead"].map({0: "first (MLII)", 1: "second"}),
        "Detector": results["detector"],
        "Sensitivity": (found / (found + results["missed"])).map("{:.4f}".format),
        "Precision": (found / (found + results["false"])).map("{:.4f}".format),
    }
    publish_table("ecg-beats", pd.DataFrame(table), options)


if __name__ == "__main__":
    main()
