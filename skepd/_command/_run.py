"""``skepd audit``, from start to end. Everything that can be refused is, before any progress."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from skepd._command import _folder
from skepd._command._accepting import accept_suggestions
from skepd._command._adjudication import adjudicate, original_annotations
from skepd._command._bookkeeping import columns_to_learn_from
from skepd._command._columns import Column
from skepd._command._conflicts import agreement_lines, conflict_lines, write_conflicts
from skepd._command._console import listed, own_warnings, print_warnings, progress, warn
from skepd._command._corrected import SUGGESTION
from skepd._command._dataset import Dataset, load_dataset
from skepd._command._draws import answers_table
from skepd._command._embedding import Embedder, find_embedders, with_vectors
from skepd._command._folder import LABELS, LEAKS, LEDGER, REPORT
from skepd._command._giveaways import warn_of_giveaways
from skepd._command._intake import Intake
from skepd._command._judging import SEED, judge
from skepd._command._memory import Memory, earlier_run
from skepd._command._other_issues import find_other_issues
from skepd._command._saved_model import MODEL
from skepd._command._test_set import TestSet, leaks_table, load_test_set
from skepd._data._batches import ANSWER, DRAW_COLUMNS
from skepd._warnings import noting_warnings
from skepd.review._files import write_csv
from skepd.review._format import CONTENT, id_table
from skepd.review._page._cards import Exhibits
from skepd.review._page._caveats import caveats_in_words
from skepd.review._page._estimate import estimate
from skepd.review._page._numbers import counted
from skepd.review._page._other_issues import HeldOutRows, OtherIssues, other_sentences
from skepd.review._page._report import PAGE_ROWS, write_page
from skepd.review._page._summary import standout_sentences
from skepd.review._selection import is_verified, next_round, unchecked
from skepd.review._sheet import write_sheet

# What whoever runs the command can do about a caveat.
_ADVICE = {
    "chance_level": "Check --label, and that the file holds what the labels were based on.",
    "unjudged_classes": "Look for a typo or a frequent mix-up, or add rows.",
    "one_sided_review": "Give --verified the rows whose label was confirmed too.",
}


def run_audit(options: argparse.Namespace) -> int:
    with own_warnings() as notes:
        job = Job(options)
        columns, unused = columns_to_learn_from(job.data)
        test = options.test and load_test_set(options, job.data, columns)
        embedders = find_embedders(columns, options.embed, options.image_model, options.out)
        _folder.clear_leftovers(options.out)
        with noting_warnings() as of_files:  # no concern of the page's readers
            job.record_answers()
        has_giveaway = warn_of_giveaways(columns, job.data.labels, job.data.is_measured)
        progress(_describe(job.data, columns, unused))
        columns = with_vectors(columns, job.data, embedders)
        if test:
            test = TestSet(test.rows, with_vectors(test.columns, test.rows, embedders))
        job.audit(columns, embedders, has_giveaway)
        if columns:
            job.search(columns, test)
        progress("Writing the results")
        with noting_warnings() as of_results:
            job.write_results(list(dict.fromkeys(notes)))
    print_warnings([*caveats_in_words(job.issues, _ADVICE), *notes, *of_files, *of_results])
    print(*job.summary(), sep="\n")
    return 0


class Job:
    """The steps of a run, in their order. Nothing is written until ``record_answers``."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.folder = options, options.out
        data = load_dataset(options, earlier_run(self.folder, options.label))
        _folder.check_folder(self.folder, options.data)
        self.memory = memory = Memory(self.folder, data)
        intake = Intake(memory, data, options.new_class)
        intake.take_in(options.verified, options.ruling)
        self.review = review = adjudicate(memory, options.data.name)
        if options.accept is not None and not review.answers:
            raise ValueError(
                "--accept needs checked rows, since until then the probabilities rest on an "
                "assumption. Have the first batch checked, and pass it with --verified."
            )
        inputs = [options.data, *options.verified, *options.ruling]
        with noting_warnings():  # of sheets that were not listed
            self.names = _folder.output_names(self.folder, inputs, intake.is_in_ledger)
        index = data.labels.index
        self.final = review.final_labels(memory.file_labels).set_axis(index)
        if memory.has_news:  # the file may be unable to hold an answer
            with tempfile.TemporaryDirectory() as scratch:
                data.file.write_corrected(self.final, Path(scratch, self.names.corrected))
        # What is audited are the labels that the review began with.
        memory.now.labels = review.labels
        labels = pd.Series(review.labels, index, object, data.labels.name)
        self.data = replace(data, labels=labels.where(labels != "", np.nan))
        if data.annotations is not None:
            memory.now.annotations = original_annotations(memory, review)
            self.data = replace(self.data, annotations=pd.Series(memory.now.annotations, index))
        self.others: OtherIssues | None = None

    def record_answers(self) -> None:
        """Before the long work, and before a conflict stops it, so that none need come again."""
        memory, review, name = self.memory, self.review, self.names.conflicts
        if memory.has_news or review.conflicts:
            memory.save()
        if not review.conflicts:
            _folder.remove_unedited(self.folder, "conflicts*.csv")
            return
        with _folder.staged(self.folder) as scratch:
            write_conflicts(review, self.data, memory.now.contents, scratch / name)
        file, rows = self.folder / name, counted(len(review.conflicts), "row")
        advice = f"Fill in 'answer' in {file}, and run this again with --ruling {file}"
        if self.options.drop_conflicts:
            warn(f"The answers conflict on {rows}, left unanswered. {advice}.")
            return
        progress("\n".join([*agreement_lines(review), *conflict_lines(review, self.data.shown)]))
        raise ValueError(
            f"The answers conflict on {rows}, listed above. All answers are kept in {LEDGER}. "
            f"{advice}, or go on without those rows with --drop-conflicts."
        )

    def audit(
        self, columns: list[Column], embedders: dict[str, Embedder], has_giveaway: bool
    ) -> None:
        """Makes the model, and the issue table with the command's own columns."""
        index, least = self.data.labels.index, self.options.accept
        asked = answers_table(self.memory, self.review, index)
        answers = asked[asked[ANSWER].notna()]
        issues, proba, self.model = judge(self.data, columns, embedders, answers)
        if has_giveaway and self.model:
            issues.attrs["caveats"] = (*issues.attrs["caveats"], "giveaway")
            self.model.estimator.caveats_ += ("giveaway",)
        issues.attrs["has_conflicts"] = bool(self.review.conflicts)
        issues["is_verified"] = is_verified(issues)
        issues["is_unsure"] = index.isin(asked.index) & ~issues["is_verified"]
        issues[DRAW_COLUMNS] = asked[DRAW_COLUMNS].reindex(index)
        issues[list(self.final)] = self.final
        issues[CONTENT] = self.memory.now.contents
        self.issues = issues
        self._of_accepting = [] if least is None else accept_suggestions(issues, proba, least)

    def search(self, columns: list[Column], test: TestSet | None) -> None:
        progress("Looking for copies and outliers")
        table, copy_of = find_other_issues(columns, self.data.labels, test and test.columns)
        held_out = None
        if test and self.model and copy_of is not None:
            labels = self.model.respelled(test.rows.labels)
            predictions = self.model.estimator.predict(self.model.matrix(test.columns))
            exhibits = Exhibits(test.rows.columns, test.rows.pictures)
            held_out = HeldOutRows(labels, predictions, copy_of, exhibits)
        self.others = OtherIssues(table, held_out)

    def write_results(self, warnings: list[str]) -> None:
        data, issues, others, now = self.data, self.issues, self.others, self.memory.now
        n_rows, tags = self.options.rows, pd.Series(now.tags, issues.index)
        suggested = issues["final_label"][issues["label_source"] == SUGGESTION]
        now.round, now.pool = next_round(issues), tags.loc[unchecked(issues).index].tolist()
        now.accepted = list(zip(tags.loc[suggested.index].tolist(), suggested, strict=True))
        own = issues.drop(columns=["quality_before", *DRAW_COLUMNS, CONTENT], errors="ignore")
        tables = [id_table(issues.index), own, *([others.table] if others else [])]
        labels = pd.concat([each.reset_index(drop=True) for each in tables], axis=1)
        context = pd.concat([data.groups, data.shown], axis=1)
        with _folder.staged(self.folder) as scratch:
            write_csv(labels, scratch / LABELS)
            self._n_changed = data.file.write_corrected(issues, scratch / self.names.corrected)
            if others and others.test:
                write_csv(leaks_table(others.test, data.labels), scratch / LEAKS)
            if self.model:
                self.model.save(scratch / MODEL)
            for name in self.names.sheets:
                write_sheet(
                    issues, scratch / name, context=context, n_rows=n_rows, random_state=SEED
                )
            write_page(
                issues,
                scratch / REPORT,
                Exhibits(data.shown, data.pictures, groups=data.groups, annotators=data.annotators),
                title=f"Audit of “{data.labels.name}” in {self.options.data.absolute().name}",
                warnings=warnings,
                n_rows=PAGE_ROWS,
                n_batch=min(n_rows, PAGE_ROWS),
                random_state=SEED,
                heard={at: [each.answer for each in row] for at, row in self.review.lines.items()},
                other_issues=others,
            )
            for name in LEAKS, MODEL:
                if not (scratch / name).exists():
                    _folder.remove_unedited(self.folder, name)
            self.memory.save()  # before anyone can see a sheet of this run

    def summary(self) -> list[str]:
        data, issues, folder, found = self.data, self.issues, self.folder, estimate(self.issues)
        lines = [" ".join(found.headline), found.certainty, *data.notes]
        lines += standout_sentences(issues, data.groups, data.annotators)
        lines += other_sentences(self.others) if self.others else []
        if found.n_unlabelled:
            first = (issues["given_label"].isna() & ~issues["is_verified"]).idxmax()
            lines.append(
                f"{counted(found.n_unlabelled, 'row')} had no label, and got a suggestion. "
                f"The first is {str(first)!r}."
            )
        if self.review.unsure:
            lines.append("Rows answered “not sure” are not asked again.")
        lines += agreement_lines(self.review)
        if self.review.lines:
            what = "is your file" if data.file.digest else "lists your images, which are not moved,"
            changed = counted(self._n_changed, "label")
            lines.append(f"{folder / self.names.corrected} {what} with {changed} changed.")
        lines += self._of_accepting
        lines.append(
            f"Open {folder / REPORT}. {folder / LABELS} has the model's view of every row."
        )
        if n_next := min(self.options.rows, len(unchecked(issues))):
            lines.append(
                f"Next: have {counted(n_next, 'row')} checked, on that page or in "
                f"{folder / self.names.sheets[0]}, and run this again with --verified FILE."
            )
            lines.append(found.next_step)
        return lines


def _describe(data: Dataset, columns: list[Column], unused: list[str]) -> str:
    names: dict[str, list[str]] = {}
    for column in columns:
        names.setdefault(column.kind, []).append(column.name)
    labels = "with a measurement" if data.is_measured else f"in {data.labels.nunique()} classes"
    lines = [f"Read {counted(len(data.labels), 'row')} {labels}"]
    for kind, each in (names | {"not used": unused}).items():
        lines += [f"  {kind}: {listed(each, 8)}"] if each else []
    return "\n".join(lines)
