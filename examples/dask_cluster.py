"""Train the members on a Dask cluster. For a real one, pass its address to Client."""

import joblib
from dask.distributed import Client
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from skepd import EPDClassifier, NoiseTransition

# Dask's worker processes import this file.
if __name__ == "__main__":
    X, y = load_digits(return_X_y=True)
    y_given = NoiseTransition("symmetric", 0.3, random_state=0).fit_transform(y)
    model = EPDClassifier(RandomForestClassifier(20), n_jobs=-1, random_state=0)
    with (
        Client(n_workers=2, threads_per_worker=1, dashboard_address=None),
        joblib.parallel_config(backend="dask"),
    ):
        model.fit(X, y_given)
    print(f"Wrong labels: {(y_given != y).mean():.1%}; estimated: {model.noise_rate_:.1%}")
