import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.naive_bayes import GaussianNB

from skepd.plotting import RedundancyCurveDisplay, SplitGapDisplay, SubjectLeakageDisplay

SUBJECTS = np.repeat(np.arange(3), 40)
Y = np.arange(120) % 2
X = np.random.default_rng(0).normal(np.column_stack([2 * Y, 9 * (SUBJECTS == 1)]))
NOT_MATH = r"_cost $\frac$"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_curves_share_an_axes_and_their_names_stay_text():
    first = RedundancyCurveDisplay.from_estimator(GaussianNB(), X, Y, cv=2, n_inits=1)
    second = RedundancyCurveDisplay(first.result).plot(first.ax_, name=NOT_MATH)
    second.figure_.canvas.draw()
    np.testing.assert_array_equal(second.line_.get_xdata(), [25, 50, 100])
    np.testing.assert_array_equal(second.line_.get_ydata(), first.result.mean)
    assert "_cost" in first.ax_.get_legend().get_texts()[1].get_text()


def test_each_bar_stands_over_its_subject():
    names = np.array([NOT_MATH, "distinct", "other"])[SUBJECTS]
    display = SubjectLeakageDisplay.from_estimator(None, X, names, random_state=0)
    display.figure_.canvas.draw()
    assert display.ax_.get_xticklabels()[0].get_text() == "distinct"
    heights = [bar.get_height() for bar in display.bars_]
    assert heights == sorted(display.result.report["recall"], reverse=True)


def test_the_gap_display_shows_both_scores():
    _, ax = pyplot.subplots()
    display = SplitGapDisplay.from_estimator(GaussianNB(), X, Y, SUBJECTS, ax=ax, random_state=0)
    result = display.result
    assert display.line_.get_ydata().tolist() == [result.random_score, result.subject_score]
    assert f"{result.gap:.3f}" in ax.get_title()
