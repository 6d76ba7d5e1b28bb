"""Labels that people, language models and rules really got wrong, each beside better ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.problems import CROWD_FILES, Problem, load_problem

# Sets from one source stay in one half.
SETTLED_ON = [
    *("labelme", "music", "ag-news", "babe-bias-gpt", "imdb-gpt", "semeval-mixtral"),
    *("semeval-rules", "nhanes-diabetes", "cinc2017-ecg"),
]
KEPT_APART = [
    *("banking77-gpt", "cebab-stars-llama", "herzig-issues", "satd-argouml", "weather-crowd"),
    *("medrel-cause", "jira-activemq", "jira-derby", "jira-lucene", "wilms-histology"),
]
SETS = SETTLED_ON + KEPT_APART
MODELS = ["logistic", "forest"]
MOST_ROWS = 4500


def load_real(data, name, labels, seed):
    """``labels`` is "given", or "true" for the twin: the same rows with their better labels."""
    if name in CROWD_FILES:
        problem = load_problem(data, name, "crowd", seed)
    else:
        problem = _split(_read(data, name), seed)
    return problem if labels == "given" else replace(problem, y_given=problem.y_true)


def _read(data, name):
    if name == "ag-news":
        table = pd.read_csv(data / "crowd" / "ag-news-train.csv.gz")
        return table.rename(columns={"y_noisy": "given", "y_true": "true"})
    return pd.read_csv(data / "real" / f"{name}.csv.gz")


def _split(table, seed):
    classes, true = np.unique(table.pop("true"), return_inverse=True)
    given = np.searchsorted(classes, table.pop("given"))
    size = min(2 * len(table) // 3, MOST_ROWS)
    train, test = train_test_split(
        np.arange(len(table)), train_size=size, stratify=given, random_state=seed
    )
    if "text" in table:
        X, encoder = table["text"], TfidfVectorizer(min_df=2, sublinear_tf=True)
    else:
        X, encoder = table, make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    X_train, X_test = encoder.fit_transform(X.iloc[train]), encoder.transform(X.iloc[test])
    return Problem(X_train, given[train], true[train], X_test, true[test])


def make_base(model, problem, seed):
    if model == "forest":
        return RandomForestClassifier(50, random_state=seed)
    # Rows of TF-IDF have a length of 1, so they need a weaker penalty than standardised columns.
    return LogisticRegression(C=10 if sparse.issparse(problem.X_train) else 1, max_iter=1000)
