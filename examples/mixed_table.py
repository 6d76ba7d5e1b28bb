"""A simulated table with numbers, categories, gaps and string labels, 25% of them wrong."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skepd import EPDClassifier, NoiseTransition, NoisyLabelClassifier

rng = np.random.default_rng(0)
n = 1500
table = pd.DataFrame(
    {
        "age": rng.integers(20, 90, n),
        "bmi": rng.normal(27, 4, n),
        "snores": rng.choice(["never", "sometimes", "always"], n),
    }
)
risk = table.age / 20 + table.bmi / 4 + 2 * (table.snores == "always")
severity = pd.qcut(risk, 3, labels=["none", "mild", "severe"])
table.loc[rng.random(n) < 0.05, "bmi"] = np.nan

plain = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["snores"]), remainder="passthrough"),
    HistGradientBoostingClassifier(max_iter=60),
)
noise = NoiseTransition("symmetric", 0.25, random_state=0)
for name, model in {"plain training": plain, "EPD": EPDClassifier(plain, random_state=0)}.items():
    # Training labels are corrupted; test labels stay clean.
    scores = cross_val_score(NoisyLabelClassifier(model, noise), table, severity, cv=2)
    print(f"{name}: {scores.mean():.3f}")
