"""Fresh fits whose outputs must not move: python -m tests.pinned.fresh_fits RULE...

The paper's rules are pinned for good. Write "auto" again only with a change that is meant to
improve it, and that the benchmarks have measured.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skepd import EPDClassifier, NoiseTransition
from tests.doubles import small_net

RULES = ["auto", "votes", "blend", "threshold", "filter"]
ROWS = np.arange(150)
TRUE = ROWS % 3
X = 1.5 * np.eye(3)[TRUE, :2] + np.column_stack([np.sin(ROWS**2), np.cos(ROWS**3)]) * 0.8
GIVEN = NoiseTransition("symmetric", 0.25, random_state=0).fit_transform(TRUE)
CASES = {
    "logistic": (LogisticRegression(), {}),
    "balanced, with copies": (LogisticRegression(class_weight="balanced"), {}),
    "boosting": (HistGradientBoostingClassifier(max_iter=6, max_depth=2), {"groups": ROWS // 10}),
    "pipeline": (
        make_pipeline(StandardScaler(), LogisticRegression()),
        {"sample_weight": ROWS % 4, "trusted": ROWS < 20},
    ),
    "net": (small_net(max_epochs=4), {}),
}


def pinned_file(rule):
    return Path(__file__).parent / f"{rule}.npz"


def outputs(rule, case):
    estimator, arguments = CASES[case]
    rows = np.r_[ROWS, ROWS[TRUE == 0]] if "copies" in case else ROWS
    with warnings.catch_warnings(action="ignore"):
        model = EPDClassifier(estimator, 6, targets=rule, random_state=0)
        model.fit(X[rows], GIVEN[rows], **arguments)
    names = ["evaluation_proba_", "n_votes_", "targets_", "sample_weight_"]
    found = {name: getattr(model, name) for name in names}
    found |= {"member_epochs_": model.member_epochs_ or 0, "proba": model.predict_proba(X)}
    if rule == "auto":
        found |= {"noise_rate_": model.noise_rate_, "noise_transition_": model.noise_transition_}
        found |= dict(model.label_issues().items())
    return {f"{case}: {name}": np.asarray(value, np.float32) for name, value in found.items()}


if __name__ == "__main__":
    for rule in sys.argv[1:]:
        pinned = {name: value for case in CASES for name, value in outputs(rule, case).items()}
        np.savez_compressed(pinned_file(rule), **pinned)
