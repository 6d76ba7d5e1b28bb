"""What a workbook's XML says that openpyxl's quick reader does not."""

import io
import re
from collections.abc import Iterator
from typing import BinaryIO
from zipfile import ZipFile

ROW = re.compile(r"<((?:\w+:)?)row\b([^>]*?)(?:/>|>(.*?)</\1row>)", re.DOTALL)
CELL = re.compile(r"<((?:\w+:)?)c\b([^>]*?)(?:/>|>(.*?)</\1c>)", re.DOTALL)
FORMULA = re.compile(r"<((?:\w+:)?)f\b([^>]*?)(?:/>|>(.*?)</\1f>)", re.DOTALL)
ATTRIBUTE = re.compile(r"""([\w:]+)\s*=\s*["']([^"']*)["']""")
MERGE = re.compile(r"""<((?:\w+:)?)mergeCell\s+ref=["']([^"']+)["']\s*(?:/>|></\1mergeCell>)""")
_VALUE = re.compile(r"<(?:\w+:)?[vt]\b[^>/]*>([^<]*)")
_STRICT = b"http://purl.oclc.org/ooxml/"
_STRICT_NAME = re.compile(re.escape(_STRICT) + rb"(\w+)/")


def in_usual_dialect(stream: BinaryIO) -> BinaryIO:
    """Strict Open XML has other namespaces, in which openpyxl finds no sheet."""
    with ZipFile(stream) as old:
        if not any(_STRICT in old.read(name) for name in old.namelist() if name.endswith(".rels")):
            return stream
        copy = io.BytesIO()
        with ZipFile(copy, "w") as new:
            for name in old.namelist():
                usual = rb"http://schemas.openxmlformats.org/\1/2006/"
                new.writestr(name, _STRICT_NAME.sub(usual, old.read(name)))
    return copy


def part_names(stream: BinaryIO, sheet: str) -> tuple[str, str]:
    """Those of the sheet and of the workbook."""
    from openpyxl.reader.excel import ExcelReader

    reader = ExcelReader(stream, read_only=True, keep_links=False)
    reader.read_manifest()
    reader.read_workbook()
    part = next(link.target for each, link in reader.parser.find_sheets() if each.name == sheet)
    return part, reader.parser.workbook_part_name


def merged_ranges(xml: str) -> Iterator[tuple[str, int, int, int]]:
    """Each one's name, its first column counted from 0, and its first and last row."""
    from openpyxl.utils import range_boundaries

    for found in MERGE.finditer(xml, max(xml.rfind("sheetData"), 0)):
        column, top, _, bottom = range_boundaries(found[2])
        if column and top and bottom > top:
            yield found[2], column - 1, top, bottom


def uncalculated_cells(xml: str, is_stale: bool) -> list[tuple[int, int]]:
    """The row and the column, from 0, of each formula that a program wrote without its result.

    Some write 0 for every result, and mark the workbook as stale.
    """
    from openpyxl.utils.cell import coordinate_to_tuple

    results = {}
    for cell in CELL.finditer(xml) if re.search(r"</(\w+:)?f>", xml) else ():
        if cell[3] and FORMULA.search(cell[3]):
            attributes, value = dict(ATTRIBUTE.findall(cell[2])), _VALUE.search(cell[3])
            is_text = attributes.get("t") == "str" and re.search(r"<(\w+:)?v\b", cell[3])
            results[attributes.get("r", "A1")] = (value and value[1]) or ("" if is_text else None)
    is_all_zero = is_stale and set(results.values()) == {"0"}
    names = (name for name, result in results.items() if result is None or is_all_zero)
    return [(row, column - 1) for row, column in map(coordinate_to_tuple, names)]
