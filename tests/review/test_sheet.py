from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB

from skepd import EPDClassifier
from skepd._tables import read_table
from skepd.exceptions import ReviewWarning, RowOrderWarning
from skepd.review import next_rows, read_sheet, write_sheet

STORED = Path(__file__).parent / "stored"
both_formats = pytest.mark.parametrize("name", ["s.csv", "s.xlsx"])
pytestmark = pytest.mark.filterwarnings("error")


def answered(issues, path, answers, edit=lambda sheet: sheet, **saving):
    """Writes a sheet, answers its rows from the most doubtful on, and saves it after an edit."""
    sheet = read_table(write_sheet(issues, path)).sort_values("label_quality")
    sheet["answer"] = [*answers, *[""] * (len(sheet) - len(answers))]
    save = edit(sheet).to_csv if path.suffix == ".csv" else edit(sheet).to_excel
    save(path, index=False, **saving)
    return path


def answers_in(path, issues, **options):
    return read_sheet(path, issues, **options).dropna().to_dict()


@both_formats
def test_a_sheet_holds_the_next_rows_with_their_context_and_no_answers(tmp_path, audited, name):
    texts = pd.Series("about " + audited.index, audited.index, name="text").iloc[::-1]
    sheet = read_table(write_sheet(audited, tmp_path / name, context=texts, n_rows=12))
    columns = "id text given_label suggested_label label_quality answer skepd_key"
    assert list(sheet) == columns.split()
    assert sheet["id"].tolist() == next_rows(audited, 12, random_state=0).index.tolist()
    assert sheet["text"].tolist() == ["about " + each for each in sheet["id"]]
    with pytest.warns(ReviewWarning, match="holds no answers"):
        assert read_sheet(tmp_path / name, audited).isna().all()


@both_formats
def test_a_sheet_offers_the_alternative_and_is_read_without_it(tmp_path, audited, name):
    issues = audited.assign(alternative_label="Sci/Tech", corrected_label="Sports")
    path = answered(issues, tmp_path / name, ["Sports"])
    sheet = read_table(path)
    columns = "id given_label suggested_label alternative_label label_quality answer skepd_key"
    assert list(sheet) == columns.split()
    assert set(sheet["alternative_label"]) == {"Sci/Tech"}
    assert answers_in(path, audited) == {audited["label_quality"].idxmin(): "Sports"}


@both_formats
def test_only_answers_count_whatever_their_case_and_spaces(tmp_path, make_issues, name):
    issues = make_issues()
    path = answered(issues, tmp_path / name, ["Sports ", "?", "", " sci / TECH", "\uff1f"])
    assert answers_in(path, issues) == {"007": "Sports", "100000": "Sci/Tech"}


@pytest.mark.parametrize(
    "edit",
    [
        lambda sheet: sheet.iloc[::-1, ::-1],
        lambda sheet: sheet.iloc[:5].assign(comment="seen"),
        lambda sheet: sheet.assign(id=["7", "7", "100000", "100000", "2-Jan", "#NAME?"]),
        lambda sheet: sheet[["answer", "skepd_key"]].rename(columns=str.upper),
        lambda sheet: pd.concat([sheet, sheet]),
    ],
)
def test_a_reviewers_edits_do_no_damage(tmp_path, make_issues, edit):
    issues, answers = make_issues(), ["Sports", "Business", "Sports", "Sci/Tech", "Business"]
    path = answered(issues, tmp_path / "s.csv", answers, edit, sep=";")
    assert read_sheet(path, issues).tolist() == [*answers, None]


def test_context_in_excels_own_encoding_does_not_stop_the_answers(tmp_path, make_issues):
    issues = make_issues(classes=["ill", "gesünder"])
    saving = {"edit": lambda sheet: sheet, "encoding": "cp1252"}
    assert answers_in(answered(issues, tmp_path / "a.csv", ["ill"], **saving), issues)
    with pytest.raises(ValueError, match="CSV UTF-8"):
        read_sheet(answered(issues, tmp_path / "b.csv", ["gesünder"], **saving), issues)


@pytest.mark.parametrize(
    ("label", "saved"),
    [
        ("1-2", "2-Jan"),
        ("1:2", "01:02:00 AM"),
        ("3/4", "03/04/26"),
        ("5-10", "2026-10-05"),
        ("11-20", "Nov-20"),
        ("SEPT2", "2-Sep"),
        ("2024-03", "2024-03-01"),
        ("2024-01-05", "1/5/2024"),
        ("007", "7"),
        ("1e5", "1.00E+05"),
        ("10%", "10,00 %"),
        ("1:30", "01:30:00 AM"),
        ("true", "TRUE"),
    ],
)
def test_an_answer_that_a_spreadsheet_rewrote_is_recognised(tmp_path, make_issues, label, saved):
    issues = make_issues(classes=[label, "6-7", "other"])
    assert answers_in(answered(issues, tmp_path / "s.csv", [saved]), issues) == {"007": label}


@pytest.mark.parametrize(
    ("classes", "answer", "labels_saved"),
    [(["1-2", "2-1"], "2-Jan", {}), (["01", "1"], "1", {"01": "1"}), (["Ab", "aB"], "ab", {})],
)
def test_an_answer_that_fits_two_classes_is_refused(
    tmp_path, make_issues, classes, answer, labels_saved
):
    issues = make_issues(classes=classes)
    path = answered(issues, tmp_path / "s.csv", [answer], lambda sheet: sheet.replace(labels_saved))
    with pytest.raises(ValueError, match="may be any of the classes"):
        read_sheet(path, issues)


@pytest.mark.parametrize(("label", "answer"), [("1-2", "2-1"), ("2024-01-02", "2024-02-01")])
def test_another_date_like_answer_is_not_taken_for_a_class(tmp_path, make_issues, label, answer):
    issues = make_issues(classes=[label, "other"])
    with pytest.raises(ValueError, match="is not a class"):
        read_sheet(answered(issues, tmp_path / "s.csv", [answer]), issues)


def test_an_unknown_class_is_an_error_unless_declared(tmp_path, make_issues):
    issues = make_issues()
    path = answered(issues, tmp_path / "s.csv", ["Sports", "sprots"])
    with pytest.raises(ValueError, match=r"line 3 \(id 7\): 'sprots'.*nearest is 'Sports'"):
        read_sheet(path, issues)
    assert answers_in(path, issues, new_classes=["Sprots"])["7"] == "Sprots"


def test_answers_keep_the_type_of_the_classes(tmp_path, make_issues):
    issues = make_issues(classes=[-1, 1])
    path = answered(issues, tmp_path / "a.csv", ["-1", "1.0", "2"])
    assert repr(read_sheet(path, issues, new_classes=["2"]).tolist()[:3]) == "[-1, 1, 2]"
    issues = make_issues(classes=[False, True])
    assert read_sheet(answered(issues, tmp_path / "b.csv", ["TRUE"]), issues).iloc[0] is True


def test_sheets_merge_and_a_conflict_is_reported(tmp_path, make_issues):
    issues = make_issues()
    first = answered(issues, tmp_path / "a.csv", ["Sports", "Sports", "?"])
    second = answered(issues, tmp_path / "b.xlsx", ["sports", "", "Business"])
    assert list(answers_in([first, second], issues).values()) == ["Sports", "Sports", "Business"]
    third = answered(issues, tmp_path / "c.csv", ["Business"])
    with pytest.raises(ValueError, match=r"'007' is 'Sports' in .*a.csv, line 2 but .*c.csv"):
        read_sheet([first, third], issues)
    with pytest.warns(ReviewWarning, match="conflict on 1 of 2"):
        assert answers_in([first, third], issues, on_conflict="drop") == {"7": "Sports"}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda sheet: sheet.assign(id=sheet["id"].to_numpy()[::-1]), "sorted or copied"),
        (lambda sheet: sheet.assign(skepd_key="k1"), "did not write"),
        (lambda sheet: sheet.drop(columns="skepd_key"), "reads like another id"),
        (lambda sheet: sheet[["answer"]], "neither skepd_key nor an id"),
        (lambda sheet: sheet.drop(columns="answer"), "no column 'answer'"),
    ],
)
def test_an_answer_that_cannot_be_placed_is_refused(tmp_path, make_issues, edit, message):
    issues = make_issues(["007", "7", "c"])
    with pytest.raises(ValueError, match=message):
        read_sheet(answered(issues, tmp_path / "s.csv", ["Sports"], edit), issues)


def test_a_sheet_of_other_data_is_refused(tmp_path, make_issues):
    issues = make_issues(range(3))
    path = answered(issues, tmp_path / "s.csv", ["Sports"])
    with pytest.raises(ValueError, match="not in the data"):
        read_sheet(path, issues.iloc[1:])
    with pytest.raises(ValueError, match="had another label"):
        read_sheet(path, issues.assign(given_label="Sci/Tech"))
    assert answers_in(path, issues.assign(given_label="Sports")) == {0: "Sports"}


def test_a_handwritten_sheet_is_joined_by_id(tmp_path, make_issues):
    (tmp_path / "s.csv").write_text("id,answer\n1-2,sports\n")
    assert answers_in(tmp_path / "s.csv", make_issues()) == {"1-2": "Sports"}


@pytest.mark.parametrize(
    "index",
    [
        pd.MultiIndex.from_product([["a01", "a02"], [0.0, 60.5]], names=["record", "answer"]),
        pd.date_range("2024-01-01", periods=3, tz="UTC"),
        pd.Index([2**62 + 1, 2**62 + 2]),
    ],
)
def test_any_index_names_the_rows(tmp_path, make_issues, index):
    issues = make_issues(index)
    path = answered(issues, tmp_path / "s.csv", ["", "Sports"])
    assert answers_in(path, issues) == {index[1]: "Sports"}


@both_formats
def test_a_file_with_answers_or_other_content_is_never_overwritten(tmp_path, make_issues, name):
    issues, path = make_issues(), tmp_path / name
    write_sheet(issues, path)
    before = answered(issues, path, ["?"]).read_bytes()
    with pytest.raises(FileExistsError, match="holds answers"):
        write_sheet(issues, path)
    assert path.read_bytes() == before
    path.write_text("my,data\n1,2\n")
    with pytest.raises(FileExistsError, match="cannot be read as a review sheet"):
        write_sheet(issues, path)
    assert list(tmp_path.iterdir()) == [path]


@both_formats
def test_a_sheet_with_notes_in_an_added_column_is_kept(tmp_path, make_issues, name):
    path = answered(make_issues(), tmp_path / name, [], lambda sheet: sheet.assign(mine="Sports"))
    with pytest.raises(FileExistsError, match="notes"):
        write_sheet(make_issues(), path)


def test_a_workbook_with_notes_on_another_worksheet_is_kept(tmp_path, make_issues):
    book = openpyxl.load_workbook(path := write_sheet(make_issues(), tmp_path / "s.xlsx"))
    book.create_sheet("mine")["A1"] = "ask the lab"
    book.save(path)
    with pytest.raises(FileExistsError, match="notes"):
        write_sheet(make_issues(), path)


def test_text_that_starts_like_a_formula_stays_text(tmp_path, make_issues):
    issues = make_issues(["=A1", "@b"], classes=["+a", "=1+1"])
    context = pd.DataFrame({"=name": ["-2+3", "#N/A\x1b"]})
    cells = pd.read_csv(write_sheet(issues, tmp_path / "s.csv", context=context), header=None)
    assert not cells.map(lambda cell: str(cell)[0] in "=+-@").to_numpy().any()
    book = openpyxl.load_workbook(write_sheet(issues, tmp_path / "s.xlsx", context=context))
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s", "n"}
    path = answered(issues, tmp_path / "t.csv", ["'=1+1", "+a"])
    assert answers_in(path, issues) == {"=A1": "=1+1", "@b": "+a"}


def test_the_workbook_has_a_drop_down_and_takes_answers_as_text(tmp_path, make_issues):
    classes = ["1-2", "a, b", "c" * 300]
    book = openpyxl.load_workbook(write_sheet(make_issues(classes=classes), tmp_path / "s.xlsx"))
    (drop_down,) = book["review"].data_validations.dataValidation
    sheet, cells = drop_down.formula1.split("!")
    assert [cell.value for (cell,) in book[sheet][cells]] == [*classes, "?"]
    assert (book["review"]["E1"].value, str(drop_down.sqref)) == ("answer", "E2:E7")
    assert book["review"]["E2"].number_format == book["review"]["A2"].number_format == "@"


def test_context_named_like_our_columns_is_not_mistaken_for_them(tmp_path, make_issues):
    issues = make_issues(["a", "b"])
    context = pd.DataFrame({"id": ["b", "a"], "Answer": ["Sports", "Business"]})
    sheet = read_table(write_sheet(issues, tmp_path / "s.csv", context=context)).set_index("id")
    assert sheet["Answer (context)"].to_dict() == {"a": "Business", "b": "Sports"}
    assert sheet["answer"].eq("").all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "s.txt"}, r"\.csv or \.xlsx"),
        ({"n_rows": 0}, "n_rows"),
        ({"context": ["a"]}, "context has 1 rows"),
        ({"context": pd.Series(1, list("abcdef"))}, "joined by its index"),
        ({"context": sparse.eye(6)}, "a person can read"),
        ({"context": np.zeros((6, 8, 8))}, "write_report"),
        ({"issues": pd.DataFrame()}, "label_issues"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, monkeypatch, make_issues, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        write_sheet(**{"issues": make_issues(), "path": "s.csv"} | options)
    assert not list(tmp_path.iterdir())


def test_doubtful_pairings_are_pointed_out(tmp_path, make_issues, audited):
    with pytest.raises(ValueError, match="'a' names several rows"):
        write_sheet(make_issues(["a", "a"]), tmp_path / "s.csv")
    with pytest.warns(RowOrderWarning, match="sorted"):
        write_sheet(audited.sort_values("label_quality"), tmp_path / "s.csv", context=["a"] * 300)
    with pytest.warns(RowOrderWarning, match="another order"):
        shuffled = pd.Series(["b", "a"], [1, 0])
        write_sheet(make_issues(pd.RangeIndex(2)), tmp_path / "s.csv", context=shuffled)


def test_answers_go_into_a_fit_on_arrays(tmp_path):
    X, y = make_blobs(90, centers=[[0, 0], [9, 9]], random_state=0)
    y[5] = 1 - y[5]
    model = EPDClassifier(GaussianNB(), 3, random_state=0).fit(X, y)
    path = answered(model.label_issues(), tmp_path / "s.csv", [str(1 - y[5])])
    with pytest.warns(ReviewWarning, match="checked rows alone"):
        issues = model.fit(X, y, verified=read_sheet(path, model.label_issues())).label_issues()
    assert issues.query("is_verified and is_issue").index.tolist() == [5]
    assert 5 not in next_rows(issues).index


@pytest.mark.parametrize("path", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_stored_sheets_still_open(make_issues, path):
    """Each was written by a release, and then saved by LibreOffice. Add to them; change none."""
    answers = read_sheet(path, make_issues(classes=["1-2", "007", "Sports"]))
    assert answers.tolist() == ["007", "1-2", None, "Sports", None, "1-2"]
