"""``skepd audit`` with pretrained encoders: texts with real errors, and images."""

import contextlib
import io
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from benchmarks.harness import (
    COMMAND,
    grid,
    mean_and_worst,
    option_parser,
    publish_table,
    run_cells,
)
from benchmarks.problems import corrupt
from benchmarks.real_problems import MOST_ROWS
from benchmarks.review import answer_sheet, audit
from benchmarks.rivals import clean_learning
from skepd._command import main as command
from skepd._command._embedding import CACHE
from skepd._command._rows import Rows
from skepd._command._saved_model import load_model
from skepd.datasets import load_mnist

SETTLED_ON = ["ag-news", "babe-bias-gpt", "imdb-gpt", "semeval-mixtral", "semeval-rules"]
KEPT_APART = [
    *("banking77-gpt", "cebab-stars-llama", "herzig-issues", "medrel-cause", "satd-argouml"),
    "weather-crowd",
]
FEATURES = {"words": [], "embed": ["--embed"]}
N_IMAGES = 2000


def texts(data, name):
    if name == "ag-news":
        table = pd.read_csv(data / "crowd" / "ag-news-train.csv.gz", nrows=MOST_ROWS * 3 // 2)
        table = table.rename(columns={"y_noisy": "given", "y_true": "true"})
    else:
        table = pd.read_csv(data / "real" / f"{name}.csv.gz")
    return table[["text", "given", "true"]].astype(str).map(str.strip).astype(object)


def as_rows(table):
    places = pd.Series(table.index, table.index)
    return Rows(columns=table[["text"]], places=places, row_word="line", decimal_commas=False)


@contextlib.contextmanager
def workplace(options):
    """A folder whose audit shares the embeddings in --cache."""
    with tempfile.TemporaryDirectory() as name:
        (out := Path(name) / "audit").mkdir()
        if options.cache:
            options.cache.mkdir(parents=True, exist_ok=True)
            (out / CACHE).symlink_to(options.cache.resolve())
        yield Path(name)


def run_command(folder, *more):
    file, out = folder / "data.csv", folder / "audit"
    with contextlib.redirect_stdout(io.StringIO()):
        if command(["audit", str(file), "--label", "given", "--out", str(out), *more]):
            raise SystemExit("skepd audit failed.")
    return pd.read_csv(out / "labels.csv")["label_quality"], load_model(out)


def measure_texts(options, data_set, features, seed):
    warnings.simplefilter("ignore")
    table = texts(options.data, data_set)
    size = min(2 * len(table) // 3, MOST_ROWS)
    train, test = train_test_split(table, train_size=size, stratify=table.given, random_state=seed)
    with workplace(options) as folder:
        train[["text", "given"]].to_csv(folder / "data.csv", index=False)
        quality, model = run_command(folder, *FEATURES[features])
        X, X_test = model.features(as_rows(train)), model.features(as_rows(test))
    # cleanlab gets the same matrix, and the logistic regression that the command has tuned on it.
    chosen = model.estimator.base_estimator
    linear = chosen if isinstance(chosen, LogisticRegression) else chosen.estimators[0][1]
    classes, given = np.unique(train.given, return_inverse=True)
    rival = clean_learning(linear, seed).fit(X, given)
    is_wrong = train.given != train.true
    return {
        "auroc": roc_auc_score(is_wrong, -quality),
        "accuracy": np.mean(model.estimator.predict(X_test) == test.true),
        "cleanlab_auroc": roc_auc_score(is_wrong, -rival.get_label_issues().label_quality),
        "cleanlab_accuracy": np.mean(classes[rival.predict(X_test)] == test.true),
    }


def write_digits(data, folder, n_images):
    """PNG files, and a table of their paths. Returns it, and the true labels."""
    X, truth = (each[:n_images] for each in load_mnist(data)[:2])
    for at, pixels in enumerate(X):
        Image.fromarray(np.round(255 * pixels[0]).astype(np.uint8)).save(folder / f"{at}.png")
    table = pd.DataFrame({"id": range(n_images), "given": corrupt(truth, "symmetric 0.1", 0)})
    table["image"] = table["id"].map("{}.png".format)
    table.to_csv(folder / "data.csv", index=False)
    return table, truth


def measure_images(options, n_images):
    """Timed with an empty cache, and then with the answers to the first batch."""
    with tempfile.TemporaryDirectory() as name:
        table, truth = write_digits(options.data, folder := Path(name), n_images)
        labels, _, first, _ = audit(folder, label="given")
        sheet = answer_sheet(folder, table, truth, 1)
        second = audit(folder, "--verified", sheet, label="given")[2]
    is_wrong = table["given"] != truth
    auroc = roc_auc_score(is_wrong, -labels["label_quality"])
    return {"wrong": is_wrong.mean(), "auroc": auroc, "first": first, "second": second}


def texts_summary(runs):
    means = 100 * runs.pivot_table(index="data_set", columns="features", sort=False)
    words, embed = (means.xs(each, axis=1, level="features") for each in FEATURES)
    rows = [
        {
            "Measure": title,
            "Words": f"{words[score].mean() / 100:.3f}",
            "Lead over cleanlab": mean_and_worst(
                words[score] - words[f"cleanlab_{score}"], named=True
            ),
            "With `--embed`": f"{embed[score].mean() / 100:.3f}",
            "Its lead over cleanlab": mean_and_worst(embed[score] - embed[f"cleanlab_{score}"]),
            "Its lead over words": mean_and_worst(embed[score] - words[score], named=True),
        }
        for score, title in {"auroc": "AUROC", "accuracy": "Test accuracy"}.items()
    ]
    return pd.DataFrame(rows)


def texts_table(runs):
    means = runs.pivot_table(index="data_set", columns="features", sort=False)
    for name, sets in {"settled on": SETTLED_ON, "kept apart": KEPT_APART}.items():
        means.loc[f"**mean, {name}**"] = means[means.index.isin(sets)].mean()
    means.loc["**mean**"] = means[means.index.isin(SETTLED_ON + KEPT_APART)].mean()
    cells = means.map("{:.3f}".format)
    table = {
        f"{title}, {'`--embed`' if features == 'embed' else features}": (
            cells[score, features] + " / " + cells[f"cleanlab_{score}", features]
        )
        for score, title in {"auroc": "AUROC", "accuracy": "Accuracy"}.items()
        for features in runs["features"].unique()
    }
    return pd.DataFrame(table).reset_index(names="skepd / cleanlab")


def main():
    parser = option_parser(__doc__, seeds=1, measures=COMMAND)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the embeddings")
    options = parser.parse_args()
    cells = grid(seed=range(options.seeds), data_set=SETTLED_ON + KEPT_APART, features=FEATURES)
    if len(runs := run_cells("embeddings-texts", measure_texts, cells, options)):
        publish_table("embeddings-texts", texts_summary(runs), options)
        publish_table("embeddings-sets", texts_table(runs), options)
    cells = grid(n_images=[N_IMAGES])
    if len(runs := run_cells("embeddings-images", measure_images, cells, options, parallel=False)):
        table = {
            "Images": runs["n_images"].map("{:,}".format),
            "Wrong labels": runs["wrong"].map("{:.1%}".format),
            "AUROC": runs["auroc"].map("{:.3f}".format),
        }
        publish_table("embeddings-images", pd.DataFrame(table), options)
        table = {
            "First run, seconds": runs["first"].map("{:.0f}".format),
            "Second round, seconds": runs["second"].map("{:.0f}".format),
        }
        publish_table("embeddings-timed", pd.DataFrame(table), options)


if __name__ == "__main__":
    main()
