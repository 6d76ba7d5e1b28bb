"""From sleep and ECG recordings to labelled windows, and from predictions back to the scorer.

This is a research tool, not a medical device.
"""

from skepd.ecg._label_rules import LabelRule
from skepd.ecg._windowizer import ECGWindowizer

__all__ = ["ECGWindowizer", "LabelRule"]
