"""``--test``: rows that are only searched for copies of the audited ones, and predicted."""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skepd._command._columns import Column
from skepd._command._dataset import Dataset
from skepd._command._label_cells import plain_spelling
from skepd._command._new_rows import NewRows, load_rows
from skepd._command._saved_model import SavedModel
from skepd._command._schema import columns_as, contents_of, specs_of
from skepd._command._shown import shown_images
from skepd.review._page._cards import Exhibits
from skepd.review._page._other_issues import HeldOutRows


@dataclass(frozen=True)
class TestSet:
    rows: NewRows
    columns: list[Column]


def load_test_set(
    options: argparse.Namespace, data: Dataset, columns: list[Column]
) -> TestSet | None:
    if options.test is None:
        return None
    if not columns:
        raise ValueError("--test needs columns to compare the rows by, and the data have none.")
    if options.test.exists() and options.test.samefile(options.data.expanduser()):
        raise ValueError("--test names the audited data themselves. Give it the test rows.")
    specs = specs_of(columns)
    usual = {"id": data.labels.index.name, "label": str(data.labels.name)}
    rows = load_rows(
        options.test,
        usual=usual | {"annotator": options.annotator},
        keep=contents_of(specs),
        encoding=options.encoding,
        is_measured=data.is_measured,
    )
    try:
        return TestSet(rows, columns_as(specs, rows, data.decimal_commas))
    except ValueError as error:
        raise ValueError(f"{options.test}: {error}") from error


def held_out_rows(test: TestSet, model: SavedModel, copy_of: np.ndarray) -> HeldOutRows:
    """The test set's columns have their embeddings by now."""
    rows = test.rows
    classes = {plain_spelling(name): name for name in getattr(model.estimator, "classes_", ())}
    labels = pd.Series(np.nan, rows.places.index, object) if rows.labels is None else rows.labels
    labels = labels.map(lambda name: classes.get(plain_spelling(name), name), na_action="ignore")
    predictions = model.estimator.predict(model.matrix(test.columns))
    return HeldOutRows(labels, predictions, copy_of, Exhibits(rows.columns, shown_images(rows)))


def leaks_table(test: HeldOutRows, training: pd.Series) -> pd.DataFrame:
    """Each test row that the training set holds, beside its copy there."""
    is_leak = test.copy_of >= 0
    sides = {"test": test.labels[is_leak], "training": training.iloc[test.copy_of[is_leak]]}
    return pd.DataFrame(
        {
            f"{side}_{name}": values
            for side, labels in sides.items()
            for name, values in {"id": labels.index.to_numpy(), "label": labels.to_numpy()}.items()
        }
    )
