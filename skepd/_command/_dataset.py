"""The data to audit: which columns count, whether the labels are classes, and the checks."""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from skepd._command._carried_over import NO_RUN, CarriedOver, EarlierRun
from skepd._command._console import listed, warn
from skepd._command._corrected import LabelFile
from skepd._command._crowd import platform_metadata
from skepd._command._digests import content_digests
from skepd._command._image_folder import PATH
from skepd._command._images import lost_images
from skepd._command._label_cells import in_one_spelling
from skepd._command._loading import Source, kind_of
from skepd._command._measurements import CLASSIFICATION, MOST_CLASSES, REGRESSION
from skepd._command._rows import Rows, as_texts, holds_objects
from skepd._tables import loose_spelling
from skepd.review._files import file_digest

_LEAST_ROWS = 10
_LEAST_GROUPS = 3
_MAYBE_NO_LABEL = {"na", "n/a", "nan", "null", "-", "."}
_VOTES = "all answers"


@dataclass(frozen=True, kw_only=True)
class Dataset(Rows):
    groups: pd.Series | None
    annotator_name: str | None  # the column that ``annotations`` are from
    is_measured: bool  # the labels are then the texts of numbers
    paths: pd.DataFrame  # of the images
    digests: pd.DataFrame  # of each cell but the labels, to know the rows again
    aside: list[str]  # the columns that may change without making a row another one
    file: LabelFile
    options: dict[str, Any]  # those that are carried over
    notes: list[str]  # on how it was read

    @cached_property
    def shown(self) -> pd.DataFrame:
        """What a reviewer sees of a row, which is more than the model may."""
        shown = pd.concat([self.columns, self.paths], axis=1)
        if self.annotations is not None and _VOTES not in shown:
            votes = (Counter(sorted(each.values())).most_common() for each in self.annotations)
            shown[_VOTES] = [", ".join(f"{label} ({n})" for label, n in each) for each in votes]
        return shown


def load_dataset(options: argparse.Namespace, earlier: EarlierRun = NO_RUN) -> Dataset:
    path, saved_at = options.data, options.data.stat().st_mtime_ns
    if options.label is None and not path.is_dir():
        raise ValueError("--label is required: name the column of labels. See: skepd audit --help")
    carried = CarriedOver(options, earlier)
    roles = {"label": options.label} | carried.given_roles
    source = Source(path, roles, carried.earlier_roles, (), options.encoding, options.sheet)
    digest = "" if path.is_dir() else file_digest(path)
    if digest and path.stat().st_mtime_ns != saved_at:
        raise ValueError(f"{path} changed while this ran. Run it again.")
    names, (ignored, of_options) = source.names, carried.ignored(source)
    is_measured, notes = _task(source, options, earlier.task)
    labels, table, id_name = source.labels(is_measured), source.table, names.get("id")

    unseen = {*ignored, *platform_metadata(source.lines)}
    kinds = {name: kind_of(table[name]) for name in table if name not in {*unseen, *names.values()}}
    paths = [name for name in kinds if kinds[name] == "image" and not holds_objects(table[name])]
    # A column of paths may be the id too. Beside other images, it is only their name.
    is_free = id_name is not None and id_name not in ignored and "image" not in kinds.values()
    if is_free and kind_of(table[id_name]) == "image":
        kinds[id_name] = "image"
    rows = source.rows(labels, table, kinds)
    _check_labels(rows.labels.set_axis(table.index), source, is_measured)
    rows = _without_lost_images(rows, id_name)

    if rows.annotations is not None:
        left = [name for name in source.lines if name not in {*table, *unseen, *names.values()}]
        notes.append(
            f"The {len(source.lines):,} answers were joined by {id_name!r} into {len(table):,} "
            "rows, each labelled with its commonest answer."
            + f" Not used, since they differ from answer to answer: {listed(left, 20)}."
            * bool(left)
        )
    known = table.drop(columns=[names["label"], *[PATH] * path.is_dir()], errors="ignore")
    aside = (unseen - {id_name, names.get("groups")}) | {names.get("annotator")}
    aside |= rows.images.keys() & paths
    return Dataset(
        **vars(rows),
        groups=_groups(source).set_axis(rows.labels.index) if "groups" in names else None,
        annotator_name=None if rows.annotations is None else names["annotator"],
        is_measured=is_measured,
        paths=table[paths].apply(as_texts).set_axis(rows.labels.index),
        digests=content_digests(known, rows),
        aside=[loose_spelling(name) for name in known if name in aside],
        file=LabelFile(source, labels, digest, is_measured),
        options=carried.to_remember(source),
        notes=notes + of_options,
    )


def _task(
    source: Source, options: argparse.Namespace, earlier: str | None
) -> tuple[bool, list[str]]:
    """Whether the labels are a measurement, and what to say of that unless the user has chosen."""
    name, numbers, task = source.names["label"], source.numbers, options.task or earlier
    may_measure = not source.path.is_dir() and name not in source.layout["classes"]
    is_measured = task == REGRESSION if task else may_measure and numbers.look_measured()
    if is_measured and options.new_class:
        raise ValueError(
            f"{name!r} is audited as a measurement, which takes any number. Leave --new-class "
            "out, or add --task classification."
        )
    if options.task or not (is_measured or (may_measure and numbers.n_values > 2)):
        return is_measured, []
    why = "as before in this folder" if earlier else f"with {numbers.n_values:,} different numbers"
    said = f"{name!r} was audited as {'a measurement' if is_measured else 'classes'}, {why}."
    other, option = (
        ("name classes", CLASSIFICATION) if is_measured else ("are a measurement", REGRESSION)
    )
    return is_measured, [f"{said} If its numbers {other}, add --task {option}."]


def _without_lost_images(rows: Rows, id_name: str | None) -> Rows:
    """A table may name files that are elsewhere, and be judged by its other columns."""
    lost = lost_images(rows)
    images = {name: each for name, each in rows.images.items() if name not in lost}
    for name, message in lost.items():
        if not (images or rows.embeddings or rows.columns.shape[1]):
            raise ValueError(message)
        if name != id_name:
            warn(f"{message} The column is not used.")
    return replace(rows, images=images)


def _groups(source: Source) -> pd.Series:
    groups = in_one_spelling(source.texts("groups"))
    if not source.ids.is_unique and (groups.groupby(source.ids).nunique() > 1).any():
        raise ValueError(
            f"{groups.name!r} differs between the answers to one task, so it cannot be --groups. "
            'Name a unit that the tasks belong to, or pass --groups "".'
        )
    if groups.nunique() < _LEAST_GROUPS:
        raise ValueError(
            f"--groups needs at least {_LEAST_GROUPS} groups, but {groups.name!r} has "
            f'{groups.nunique()}. Name a finer unit, such as the patient, or pass --groups "".'
        )
    return groups[source.table.index]


def _check_labels(labels: pd.Series, source: Source, is_measured: bool) -> None:
    name, counts, n_labels = labels.name, labels.value_counts(), labels.count()
    if source.path.is_dir() and (len(counts) < 2 or n_labels < _LEAST_ROWS):
        raise ValueError(
            f"An audit needs at least {_LEAST_ROWS} images, in a subfolder for each of two or "
            f"more classes, but {source.path} has {n_labels:,} in {counts.index.tolist()[:5]}. "
            "Sort them so, or name a table of their paths and labels."
        )
    if n_labels < _LEAST_ROWS:
        raise ValueError(
            f"{name!r} has {n_labels} labels, and an audit needs at least {_LEAST_ROWS}. Check "
            "--label, or add rows."
        )
    if len(counts) == 1:
        raise ValueError(
            f"Every label in {name!r} is {counts.index[0]!r}. Check --label, or add others."
        )
    if is_measured:
        return
    if len(counts) > min(MOST_CLASSES, n_labels / 2):
        raise ValueError(
            f"{name!r} has {len(counts):,} different values in {n_labels:,} rows, too many for "
            f"classes (the limit is {MOST_CLASSES}, or half the rows). Check --label. For a "
            "measurement, add --task regression."
        )
    for label, count in counts.items():
        if label.casefold() in _MAYBE_NO_LABEL or count == 1:
            line = f"{source.layout['row_word']} {labels.eq(label).idxmax()}"
            warn(
                f"The label {label!r}, first on {line}, counts as a class of its own. Correct it "
                "if it is a typo, or clear it if it means no label."
            )
