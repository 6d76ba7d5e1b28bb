"""Audit, have the worst labels checked, and audit again with those rows trusted."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skepd import NoiseTransition, audit_labels

data = load_breast_cancer(as_frame=True)
truth = data.target_names[data.target]
labels = NoiseTransition("symmetric", 0.15, random_state=0).fit_transform(truth)
estimator = make_pipeline(StandardScaler(), LogisticRegression(C=0.1))

verified = np.zeros(len(labels), dtype=bool)
print(f"Wrong labels at the start: {(labels != truth).sum()}")
for _ in range(3):
    issues = audit_labels(estimator, data.data, labels, trusted=verified, random_state=0)
    to_check = issues[issues.is_issue].nsmallest(30, "label_quality").index
    # Here a person would look at these rows. The original labels stand in for their answers.
    labels[to_check], verified[to_check] = truth[to_check], True
    print(f"Wrong after checking {verified.sum()} rows: {(labels != truth).sum()}")
