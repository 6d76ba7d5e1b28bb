"""From the user's file to ids, labels and the other columns."""

import argparse
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from skepd._command._content import cell_digests
from skepd._command._rows import Rows
from skepd._tables import ColumnInFile, find_column, locate_column, loose_spelling, read_table
from skepd._warnings import warn
from skepd.exceptions import ReviewWarning
from skepd.review._files import file_digest
from skepd.review._format import as_text

MOST_CELLS, MOST_MEGABYTES, MOST_CLASSES = 10_000_000, 500, 200
LIMITS = f"Limits: {MOST_CELLS:,} cells, a file of {MOST_MEGABYTES} MB, and {MOST_CLASSES} classes."
_LEAST_ROWS = 10
_LEAST_GROUPS = 3
_NO_LABEL = re.compile(r"|\?|#n/a|#[a-z/0]+[!?]")
_MAYBE_NO_LABEL = {"na", "n/a", "nan", "null", "-", "."}
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0")


@dataclass(frozen=True, kw_only=True)
class Dataset(Rows):
    labels: pd.Series  # NaN where a row has none
    groups: pd.Series | None
    annotators: pd.Series | None
    annotations: pd.Series | None = None  # for each row, a dict from annotator to answer


@dataclass(frozen=True)
class DataFile:
    """What it takes to know the rows again, and to write the file back."""

    label_column: ColumnInFile
    digest: str
    cells: pd.DataFrame  # a digest of each cell but the labels
    aside: list[str]  # the columns that may change without making a row another one
    models: dict[str, int]  # for each class, a line that spells it as usual


def load_dataset(options: argparse.Namespace) -> tuple[Dataset, DataFile]:
    file = options.data.expanduser()
    if file.stat().st_size > MOST_MEGABYTES * 10**6:
        raise ValueError(f"{file} is over the limit of {MOST_MEGABYTES} MB. Split it by rows.")
    digest = file_digest(file)
    roles = {role: getattr(options, role) for role in ("label", "id", "groups", "annotator")}
    table = read_table(
        file,
        columns=[name for name in roles.values() if name is not None],
        encoding=options.encoding,
        sheet=options.sheet,
        max_cells=MOST_CELLS,
    )
    names = {role: find_column(table, at, file) for role, at in roles.items() if at is not None}
    if list(names.values()).count(names["label"]) > 1:
        raise ValueError(
            f"{names['label']!r} is the label, so it cannot be used for anything else."
        )
    ignored = [find_column(table, name, file) for name in _listed(options.ignore, table)]
    for name in table.columns[table.columns.duplicated()]:
        find_column(table, name, file)  # refuses it
    word, decimal_commas = table.attrs["row_word"], table.attrs["decimal_commas"]
    whole = table
    table = table.drop(columns=list(set(ignored) - set(names.values())))
    for name in table.columns.difference(list(names.values())):
        _check_plain(table[name])
    table = pd.DataFrame({name: _texts(table[name]) for name in table}, dtype=object)
    place = f"{file}, {word}"
    _check_one_header(table, names["label"], place)

    index = pd.RangeIndex(1, len(table) + 1)
    if "id" in names:
        index = pd.Index(_ids(table[names["id"]], place), name=names["id"])
    labels, groups, annotators = _labels(table[names["label"]], word), None, None
    if "groups" in names:
        groups = _groups(table[names["groups"]], place).set_axis(index)
    if "annotator" in names:
        annotators = _in_one_spelling(table[names["annotator"]]).replace("", "(not named)")
        annotators = annotators.set_axis(index)
    data = Dataset(
        labels=labels.set_axis(index),
        groups=groups,
        annotators=annotators,
        columns=table.drop(columns=list(set(names.values()))).set_axis(index),
        places=pd.Series(table.index, index),
        row_word=word,
        decimal_commas=decimal_commas,
    )
    aside = [name for name in whole if name not in table or name == names.get("annotator")]
    usual = labels[labels == table[names["label"]]].drop_duplicates()
    return data, DataFile(
        locate_column(whole, names["label"], file),
        digest,
        cell_digests(whole.drop(columns=names["label"]), decimal_commas),
        list(map(loose_spelling, aside)),
        dict(zip(usual, usual.index.tolist(), strict=True)),
    )


def _listed(names: list[str], table: pd.DataFrame) -> list[str]:
    """``--ignore a,b`` means two columns, unless one has that name."""
    lists = ([name] if name in table else name.split(",") for name in names)
    return [name.strip() for each in lists for name in each if name.strip()]


def _check_plain(column: pd.Series) -> None:
    """Parquet can hold embeddings and images, whose printed form would pass for text."""
    for cell in column.dropna().head(1):
        if isinstance(cell, bytes) or not pd.api.types.is_scalar(cell):
            raise ValueError(
                f"{column.name!r} holds lists, records or bytes, which cannot be learned from. "
                f'Give each value a column of its own, or add --ignore "{column.name}".'
            )


def _texts(column: pd.Series) -> pd.Series:
    texts = [as_text(cell).strip() for cell in column.tolist()]
    return pd.Series(texts, column.index, dtype=object)


def _check_one_header(table: pd.DataFrame, label: str, place: str) -> None:
    suspects = table[table[label] == label]
    if (repeats := suspects.index[(suspects == suspects.columns).all(axis=1)]).size:
        raise ValueError(f"{place} {repeats[0]} repeats the column names. Remove it.")


def _ids(ids: pd.Series, place: str) -> pd.Series:
    _check_filled(ids, place)
    if (again := ids[ids.duplicated()]).size:
        raise ValueError(
            f"{place} {again.index[0]}: the id {again.iloc[0]!r} was already used on "
            f"{place.rpartition(' ')[2]} {ids.eq(again.iloc[0]).idxmax()}. Give each row its own, "
            f"or, if {ids.name!r} names a patient or the like, pass it as --groups instead of --id."
        )
    return ids


def _groups(groups: pd.Series, place: str) -> pd.Series:
    _check_filled(groups, place)
    groups = _in_one_spelling(groups)
    if groups.nunique() < _LEAST_GROUPS:
        raise ValueError(
            f"--groups needs at least {_LEAST_GROUPS} groups, but {groups.name!r} has "
            f"{groups.nunique()}. Name a finer unit, such as the patient, or leave --groups out."
        )
    return groups


def _check_filled(column: pd.Series, place: str) -> None:
    if (is_blank := column.eq("")).any():
        raise ValueError(
            f"{place} {is_blank.idxmax()}: {column.name!r} is empty. Fill it in, or remove the row."
        )


def _labels(cells: pd.Series, word: str) -> pd.Series:
    name = cells.name
    labels = _in_one_spelling(cells)
    counts = labels.value_counts()
    classes = [label for label in counts.index if not _NO_LABEL.fullmatch(loose_spelling(label))]
    n_labels = counts[classes].sum()
    if n_labels < _LEAST_ROWS:
        raise ValueError(
            f"{name!r} has {n_labels} labels, and an audit needs at least {_LEAST_ROWS}. Check "
            "--label, or add rows."
        )
    if len(classes) == 1:
        raise ValueError(
            f"Every label in {name!r} is {classes[0]!r}. Check --label, or add a class."
        )
    if len(classes) > min(MOST_CLASSES, n_labels / 2):
        raise ValueError(
            f"{name!r} has {len(classes):,} different values in {n_labels:,} rows, too many for "
            f"classes (the limit is {MOST_CLASSES}, or half the rows). Check --label."
        )
    for label in classes:
        if label.casefold() in _MAYBE_NO_LABEL or counts[label] == 1:
            warn(
                f"The label {label!r}, first on {word} {labels.eq(label).idxmax()}, counts as a "
                "class of its own. Correct it if it is a typo, or clear it if it means no label.",
                ReviewWarning,
            )
    return labels.where(labels.isin(classes), np.nan)


def _in_one_spelling(cells: pd.Series) -> pd.Series:
    """Values that differ only in case or spacing take the commonest of their spellings."""
    usual: dict[str, str] = {}
    spelling = {}
    for cell in cells.value_counts(sort=False).sort_values(ascending=False, kind="stable").index:
        whole = _WHOLE_NUMBER.fullmatch(cell)
        spelling[cell] = usual.setdefault(whole[1] if whole else loose_spelling(cell), cell)
    if merged := [f"{old!r} as {new!r}" for old, new in spelling.items() if old != new]:
        more = f", and {len(merged) - 5:,} more such" if len(merged) > 5 else ""
        warn(
            f"In {cells.name!r}, read {', '.join(merged[:5])}{more}. If those mean different "
            "things, they are now mixed up: rename them to differ by more than case or spacing.",
            ReviewWarning,
        )
    return cells.map(spelling).astype(object)
