import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from skepd import EPDClassifier
from skepd.plotting import (
    EpochCurveDisplay,
    LabelQualityDisplay,
    NoiseMatrixDisplay,
    SuspectImagesDisplay,
)

X, TRUE = make_blobs(200, centers=[[0, 0], [9, 9]], random_state=0)
GIVEN = np.array([r"$\frac$", "other"])[np.where(np.arange(200) < 3, 1 - TRUE, TRUE)]


@pytest.fixture(scope="module")
def model():
    epd = EPDClassifier(SGDClassifier("log_loss", alpha=0.1), 3, random_state=0)
    yield epd.fit(pd.DataFrame(X, index=np.arange(200)[::-1]), GIVEN)
    pyplot.close("all")


def test_the_epoch_curve(model):
    display = EpochCurveDisplay.from_estimator(make_pipeline(model))
    assert_array_equal(display.ax_.lines[0].get_ydata(), model.epoch_curve_["agreement"])
    assert_array_equal(display.entropy_ax_.lines[0].get_ydata(), model.epoch_curve_["entropy"])
    with pytest.raises(ValueError, match="fitted whole"):
        EpochCurveDisplay.from_estimator(EPDClassifier(GaussianNB()).fit(X, GIVEN))


def test_the_noise_matrix_keeps_class_names_as_text(model):
    display = NoiseMatrixDisplay.from_estimator(model)
    display.figure_.canvas.draw()
    assert_array_equal(display.image_.get_array(), model.noise_transition_)


def test_the_histogram_counts_every_row(model):
    flagged, others = LabelQualityDisplay.from_estimator(model).ax_.containers
    assert (flagged.datavalues.sum(), others.datavalues.sum()) == (3, 197)


@pytest.mark.filterwarnings("error:The issues seem")
@pytest.mark.parametrize("shape", [(5, 6), (1, 5, 6), (3, 5, 6), (5, 6, 3)])
def test_the_gallery_shows_the_flagged_rows_by_position(model, shape):
    images = np.zeros((200, *shape))
    images[:3].reshape(3, -1)[:, 0] = 255
    display = SuspectImagesDisplay.from_estimator(model, images)
    display.figure_.canvas.draw()
    assert {ax.get_xlabel() for ax in display.axes_} == {"row 199", "row 198", "row 197"}
    assert all(ax.images[0].get_array().max() == 1 for ax in display.axes_)
    assert all(ax.images[0].get_array().shape[:2] == (5, 6) for ax in display.axes_)


@pytest.mark.parametrize(("images", "message"), [(X, "Reshape"), (X[:9], "9 images for 200")])
def test_the_gallery_refuses_other_things_than_images(model, images, message):
    with pytest.raises(ValueError, match=message):
        SuspectImagesDisplay.from_estimator(model, images)


def test_the_gallery_refuses_a_sorted_table(model):
    issues = model.label_issues().sort_values("label_quality")
    with pytest.raises(ValueError, match="original order"):
        SuspectImagesDisplay(issues, np.zeros((200, 5, 5))).plot()


def test_the_gallery_warns_of_a_table_sorted_by_label(model):
    issues = model.label_issues().sort_values("given_label")
    with pytest.warns(UserWarning, match="paired with the images by position"):
        SuspectImagesDisplay(issues, np.zeros((200, 5, 5))).plot()
