"""``skepd audit``, from start to end. Everything that can be refused is, before any progress."""

import argparse
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from skepd._command import _folder
from skepd._command._accepting import accept_suggestions
from skepd._command._bookkeeping import columns_to_learn_from
from skepd._command._columns import Column
from skepd._command._console import own_warnings, print_warnings, progress
from skepd._command._corrected import SUGGESTION, final_labels, write_corrected
from skepd._command._dataset import DataFile, Dataset, load_dataset
from skepd._command._disputes import agreement_lines, conflict_lines, write_conflicts
from skepd._command._draws import answers_table
from skepd._command._embedding import Embedder
from skepd._command._folder import LABELS, LEAKS, LEDGER, REPORT
from skepd._command._giveaways import warn_of_giveaways
from skepd._command._intake import Intake
from skepd._command._judging import Judged, judge
from skepd._command._memory import Memory, earlier_task
from skepd._command._other_issues import Contents, find_other_issues
from skepd._command._saved_model import MODEL, SavedModel
from skepd._command._settling import Settled, original_annotations, settle
from skepd._command._shown import shown_columns, shown_images
from skepd._command._test_set import TestSet, held_out_rows, leaks_table, load_test_set
from skepd._command._vectors import find_embedders, with_vectors
from skepd._data._batches import ANSWER, DRAW_COLUMNS
from skepd._warnings import noting_warnings, warn
from skepd.exceptions import ReviewWarning
from skepd.review._files import write_csv
from skepd.review._format import CONTENT, id_table
from skepd.review._page._cards import Exhibits
from skepd.review._page._caveats import caveats_in_words
from skepd.review._page._estimate import estimate
from skepd.review._page._numbers import counted
from skepd.review._page._other_issues import OtherIssues, other_sentences
from skepd.review._page._report import PAGE_ROWS, annotators_of, write_page
from skepd.review._page._summary import standout_sentences
from skepd.review._selection import is_verified, next_round, unchecked
from skepd.review._sheet import write_sheet

_SEED = 0
# What whoever runs the command can do about a caveat.
_ADVICE = {
    "chance_level": "Check --label, and that the file holds what the labels were based on.",
    "unjudged_classes": "Look for a typo, or add rows.",
    "one_sided_review": "Give --verified the rows whose label was confirmed too.",
}


@dataclass(frozen=True)
class _Job:
    """A run that has passed every check."""

    data: Dataset  # with the labels that the review began with
    source: DataFile
    memory: Memory
    settled: Settled
    sheets: list[str]
    conflicts: str
    corrected: str


def run_audit(options: argparse.Namespace) -> int:
    with own_warnings() as notes:
        job = _checked_job(options)
        columns, unused = columns_to_learn_from(job.data)
        test = load_test_set(options, job.data, columns)
        embedders = find_embedders(columns, options.embed, options.image_model, job.memory.folder)
        _folder.clear_leftovers(job.memory.folder)
        with noting_warnings() as of_files:  # no concern of the page's readers
            _record_answers(job, options)
        has_giveaway = warn_of_giveaways(columns, job.data.labels, job.data.is_measured)
        progress(_describe(job.data, columns, unused))
        issues, judged, closing = _audit(job, columns, embedders, has_giveaway, options.accept)
        others = _other_issues(job.data, judged, test, embedders)
        messages = list(dict.fromkeys(notes))
        progress("Writing the results")
        with noting_warnings() as of_results:
            n_changed = _write_results(job, issues, judged.model, others, messages, options)
    print_warnings([*caveats_in_words(issues, _ADVICE), *messages, *of_files, *of_results])
    print(*_closing_lines(job, issues, others, n_changed, closing, options), sep="\n")
    return 0


def _checked_job(options: argparse.Namespace) -> _Job:
    folder, file = options.out.expanduser(), options.data.expanduser()
    sheets, rulings = (
        [Path(name).expanduser() for name in names] for names in (options.verified, options.ruling)
    )
    data, source = load_dataset(options, earlier_task(folder, options.label))
    _folder.check_folder(folder, file)
    memory = Memory(folder, data, source)
    intake = Intake(memory, data, options.new_class)
    intake.take_in(sheets, rulings)
    settled = settle(memory, file.name)
    if options.accept is not None and not settled.answers:
        raise ValueError(
            "--accept needs checked rows, since until then the probabilities rest on an "
            "assumption. Have the first batch checked, and pass it with --verified."
        )
    inputs = [file, *sheets, *rulings]
    with noting_warnings():  # of sheets that were not listed
        next_sheets, (conflicts,) = (
            _folder.free_sheets(folder, names, inputs, intake.is_in_ledger)
            for names in (["review.xlsx", "review.csv"], ["conflicts.csv"])
        )
    corrected = _folder.corrected_name(folder, file)
    _folder.check_not_open(
        folder, [REPORT, LABELS, LEAKS, LEDGER, corrected, conflicts, *next_sheets]
    )
    if memory.has_news:  # the file may be unable to hold an answer
        with tempfile.TemporaryDirectory() as scratch:
            final = final_labels(settled, memory.file_labels)
            write_corrected(final, memory.file_labels, data, source, Path(scratch, corrected))
    memory.now.labels = settled.labels
    labels = pd.Series(settled.labels, data.labels.index, object, data.labels.name)
    data = replace(data, labels=labels.where(labels != "", np.nan))
    if data.annotations is not None:
        memory.now.annotations = original_annotations(memory, settled)
        data = replace(data, annotations=pd.Series(memory.now.annotations, labels.index))
    return _Job(data, source, memory, settled, next_sheets, conflicts, corrected)


def _record_answers(job: _Job, options: argparse.Namespace) -> None:
    """Before the long work, and before a conflict stops it, so that they need not come again."""
    memory, settled = job.memory, job.settled
    if memory.has_news or settled.conflicts:
        memory.save()
    if not settled.conflicts:
        _folder.remove_unedited(memory.folder, "conflicts*.csv")
        return
    shown = shown_columns(job.data, job.source)
    with _folder.staged(memory.folder) as scratch:
        write_conflicts(settled, job.data, shown, memory.now.contents, scratch / job.conflicts)
    file, rows = memory.folder / job.conflicts, counted(len(settled.conflicts), "row")
    advice = f"Fill in 'answer' in {file}, and run this again with --ruling {file}"
    if options.drop_conflicts:
        warn(f"The answers conflict on {rows}, left unanswered. {advice}.", ReviewWarning)
        return
    progress("\n".join([*agreement_lines(settled), *conflict_lines(settled, shown)]))
    raise ValueError(
        f"The answers conflict on {rows}, listed above. All answers are kept in {LEDGER}. "
        f"{advice}, or go on without those rows with --drop-conflicts."
    )


def _audit(
    job: _Job,
    columns: list[Column],
    embedders: dict[str, Embedder],
    has_giveaway: bool,
    least: float | None,
) -> tuple[pd.DataFrame, Judged, list[str]]:
    """The issue table with the command's own columns, its source, and what to say of --accept."""
    index = job.data.labels.index
    asked = answers_table(job.memory, job.settled, index)
    judged = judge(job.data, columns, embedders, asked[asked[ANSWER].notna()], _SEED, progress)
    issues = judged.issues
    if has_giveaway:
        issues.attrs["caveats"] = (*issues.attrs["caveats"], "giveaway")
        if judged.model is not None:
            judged.model.estimator.caveats_ += ("giveaway",)
    issues["is_verified"] = is_verified(issues)
    issues["is_unsure"] = index.isin(asked.index) & ~issues["is_verified"]
    issues.attrs["has_conflicts"] = bool(job.settled.conflicts)
    issues[DRAW_COLUMNS] = asked[DRAW_COLUMNS].reindex(index)
    for name, column in final_labels(job.settled, job.memory.file_labels).items():
        issues[name] = column.set_axis(index)
    issues[CONTENT] = job.memory.now.contents
    issues, lines = (
        (issues, []) if least is None else accept_suggestions(issues, judged.proba, least)
    )
    return issues, judged, lines


def _other_issues(
    data: Dataset, judged: Judged, test: TestSet | None, embedders: dict[str, Embedder]
) -> OtherIssues | None:
    if judged.model is None:
        return None
    progress("Looking for copies and outliers")
    if test is not None:
        test = replace(test, columns=with_vectors(test.columns, test.rows, embedders))
    theirs = None if test is None else Contents.of(test.columns)
    table, copy_of = find_other_issues(Contents.of(judged.columns), data.labels, theirs)
    if test is None or copy_of is None:
        return OtherIssues(table)
    return OtherIssues(table, held_out_rows(test, judged.model, copy_of))


def _write_results(
    job: _Job,
    issues: pd.DataFrame,
    model: SavedModel | None,
    others: OtherIssues | None,
    messages: list[str],
    options: argparse.Namespace,
) -> int:
    """Returns how many labels the corrected file changes."""
    data, memory, now = job.data, job.memory, job.memory.now
    tags = pd.Series(now.tags, issues.index)
    suggested = issues["final_label"][issues["label_source"] == SUGGESTION]
    now.round, now.pool = next_round(issues), tags.loc[unchecked(issues).index].tolist()
    now.accepted = list(zip(tags.loc[suggested.index].tolist(), suggested, strict=True))
    shown = shown_columns(data, job.source)
    context = pd.concat([data.groups, shown], axis=1)
    with _folder.staged(memory.folder) as scratch:
        write_csv(_labels_table(issues, others), scratch / LABELS)
        if others is None or others.test is None:
            _folder.remove_unedited(memory.folder, LEAKS)
        else:
            write_csv(leaks_table(others.test, data.labels), scratch / LEAKS)
        n_changed = write_corrected(
            issues, memory.file_labels, data, job.source, scratch / job.corrected
        )
        if model is None:
            _folder.remove_unedited(memory.folder, MODEL)
        else:
            model.save(scratch / MODEL)
        for name in job.sheets:
            write_sheet(
                issues, scratch / name, context=context, n_rows=options.rows, random_state=_SEED
            )
        write_page(
            issues,
            scratch / REPORT,
            Exhibits(shown, shown_images(data), groups=data.groups, annotators=data.annotators),
            title=f"Audit of “{data.labels.name}” in {options.data.absolute().name}",
            warnings=messages,
            annotators=annotators_of(issues),
            n_rows=PAGE_ROWS,
            n_batch=min(options.rows, PAGE_ROWS),
            random_state=_SEED,
            heard={
                at: [memory.renamed(line.entry.answer) for line in lines]
                for at, lines in job.settled.lines.items()
            },
            other_issues=others,
        )
        memory.save()  # before anyone can see a sheet of this run
    return n_changed


def _labels_table(issues: pd.DataFrame, others: OtherIssues | None) -> pd.DataFrame:
    own = issues.drop(columns=["quality_before", *DRAW_COLUMNS, CONTENT], errors="ignore")
    tables = [id_table(issues.index), own, *([] if others is None else [others.table])]
    return pd.concat([table.reset_index(drop=True) for table in tables], axis=1)


def _describe(data: Dataset, columns: list[Column], unused: list[str]) -> str:
    names: dict[str, list[str]] = {}
    for column in columns:
        names.setdefault(column.kind, []).append(column.name)
    labels = "with a measurement" if data.is_measured else f"in {data.labels.nunique()} classes"
    lines = [f"Read {counted(len(data.labels), 'row')} {labels}"]
    for kind, each in (names | {"not used": unused}).items():
        more = f" and {len(each) - 8:,} more" if len(each) > 8 else ""
        lines += [f"  {kind}: {', '.join(each[:8])}{more}"] if each else []
    return "\n".join(lines)


def _closing_lines(
    job: _Job,
    issues: pd.DataFrame,
    others: OtherIssues | None,
    n_changed: int,
    of_accepting: list[str],
    options: argparse.Namespace,
) -> list[str]:
    found, folder, settled = estimate(issues), job.memory.folder, job.settled
    lines = [" ".join(found.headline), found.certainty]
    lines += job.source.notes
    lines += standout_sentences(issues, job.data.groups, job.data.annotators)
    lines += [] if others is None else other_sentences(others)
    if found.n_unlabelled:
        first = (issues["given_label"].isna() & ~issues["is_verified"]).idxmax()
        lines.append(
            f"{counted(found.n_unlabelled, 'row')} had no label, and got a suggestion. "
            f"The first is {str(first)!r}."
        )
    if settled.unsure:
        lines.append("Rows answered “not sure” are not asked again.")
    lines += agreement_lines(settled)
    if settled.lines:
        what = "is your file" if job.source.digest else "lists your images, which are not moved,"
        lines.append(f"{folder / job.corrected} {what} with {counted(n_changed, 'label')} changed.")
    lines += of_accepting
    lines.append(f"Open {folder / REPORT}. {folder / LABELS} has the model's view of every row.")
    if n_next := min(options.rows, len(unchecked(issues))):
        lines.append(
            f"Next: have {counted(n_next, 'row')} checked, on that page or in "
            f"{folder / job.sheets[0]}, and run this again with --verified FILE."
        )
        lines.append(found.next_step)
    return lines
