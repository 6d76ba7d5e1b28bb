"""``--test``: rows that are only searched for copies of the audited ones, and predicted."""

import argparse
from typing import NamedTuple

import pandas as pd

from skepd._command._columns import Column
from skepd._command._dataset import Dataset
from skepd._command._loading import Source
from skepd._command._new_rows import new_rows
from skepd._command._rows import Rows
from skepd._command._schema import column_as, specs_of
from skepd.review._page._other_issues import HeldOutRows


class TestSet(NamedTuple):
    rows: Rows
    columns: list[Column]


def load_test_set(options: argparse.Namespace, data: Dataset, columns: list[Column]) -> TestSet:
    if not columns:
        raise ValueError("--test needs columns to compare the rows by, and the data have none.")
    if options.test.exists() and options.test.samefile(options.data):
        raise ValueError("--test names the audited data themselves. Give it the test rows.")
    label = str(data.labels.name)
    usual = {
        "id": data.labels.index.name,
        "label": label,
        "annotator": data.options.get("annotator"),
    }
    keep = {column.name: column.kind for column in columns}
    source = Source(options.test, {}, usual, list(keep), encoding=options.encoding)
    rows = new_rows(source, keep, data.is_measured)
    try:
        specs = zip(specs_of(columns), columns, strict=True)
        return TestSet(rows, [column_as(s, rows, data.decimal_commas, c.values) for s, c in specs])
    except ValueError as error:
        raise ValueError(f"{options.test}: {error}") from error


def leaks_table(test: HeldOutRows, training: pd.Series) -> pd.DataFrame:
    """Each test row that the training set holds, beside its copy there."""
    leaks = test.labels[test.copy_of >= 0]
    copies = training.iloc[test.copy_of[test.copy_of >= 0]]
    lines = zip(leaks.index, leaks, copies.index, copies, strict=True)
    return pd.DataFrame(lines, columns=["test_id", "test_label", "training_id", "training_label"])
