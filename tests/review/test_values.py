"""Sheets and pages of labels that are measurements."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from skepd import EPDRegressor
from skepd.review import read_sheet, write_report, write_sheet


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_sheet_shows_the_range_and_no_guess_and_takes_numbers(measured, tmp_path, suffix):
    file = write_sheet(measured, tmp_path / f"a.{suffix}")
    sheet = (pd.read_csv if suffix == "csv" else pd.read_excel)(file, index_col="id").sort_index()
    assert sheet["likely_cause"].dropna().tolist() == ["10 times too large", "a code for missing"]
    assert sheet["suggested_label"]["a"] == 95.5 and np.isnan(sheet["suggested_label"]["b"])
    assert set(sheet["expected_low"]) == {70.1}
    sheet["answer"] = ["95,5", "1 200.5", "Y", "?", "-3.0"]
    (sheet.to_csv if suffix == "csv" else sheet.to_excel)(file)
    answers = read_sheet(file, measured).dropna().to_dict()
    assert answers == {"a": 95.5, "b": 1200.5, "d": 101.5, "f": -3}


@pytest.mark.parametrize(
    ("cell", "fault"),
    [
        ("1,200", "two ways"),
        ("1.200", "two ways"),
        ("high", "not a number"),
        ("y", "Type the value"),
    ],
)
def test_an_unclear_answer_is_refused_by_its_line(measured, tmp_path, cell, fault):
    pd.DataFrame({"id": ["a"], "answer": cell}).to_csv(tmp_path / "a.csv")
    with pytest.raises(ValueError, match=f"line 2 .*{fault}"):
        read_sheet(tmp_path / "a.csv", measured)


@pytest.mark.parametrize(
    ("labels", "cell", "fault"),
    [
        (2000, "55.000", "two ways"),
        (2000, "10³", "not a number"),
        (0.25, "12.5%", "without %"),
        (0.25, "2%", "without %"),
    ],
)
def test_an_answer_on_another_scale_is_not_guessed(measured, tmp_path, labels, cell, fault):
    pd.DataFrame({"id": ["a"], "answer": cell}).to_csv(tmp_path / "a.csv")
    with pytest.raises(ValueError, match=fault):
        read_sheet(tmp_path / "a.csv", measured.assign(given_label=labels))


def test_a_regressor_makes_a_page_and_learns_from_its_sheet(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 1))
    truth = 5 + X[:, 0] + rng.normal(0, 0.1, 120)
    y = truth * np.where(np.arange(120) < 6, 10, 1)
    model = EPDRegressor(Ridge(), random_state=0).fit(X, y)
    page = write_report(model, tmp_path / "a.html").read_text(encoding="utf-8")
    assert "disputes 6 of 120 labels" in page and "How many are wrong is not known" in page
    sheet = pd.read_csv(write_sheet(model, tmp_path / "a.csv", n_rows=20), dtype=str)
    rows = sheet["row"].astype(int)
    sheet.assign(answer=np.where(rows < 6, truth[rows], "y")).to_csv(tmp_path / "a.csv")
    model.fit(X, y, verified=read_sheet(tmp_path / "a.csv", model, as_frame=True))
    assert model.label_issues()["is_verified"].sum() == 20
    assert model.label_issues()["is_issue"].sum() == 6
    part = write_report(model.label_issues()[6:], tmp_path / "b.html").read_text(encoding="utf-8")
    assert "lacks the audit" in part and "The 95% range" not in part


def test_undoing_a_factor_invents_no_digits():
    x = np.random.default_rng(0).normal(size=(120, 1))
    digits = np.round(5000 + 300 * x[:, 0] + np.arange(120) % 11 * 9).astype(int)
    y = [float(f"{each}e-{10 if at < 8 else 11}") for at, each in enumerate(digits)]
    issues = EPDRegressor(Ridge(), n_members=3, random_state=0).fit(x, y).label_issues()
    assert issues["suggested_label"][:8].tolist() == [float(f"{each}e-11") for each in digits[:8]]
