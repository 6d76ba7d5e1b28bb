"""Filling in the page's template with as many rows as fit."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skepd._data._batches import DRAW_COLUMNS
from skepd._data._parameters import check_count, check_positive
from skepd._extras import needs_extra
from skepd._tables import escape_formula
from skepd.ecg import ECGWindowizer
from skepd.review._files import replacing
from skepd.review._format import ANSWER, KEY, NOT_SURE, VERDICT, as_text, id_columns, row_keys
from skepd.review._issues import annotators_in, check_issues, classes_of
from skepd.review._page._cards import Exhibits, cards
from skepd.review._page._memory import memory_settings, witness_rows
from skepd.review._page._numbers import counted, percent
from skepd.review._page._other_issues import OtherIssues, leak_statements, other_sections
from skepd.review._page._pictures import kind_of, squares
from skepd.review._page._recordings import RecordedWindows
from skepd.review._page._rows import other_rows
from skepd.review._page._summary import first_screen
from skepd.review._selection import BATCH, next_round, next_rows
from skepd.review._values import Scale, is_measurement

PAGE_ROWS = 1_000
_MOST_ROWS = 5_000
# Mail adds a third to an attachment, and many servers stop at 10 MB.
_MOST_BYTES = 7_000_000


def write_report(
    model: Any,
    path: str | os.PathLike[str],
    *,
    context: Any = None,
    images: Any = None,
    signals: Any = None,
    sampling_rate: float | None = None,
    windowizer: ECGWindowizer | None = None,
    windows: pd.DataFrame | None = None,
    groups: Any = None,
    annotators: Any = None,
    n_rows: int = PAGE_ROWS,
    title: str = "Label audit",
    random_state: int | np.random.RandomState | None = 0,
) -> Path:
    """Write one HTML file with the findings, on which a reviewer can answer the suspect rows.

    It opens offline, stays under 10 MB, and downloads the answers as a CSV for ``read_sheet``.
    It needs the ``review`` extra. It holds the rows that it shows, so share it as you would them.

    ``context``, ``images``, ``signals`` and ``groups`` have an entry for each row of the fit. A
    pandas object is joined by its index, and anything else by position.

    Parameters
    ----------
    model : EPDClassifier, EPDRegressor or DataFrame
        A fitted model, or the table from ``audit_labels`` or ``audit_proba``. The page
        shows the caveats of either. Only a model remembers the other warnings of its fit.
    path : str or path
        The file to write, ending in ``.html``.
    context : DataFrame, Series or array-like, default=None
        Texts or columns; the first 60 are shown, and 5,000 characters of each. An array is taken
        for ``images`` or ``signals`` where its shape is clearly theirs.
    images : array-like, default=None
        Arrays of shape (height, width), with 1, 3 or 4 channels first or last if any; or Pillow
        images; or the paths of image files.
    signals : array-like or dict, default=None
        Windows of shape (n_rows, n_samples) or (n_rows, n_channels, n_samples), as
        ``ECGWindowizer`` gives them; or a dict from each channel's name to (n_rows, n_samples).
        NaN is a gap. Each channel has one scale for all rows.
    sampling_rate : float, default=None
        Samples per second, which puts a time axis under the signals.
    windowizer : ECGWindowizer, default=None
        With ``windows``, in place of ``signals``: its channels are read from the recordings, in
        their own units and rates. A row shows its night and clock time, and up to two minutes
        before and after it. Each channel has one scale for its night, and a dropout is a gap.
    windows : DataFrame, default=None
        The table from ``list_windows`` that was audited. The issues may be some of its rows, if
        they have its index and its labels.
    groups : array-like of shape (n_rows,), default=None
        Such as patients or sites. The page names those whose labels look worse than on like rows.
    annotators : array-like of shape (n_rows,), default=None
        Who gave each label, if the fit was not told. Rows show this and their group, under the
        name of a Series.
    n_rows : int, default=1000
        The most rows to show, up to 5,000: the 100 that ``write_sheet`` would choose, then rows
        that the findings link to, rows without a label, and the most doubtful. Fewer are shown if
        they would make the file too large.
    title : str, default="Label audit"
        The page's heading.
    random_state : int, RandomState instance or None, default=0
        Fixes the draw of the batch.

    Returns
    -------
    path : Path

    See Also
    --------
    read_sheet : Reads the downloaded answers.
    """
    issues = check_issues(model, [*VERDICT, "is_issue"])
    file = Path(path).expanduser()
    if file.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"path must end in .html; got {file.name!r}.")
    check_count("n_rows", n_rows)
    if n_rows > _MOST_ROWS:
        raise ValueError(f"A page shows at most {_MOST_ROWS:,} rows. For more, use write_sheet.")
    if sampling_rate is not None:
        check_positive("sampling_rate", sampling_rate)
    shown = {"context": None, "images": images, "signals": signals}
    kind = kind_of(context, has_rate=sampling_rate is not None)
    if kind == "flat images":
        kind, context = "images", squares(context)
    if shown.get(kind) is not None:
        raise ValueError(f"context holds {kind}, and so does {kind}=. Pass only one of them.")
    shown[kind if kind in shown else "context"] = context
    if windowizer is not None or windows is not None:
        if shown["signals"] is not None or sampling_rate is not None:
            raise ValueError(
                "windowizer= reads the signals and their rates from the recordings, so pass no "
                "signals or sampling_rate with it."
            )
        shown["recorded"] = RecordedWindows.of(windowizer, windows, issues)
    annotators = annotators_in(issues) if annotators is None else annotators
    write_page(
        issues,
        file,
        Exhibits(**shown, sampling_rate=sampling_rate, groups=groups, annotators=annotators),
        title=title,
        warnings=list(getattr(model, "_warnings", ())),
        n_rows=n_rows,
        n_batch=min(BATCH, n_rows),
        random_state=random_state,
    )
    return file


def write_page(
    issues: pd.DataFrame,
    file: Path,
    exhibits: Exhibits,
    *,
    title: str,
    warnings: list[str],
    n_rows: int,
    n_batch: int,
    random_state: Any,
    heard: Mapping[int, list[str]] | None = None,
    other_issues: OtherIssues | None = None,
) -> None:
    """``warnings`` are those other than the caveats, which the table carries.

    ``heard`` has all the answers that were handed in, by the rows' positions, if those are known.
    """
    templates = _templates()
    numbered = issues.set_axis(range(len(issues)))
    drawn = next_rows(numbered, max(n_batch, 1), random_state=random_state).head(n_batch)
    batch = drawn.index.to_numpy(int)
    draws = drawn[DRAW_COLUMNS].reindex(numbered.index)
    keyed = issues.assign(**{name: draws[name].to_numpy() for name in DRAW_COLUMNS})
    summary = first_screen(issues, exhibits, warnings)
    summary["statements"] += leak_statements(other_issues)
    others = other_rows(issues, batch, summary["linked"], n_rows)
    witnesses = witness_rows(issues)
    rows = cards(keyed, np.r_[witnesses, batch, others], exhibits)
    marks = [row["mark"] for row in islice(rows, len(witnesses))]
    memory = memory_settings(issues, marks, row_keys(keyed.iloc[batch]), heard or {})
    summary |= {
        "title": title,
        "others": other_sections(other_issues, issues, exhibits) if other_issues else [],
        "n_all": len(issues),
        "is_check": not n_batch,
        "has_checked_rows": bool(memory["handedIn"]),
        "has_signals": exhibits.has_signals,
        "has_recordings": exhibits.recorded is not None,
        "role_names": exhibits.role_names(),
        "settings": _script_settings(issues, exhibits) | memory,
    }
    page, card = templates.get_template("page.html"), templates.get_template("card.html")
    room = _MOST_BYTES - len(_encoded(page.render(summary, cards=[], n_batch=0, is_full=False)))
    fitting = list(_fitting_cards(card, rows, len(batch), room))
    text = page.render(
        summary,
        cards=[html for _, html in sorted(fitting, key=lambda each: each[0])],
        n_batch=min(len(batch), len(fitting)),
        is_full=len(fitting) < len(batch) + len(others),
    )
    with replacing(file) as draft:
        draft.write_bytes(_encoded(text))


def _fitting_cards(
    card: Any, rows: Iterator[dict[str, Any]], n_batch: int, room: int
) -> Iterator[tuple[float, str]]:
    """Each row's quality and HTML, until the room is used up."""
    batch = []
    for turn, row in enumerate(islice(rows, n_batch), start=1):
        room -= len(_encoded(card.render(row, turn=turn, large="")))
        if room < 0:
            break
        batch.append(row)
    # Sharper images of the batch may take two thirds of what is left.
    reserved = max(room // 3, 0)
    for turn, row in enumerate(batch, start=1):
        enlarged = room > reserved and row["image"] and row["image"]["enlarged"]
        large = enlarged() if enlarged else ""
        large = large if len(large) < room else ""
        room -= len(large)
        yield row["quality"], card.render(row, turn=turn, large=large)
    for row in rows:
        html = card.render(row, turn=0, large="")
        room -= len(_encoded(html))
        if room < 0:
            return
        yield row["quality"], html


def _script_settings(issues: pd.DataFrame, exhibits: Exhibits) -> dict[str, Any]:
    names = [as_text(name) for name in classes_of(issues)]
    shown = exhibits.context, exhibits.images, exhibits.signals, exhibits.recorded
    return {
        "round": next_round(issues),
        "showsContent": any(each is not None for each in shown),
        "classes": names,
        "classCells": [escape_formula(name) for name in names],
        "scale": vars(Scale.of(issues["given_label"])) if is_measurement(issues) else None,
        "notSure": NOT_SURE,
        "header": [*map(escape_formula, id_columns(issues.index)), "given_label", ANSWER, KEY],
    }


def _templates() -> Any:
    with needs_extra("review"):
        import jinja2

    return _environment(jinja2)


@cache  # compiling the templates takes longer than filling them in
def _environment(jinja2: Any) -> Any:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("skepd.review._page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(percent=percent, counted=counted, number="{:,}".format)
    return templates


def _encoded(html: str) -> bytes:
    return html.encode(errors="replace")
