"""A review sheet as a workbook, with a drop-down of the classes."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from skepd._extras import needs_extra
from skepd._warnings import filtering
from skepd.review._format import ANSWER, KEY, NOT_SURE

with needs_extra("review"):
    from openpyxl import Workbook, load_workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

# A number that a spreadsheet shows just as it was written, unlike 007, 1e5 or 1.50.
_PLAIN_NUMBER = re.compile(r"(?=.{1,11}$)-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")
_TEXT_FORMAT = "@"
_WIDEST = 80


def write_workbook(
    table: pd.DataFrame, classes: list[str], context_columns: list[str], path: Path
) -> None:
    """A measurement has no classes."""
    book = Workbook()
    sheet = book.active
    sheet.title = "review"
    for number, name in enumerate(table, start=1):
        _write_column(sheet, number, name, table[name].tolist(), name in context_columns)
    sheet.freeze_panes = "B2"
    sheet.auto_filter.ref = sheet.dimensions
    letter = get_column_letter(table.columns.get_loc(ANSWER) + 1)
    answers = _drop_down(book, classes) if classes else _hint_for_numbers()
    answers.add(f"{letter}2:{letter}{max(len(table), 1) + 1}")
    sheet.add_data_validation(answers)
    sheet.column_dimensions[letter].width = min(max([14, *map(len, classes)]) + 4, _WIDEST)
    book.save(path)


def _hint_for_numbers() -> DataValidation:
    hint = f"The right value; y if the given one is right; or {NOT_SURE} if you cannot tell."
    return DataValidation(allow_blank=True, showInputMessage=True, prompt=hint)


def _drop_down(book: Any, classes: list[str]) -> DataValidation:
    # A list typed into the drop-down could hold neither commas nor over 255 characters.
    choices = book.create_sheet("classes")
    choices.sheet_state = "hidden"
    for row, name in enumerate([*classes, NOT_SURE], start=1):
        _put(choices.cell(row, 1), name).number_format = _TEXT_FORMAT
    return DataValidation(
        type="list",
        formula1=f"classes!$A$1:$A${len(classes) + 1}",
        allow_blank=True,
        showErrorMessage=True,
        errorStyle="warning",
        errorTitle="Not one of the classes",
        error=f"Choose from the list, or {NOT_SURE} if you cannot tell. Keep this as a new class?",
    )


def has_notes_apart(path: Path) -> bool:
    """On a further worksheet, or as a comment on a cell."""
    with filtering("ignore", module="openpyxl"):
        book = load_workbook(path)
    sheets = [sheet for sheet in book if sheet.title != "classes"]
    return len(sheets) > 1 or any(cell.comment for each in sheets for row in each for cell in row)


def _write_column(sheet: Any, number: int, name: str, values: list[Any], is_context: bool) -> None:
    header = _put(sheet.cell(1, number), ILLEGAL_CHARACTERS_RE.sub("", name))
    header.font, header.fill = Font(bold=True, color="FFFFFF"), PatternFill("solid", "1F3A5F")
    style = _style(name, is_context, is_text=all(isinstance(value, str) for value in values))
    if style.name not in sheet.parent.named_styles:
        sheet.parent.add_named_style(style)
    for row, value in enumerate(values, start=2):
        cell = sheet.cell(row, number)
        cell.style = style.name  # several times faster than setting each of its parts
        _put(cell, float(value) if is_context and _PLAIN_NUMBER.fullmatch(value) else value)
    longest = max(len(str(value)) for value in [name, *values])
    sheet.column_dimensions[get_column_letter(number)].width = min(longest + 4, _WIDEST)


def _style(column: str, is_context: bool, is_text: bool) -> NamedStyle:
    kind = "context" if is_context else "text" if is_text else "figure"
    return NamedStyle(
        f"review {column if column in (ANSWER, KEY) else kind}",
        font=Font(color="8A919C", size=9) if column == KEY else Font(name="Calibri", size=11),
        fill=PatternFill("solid", "FFF6D6") if column == ANSWER else None,
        border=Border(bottom=Side("thin", "D9DDE3")),
        alignment=Alignment(vertical="top", wrap_text=is_context),
        # Without the text format, an answer such as 1-2 would become a date.
        number_format=_TEXT_FORMAT if kind == "text" else "General",
    )


def _put(cell: Any, value: Any) -> Any:
    if value != "":
        cell.value = value
    if cell.data_type in ("f", "e"):  # openpyxl took the text for a formula or an error
        cell.data_type, cell.quotePrefix = "s", True
    return cell
