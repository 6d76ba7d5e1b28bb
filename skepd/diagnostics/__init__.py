"""Checks of whether a high score is real, or comes from redundant data or known subjects."""

from skepd.diagnostics._copies_and_outliers import find_duplicates, find_outliers
from skepd.diagnostics._leakage import SubjectLeakage, subject_leakage
from skepd.diagnostics._redundancy import RedundancyCurve, redundancy_curve
from skepd.diagnostics._split_gap import SplitGap, split_gap
from skepd.diagnostics._subset import representative_subset
from skepd.diagnostics._true_accuracy import TrueAccuracy, true_accuracy

__all__ = [
    "RedundancyCurve",
    "SplitGap",
    "SubjectLeakage",
    "TrueAccuracy",
    "find_duplicates",
    "find_outliers",
    "redundancy_curve",
    "representative_subset",
    "split_gap",
    "subject_leakage",
    "true_accuracy",
]

# Pickles then name this module, and keep opening when the private ones move.
for _result in (RedundancyCurve, SplitGap, SubjectLeakage, TrueAccuracy):
    _result.__module__ = __name__
