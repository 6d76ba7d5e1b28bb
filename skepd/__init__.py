"""Train classifiers on labels that cannot be trusted."""
