"""Scores and error rates on the true labels, from labels with errors and a checked sample."""

from skepd.metrics._errors import error_rates, noise_matrix
from skepd.metrics._result import TrueScore
from skepd.metrics._scorer import true_scorer
from skepd.metrics._scores import true_difference, true_prevalence, true_score

__all__ = [
    "TrueScore",
    "error_rates",
    "noise_matrix",
    "true_difference",
    "true_prevalence",
    "true_score",
    "true_scorer",
]

# Pickles then name this module, and keep opening when the private ones move.
TrueScore.__module__ = true_scorer.__module__ = __name__
