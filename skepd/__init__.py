"""Train classifiers on labels that cannot be trusted."""

from skepd._audit import audit_labels
from skepd._classifier import EPDClassifier
from skepd.noise import NoiseTransition, NoisyLabelClassifier

__all__ = ["EPDClassifier", "NoiseTransition", "NoisyLabelClassifier", "audit_labels"]
