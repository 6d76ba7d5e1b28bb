"""The command's options."""

import argparse
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from skepd._command._image_folder import MOST_IMAGES
from skepd._command._loading import ARROW_LIMITS, TABLE_LIMITS
from skepd._command._measurements import CLASSIFICATION, MOST_CLASSES, REGRESSION
from skepd._command._vector_columns import MOST_NUMBERS
from skepd.review._rewrites import as_number
from skepd.review._selection import BATCH
from skepd.review._sheet import MOST_ROWS

_LIMITS = (
    f"Limits: {TABLE_LIMITS.cells:,} cells and {TABLE_LIMITS.megabytes} MB, or "
    f"{ARROW_LIMITS.cells:,} and {ARROW_LIMITS.megabytes:,} MB for JSON and Parquet; "
    f"{MOST_NUMBERS:,} numbers in a column of embeddings; {MOST_IMAGES:,} images; and "
    f"{MOST_CLASSES} classes."
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See: {self.prog} --help")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="skepd", description="Find the labels that are worth checking.")
    parser.add_argument("--version", action="version", version=f"skepd {version('skepd')}")
    commands = parser.add_subparsers(required=True, dest="command")
    for add_command in _audit, _predict, _check:
        add = add_command(commands).add_argument
        add("--sheet", metavar="NAME", help="the sheet of a workbook that holds the data")
        add("--encoding", type=_encoding, help="of a text file that is not UTF-8, such as cp1252")
    return parser.parse_args(arguments)


def _audit(commands: Any) -> argparse.ArgumentParser:
    audit = commands.add_parser(
        "audit",
        help="audit the labels of a table, and write a report and a sheet of rows to check",
        description="Audit the labels of a table. Writes report.html, the next rows to check as "
        "review.xlsx and review.csv, the model's view of every row as labels.csv, and your file "
        "with the answers so far as corrected.csv. The folder remembers every answer, and its "
        "last --task, --id, --groups, --annotator and --ignore.",
        epilog=f"Example: skepd audit data.csv --label topic --id id --out audit/  {_LIMITS}",
        allow_abbrev=False,  # or a later option could break a script that abbreviates this one
    )
    add = audit.add_argument

    def add_column(name: str, help: str) -> None:
        add(name, metavar="COLUMN", help=help)

    def add_list(name: str, metavar: str, help: str) -> None:
        kind = _path if metavar == "SHEET" else str
        add(name, type=kind, metavar=metavar, help=help, nargs="+", action="extend", default=[])

    add(
        "data",
        type=_path,
        help="a table (CSV, TSV, .xlsx, JSON Lines, JSON or Parquet), or a folder with a "
        "subfolder of images for each class",
    )
    add_column("--label", "the labels to audit; a blank one gets a suggestion")
    add(
        "--task",
        type=str.lower,
        choices=[CLASSIFICATION, REGRESSION],
        help="whether the labels are classes or a measurement (default: as in the folder's last "
        "run, or else by the labels)",
    )
    add_column("--id", "a name for each row (default: count the rows from 1)")
    add("--out", type=_path, default=Path("audit"), metavar="FOLDER", help="default: audit")
    add_column("--groups", "the patient, or other unit, whose rows belong together")
    add_column("--annotator", "who gave each label; with --id, a row may have a line per answer")
    add_list("--ignore", "COLUMN", "columns that neither the model nor the reviewer should see")
    add_list("--verified", "SHEET", "sheets or downloads with new answers")
    add_list("--ruling", "SHEET", "answers that settle a conflict, or replace earlier ones")
    add(
        "--accept",
        type=_probability,
        metavar="P",
        help="also put suggestions with a probability of P or more into the corrected file",
    )
    add_list("--new-class", "NAME", "answers to accept although no row has that label")
    add("--drop-conflicts", action="store_true", help="leave out rows whose answers conflict")
    add("--rows", type=_row_count, default=BATCH, metavar="N", help="rows to check (default: 100)")
    add(
        "--embed",
        nargs="?",
        const="",
        metavar="MODEL",
        help="also judge texts by a pretrained sentence encoder: its name on the hub, or a folder",
    )
    add("--test", type=_path, metavar="FILE", help="test rows, to search for copies of these")
    add("--image-model", metavar="MODEL", help="the encoder of images: a name, or a folder")
    return audit


def _predict(commands: Any) -> argparse.ArgumentParser:
    predict = _for_new_rows(
        commands,
        "predict",
        help="label new rows with the model that an audit left",
        description="Write the rows as CSV, with predicted_label and each class's probability or "
        "the expected range.",
    )
    add = predict.add_argument
    add("--out", type=_path, default="predictions.csv", metavar="FILE", help="default: %(default)s")
    return predict


def _check(commands: Any) -> argparse.ArgumentParser:
    check = _for_new_rows(
        commands,
        "check",
        help="tell whether a new batch's labels are clearly worse than the audited ones",
        description="Check the labels of rows that the audit has not seen, and write a page of "
        "the suspects. The exit status is 1 if they are clearly worse than the audited labels, "
        "2 if they cannot be checked, and otherwise 0.",
    )
    add = check.add_argument
    add("--out", type=_path, metavar="PAGE", help="default: check.html in the audit's folder")
    add("--label", metavar="COLUMN", help="default: that of the audit")
    add("--id", metavar="COLUMN", help="default: that of the audit, if the batch has it")
    add("--annotator", metavar="COLUMN", help="if a row has several lines; default: the audit's")
    return check


def _for_new_rows(commands: Any, name: str, **words: str) -> argparse.ArgumentParser:
    trust = "The folder's model is a pickle, which can run any code: use only folders you trust."
    parser = commands.add_parser(name, **words, epilog=trust, allow_abbrev=False)
    parser.add_argument("folder", type=_path, help="the --out folder of an audit")
    parser.add_argument("data", type=_path, help="new rows, in any form that an audit reads")
    return parser


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _row_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MOST_ROWS:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {MOST_ROWS}")
    return int(text)


def _probability(text: str) -> float:
    number = as_number(text)
    if number is None or not 0 < number <= 1:
        raise argparse.ArgumentTypeError("give a probability above 0 and up to 1, such as 0.9")
    return number


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is unknown; try cp1252 or utf-16") from None
    return name
