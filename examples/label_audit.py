"""Audit, have some labels checked, and audit again with the reviewer's answers."""

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skepd import NoiseTransition, audit_labels
from skepd.review import next_rows

data = load_breast_cancer(as_frame=True)
truth = pd.Series(data.target_names[data.target])
labels = NoiseTransition("symmetric", 0.15, random_state=0).fit_transform(truth.to_numpy())
estimator = make_pipeline(StandardScaler(), LogisticRegression(C=0.1))

answers, n_wrong = None, (labels != truth).sum()
print(f"Wrong labels at the start: {n_wrong}")
for seed in range(3):
    issues = audit_labels(estimator, data.data, labels, verified=answers, random_state=0)
    batch = next_rows(issues, 40, random_state=seed, goal="correct")
    # Here a person would look at these rows. The original labels stand in for their answers.
    answers = pd.concat([answers, batch.assign(answer=truth)])
    n_found = (answers["answer"] != answers["given_label"]).sum()
    print(f"Wrong after checking {len(answers)} rows: {n_wrong - n_found}")
