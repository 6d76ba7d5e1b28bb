"""From sleep and ECG recordings to labelled windows, and from predictions back to the scorer.

This is a research tool, not a medical device.
"""

from skepd.ecg._ahi import summarize_events
from skepd.ecg._answers import import_labels
from skepd.ecg._events import read_events
from skepd.ecg._export import export_labels
from skepd.ecg._label_rules import LabelRule
from skepd.ecg._summary import summarize_nights
from skepd.ecg._windowizer import ECGWindowizer

__all__ = [
    "ECGWindowizer",
    "LabelRule",
    "export_labels",
    "import_labels",
    "read_events",
    "summarize_events",
    "summarize_nights",
]

# Pickles name a class by its module, and must outlive any move of the private files.
ECGWindowizer.__module__ = LabelRule.__module__ = __name__
