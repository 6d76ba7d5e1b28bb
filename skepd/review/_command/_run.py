"""``skepd audit``, from start to end. Everything that can be refused is, before any progress."""

import argparse
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from threadpoolctl import threadpool_limits

from skepd import audit_labels
from skepd._data._batches import DRAW_COLUMNS
from skepd._extras import needs_extra
from skepd._warnings import noting_warnings
from skepd.review._answers import OptionNames, merge_sheets
from skepd.review._command._columns import Column, typed_columns
from skepd.review._command._dataset import Dataset, load_dataset
from skepd.review._command._features import Features
from skepd.review._command._folder import LABELS, REPORT, check_folder, staged
from skepd.review._command._giveaways import warn_of_copies, warn_of_giveaways
from skepd.review._command._model import choose_model, member_options
from skepd.review._files import write_csv
from skepd.review._format import id_table
from skepd.review._page._cards import Exhibits
from skepd.review._page._caveats import caveats_in_words
from skepd.review._page._estimate import estimate
from skepd.review._page._numbers import counted
from skepd.review._page._report import PAGE_ROWS, annotators_of, write_page
from skepd.review._selection import is_verified, unchecked
from skepd.review._sheet import write_sheet

_SEED = 0
_MEGABYTES_OF_DISTANCES = 32
_OPTIONS = OptionNames("--new-class", "--drop-conflicts")
# What whoever runs the command can do about a caveat.
_ADVICE = {
    "chance_level": "Check --label, and that the file holds what the labels were based on.",
    "unjudged_classes": "Look for a typo, or add rows.",
    "one_sided_review": "Give --verified the rows whose label was confirmed too.",
}


def run_audit(options: argparse.Namespace) -> None:
    with needs_extra("review"):
        import jinja2  # noqa: F401
        import openpyxl  # noqa: F401

    folder = options.out.expanduser()
    verified = [Path(sheet).expanduser() for sheet in options.verified]
    with warnings.catch_warnings(), noting_warnings() as notes:
        # Ours are noted. Other libraries' warnings are about a model that the user did not choose.
        warnings.simplefilter("ignore")
        data = load_dataset(options)
        given = data.labels.to_frame("given_label")
        answers = merge_sheets(verified, given, options.new_class, options.drop_conflicts, _OPTIONS)
        sheets = check_folder(folder, options.data.expanduser(), verified, answers["answer"])
        columns, unused = typed_columns(data)
        warn_of_giveaways(columns, data.labels)
        warn_of_copies(columns, data)
        _progress(_describe(data, columns, unused))
        issues = _audit(data, columns, answers)
    messages = list(dict.fromkeys(notes))

    _progress("Writing the results")
    context = pd.concat([data.groups, data.columns], axis=1)
    with staged(folder) as scratch:
        write_csv(_labels_table(issues), scratch / LABELS)
        for name in sheets:
            write_sheet(
                issues,
                scratch / name,
                context=context,
                n_rows=options.rows,
                random_state=_SEED,
            )
        write_page(
            issues,
            scratch / REPORT,
            Exhibits(data.columns, groups=data.groups, annotators=data.annotators),
            title=f"Audit of “{data.labels.name}” in {options.data.name}",
            warnings=messages,
            annotators=annotators_of(issues),
            n_rows=PAGE_ROWS,
            n_batch=min(options.rows, PAGE_ROWS),
            random_state=_SEED,
        )
    for message in [*caveats_in_words(issues, _ADVICE), *messages]:
        print("Warning:", message, file=sys.stderr)
    print(*_closing_lines(issues, folder, sheets[0], options), sep="\n")


def _audit(data: Dataset, columns: list[Column], answers: pd.DataFrame) -> pd.DataFrame:
    evidence: dict[str, Any] = {"groups": data.groups, "annotators": data.annotators}
    if data.labels.hasnans:
        evidence["unlabeled"] = np.nan
    if len(answers):
        evidence["verified"] = answers
    # Sums over several threads would make the result depend on the number of cores.
    with threadpool_limits(1), config_context(working_memory=_MEGABYTES_OF_DISTANCES):
        _progress("Choosing a model")
        features = Features(columns, data.labels.nunique())
        model = choose_model(features, data.labels, data.groups)
        _progress(f"Judging each label with {model.name}")
        return audit_labels(
            model.estimator,
            model.X,
            data.labels,
            **{name: values for name, values in evidence.items() if values is not None},
            **member_options(features, len(data.labels), data.groups),
            random_state=_SEED,
            verbose=1,
        )


def _labels_table(issues: pd.DataFrame) -> pd.DataFrame:
    table = issues.drop(columns=["quality_before", *DRAW_COLUMNS], errors="ignore")
    table = table.assign(is_verified=is_verified(issues)).reset_index(drop=True)
    return pd.concat([id_table(issues.index), table], axis=1)


def _describe(data: Dataset, columns: list[Column], unused: list[str]) -> str:
    names: dict[str, list[str]] = {}
    for column in columns:
        names.setdefault(column.kind, []).append(column.name)
    lines = [f"Read {counted(len(data.labels), 'row')} in {data.labels.nunique()} classes"]
    for kind, each in (names | {"not used": unused}).items():
        more = f" and {len(each) - 8:,} more" if len(each) > 8 else ""
        lines += [f"  {kind}: {', '.join(each[:8])}{more}"] if each else []
    return "\n".join(lines)


def _closing_lines(
    issues: pd.DataFrame, folder: Path, sheet: str, options: argparse.Namespace
) -> list[str]:
    found = estimate(issues)
    lines = [" ".join(found.headline), found.certainty]
    if found.n_unlabelled:
        first = issues["given_label"].isna().idxmax()
        lines.append(
            f"{counted(found.n_unlabelled, 'row')} had no label, and got a suggestion. "
            f"The first is {str(first)!r}."
        )
    lines.append(f"Open {folder / REPORT}. {folder / LABELS} has the model's view of every row.")
    if n_next := min(options.rows, len(unchecked(issues))):
        how = "the new file added to --verified" if options.verified else "--verified FILE"
        lines.append(
            f"Next: have {counted(n_next, 'row')} checked, on that page or in {folder / sheet}, "
            f"and run this again with {how}."
        )
    return lines


def _progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
