"""From held-out probabilities and evidence to a verdict. Arrays only, never an estimator."""
