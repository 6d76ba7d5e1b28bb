import pandas as pd
from matplotlib import pyplot

from skepd.plotting import AnnotatorDisplay


def test_the_lowest_intervals_are_shown_with_names_as_text():
    report = pd.DataFrame(
        {
            "n_labels": [50, 0, 2000, 40],
            "accuracy": [0.7, None, 0.5, 0.9],
            "accuracy_low": [0.6, 0, 0.48, 0.8],
            "accuracy_high": [0.8, 1, 0.52, 0.97],
        },
        ["$^$", "absent", "B", "C"],
    )
    display = AnnotatorDisplay(report).plot(n_annotators=2)
    display.figure_.canvas.draw()
    assert [each.get_text() for each in display.ax_.get_yticklabels()] == [
        "B (2,000)",
        r"\$^\$ (50)",
    ]
    assert display.ax_.lines[0].get_xdata().tolist() == [0.5, 0.7]
    assert "2 of 3" in display.ax_.get_title()
    pyplot.close(display.figure_)
