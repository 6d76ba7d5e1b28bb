"""How long the page with 1,000 rows takes to answer a key."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.browsers import PROGRAMS, launched
from benchmarks.harness import grid, option_parser, publish_table, run_cells
from benchmarks.review import news
from skepd.review import write_report

N_ROWS = 1_000
# From the key's own time stamp to the first task after the next frame is drawn.
STOPWATCH = """void addEventListener("keydown", ({timeStamp}) => requestAnimationFrame(() => {
  const {port1, port2} = new MessageChannel();
  port1.onmessage = () => window.stopWatch(performance.now() - timeStamp);
  port2.postMessage(0);
}))"""
RESET = "void (window.took = new Promise((done) => (window.stopWatch = done)))"


def measure(options, browser, n_classes):
    rng = np.random.default_rng(0)
    classes = [f"Class {number}" for number in range(n_classes)]
    given, suggested = rng.choice(classes, (2, N_ROWS))
    issues = pd.DataFrame(
        {
            "given_label": given,
            "suggested_label": suggested,
            "label_quality": rng.random(N_ROWS),
            "is_issue": given != suggested,
        }
    )
    texts = news(options.data)[0]["text"].head(N_ROWS)
    with tempfile.TemporaryDirectory() as folder, launched(browser, folder) as tab:
        tab.resize(1366, 768)
        tab.open(write_report(issues, Path(folder) / "report.html", context=texts))
        tab.click("#start")
        tab.fill("#show", "all")
        tab.one(".current", "it.focus()")
        tab.js(STOPWATCH)
        times = []
        for _ in range(N_ROWS):
            tab.js(RESET)
            tab.press("y")
            times.append(tab.js("window.took"))
        assert tab.text("#progress-text") == "1,000 of 1,000 answered"
        version = tab.version.partition(".")[0]
    median, high, most = np.percentile(times, [50, 99, 100])
    return {"version": version, "median": median, "high": high, "most": most}


def main():
    options = option_parser(__doc__).parse_args()
    cells = grid(browser=PROGRAMS, n_classes=[10, 200])
    if len(runs := run_cells("page-speed", measure, cells, options, parallel=False)):
        table = {
            "Browser": runs["browser"] + " " + runs["version"],
            "Classes": runs["n_classes"],
            "Median, ms": runs["median"].map("{:.0f}".format),
            "99th percentile, ms": runs["high"].map("{:.0f}".format),
            "Slowest, ms": runs["most"].map("{:.0f}".format),
        }
        publish_table("page-speed", pd.DataFrame(table), options)


if __name__ == "__main__":
    main()
