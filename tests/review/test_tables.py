import datetime
import gzip

import openpyxl
import pandas as pd
import pytest

from skepd._tables import Limits, escape_formula, find_column, read_table, unescape_formula

CLEAN = 'id,label,note\n007,ill,"Café, chest; pain"\n1e5,NA,\n'
CELLS = [["007", "ill", "Café, chest; pain"], ["1e5", "NA", ""]]
SAVED = {
    "clean": CLEAN,
    "byte-order mark": '\ufeff"id"' + CLEAN[2:],
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "semicolons": 'id;label;note\n007;ill;"Café, chest; pain"\n1e5;NA;\n',
    "tabs": "id\tlabel\tnote\n007\till\tCafé, chest; pain\n1e5\tNA\n",
    "sep line": "\ufeffsep=|\nid|label|note\n007|ill|Café, chest; pain\n1e5|NA|\n",
    "title": "Ward 3; March\n\n" + CLEAN,
    "padded title": "Ward 3,,\n,,\n" + CLEAN,
    "padding": 'id , label , note ,\n 007, ill\0, "Café, chest; pain",\n  \n1e5,NA,,\n,,,\n',
}


def write_book(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize("columns", [(), ("ID", "label")])
@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_cells(tmp_path, form, columns):
    (tmp_path / "t.CSV").write_bytes(SAVED[form].encode())
    table = read_table(tmp_path / "t.CSV", columns=columns)
    assert list(table) == ["id", "label", "note"]
    assert table.to_numpy().tolist() == CELLS
    assert table.attrs["decimal_commas"] == (form in ("semicolons", "tabs", "sep line"))


def test_rows_are_indexed_by_their_first_line(tmp_path):
    text = b'made by,ward 3\nid,label\n1,"two\nlines"\n\n2,b\n'
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(text))
    assert read_table(tmp_path / "t.csv.gz", columns=["label"]).index.tolist() == [3, 6]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    (tmp_path / "t.csv").write_bytes(CLEAN.encode(encoding))
    with pytest.raises(ValueError, match=f"not UTF-8.*{encoding}"):
        read_table(tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv", encoding=encoding).to_numpy().tolist() == CELLS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", 'id,label\n1,"open\n2,b\n', "line 2: a quotation mark"),
        ("t.csv", "id,label\n1,a\n2,b,c\n", "line 3: there are 3 cells"),
        ("t.csv", "id,label\n" + "1,a\n" * 60, "limit of 100 cells"),
        ("t.csv.gz", CLEAN, "cannot be unpacked"),
        ("t.xlsx", CLEAN, "no workbook"),
        ("t.parquet", CLEAN, "not Parquet"),
        ("t.xls", CLEAN, r"Save it as \.xlsx"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content.encode())
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / name, columns=["id"], limits=Limits(cells=100))


def test_a_workbook_reads_as_it_shows(tmp_path):
    rows = [
        ["Ward 3"],
        [],
        [None, "id", "when", "kg", "ok"],
        [None, 7, datetime.datetime(2024, 1, 31), 70.0, True],
        [None, "1e5", datetime.timedelta(hours=25, seconds=1.5), 0.25, None, "a note"],
    ]
    book = write_book(tmp_path / "t.xlsx", notes=[["Read me"]], data=rows)
    book["data"]["B4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", columns=["id"])
    assert list(table) == ["id", "when", "kg", "ok", "column 6"]
    assert table.loc[4].tolist() == ["007", "2024-01-31", "70", "TRUE", ""]
    assert table.loc[5].tolist() == ["1e5", "25:00:01.500", "0.25", "", "a note"]


def test_two_sheets_with_the_table_need_a_choice(tmp_path):
    write_book(tmp_path / "t.xlsx", old=[["id"], [1]], new=[["id"], [2]])
    with pytest.raises(ValueError, match=r"several sheets: \['old', 'new'\]"):
        read_table(tmp_path / "t.xlsx", columns=["id"])
    assert read_table(tmp_path / "t.xlsx", sheet="new")["id"].tolist() == ["2"]


def test_parquet_keeps_its_types_and_its_named_index(tmp_path):
    pd.DataFrame({"id": ["007"], "kg": [1.5]}).set_index("id").to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").to_dict("index") == {1: {"id": "007", "kg": 1.5}}


@pytest.mark.parametrize("text", ["=1+1", "-2+3", "@a", "+a", "'=x", "\tx"])
def test_formulas_are_escaped_and_come_back(text):
    assert escape_formula(text) == f"'{text}"
    assert unescape_formula(escape_formula(text)) == text


@pytest.mark.parametrize("cell", ["-1", "+0.5", -2, "-", "++", "+/-"])
def test_signed_numbers_and_grades_are_not_escaped(cell):
    assert escape_formula(cell) == cell


def test_a_column_is_found_in_any_case_or_the_nearest_is_named():
    assert find_column(["ID", "Topic"], "topic", "t") == "Topic"
    with pytest.raises(ValueError, match="Did you mean 'topic'"):
        find_column(["id", "topic"], "topics", "t")
    with pytest.raises(ValueError, match="2 columns named 'id'"):
        find_column(["id", "id"], "id", "t")


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("cells", [["a; b", "c, d", "e | f"], ["1,5", "2"]])
def test_a_table_of_one_column_is_not_cut_at_its_punctuation(tmp_path, cells, separator):
    pd.DataFrame({"text": cells}).to_csv(tmp_path / "t.csv", sep=separator, index=False)
    assert read_table(tmp_path / "t.csv", columns=["text"])["text"].tolist() == cells
