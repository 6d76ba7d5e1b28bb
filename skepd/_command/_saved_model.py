"""The model that an audit leaves in its folder, and the features of new rows for it.

``model.pkl`` holds two pickles: the versions of the format and of scikit-learn, and then a dict of
the fields of ``SavedModel``. Its only class of skepd's is ``EPDClassifier`` or ``EPDRegressor``.
Whatever changes what the features mean needs a new format.
"""

import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sklearn

from skepd._command._columns import Column
from skepd._command._console import warn
from skepd._command._embedding import Embedder, with_vectors
from skepd._command._features import Features, Form
from skepd._command._label_cells import plain_spelling
from skepd._command._pretrained import find_model
from skepd._command._rows import Rows
from skepd._command._schema import Spec, column_as
from skepd._regressor import EPDRegressor
from skepd.review._page._numbers import counted

MODEL = "model.pkl"
_FORMAT = 1
_AGAIN = "Run skepd audit again, with the same --out, to make a new one. No answer is lost."


@dataclass(frozen=True)
class SavedModel:
    estimator: Any  # an EPDClassifier, or for a measurement an EPDRegressor
    label_name: str
    id_name: str | None  # None where the rows were counted
    annotator_name: str | None  # where a row had a line for each answer
    specs: list[Spec]
    decimal_commas: bool
    encoders: dict[str, tuple[str, str]]  # the name and version of that of each kind of column
    fitted: dict[str, Any]  # the fields of ``Features``
    form: Form
    folder: Path = Path()  # whose cache is read, but not added to

    @property
    def is_measured(self) -> bool:
        return isinstance(self.estimator, EPDRegressor)

    @property
    def contents(self) -> dict[str, str]:
        """The columns that it needs, and their kinds."""
        return {spec["name"]: spec["kind"] for spec in self.specs}

    def respelled(self, labels: pd.Series) -> pd.Series:
        """As in the audit. A label that is none of its classes stays as it is."""
        classes = {plain_spelling(name): name for name in getattr(self.estimator, "classes_", ())}
        return labels.map(lambda name: classes.get(plain_spelling(name), name), na_action="ignore")

    def features(self, rows: Rows) -> Any:
        """The X of ``estimator``, by what was fitted on the audited rows."""
        return self.matrix(self.read(rows))

    def read(self, rows: Rows) -> list[Column]:
        """The columns that it needs, with their embeddings."""
        audited = Features(**self.fitted).percentiles(self.contents.values())
        specs = zip(self.specs, audited, strict=True)
        columns = [column_as(spec, rows, self.decimal_commas, each) for spec, each in specs]
        for name, cells in rows.columns.items():
            if cells.eq("").all():
                warn(f"{name!r} is empty in every row, and the model uses it.")
        embedders = {}
        for kind, (name, version) in self.encoders.items():
            encoder = find_model(kind, name, version)
            if encoder.version != version:
                raise ValueError(f"The encoder in {name} has changed since the audit. {_AGAIN}")
            embedders[kind] = Embedder(encoder, self.folder, writes=False)
        return with_vectors(columns, rows, embedders)

    def matrix(self, columns: list[Column]) -> Any:
        features = Features(**self.fitted)
        known = iter(features.categories)
        columns = [_as_known(c, next(known)) if c.kind == "category" else c for c in columns]
        return features.matrix(features.blocks(columns), self.form)

    def save(self, file: Path) -> None:
        with file.open("wb") as stream:
            pickle.dump({"format": _FORMAT, "scikit-learn": sklearn.__version__}, stream, 5)
            pickle.dump({key: v for key, v in vars(self).items() if key != "folder"}, stream, 5)


def _as_known(column: Column, known: list[str]) -> Column:
    """Another program writes the category 2 as 2.0, and True as 1."""

    def plain(value: str) -> str:
        return {"true": "1", "false": "0"}.get(value, plain_spelling(value))

    usual = {plain(value): value for value in known} | {value: value for value in known}
    codes, values = pd.factorize(column.values)
    spelled = np.array([usual.get(each, usual.get(plain(each), each)) for each in values], object)
    if (is_new := ~np.isin(spelled, known)[codes]).mean() > 0.5:
        warn(
            f"In {counted(int(is_new.sum()), 'row')}, {column.name!r} has a value that the model "
            f"has not learned, such as {column.values[is_new][0][:40]!r}. If those are other "
            "names for the audited values, write them as they were then."
        )
    return replace(column, values=spelled[codes])


def load_model(folder: Path) -> SavedModel:
    """A pickle can run any code, so the folder must be one that the user trusts."""
    file = folder / MODEL
    if not file.is_file():
        raise ValueError(
            f"{folder} has no {MODEL}. Name the --out folder of an audit, or, if this is one, run "
            "skepd audit again to make its model. That takes a column to learn from."
        )
    with file.open("rb") as stream:
        try:
            versions = pickle.load(stream)
            made_by = versions["scikit-learn"]
            if versions["format"] != _FORMAT:
                fault = "was made by another release of skepd"
            elif made_by.split(".")[:2] != sklearn.__version__.split(".")[:2]:
                fault = f"was made with scikit-learn {made_by}, and this is {sklearn.__version__}"
            else:
                return SavedModel(**pickle.load(stream), folder=folder)
        except Exception as error:  # unpickling may raise anything
            raise ValueError(f"{file} cannot be loaded ({error!r}). {_AGAIN}") from error
    raise ValueError(f"{file} {fault}. {_AGAIN}")
