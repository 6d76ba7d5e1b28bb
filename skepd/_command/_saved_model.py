"""The model that an audit leaves in its folder, and the features of new rows for it.

``model.pkl`` holds two pickles: the versions of the format and of scikit-learn, and then a dict of
the fields of ``SavedModel``. Its only class of skepd's is ``EPDClassifier``. Whatever changes what
the features mean needs a new format.
"""

import difflib
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import sklearn

from skepd._classifier import EPDClassifier
from skepd._command._columns import (
    Column,
    column_as,
    embedding_column,
    image_column,
    may_have_commas,
)
from skepd._command._dataset import Dataset
from skepd._command._embedding import Embedder
from skepd._command._features import Features, Form
from skepd._command._loading import Content
from skepd._command._parsing import COMMA, POINT
from skepd._command._pretrained import find_model
from skepd._command._rows import Rows
from skepd._command._vectors import with_vectors
from skepd._tables import find_column, loose_spelling

MODEL = "model.pkl"
_FORMAT = 1
_AGAIN = "Run skepd audit again, with the same --out, to make a new one. No answer is lost."


@dataclass(frozen=True)
class SavedModel:
    classifier: EPDClassifier
    label_name: str
    id_name: str | None  # None where the rows were counted
    specs: list[dict[str, Any]]  # each column's name, kind, notation, has_misfits and width
    decimal_commas: bool
    encoders: dict[str, tuple[str, str]]  # the name and version of that of each kind of column
    fitted: dict[str, Any]  # the fields of ``Features``
    form: Form
    folder: Path = Path()  # whose cache is read, but not added to

    @property
    def columns(self) -> dict[str, list[str]]:
        """The names of those that it needs, by kind."""
        kinds = dict.fromkeys(spec["kind"] for spec in self.specs)
        return {kind: [s["name"] for s in self.specs if s["kind"] == kind] for kind in kinds}

    @property
    def contents(self) -> dict[str, Content]:
        """The same, as ``load_rows`` takes them for ``keep``."""
        special: dict[str, Content] = {"embedding": "embeddings", "image": "images"}
        return {spec["name"]: special.get(spec["kind"], "cells") for spec in self.specs}

    def features(self, rows: Rows) -> Any:
        """The X of ``classifier``, by what was fitted on the audited rows."""
        return self.matrix(self.read(rows))

    def read(self, rows: Rows) -> list[Column]:
        """The columns that it needs, with their embeddings."""
        names = self._names_in(rows)
        columns = [self._column(name, s, rows) for name, s in zip(names, self.specs, strict=True)]
        embedders = {}
        for kind, (name, version) in self.encoders.items():
            encoder = find_model("text" if kind == "text" else "image", name, version)
            if encoder.version != version:
                raise ValueError(f"The encoder in {name} has changed since the audit. {_AGAIN}")
            embedders[kind] = Embedder(encoder, self.folder, writes=False)
        return with_vectors(columns, rows, embedders)

    def matrix(self, columns: list[Column]) -> Any:
        features = Features(**self.fitted)
        return features.matrix(features.blocks(columns), self.form)

    def save(self, file: Path) -> None:
        with file.open("wb") as stream:
            pickle.dump({"format": _FORMAT, "scikit-learn": sklearn.__version__}, stream, 5)
            pickle.dump({key: v for key, v in vars(self).items() if key != "folder"}, stream, 5)

    def _names_in(self, rows: Rows) -> list[str]:
        known = [*rows.columns, *rows.embeddings, *rows.images]
        wanted = [spec["name"] for spec in self.specs]
        spellings, taken = ({loose_spelling(n): n for n in names} for names in (known, wanted))
        if missing := [name for name in wanted if loose_spelling(name) not in spellings]:

            def named(name: str) -> str:
                free = [each for each in spellings if each not in taken]
                near = difflib.get_close_matches(loose_spelling(name), free, n=1)
                return f"{name!r} (is it {spellings[near[0]]!r}?)" if near else repr(name)

            listed = ", ".join(map(named, missing[:10]))
            more = f" and {len(missing) - 10:,} more" if len(missing) > 10 else ""
            raise ValueError(
                f"The new rows lack what the model learned from: {listed}{more}. Add or rename "
                "each such column, or audit again with --ignore."
            )
        return [find_column(known, name, "The file") for name in wanted]

    def _column(self, name: str, spec: dict[str, Any], rows: Rows) -> Column:
        kind, n_rows = spec["kind"], len(rows.places)
        found = "image" if name in rows.images else "embedding" if name in rows.embeddings else ""
        if kind == found == "image":
            return image_column(name, rows.images[name])
        if kind == found == "embedding":
            if (width := rows.embeddings[name].shape[1]) not in (0, spec["width"]):
                raise ValueError(
                    f"{name!r} has {width} numbers to a row, and had {spec['width']} in the audit. "
                    "Make them with the same encoder."
                )
            if width:
                return embedding_column(name, rows.embeddings[name])
        if not found and kind not in ("image", "embedding"):
            return column_as(
                name, rows, kind, self._notation(name, spec, rows), spec["has_misfits"]
            )
        if found != kind and (found or rows.columns[name].ne("").any()):
            raise ValueError(
                f"{name!r} was a column of the kind {kind!r} in the audit, and is not now. Fill it "
                "as it was filled then" + (", and check the paths." if kind == "image" else ".")
            )
        if kind == "image":  # an empty column does not show what it is for
            return image_column(name, [None] * n_rows)
        return embedding_column(name, np.full((n_rows, spec["width"]), np.nan, np.float32))

    def _notation(self, name: str, spec: dict[str, Any], rows: Rows) -> str:
        """1.250 was 1250 in a file with semicolons, but is not so in Parquet."""
        is_other_format = self.decimal_commas and not may_have_commas(rows, name)
        return POINT if spec["notation"] == COMMA and is_other_format else spec["notation"]


def deployed(
    classifier: EPDClassifier,
    features: Features,
    form: Form,
    columns: list[Column],
    data: Dataset,
    embedders: dict[str, Embedder],
) -> SavedModel:
    copy = classifier.for_deployment()
    if copy.final_estimator is not None:  # the members' estimator is a private class
        copy.set_params(base_estimator=copy.final_estimator, final_estimator=None)
    specs = [
        {name: getattr(column, name) for name in ("name", "kind", "notation", "has_misfits")}
        | {"width": 0 if column.vectors is None else column.vectors.shape[1]}
        for column in columns
    ]
    return SavedModel(
        copy.set_params(verbose=0, unlabeled=np.nan),
        str(data.labels.name),
        data.labels.index.name,
        specs,
        data.decimal_commas,
        {kind: (each.model.name, each.model.version) for kind, each in embedders.items()},
        vars(features if form == "trees" else replace(features, topics=None)),
        form,
    )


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
