"""``skepd check``: whether a new batch's labels are clearly worse than the audited ones."""

import argparse
import difflib
import os
from pathlib import Path

import numpy as np
import pandas as pd

from skepd._command._columns import is_unseen
from skepd._command._console import own_warnings, print_warnings
from skepd._command._loading import Source
from skepd._command._new_rows import new_rows
from skepd._command._rows import Rows
from skepd._command._saved_model import SavedModel, load_model
from skepd.review._format import KEY
from skepd.review._page._cards import Exhibits
from skepd.review._page._estimate import estimate
from skepd.review._page._report import PAGE_ROWS, write_page

WORSE = 1
_PAGE = "check.html"
_DOUBTS = {
    "giveaway": "The model leans on a column that gave the label away in the audit. If that column "
    "is filled in from the label, wrong labels pass: audit again with --ignore.",
    "steady_bias": "The audited values had a steady bias, and this batch is taken to share it. If "
    "that has been mended, audit again with mended values.",
}


def run_check(options: argparse.Namespace) -> int:
    with own_warnings() as notes:
        model = load_model(options.folder)
        page = _page_file(options.out or options.folder)
        if "chance_level" in model.estimator.caveats_:
            raise ValueError(
                f"The model in {options.folder} predicted the labels no better than guessing, so "
                "it would pass any batch. Audit again with more rows, or with what the labels "
                "were based on."
            )
        notes += [words for code, words in _DOUBTS.items() if code in model.estimator.caveats_]
        roles = {
            "id": options.id,
            "label": options.label or model.label_name,
            "annotator": options.annotator,
        }
        usual, keep = {"id": model.id_name, "annotator": model.annotator_name}, model.contents
        source = Source(options.data, roles, usual, list(keep), options.encoding, options.sheet)
        rows = new_rows(source, keep, model.is_measured)
        labels, columns = _known_labels(model, rows, options.data), model.read(rows)
        seen = np.flatnonzero(~is_unseen(columns))
        if labels.iloc[seen].isna().all():
            raise ValueError("No labelled row has an image or embedding that can be read.")
        issues = model.estimator.label_issues(model.matrix(columns)[seen], labels.iloc[seen])
        write_page(
            issues,
            page,
            Exhibits(rows.columns, rows.pictures),
            title=f"Check of “{model.label_name}” in {options.data.absolute().name}",
            warnings=list(dict.fromkeys(notes)),
            n_rows=PAGE_ROWS,
            n_batch=0,
            random_state=0,
        )
    print_warnings(notes)
    found = estimate(issues)
    print(" ".join(found.headline), found.certainty, sep="\n")
    print(f"{page} lists the rows, the most doubtful first.")
    return WORSE * ("worse_batch" in issues.attrs["caveats"])


def _page_file(out: Path) -> Path:
    is_file = out.suffix.lower() in (".html", ".htm")
    if not is_file and (out.is_file() or (out.suffix and not out.is_dir())):
        raise ValueError(f"--out must be a folder, or end in .html; got {out}.")
    page = out if is_file else out / _PAGE
    if page.exists():
        text = page.read_text(encoding="utf-8", errors="replace")
        if KEY not in text or "<title>Check of" not in text:
            raise ValueError(f"The page would overwrite {page}. Choose another --out.")
    if page.parent.is_dir() and not os.access(page.parent, os.W_OK):
        raise ValueError(f"{page.parent} is read-only. Give the page another place with --out.")
    return page


def _known_labels(model: SavedModel, rows: Rows, data: Path) -> pd.Series:
    if rows.labels.isna().all():
        raise ValueError(f"No row of {data} has a label to check. For labels, use skepd predict.")
    if model.is_measured:
        return rows.labels.astype(float)
    labels, classes = model.respelled(rows.labels).astype(object), model.estimator.classes_
    if (is_new := labels.notna() & ~labels.isin(classes)).any():
        label, place = labels[is_new].iloc[0], rows.places[is_new].iloc[0]
        near = difflib.get_close_matches(label, list(classes), n=1)
        raise ValueError(
            f"{data}, {rows.row_word} {place}: {label!r} is no class of the audit"
            + (f" (is it {str(near[0])!r}?)" if near else "")
            + f". Mend it, or audit again with rows of that class. Such rows: {is_new.sum():,}."
        )
    return labels
