"""How long windowing takes, beside the time that wfdb needs only to read the same files."""

import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import wfdb

from benchmarks.apnea_data import load_rr
from benchmarks.harness import ECG, grid, option_parser, publish_table, run_cells
from skepd.ecg import ECGWindowizer
from skepd.ecg._formats._wfdb_annotations import _decoded

CHANNELS = ["Resp C", "Resp A", "Resp N", "SpO2"]
JOBS = {
    "waveforms": "8 hours of 4 channels at 100 Hz (simulated), to 1 Hz",
    "rr": "RR of Apnea-ECG's 70 nights, with labels",
}


def write_night(folder):
    rng, n = np.random.default_rng(0), 8 * 3600 * 100
    breathing = 8000 * np.sin(np.arange(n) * np.pi / 200)[:, None] + rng.normal(0, 300, (n, 3))
    saturation = rng.integers(90, 99, n // 100) * (rng.random(n // 100) > 0.01)
    wfdb.wrsamp(
        "night",
        100,
        ["mV", "mV", "mV", "%"],
        CHANNELS,
        d_signal=np.column_stack([breathing, saturation.repeat(100)]).astype(np.int16),
        fmt=["16"] * 4,
        adc_gain=[20000, 20000, 20000, 1],
        baseline=[0] * 4,
        write_dir=folder,
    )
    return str(Path(folder, "night"))


def median_seconds(jobs, repeats):
    """The jobs take turns, so that a slow spell of the machine falls on both."""
    times = {f"{name}_{clock}": [] for name in jobs for clock in ("wall", "cpu")}
    for _ in range(repeats):
        for name, job in jobs.items():
            wall, cpu = time.perf_counter(), time.process_time()
            job()
            times[f"{name}_wall"].append(time.perf_counter() - wall)
            times[f"{name}_cpu"].append(time.process_time() - cpu)
    return {key: median(values) for key, values in times.items()}


def measure(options, job):
    if job == "rr":
        stems = [str(file.with_suffix("")) for file in (options.data / "apnea-ecg").glob("???.qrs")]
        jobs = {
            "wfdb": lambda: [wfdb.rdann(stem, "qrs").sample for stem in stems],
            "skepd": lambda: (_decoded.cache_clear(), load_rr(options.data)),
        }
        return median_seconds(jobs, 3)
    with tempfile.TemporaryDirectory() as folder:
        stem, windowizer = write_night(folder), ECGWindowizer(CHANNELS)
        jobs = {
            "wfdb": lambda: wfdb.rdrecord(stem),
            "skepd": lambda: windowizer.fit_transform(windowizer.list_windows(stem)),
        }
        return median_seconds(jobs, 15)


def main():
    options = option_parser(__doc__, measures=ECG).parse_args()
    results = run_cells("ecg-speed", measure, grid(job=JOBS), options, parallel=False)
    if len(results):
        table = {
            "Job": results["job"].map(JOBS),
            "wfdb reads (s)": results["wfdb_wall"].round(2),
            "Listing and windowing (s)": results["skepd_wall"].round(2),
            "Ratio": (results["skepd_wall"] / results["wfdb_wall"]).round(2),
        }
        publish_table("ecg-speed", pd.DataFrame(table), options)


if __name__ == "__main__":
    main()
