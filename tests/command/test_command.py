import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skepd._command import _run, main

WRONG = ["003", "010", "017", "024"]
FILES = ["corrected.csv", "labels.csv", "report.html", "review.csv", "review.xlsx"]


@pytest.fixture
def quick(monkeypatch, skip_model_selection, no_workbook):
    skip_model_selection(monkeypatch, -1)


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    is_ill = rng.random(90) < 0.5
    rows = pd.DataFrame(
        {
            "id": [f"{at:03}" for at in range(90)],
            "state": np.where(is_ill ^ np.isin(range(90), list(map(int, WRONG))), "ill", "well"),
            "weight": (990 + 30 * is_ill + rng.normal(0, 9, 90)).round(1),
            "pulse": (60 + 30 * is_ill + rng.normal(0, 9, 90)).round().astype(int),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=90), "D"),
            "ward": rng.choice(["a", "b", "c", "d"], 90),
        }
    )
    rows.to_csv("data.csv", index=False)
    return rows


def audit(*more, data="data.csv", out="out"):
    return main(["audit", data, "--label", "state", "--id", "id", "--out", out, *more])


def labels(out="out"):
    return pd.read_csv(f"{out}/labels.csv", dtype={"id": str}, index_col="id")


def test_a_new_process_finds_the_errors_and_repeats_the_result(table):
    arguments = ["audit", "data.csv", "--label", "state", "--id", "id"]
    run = subprocess.run(
        [sys.executable, "-m", "skepd", *arguments], capture_output=True, text=True
    )
    assert run.returncode == audit() == 0
    assert run.stdout.startswith(f"The model disputes {labels()['is_issue'].sum()} of 90 labels. ")
    assert "only checking rows can tell" in run.stdout and "%" not in run.stdout
    assert "number: weight, pulse\n  date: seen\n  category: ward" in run.stderr
    assert sorted(path.name for path in Path("audit").iterdir()) == sorted(
        [*FILES, "history", "ledger.csv", "model.pkl"]
    )
    for name in FILES[:4]:
        assert Path("audit", name).read_bytes() == Path("out", name).read_bytes()
    assert list(labels()) == [
        "given_label",
        "suggested_label",
        "label_quality",
        "is_issue",
        "alternative_label",
        "corrected_label",
        "is_verified",
        "is_unsure",
        "final_label",
        "label_source",
        *("is_duplicate", "duplicate_set", "has_conflict"),
        *("is_outlier", "outlier_score", "strangest_column", "blank"),
    ]
    assert sorted(labels()["label_quality"].nsmallest(4).index) == WRONG


def test_every_format_gives_the_same_verdict(table, quick, no_page):
    table.to_excel("data.xlsx", index=False, startrow=2, startcol=1)
    table.to_parquet("data.parquet")
    german = table.assign(
        weight=[f"{x:_}".replace(".", ",").replace("_", ".") for x in table.weight]
    )
    german.loc[5, ["state", "ward"]] = table.loc[5, ["state", "ward"]].str.upper() + " "
    text = german.rename(columns={"state": "State "}).to_csv(
        sep=";", index=False, date_format="%d.%m.%Y"
    )
    Path("german.csv").write_bytes(f"Größe\r\n\r\n{text};;;\r\n".encode("cp1252"))
    assert audit() == 0
    for data in ("data.xlsx", "data.parquet", "german.csv"):
        assert audit("--encoding", "cp1252", data=data, out="other") == 0
        pd.testing.assert_frame_equal(labels("other"), labels())


def test_a_second_round_of_texts_learns_from_few_checked_rows(table, quick, no_page, capsys):
    signs = np.where(table["pulse"] > 75, "fever and cough", "no complaints")
    notes = [f"{sign} on day {at}" for at, sign in enumerate(signs)]
    table[["id", "state"]].assign(note=notes).to_csv("data.csv", index=False)
    audit("--rows", "30")
    sheet = pd.read_csv("out/review.csv", dtype=str)
    sheet.assign(answer=sheet["suggested_label"].str.upper()).to_csv("done.csv", index=False)
    assert audit("--verified", "done.csv") == 0
    printed = capsys.readouterr().err
    assert "nearest neighbours" in printed and "could not be trained" not in printed


def test_roles_are_no_features_and_blank_labels_get_a_suggestion(table, quick, capsys):
    table.loc[[0, 1], "state"] = ["", "?"]
    table.assign(who=["A", "B", ""] * 30, secret=table["state"]).to_csv("data.csv", index=False)
    assert audit("--groups", "ward", "--annotator", "who", "--ignore", "secret,seen") == 0
    assert "classes\n  number: weight, pulse\nChoosing" in capsys.readouterr().err
    blank = labels().loc[:"001", :"label_source"]
    assert list(blank.columns[blank.isna().any()]) == [
        "given_label",
        "label_quality",
        "final_label",
    ]
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "Each <bdi>who<" in page and "Each <bdi>ward<" in page and "secret" not in page


def test_a_caveat_is_given_once_in_each_readers_words(table, quick, capsys):
    assert audit("--ignore", "weight,pulse,seen") == 0
    printed, page = capsys.readouterr(), Path("out/report.html").read_text(encoding="utf-8")
    assert printed.out.startswith("The data cannot tell which labels are wrong.")
    (warning,) = [line for line in printed.err.splitlines() if "chance" in line or "guess" in line]
    assert "no better than guessing" in warning and "Check --label" in warning
    assert page.count("no better than") == 1 and "--label" not in page


def test_the_new_columns_stay_text_and_apart_from_the_users(table, quick, no_page):
    rows = table.replace({"state": {"ill": "=1+1", "well": "@well"}})
    rows = rows.rename(columns={"id": "corrected_label", "ward": "Alternative_label"})
    rows.to_csv("data.csv", index=False)
    assert audit("--id", "corrected_label") == 0
    written, sheet = (pd.read_csv(f"out/{name}.csv", dtype=str) for name in ("labels", "review"))
    assert written["corrected_label (id)"].tolist() == table["id"].tolist()
    assert set(sheet["Alternative_label (context)"]) == set("abcd")
    for column in written["alternative_label"], written["corrected_label"], sheet.alternative_label:
        assert set(column) == {"'=1+1", "'@well"}


def test_a_column_that_gives_the_label_away_is_named_on_the_page_too(table, quick, capsys):
    table.assign(billed=table["state"].map({"ill": 250, "well": 40})).to_csv(
        "data.csv", index=False
    )
    table[["id"]].assign(answer=table["state"])[:40].to_csv("done.csv", index=False)
    assert audit("--verified", "done.csv", "--accept", "0.5") == 0
    printed = capsys.readouterr()
    assert printed.err.count("gives the label away") == 1
    assert "billed&#39; gives the label away" in Path("out/report.html").read_text(encoding="utf-8")
    assert "accepted, since a column gives the label away" in printed.out


@pytest.mark.parametrize(
    ("edit", "more", "message"),
    [
        (None, ["--label", "stat"], "Did you mean 'state'"),
        (None, ["--ignore", "wieght"], "Did you mean 'weight'"),
        (None, ["--id", "ward"], "pass it as --groups"),
        (None, ["--label", "weight", "--task", "classification"], "too many for classes"),
        (None, ["--groups", "state"], "is the label"),
        (None, ["--ignore", "weight", "pulse", "seen", "ward"], "No column is left"),
        (None, ["--verified", "absent.csv"], "absent.csv: No such file"),
        (None, ["--verified", "data.csv"], "no column 'answer'"),
        (None, ["--verified", "report.html"], "Download answers"),
        (None, ["--out", "data.csv/deeper"], "another --out"),
        (None, ["--accept", "90"], "such as 0.9"),
        (None, ["--rows", "0"], "from 1 to"),
        (None, ["--encoding", "klingon"], "try cp1252"),
        (None, ["--colour"], "unrecognized"),
        (lambda rows: rows.assign(state="ill"), [], "Every label"),
        (lambda rows: rows.head(0), [], "has 0 labels"),
        (lambda rows: rows.replace({"id": {"004": ""}}), [], "line 6: 'id' is empty"),
        (lambda rows: rows.assign(ward="a"), ["--groups", "ward"], "at least 3 groups"),
        (lambda rows: rows.rename(columns={"ward": "seen"}), [], "2 columns named 'seen'"),
        (lambda rows: pd.concat([rows, rows.columns.to_frame().T]), [], "repeats the column names"),
    ],
)
def test_a_mistake_gets_one_line_and_no_folder(table, capsys, edit, more, message):
    if edit:
        edit(table).to_csv("data.csv", index=False)
    assert audit(*more) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_the_users_own_files_are_not_overwritten(table, capsys):
    table.to_csv("labels.csv", index=False)
    assert audit(data="labels.csv", out=".") == audit(out=".") == 2
    assert Path("labels.csv").read_bytes() == Path("data.csv").read_bytes()


def test_an_interruption_while_writing_leaves_no_folder(table, quick, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(_run, "write_page", interrupt)
    assert audit(out="deep/out") == 130
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_the_missing_extra_is_named(table, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert audit() == 2
    assert "'review' extra" in capsys.readouterr().err


def test_a_later_run_that_forgets_an_option_shows_the_model_no_more(table, quick, capsys):
    named = table.assign(name=["Smithers", "Jonesy"] * 45, by=["x", "y", "z"] * 30)
    named.to_csv("data.csv", index=False)
    assert audit("--ignore", "name,seen", "--groups", "ward", "--annotator", "by") == 0
    first = labels()
    named.drop(columns="seen").to_csv("data.csv", index=False)
    assert main(["audit", "data.csv", "--label", "state", "--out", "out"]) == 0
    assert ": --id id; --groups ward; --annotator by; --ignore name." in capsys.readouterr().out
    pd.testing.assert_frame_equal(labels(), first)
    for name in "report.html", "review.csv", "model.pkl":
        assert b"smithers" not in Path("out", name).read_bytes().lower()
    for option, column in ("--groups", "ward"), ("--ignore", "name"):
        named.drop(columns="seen").rename(columns={column: "new"}).to_csv("new.csv", index=False)
        assert audit(data="new.csv") == 2
        assert f"had {option} {column}, but new.csv has no such" in capsys.readouterr().err
    assert audit("--groups", "", "--ignore", "pulse") == 0
    assert "number: weight\n  category: ward\n" in capsys.readouterr().err
    assert audit("--ignore", "") == 0
    assert "number: weight, pulse\n  category: ward, name\n" in capsys.readouterr().err


def test_ignored_columns_stay_hidden_when_the_file_changes(table, quick, capsys):
    named = table.assign(name=["Smithers", "Jonesy"] * 45, town=["Ashby", "Brill", "Corby"] * 30)
    named.to_csv("data.csv", index=False)
    assert audit("--ignore", "name,town") == 0
    named.rename(columns={"name": "who", "town": "city"}).to_csv("new.csv", index=False)
    for ignored in "who", "pulse":
        assert audit("--ignore", ignored, data="new.csv") == 2
        assert "had --ignore name,town, but" in capsys.readouterr().err
    changed = named.drop(columns="town").assign(age=range(90)).rename(columns={"state": "dx"})
    changed.to_csv("new.csv", index=False)
    again = ["audit", "new.csv", "--label", "dx", "--out", "out"]
    assert main(again) == 2
    assert 'pass --ignore "" "name".' in capsys.readouterr().err
    assert main([*again, "--ignore", "", "name"]) == 0
    assert b"smithers" not in Path("out", "report.html").read_bytes().lower()
    assert main([*again, "--ignore", "id"]) == 2
    assert 'To hide it, add --id ""' in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--annotator", "--groups"])
def test_a_remembered_column_is_not_shown_against_ignore(table, quick, capsys, option):
    table.assign(who=["Smithers", "Jonesy", "Kimble"] * 30).to_csv("data.csv", index=False)
    assert audit(option, "who") == 0
    assert audit("--ignore", "who") == 2
    assert f'To hide it, add {option} ""' in capsys.readouterr().err
    assert audit("--ignore", "who", option, "") == 0
    assert b"smithers" not in Path("out", "report.html").read_bytes().lower()


def test_what_was_ignored_under_another_label_stays_hidden(table, quick):
    named = table.assign(name=["Smithers", "Jonesy"] * 45, dx=table["state"].to_numpy()[::-1])
    named.to_csv("data.csv", index=False)
    assert audit() == 0
    assert (
        main(["audit", "data.csv", "--label", "dx", "--out", "out", "--ignore", "name,state"]) == 0
    )
    assert audit() == 0
    assert b"smithers" not in Path("out", "report.html").read_bytes().lower()
    assert pd.read_csv("out/labels.csv")["given_label"].equals(table["state"])


def test_options_outlast_a_new_name_for_the_label(table, quick, capsys):
    assert audit("--annotator", "ward") == 0
    table.rename(columns={"state": "dx"}).to_csv("data.csv", index=False)
    assert main(["audit", "data.csv", "--label", "dx", "--out", "out"]) == 0
    assert "As before in this folder: --id id; --annotator ward." in capsys.readouterr().out


def test_the_groups_are_never_dropped_without_a_word(table, quick, capsys):
    assert audit("--groups", "ward") == 0
    table[["id", "pulse"]].assign(kind=table["state"], shop="x").to_csv("other.csv", index=False)
    assert main(["audit", "other.csv", "--label", "kind", "--out", "out"]) == 0
    assert audit("--annotator", "ward") == 0
    assert "As before in this folder: --groups ward." in capsys.readouterr().out
    table.drop(columns="ward").to_csv("data.csv", index=False)
    assert audit() == 0
    assert "had --groups ward, and this one has no --groups" in capsys.readouterr().err
