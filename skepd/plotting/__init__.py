"""Plots, as scikit-learn style Display classes."""

from skepd.plotting._diagnostics import (
    RedundancyCurveDisplay,
    SplitGapDisplay,
    SubjectLeakageDisplay,
)
from skepd.plotting._night import NightDisplay

__all__ = ["NightDisplay", "RedundancyCurveDisplay", "SplitGapDisplay", "SubjectLeakageDisplay"]
