"""Is a high score real? Four checks on a simulated study in which it is not.

Each of 30 patients has one diagnosis and 60 windows. The diagnosis moves the measurements a
little, and the patient's own signature moves them a lot. Saves diagnostics.png.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skepd.diagnostics import redundancy_curve, representative_subset, split_gap, subject_leakage
from skepd.plotting import RedundancyCurveDisplay, SplitGapDisplay, SubjectLeakageDisplay

rng = np.random.default_rng(0)
patients = np.repeat(np.arange(30), 60)
y = np.where(patients % 2, "ill", "healthy")
X = rng.normal(size=(30, 12))[patients] + rng.normal(scale=0.5, size=(len(y), 12))
X[y == "ill", 0] += 1
model = make_pipeline(StandardScaler(), KNeighborsClassifier(3))

curve = redundancy_curve(model, X, y, n_inits=1, random_state=0)
print(f"How much of the data does the score need?\n{curve}\n")

X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
chosen = representative_subset(X_train, y_train, 0.05, random_state=0)
for name, rows in [("chosen", chosen), ("random", rng.permutation(len(y_train))[: len(chosen)])]:
    accuracy = model.fit(X_train[rows], y_train[rows]).score(X_test, y_test)
    print(f"Accuracy from a {name} 5% of the rows: {accuracy:.3f}")

leakage = subject_leakage(model.fit(X, y), X, patients, y=y, random_state=0)
print(f"\nCan the model tell the patients apart?\n{leakage}\n")

gap = split_gap(model, X, y, patients, random_state=0)
print(f"Does the score hold for new patients?\n{gap}")

figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
RedundancyCurveDisplay(curve).plot(axes[0])
SubjectLeakageDisplay(leakage).plot(axes[1])
SplitGapDisplay(gap).plot(axes[2])
figure.savefig("diagnostics.png", dpi=100)
