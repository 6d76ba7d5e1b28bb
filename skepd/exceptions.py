"""The warnings that skepd gives, each of which can be filtered by its class.

Examples
--------
>>> import warnings
>>> from skepd.exceptions import ChanceLevelWarning
>>> with warnings.catch_warnings():
...     warnings.simplefilter("error", ChanceLevelWarning)
"""

__all__ = [
    "AnnotationWarning",
    "AnnotatorWarning",
    "CacheWarning",
    "ChanceLevelWarning",
    "ClassOverlapWarning",
    "DroppedWindowsWarning",
    "EstimatorWarning",
    "LeakageWarning",
    "RareClassWarning",
    "RecordingWarning",
    "ReviewWarning",
    "RowOrderWarning",
    "SkepdWarning",
]


class SkepdWarning(UserWarning):
    """The base of every warning from skepd."""


class ChanceLevelWarning(SkepdWarning):
    """The held-out predictions are no better than chance, so they cannot judge any label."""


class ClassOverlapWarning(SkepdWarning):
    """The classes overlap so much that wrong labels cannot be told from ambiguous rows."""


class RareClassWarning(SkepdWarning):
    """A class could not be checked, or lost all its rows before the final fit."""


class ReviewWarning(SkepdWarning):
    """A review's answers were chosen or passed in a way that may mislead."""


class AnnotatorWarning(SkepdWarning):
    """The annotators' answers were passed in a way that may mislead."""


class RowOrderWarning(SkepdWarning):
    """Two inputs seem to hold the same rows in different orders."""


class LeakageWarning(SkepdWarning):
    """A model may have trained on the rows that it is asked to judge."""


class EstimatorWarning(SkepdWarning):
    """The wrapped estimator diverged, or its outputs may not match the classes."""


class CacheWarning(SkepdWarning):
    """``memory`` cannot be reused."""


class RecordingWarning(SkepdWarning):
    """A recording's files or channels are damaged, ambiguous or not as expected."""


class AnnotationWarning(SkepdWarning):
    """Some of a recording's events or labels are unused, or may be misread."""


class DroppedWindowsWarning(SkepdWarning):
    """Windows or whole records were left out of a window table."""
