"""What a review leaves behind: models that learned from people, and their answered files."""

import pickle

import numpy as np
import openpyxl
import pandas as pd
from sklearn.linear_model import LogisticRegression

from skepd import ECGWindowizer, EPDClassifier, diagnostics
from skepd.ecg import export_labels, import_labels
from skepd.review import read_sheet, write_sheet
from tests.stored.more_pickles import GIVEN, ROWS, TABLE, TRUE

IDS = TABLE.set_axis([f"{row:03}" for row in ROWS])
ANSWERS = np.where(ROWS < 40, TRUE, None)
SCORERS = pd.DataFrame({"A": GIVEN, "B": TRUE, "C": np.where(ROWS % 2, TRUE, None)}, IDS.index)
SHEETS = ["sheet.csv", "sheet.xlsx"]


def make_models():
    def fit(y, **evidence):
        model = EPDClassifier(LogisticRegression(), unlabeled="?", random_state=0)
        return model.fit(IDS, y, **evidence)

    checked = fit(np.where(ROWS % 11 == 10, "?", GIVEN), verified=ANSWERS)
    return {
        "checked": checked,
        "crowd": fit(None, annotations=SCORERS),
        "single": fit(GIVEN, annotators=ROWS % 4),
        "soft": fit(None, given_proba=pd.get_dummies(GIVEN).set_axis(IDS.index) * 0.7 + 0.1),
        "accuracy": diagnostics.true_accuracy(fit(GIVEN), IDS, GIVEN, verified=ANSWERS),
    }


def outputs(models):
    found = {"accuracy": [models["accuracy"].estimate, *models["accuracy"].interval]}
    for name in ("checked", "crowd", "single", "soft"):
        model = models[name]
        tables = [model.label_issues().reset_index()]
        tables += [model.annotator_report().reset_index()] if name in ("crowd", "single") else []
        found |= {f"{name} {key}": column for table in tables for key, column in table.items()}
        found[f"{name} predict_proba"] = model.predict_proba(IDS)
        found[f"{name} interval"] = model.noise_rate_interval_
    return {name: _plain(value) for name, value in found.items()}


def _plain(value):
    array = np.asarray(value)
    return array.astype(str) if array.dtype == object else array


def true_class(ids):
    return TRUE[np.array(ids, int)].tolist()


def write_sheets(issues, folder):
    """Ten rows each, of which the first five get their true class as the answer."""
    table_path, book_path = (write_sheet(issues, folder / name, n_rows=10) for name in SHEETS)
    table = pd.read_csv(table_path, dtype=str, encoding="utf-8-sig")
    table.loc[:4, "answer"] = answers = true_class(table.iloc[:5, 0])
    table.to_csv(table_path, index=False, encoding="utf-8-sig")
    book = openpyxl.load_workbook(book_path)
    for line, answer in enumerate(answers, 2):
        book.active.cell(line, table.columns.get_loc("answer") + 1, answer)
    book.save(book_path)


def night_windows(night):
    return ECGWindowizer(["Resp"]).list_windows(night).assign(label=["apnea", "normal", "normal"])


def write_exports(windows, folder):
    """The table gets one answer. The annotations get none, which only their notes can show."""
    export_labels(windows, windows.label, folder / "night.csv")
    table = pd.read_csv(folder / "night.csv", encoding="utf-8-sig")
    table.assign(answer=[None, "apnea", None]).to_csv(folder / "night.csv", index=False)
    for kind in ("wfdb", "edf"):
        export_labels(windows, windows.label, folder, format=kind)


def read_answers(folder, issues, windows):
    sheets = {name: read_sheet(folder / name, issues) for name in SHEETS}
    exports = ("night.csv", "night.epd", "night.epd.edf")
    return sheets, [import_labels(windows, folder / name).tolist() for name in exports]


def store(folder, night):
    folder.mkdir()
    models = make_models()
    (folder / "models.pickle").write_bytes(pickle.dumps(models))
    np.savez_compressed(folder / "outputs.npz", **outputs(models))
    write_sheets(models["single"].label_issues(), folder)
    write_exports(night_windows(night), folder)
