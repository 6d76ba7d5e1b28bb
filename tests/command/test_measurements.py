"""Labels that are numbers: the task, the cells, the answers, and the files that come back."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from skepd._command import _run, main
from skepd._command._arguments import parse
from skepd._command._bookkeeping import columns_to_learn_from
from skepd._command._dataset import load_dataset
from skepd._command._giveaways import warn_of_giveaways
from skepd._command._memory import Memory, earlier_run
from skepd.exceptions import LeakageWarning, ReviewWarning

pytestmark = pytest.mark.filterwarnings("error::skepd.exceptions.SkepdWarning")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, skip_model_selection):
    monkeypatch.chdir(tmp_path)
    skip_model_selection(monkeypatch)


def options(file, *more):
    return parse(["audit", file, "--label", "y", *more])


def save(labels, sep=",", file="a.csv"):
    pd.DataFrame({"y": labels, "x": np.arange(len(labels)) % 7}).to_csv(file, sep=sep, index=False)
    return file


def corrected(file, answers):
    data = load_dataset(options(file, "--task", "regression"))
    final = pd.DataFrame(
        {"final_label": data.labels.fillna(""), "label_source": "answer"}, dtype=object
    )
    final.iloc[: len(answers), 0] = answers
    data.file.write_corrected(final, Path(f"new-{file}"))
    return Path(f"new-{file}")


def hand_in(option, *more, **files):
    """A run up to its long work."""
    for name, answers in files.items():
        pd.DataFrame({"row": list(answers), "answer": answers.values()}).to_csv(f"{name}.csv")
    names = [f"{name}.csv" for name in files]
    job = _run.Job(options("a.csv", *more, *([option, *names] if files else [])))
    job.memory.save()
    return job.review


@pytest.mark.parametrize(
    ("labels", "is_measured"),
    [
        (np.repeat(np.arange(10, 73) / 10, 3), True),
        (np.repeat(np.arange(18, 91), 6), True),
        (np.arange(100) * 350, True),
        (np.repeat([f"{at / 10} kg" for at in range(10, 73)], 3), True),
        (np.random.default_rng(0).geometric(0.2, 3000) - 1, True),
        (np.repeat(np.arange(1, 6), 3), False),
        (np.repeat(np.arange(1, 11) / 2, 3), False),
        (np.repeat(np.arange(77.0), 3), False),
        (np.repeat([f"{at:03}" for at in range(40, 80)], 3), False),
        (np.repeat(np.random.default_rng(0).integers(100, 999, 30), 6), False),
    ],
)
def test_measurements_are_told_from_stars_and_codes_unless_the_task_is_given(labels, is_measured):
    data = load_dataset(options(save(labels)))
    assert data.is_measured == is_measured
    assert f"--task {'classification' if is_measured else 'regression'}" in data.notes[0]
    assert load_dataset(options("a.csv", "--task", "regression")).is_measured


def test_numbers_from_0_are_a_measurement_if_neighbouring_ones_have_like_rows():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(91), 4)
    for centres, is_measured in (np.arange(91), True), (rng.permutation(91), False):
        table = pd.DataFrame({"y": y, "x": centres[y] + rng.normal(0, 20, len(y))})
        table["time"] = table.index + rng.normal(0, 10, len(y))
        table.to_csv("a.csv", index_label="line")
        assert load_dataset(options("a.csv")).is_measured == is_measured


def test_cells_that_are_unclear_or_no_number_are_named():
    usual = [f"{at},5" for at in range(20)]
    with pytest.warns(ReviewWarning, match="count as blank. In 'y': 'n.d.' on line 3"):
        data = load_dataset(options(save(["1.200,50", "n.d.", "", "7,0", *usual], ";")))
    assert data.labels.fillna("").tolist()[:5] == ["1200.5", "", "", "7", "0.5"]
    with pytest.warns(ReviewWarning, match="count as blank. In 'y': '10³' on line 2"):
        load_dataset(options(save(["10³", *map(str, range(20))])))
    with pytest.warns(ReviewWarning, match="two ways, and 1,200 was taken for 1200"):
        load_dataset(options(save(["1,200", *map(str, range(20))])))
    with pytest.raises(ValueError, match=r"line 2: .* '5 kg' is no number"):
        load_dataset(options(save(["5 kg"] * 20 + usual), "--task", "regression"))
    pd.DataFrame({"y": np.arange(30) / 4, "id": np.arange(30) // 2, "by": range(30)}).to_csv(
        "b.csv"
    )
    with pytest.raises(ValueError, match="has several answers"):
        load_dataset(options("b.csv", "--id", "id", "--annotator", "by"))


def test_a_stray_decimal_comma_changes_no_other_cell(recwarn):
    values = [0.985, *(np.arange(1001, 1021) / 1000).tolist()]
    pd.DataFrame({"y": ["1,5", *values[1:]], "x": 1}).to_excel("a.xlsx", index=False)
    for file in "a.xlsx", save(["1,5", *values[1:]]), save(["1,5", *values[1:]], ";", "b.csv"):
        labels = load_dataset(options(file)).labels
        assert labels.iloc[0] == "1.5" and labels.iloc[-1] == "1.02"
        assert "1.001 was taken for 1.001" in str(recwarn.pop(ReviewWarning).message)
    assert openpyxl.load_workbook(corrected("a.xlsx", ["1.015"])).active["A2"].value == 1.015
    for labels in ["1,200", "1,5", *values], ["1.200", *["8,5"] * 9]:
        data = load_dataset(options(save(labels), "--task", "regression"))
        assert data.labels.iloc[0] == "1200"


@pytest.mark.parametrize("large", ["1.552,7", "2.241.267"])
def test_a_workbooks_texts_may_show_that_a_point_marks_thousands(large):
    pd.DataFrame({"y": ["1.200", *[large] * 9], "x": 1}).to_excel("a.xlsx", index=False)
    with pytest.warns(ReviewWarning, match="1.200 was taken for 1200"):
        assert load_dataset(options("a.xlsx", "--task", "regression")).labels.iloc[0] == "1200"


@pytest.mark.parametrize(
    ("form", "sep", "written"),
    [
        ("{}", ",", ["1234.5", "-7"]),
        ("{}", ";", ["1234,5", "-7"]),
        ("{}.0", ",", ["1234.5", "-7.0"]),
        ("1.{}00,25", ";", ["1.234,50", "-7,00"]),
        ("$1,{}00.25", ",", ["$1,234.50", "-$7.00"]),
        ("1 {}00,5", ";", ["1 234,5", "-7,0"]),
        ("-${}.25", ",", ["$1234.50", "-$7.00"]),
        ("{},5 mg/dL", ";", ["1234,5 mg/dL", "'-7,0 mg/dL"]),  # or it would run as a formula
        ("{},5 %", "\t", ["1234,5 %", "-7,0 %"]),
    ],
)
def test_a_corrected_value_is_written_like_the_others(form, sep, written):
    labels = [form.format(at % 10) for at in range(12)]
    file = corrected(save(labels, sep), ["1234.5", "-7"])
    assert pd.read_csv(file, sep=sep, dtype=str)["y"].tolist() == [*written, *labels[2:]]
    data = load_dataset(options(file.name, "--task", "regression"))
    assert data.labels.tolist()[:2] == ["1234.5", "-7"]


def test_a_stray_decimal_comma_scales_no_value_of_a_feature(recwarn):
    x = ["1,5", *(np.arange(985, 1025) / 1000).tolist()]
    pd.DataFrame({"y": np.arange(41) / 4, "x": x}).to_csv("a.csv", index=False)
    (column,), _ = columns_to_learn_from(load_dataset(options("a.csv")))
    assert column.values.tolist() == [1.5, *x[1:]]
    assert "was taken for 1.001" in str(recwarn[0].message)


def test_tiny_values_keep_their_exponent_and_another_unit_is_no_number():
    file = corrected(save([f"{at}.5e-30" for at in range(12)]), ["1.25e-29"])
    assert file.read_text().splitlines()[1] == "1.25e-29,0"
    with pytest.warns(ReviewWarning, match="'5 mg' on line 2, '5 lb' on line 3[.]"):
        data = load_dataset(options(save(["5 mg", "5 lb", *(f"{at}.5 g" for at in range(20))])))
    assert data.labels.fillna("").tolist()[:3] == ["", "", "0.5"]


def test_a_corrected_value_keeps_its_type_and_is_never_cut():
    table = pd.DataFrame({"y": [None, *range(12)], "x": 1}).astype("Int16")
    table.to_excel("a.xlsx", index=False)
    sheet = openpyxl.load_workbook(corrected("a.xlsx", ["7.5", "300"])).active
    assert [cell.value for cell in sheet["A"][1:4]] == [7.5, 300, 1]
    table.to_json("a.json", orient="records")
    records = json.loads(corrected("a.json", ["7.5", "300"]).read_text())
    assert [each["y"] for each in records[:3]] == [7.5, 300, 1]
    table.to_parquet("a.parquet")
    column = parquet.read_table(corrected("a.parquet", ["300"]))["y"]
    assert column.type == pa.int16() and column.to_pylist()[:2] == [300, 0]
    with pytest.raises(ValueError, match=r"int16, so it cannot take .*7\.5"):
        corrected("a.parquet", ["7.5"])
    (table.astype("float32") / 10).to_parquet("b.parquet")
    assert load_dataset(options("b.parquet")).labels.iloc[2] == "0.1"


def test_a_value_that_a_spreadsheet_took_for_a_date_is_corrected_to_a_number():
    cells = [pd.Timestamp("2020-05-01"), *np.arange(1, 13) / 1e7]
    pd.DataFrame({"y": cells, "x": 1}).to_excel("a.xlsx", index=False)
    with pytest.warns(ReviewWarning, match="count as blank"):
        sheet = openpyxl.load_workbook(corrected("a.xlsx", ["1.5", "2.5e-07"])).active
    assert [cell.value for cell in sheet["A"][1:3]] == [1.5, 2.5e-7]


def test_ordinals_are_no_numbers_with_a_unit():
    wards = np.repeat([f"{at}th ward" for at in range(4, 40)], 3)
    assert not load_dataset(options(save(wards))).is_measured


def test_answers_compare_as_numbers():
    save([0.123456789012, *np.arange(20) + 0.5])
    settled = hand_in(
        "--verified",
        one={1: "0.123456789012", 2: "7", 3: "7", 4: "7"},
        two={1: "0,123456789", 2: "7.0", 3: "7,0", 4: "7.1"},
    )
    assert settled.answers == {0: "0.123456789012", 1: "7", 2: "7"}
    assert list(settled.conflicts) == [3]


def test_a_folder_keeps_its_task_and_changes_it_only_until_it_has_answers():
    save(np.repeat(np.arange(1.0, 6), 4))
    hand_in("--verified", "--task", "classification")
    assert hand_in("--verified", "--task", "regression", one={1: "4,0"}).answers == {0: "4"}
    assert hand_in("--verified", two={2: "2.5"}).answers == {0: "4", 1: "2.5"}
    with pytest.raises(ValueError, match="asked for under --task regression"):
        hand_in("--verified", "--task", "classification")

    file = save(np.repeat(np.arange(18, 60), 3), file="ages.csv")
    Memory(Path("ages"), load_dataset(options(file, "--task", "classification"))).save()
    assert not load_dataset(options(file), earlier_run(Path("ages"), "y")).is_measured


def test_a_copy_in_another_unit_gives_the_value_away_and_a_close_predictor_does_not():
    rng = np.random.default_rng(0)
    y = rng.normal(70, 10, 200).round(1)
    stamps = 1.7e9 + y.argsort().argsort() * 61
    table = {"y": y, "close": y + rng.normal(0, 0.5, 200), "pounds": y * 2.2, "at": stamps}
    pd.DataFrame(table).to_csv("a.csv", index=False)
    data = load_dataset(options("a.csv"))
    (close, pounds), unused = columns_to_learn_from(data)
    assert unused == ["at"] and not warn_of_giveaways([close], data.labels, True)
    with pytest.warns(LeakageWarning, match="pounds"):
        warn_of_giveaways([pounds], data.labels, True)


def test_from_the_audit_to_the_corrected_file_predictions_and_a_check(capsys):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2)).round(3)
    clean = pd.DataFrame(X, columns=["a", "b"]).assign(site=list("ABCD") * 100)
    clean["y"] = (90 + X @ [12, 8] + rng.normal(0, 3, 400)).round(1)
    table, truth = clean[:300].copy(), clean["y"][:300].to_numpy()
    table.loc[::12, "y"] = (10 * table["y"]).round()
    table.loc[1::25, "y"], table.loc[2, "y"] = 999, np.nan
    table.to_csv("a.csv", index=False, sep=";", decimal=",")
    clean[300:].to_csv("new.csv", index=False)
    clean[250:].to_csv("test.csv", index=False)
    audit = ["audit", "a.csv", "--label", "y", "--annotator", "site", "--rows", "30"]

    assert main([*audit, "--test", "test.csv"]) == 0
    said = capsys.readouterr().out
    assert "How many are wrong is not known" in said and "audited as a measurement" in said
    assert "More labels are disputed for site “A”" in said and "median error" in said
    labels = pd.read_csv("audit/labels.csv")
    assert labels["is_issue"].eq(table["y"].ne(truth) & table["y"].notna()).mean() > 0.99
    assert labels["suggested_label"][2] == pytest.approx(truth[2], abs=10)

    sheet = pd.read_csv("audit/review.csv")
    sheet.assign(answer=truth[sheet["row"] - 1]).to_csv("done.csv", sep=";", decimal=",")
    assert main([*audit, "--verified", "done.csv", "--accept", "0.9"]) == 0
    assert "only undoes a factor" in capsys.readouterr().out
    sources = pd.read_csv("audit/labels.csv")["label_source"]
    mended = pd.read_csv("audit/corrected.csv", sep=";", decimal=",")["y"]
    assert sources.eq("answer").sum() == 30 and sources.eq("suggestion").any()
    pd.testing.assert_series_equal(mended, table["y"].where(sources == "given", truth))

    assert main(["predict", "audit", "new.csv"]) == 0
    found = pd.read_csv("predictions.csv")
    assert (found["predicted_label"] - found["y"]).abs().mean() < 4
    assert found["y"].between(found["expected_low"], found["expected_high"]).mean() > 0.85
    clean[300:].eval("y = y * 10").to_csv("worse.csv", index=False)
    clean[300:].assign(y="high").to_csv("words.csv", index=False)
    assert [main(["check", "audit", f"{name}.csv"]) for name in ("new", "worse", "words")] == [
        0,
        1,
        2,
    ]
    assert "These labels are clearly worse" in Path("audit/check.html").read_text(encoding="utf-8")
