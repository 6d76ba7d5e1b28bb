"""Changing cells of a workbook in its XML.

Saving with openpyxl would drop charts, shapes and the stored result of every formula.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape, unescape
from pathlib import Path
from zipfile import ZipFile

from skepd._extras import needs_extra

_ROW = re.compile(r"<((?:\w+:)?)row\b([^>]*?)(?:/>|>(.*?)</\1row>)", re.DOTALL)
_CELL = re.compile(r"<((?:\w+:)?)c\b([^>]*?)(?:/>|>(.*?)</\1c>)", re.DOTALL)
_FORMULA = re.compile(r"<((?:\w+:)?)f\b([^>]*?)(?:/>|>(.*?)</\1f>)", re.DOTALL)
_ATTRIBUTE = re.compile(r"""([\w:]+)\s*=\s*["']([^"']*)["']""")
_CHAIN_ENTRY = re.compile(rb"<[^<>]*calcChain[^<>]*/>")
_CALCULATION = re.compile(rb"(<(?:\w+:)?calcPr\b)(?![^>]*fullCalcOnLoad)")


@dataclass(frozen=True)
class _Cell:
    """One that the file leaves out starts and ends where it would stand."""

    start: int
    end: int
    prefix: str
    attributes: dict[str, str]
    body: str


def edit_workbook(
    source: Path,
    target: Path,
    sheet: str,
    position: int,
    texts: Mapping[int, str],
    models: Mapping[str, int],
) -> None:
    with needs_extra("review"):
        from openpyxl.reader.excel import ExcelReader
        from openpyxl.utils import get_column_letter

    with source.open("rb") as stream, ZipFile(target, "w") as new:
        reader = ExcelReader(stream, read_only=True, keep_links=False)
        reader.read_manifest()
        reader.read_workbook()
        part = next(link.target for each, link in reader.parser.find_sheets() if each.name == sheet)
        xml = reader.archive.read(part).decode()
        cells = _cells(xml, position + 1, {*texts, *models.values()})
        pieces, done = [], 0
        for row, text in sorted(texts.items()):
            model = cells[models[text]] if text in models else None
            name = f"{get_column_letter(position + 1)}{row}"
            pieces += [xml[done : cells[row].start], _cell_xml(name, cells[row], text, model)]
            done = cells[row].end
        lost = {row: found for row in texts if (found := _FORMULA.search(cells[row].body))}
        xml = _without_lost_formulas("".join([*pieces, xml[done:]]), lost, position + 1, source)
        for entry in reader.archive.infolist():
            content = xml.encode() if entry.filename == part else reader.archive.read(entry)
            if entry.filename == reader.parser.workbook_part_name:
                # Formulas that count the labels have stale results.
                content = _CALCULATION.sub(rb'\1 fullCalcOnLoad="1"', content)
            # Excel takes a list of formulas that names a plain cell for damage. It makes a new one.
            if lost and entry.filename.endswith("calcChain.xml"):
                continue
            if lost and entry.filename.endswith(("[Content_Types].xml", ".rels")):
                content = _CHAIN_ENTRY.sub(b"", content)
            new.writestr(entry, content)


def _cells(xml: str, column: int, rows: set[int]) -> dict[int, _Cell]:
    """A row or a cell without a number follows the one before it."""
    from openpyxl.utils.cell import coordinate_to_tuple

    found, number = {}, 0
    for row in _ROW.finditer(xml):
        number = int(dict(_ATTRIBUTE.findall(row[2])).get("r", number + 1))
        if number not in rows:
            continue
        at, end = 0, row.start(3)
        for cell in _CELL.finditer(xml, *row.span(3)):
            attributes = dict(_ATTRIBUTE.findall(cell[2]))
            at = coordinate_to_tuple(attributes["r"])[1] if "r" in attributes else at + 1
            if at == column:
                found[number] = _Cell(*cell.span(), row[1], attributes, cell[3] or "")
            if at >= column:
                break
            end = cell.end()
        found.setdefault(number, _Cell(end, end, row[1], {}, ""))
    return found


def _cell_xml(name: str, old: _Cell, text: str, model: _Cell | None) -> str:
    tag, style = old.prefix, old.attributes.get("s")
    kind, body = "inlineStr", f"<{tag}is><{tag}t>{escape(text, False)}</{tag}t></{tag}is>"
    if model is not None and model.attributes.get("t") != "str":  # "str" is a formula's text
        kind, body = model.attributes.get("t", "n"), _FORMULA.sub("", model.body)
        # A number needs its format, which may show 7 as 007 or as a date.
        if kind == "n" and (not old.body or old.attributes.get("t", "n") != "n"):
            style = model.attributes.get("s")
    styled = f' s="{style}"' if style else ""
    return f'<{tag}c r="{name}"{styled} t="{kind}">{body}</{tag}c>'


def _without_lost_formulas(
    xml: str, lost: dict[int, re.Match[str]], column: int, source: Path
) -> str:
    """A formula that was filled down is stored once, so the other cells now need their own."""
    from openpyxl.formula.translate import Translator
    from openpyxl.utils import get_column_letter

    shared = {}
    for row, formula in lost.items():
        name, attributes = f"{get_column_letter(column)}{row}", dict(_ATTRIBUTE.findall(formula[2]))
        if attributes.get("t") == "shared" and formula[3]:
            shared[attributes["si"]] = Translator(f"={unescape(formula[3])}", name)
        elif ":" in attributes.get("ref", ""):
            raise ValueError(
                f"The formula in {name} of {source} fills several cells, so one of them cannot be "
                "corrected. Copy the labels, and paste them as values."
            )

    def with_own_formula(cell: re.Match[str]) -> str:
        formula = _FORMULA.search(cell[0])
        origin = formula and shared.get(dict(_ATTRIBUTE.findall(formula[2])).get("si"))
        if not formula or not origin:
            return cell[0]
        own = origin.translate_formula(dict(_ATTRIBUTE.findall(cell[2]))["r"])[1:]
        return cell[0].replace(formula[0], f"<{cell[1]}f>{escape(own, False)}</{cell[1]}f>")

    return _CELL.sub(with_own_formula, xml) if shared else xml
