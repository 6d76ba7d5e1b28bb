"""Plots, as scikit-learn style Display classes."""

from skepd.plotting._annotators import AnnotatorDisplay
from skepd.plotting._diagnostics import (
    RedundancyCurveDisplay,
    SplitGapDisplay,
    SubjectLeakageDisplay,
)
from skepd.plotting._ensemble import EpochCurveDisplay, NoiseMatrixDisplay
from skepd.plotting._labels import LabelQualityDisplay, SuspectImagesDisplay
from skepd.plotting._night import NightDisplay
from skepd.plotting._values import ExpectedValueDisplay

__all__ = [
    "AnnotatorDisplay",
    "EpochCurveDisplay",
    "ExpectedValueDisplay",
    "LabelQualityDisplay",
    "NightDisplay",
    "NoiseMatrixDisplay",
    "RedundancyCurveDisplay",
    "SplitGapDisplay",
    "SubjectLeakageDisplay",
    "SuspectImagesDisplay",
]
