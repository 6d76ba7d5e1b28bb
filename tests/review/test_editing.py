"""A copy of a file with new label cells, in which all else is as it was."""

import gzip
import re
from zipfile import ZipFile

import openpyxl
import pyarrow as pa
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font
from pyarrow import parquet

from skepd._tables import ColumnInFile, copy_with_cells, read_table


def edited(file, texts, **options):
    """``texts`` go by the rows' positions."""
    table = read_table(file, columns=["label"], **options)
    models = {str(text): line for line, text in table["label"].items()}
    target = file.with_name(f"new-{file.name}")
    by_line = {table.index[at]: text for at, text in texts.items()}
    column = ColumnInFile(file, "label", list(table).index("label"), table.attrs)
    copy_with_cells(column, target, by_line, models)
    return target


@pytest.mark.parametrize(
    ("encoding", "named"),
    [
        ("utf-8", None),
        ("utf-8", "utf-8-sig"),
        ("utf-16-be", "utf-16"),
        ("utf-16-le", "utf-16"),
        ("cp1252", "cp1252"),
    ],
)
@pytest.mark.parametrize(("separator", "end"), [(",", "\n"), (";", "\r\n"), ("\t", "\r")])
def test_every_other_byte_of_a_text_file_stays(tmp_path, encoding, named, separator, end):
    lines = [
        "\ufeff" * (encoding != "cp1252") + "Größe",
        "",
        "|text|label|n",
        '|"two\nlines| ""quoted"""|{}|1.50',
        '|5" nail| {} |007',
        "|||",
        '|x|"{}"|',
        "|short{}",
        "|y|'=b|",
        '|z|"c|d"|3',
        "|last|{}",
    ]
    form = end.join(lines).replace("{}", "%s")

    def stored(*cells):
        return (form % cells).replace("|", separator).encode(encoding)

    file = tmp_path / "data.csv"
    file.write_bytes(stored("a", "a", "a", "", "a"))
    texts = {0: f"c{separator}d", 1: "=b", 2: "=b", 3: "a", 6: "@né"}
    after = edited(file, texts, encoding=named).read_bytes()
    assert after == stored('"c|d"', "'=b", "'=b", "|a", "'@né")


def test_a_packed_file_stays_packed(tmp_path):
    file = tmp_path / "data.tsv.gz"
    file.write_bytes(gzip.compress(b"label\tx\na\t1\nb\t2\n"))
    assert gzip.decompress(edited(file, {0: "b"}).read_bytes()) == b"label\tx\nb\t1\nb\t2\n"


def parts(file):
    with ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_workbook_keeps_its_other_sheets_styles_charts_and_formulas(tmp_path):
    book, file = openpyxl.Workbook(), tmp_path / "data.xlsx"
    book.active["A1"] = "=COUNTA(rows!C:C)"
    sheet = book.create_sheet("rows")
    rows = [["Title"], [None, "x", "label", "y"], [None, 1, "a", "=B3*2"], [None, 2, None, 5]]
    for row in [*rows, [None, 3, 7], [None, 4, "b"], [None, 5]]:
        sheet.append(row)
    sheet["C3"].font, sheet["C5"].number_format = Font(bold=True), "000"
    chart = BarChart()
    chart.add_data(Reference(sheet, 2, 3, 2, 5))
    sheet.add_chart(chart)
    book.save(file)

    new = edited(file, {0: "b", 1: "007", 4: "=1<2"})
    assert read_table(new, columns=["label"])["label"].tolist() == ["b", "007", "007", "b", "=1<2"]
    before, after = parts(file), parts(new)
    assert [name for name in before if before[name] != after[name]] == ["xl/worksheets/sheet2.xml"]
    sheet = openpyxl.load_workbook(new)["rows"]
    assert sheet["C3"].font.bold and sheet["C4"].value == 7 and sheet["C7"].data_type == "s"
    assert [sheet["D3"].value, sheet["D4"].value] == ["=B3*2", 5]


def test_labels_that_a_shared_formula_gives_keep_it_where_they_stay(tmp_path):
    book, file = openpyxl.Workbook(), tmp_path / "data.xlsx"
    for row in [["x", "label"], ["a", 0], ["b", 0]]:
        book.active.append(row)
    book.save(file)
    stored, name = parts(file), "xl/worksheets/sheet1.xml"
    for cell, body in {
        b"B2": b'<f t="shared" ref="B2:B3" si="0">A2&amp;""</f><v>a</v>',
        b"B3": b'<f t="shared" si="0"/><v>b</v>',
    }.items():
        new = b'<c r="%s" t="str">%s</c>' % (cell, body)
        stored[name] = re.sub(b'<c r="%s".*?</c>' % cell, new, stored[name])
    with ZipFile(file, "w") as archive:
        for name, content in (stored | {"xl/calcChain.xml": b"<calcChain/>"}).items():
            archive.writestr(name, content)

    new = edited(file, {0: "b"})
    assert read_table(new)["label"].tolist() == ["b", "b"]
    assert [cell.value for cell in openpyxl.load_workbook(new).active["B"]][1:] == ["b", '=A3&""']
    assert "xl/calcChain.xml" not in parts(new)


@pytest.mark.parametrize(
    "kind", [pa.int8(), pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())]
)
def test_parquet_keeps_its_schema_and_metadata(tmp_path, kind):
    def labels(*texts):
        return pa.array(texts).cast(kind)

    file = tmp_path / "data.parquet"
    table = pa.table({"x": pa.array([0.1, None, 3], pa.float32()), "label": labels("1", None, "2")})
    table = table.replace_schema_metadata({"origin": "ward 3"})
    parquet.write_table(table, file, compression="zstd", row_group_size=2)
    new = edited(file, {0: "2", 1: "3"})
    after = parquet.read_table(new)
    assert after.schema.equals(parquet.read_schema(file), check_metadata=True)
    assert after["x"].equals(table["x"])
    assert after["label"].to_pylist() == labels("2", "3", "2").to_pylist()
    assert parquet.read_metadata(new).row_group(0).column(0).compression == "ZSTD"


def test_a_class_that_the_file_cannot_hold_is_refused(tmp_path):
    parquet.write_table(pa.table({"label": [1, 2]}), tmp_path / "data.parquet")
    with pytest.raises(ValueError, match="type int64"):
        edited(tmp_path / "data.parquet", {0: "other"})
    (tmp_path / "data.csv").write_text("label,x\na,1\n")
    with pytest.raises(ValueError, match="CSV UTF-8"):
        edited(tmp_path / "data.csv", {0: "病"}, encoding="cp1252")
