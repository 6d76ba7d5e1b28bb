"""A scorer's answers, and what they change per night."""

import datetime
from pathlib import Path

import edfio
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import wfdb

from skepd.ecg import ECGWindowizer, LabelRule, export_labels, import_labels, summarize_nights
from skepd.metrics import true_prevalence
from skepd.plotting import NightDisplay
from skepd.review import next_rows

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*windows without a label")

FLOW = ECGWindowizer("Flow")
STORED = Path(__file__).parents[1] / "stored" / "0.1.0"


@pytest.fixture
def windows(write_night):
    windows = FLOW.list_windows(write_night(minutes=8, start=datetime.time(23, 10)))
    return windows.assign(label=["apnea", "normal"] * 4).set_axis(range(100, 108))


@pytest.fixture
def issues(windows):
    other = windows.label.map({"apnea": "normal", "normal": "apnea"})
    table = pd.DataFrame({"given_label": windows.label, "suggested_label": other})
    return table.assign(label_quality=0.1, is_issue=windows.index.isin([100, 101, 104, 105]))


def test_only_the_answered_rows_of_a_table_count(windows, issues, tmp_path):
    [file] = export_labels(windows, issues, tmp_path / "check.csv")
    with pytest.warns(UserWarning, match="Nothing is answered"):
        assert import_labels(windows, file).isna().all()
    with pytest.warns(UserWarning, match="use skepd.ecg.import_labels"):
        FLOW.list_windows(windows.record[100], file, unlabelled="unchecked")
    table = pd.read_csv(file).assign(answer=["Normal ", "", "?", ""])
    table.loc[3, "label"] = "normal"
    table[::-1].to_csv(file, sep=";", decimal=",", index=False)
    table.to_excel(tmp_path / "check.xlsx", index=False)
    for saved in (file, tmp_path / "check.xlsx"):
        answers = import_labels(windows, saved)
        assert answers.index.equals(windows.index)
        assert answers.dropna().to_dict() == {100: "normal", 105: "normal"}
    table.assign(answer="apnoe").to_csv(file, index=False)
    with pytest.raises(ValueError, match=r"'apnoe' at 0 s of night.*none of the classes"):
        import_labels(windows, file)
    assert import_labels(windows, file, new_classes=["apnoe"]).count() == 4


def test_numbers_come_back_as_numbers(windows, tmp_path):
    windows = windows.assign(label=[0, 1] * 4)
    [file] = export_labels(windows, windows.label, tmp_path / "check.csv")
    pd.read_csv(file).assign(answer=[1.0] + [None] * 7).to_csv(file, index=False)
    assert import_labels(windows, file).dropna().to_dict() == {100: 1}


@pytest.mark.parametrize("format", ["edf", "wfdb"])
def test_marks_that_a_viewer_moved_find_their_windows(windows, issues, tmp_path, format):
    [file] = export_labels(windows, issues, tmp_path / "out", format=format)
    onsets, texts = (
        [0, 58, 240.2, 300, 420],
        ["normal!", "normal", "normal", "?", "apnea"],
    )
    if format == "edf":
        marks = [edfio.EdfAnnotation(at, 60, text) for at, text in zip(onsets, texts, strict=True)]
        edfio.Edf([], annotations=marks, starttime=datetime.time(23, 10)).write(file)
    else:
        samples = np.rint(np.multiply(onsets, 10)).astype(int)
        wfdb.wrann("night", "epd", samples, ["+"] * 5, aux_note=texts, fs=10, write_dir=file.parent)
    expected = {100: "normal", 101: "normal", 107: "apnea"}
    for path in (file, file.parent):
        assert import_labels(windows, path).dropna().to_dict() == expected
    assert import_labels(windows, file, all_answered=True).count() == 4
    with pytest.warns(UserWarning, match="3 answers lie on no window"):
        assert (
            import_labels(windows.assign(start_seconds=windows.start_seconds + 20), file).count()
            == 0
        )


def save_from_viewer(file, marks, start=datetime.time(23, 10)):
    marks = [edfio.EdfAnnotation(onset, 60, text) for onset, text in marks.items()]
    edfio.Edf([], annotations=marks, starttime=start).write(file)


def test_suggestions_that_left_their_place_are_no_answers(windows, issues, tmp_path):
    [file] = export_labels(windows, issues, tmp_path / "out", format="edf")
    sent = {0: "normal", 60: "apnea", 240: "normal", 300: "apnea"}
    save_from_viewer(file, sent, datetime.time(23, 11))
    with pytest.raises(ValueError, match=r"has moved by \+60 s"):
        import_labels(windows, file)
    save_from_viewer(tmp_path / file.name, sent | {0: "normal!"})
    with pytest.raises(ValueError, match=r"sent is missing"):
        import_labels(windows, tmp_path / file.name)
    second_round = issues.assign(is_issue=~issues.is_issue)
    export_labels(windows, second_round, file.parent, format="edf", overwrite=True)
    save_from_viewer(file, {0: "normal", 60: "apnea"})
    with pytest.warns(UserWarning, match="of an earlier export"):
        import_labels(windows, file)


@pytest.mark.parametrize("format", ["edf", "wfdb"])
def test_an_export_that_comes_back_without_its_note_is_refused(windows, issues, tmp_path, format):
    [file] = export_labels(windows, issues, tmp_path / "out", format=format)
    if format == "edf":
        (tmp_path / file.name).write_bytes(file.read_bytes().replace(b"normal", b"apnea ", 1))
    else:
        edited = wfdb.rdann(str(file.with_suffix("")), "epd")
        edited.aux_note[0] = "apnea"
        edited.wrann(write_fs=True, write_dir=str(tmp_path))
    with pytest.raises(ValueError, match=r"sent is missing.*back into the folder"):
        import_labels(windows, tmp_path / file.name)
    with pytest.warns(UserWarning, match="chances of being drawn are lost"):
        assert import_labels(windows, tmp_path / file.name, all_answered=True).count() == 4
    assert import_labels(windows, (tmp_path / file.name).replace(file)).count() == 1
    second_round = issues.assign(is_issue=issues.index < 103)
    export_labels(windows, second_round, tmp_path, format=format)[0].replace(file)
    with pytest.raises(ValueError, match="sent is of another export"):
        import_labels(windows, file)
    note = f"{file.name}.sent"
    file.with_name(note).write_bytes((STORED.with_name("0.2.0") / note).read_bytes())
    with pytest.raises(ValueError, match="sent is of another export"):
        import_labels(windows, file)


def test_a_night_that_has_lost_its_note_is_not_passed_over(write_night, tmp_path):
    windows, out = FLOW.list_windows([write_night(f"{n}.edf", 1) for n in "ab"]), tmp_path / "out"
    export_labels(windows, ["a", "b"], out, format="edf", extension="rev")
    (out / "b.rev.edf.sent").unlink()
    with pytest.raises(ValueError, match=r"b\.rev\.edf\.sent is missing"):
        import_labels(windows, out)
    save_from_viewer(out / "b.rev.edf", {0: "another scorer's"}, None)
    with pytest.warns(UserWarning, match=r"are not read: 1, such as .*b\.rev\.edf"):
        assert import_labels(windows, out, all_answered=True).tolist() == ["a", None]


@pytest.mark.parametrize("name", ["b.epd_2.edf", "b.rev.scored.edf", "b.rev.new"])
def test_a_night_that_was_saved_under_a_longer_name_is_read(write_night, tmp_path, name):
    windows, out = FLOW.list_windows([write_night(f"{n}.edf", 1) for n in "ab"]), tmp_path / "out"
    format = "edf" if name.endswith(".edf") else "wfdb"
    _, file = export_labels(windows, ["a", "b"], out, format=format, extension=name[2:5])
    file.rename(out / name)
    (out / f"{name[:5]}-notes{name[-4:]}").write_text("No marks.")
    with pytest.warns(UserWarning, match="are not read: 1, such as .*-notes"):
        assert import_labels(windows, out, all_answered=True).tolist() == ["a", "b"]


def test_an_exclamation_mark_confirms_a_row_too(windows, issues, tmp_path):
    [file] = export_labels(windows, issues, tmp_path / "check.csv")
    pd.read_csv(file).assign(answer=["", "!", "", ""]).to_csv(file, index=False)
    assert import_labels(windows, file).dropna().to_dict() == {101: "apnea"}


def test_a_wfdb_export_is_known_without_epoch_seconds(windows, issues, tmp_path):
    for extension in ("epd", "model"):
        export_labels(windows, issues, tmp_path, format="wfdb", extension=extension)
        listed = FLOW.list_windows(tmp_path, LabelRule(extension))
        assert listed.start_seconds.tolist() == [0, 60, 240, 300]


@pytest.mark.parametrize("name", ["night.csv", "night.epd", "night.epd.edf"])
def test_the_first_releases_exports_are_imported(night, name):
    windows, expected = FLOW.list_windows(night), ["apnea", "hypopnea", "normal", None, None]
    assert import_labels(windows, STORED / name, all_answered=True).tolist() == expected
    with pytest.warns(UserWarning, match="count as answers"):
        assert import_labels(windows, STORED / name).tolist() == expected


def test_suggestions_in_a_table_of_the_first_release_are_no_answers(windows, issues, tmp_path):
    [file] = export_labels(windows, issues, tmp_path / "check.csv")
    table = pd.read_csv(file).drop(columns=["suggested_label", "answer"])
    table.loc[0, "label"] = "apnea"
    table.to_csv(file, index=False)
    with pytest.warns(UserWarning, match="Only labels that were changed back"):
        assert import_labels(windows, file).dropna().to_dict() == {100: "apnea"}


def test_a_folder_gives_no_night_the_answers_of_one_with_a_longer_name(write_night, tmp_path):
    windows = FLOW.list_windows([write_night("n.edf", 1), write_night("n.2.edf", 1)])
    export_labels(windows, ["a", "b"], tmp_path / "out", format="edf")
    assert import_labels(windows, tmp_path / "out", all_answered=True).tolist() == ["a", "b"]
    assert import_labels(windows[:1], tmp_path / "out", all_answered=True).tolist() == ["a"]


def test_a_window_without_signal_is_no_issue(windows, issues, tmp_path):
    windows.loc[101, "valid_share"] = 0.2
    with pytest.warns(
        UserWarning, match="1 of the 4 issues are windows whose signal is mostly flat"
    ):
        [file] = export_labels(windows, issues, tmp_path / "check.csv")
    assert pd.read_csv(file).onset.tolist() == [0, 240, 300]


def test_nights_that_change_their_class():
    windows = pd.DataFrame(
        {"record": np.repeat(["a", "b"], 60), "start_seconds": list(range(0, 3600, 60)) * 2}
    ).assign(duration_seconds=60)

    def labels(*counts):
        return [("apnea" if minute < n else "normal") for n in counts for minute in range(60)]

    nights = summarize_nights(windows, {"given": labels(15, 5), "predicted": labels(14, 9)})
    assert nights.loc["a"].to_dict() == {
        **{"hours": 1, "given_apnea_minutes_per_hour": 15, "predicted_apnea_minutes_per_hour": 14},
        **{"given_severity_by_minutes": "moderate", "predicted_severity_by_minutes": "mild"},
        "severity_changes": True,
    }
    assert not nights.severity_changes["b"]


def test_the_display_has_units_clock_time_and_the_hypnogram(write_xml, tmp_path):
    flow = edfio.EdfSignal(np.sin(np.arange(180)), 1, label="Flow", physical_dimension="l/min")
    edfio.Edf([flow], starttime=datetime.time(23, 58, 30)).write(tmp_path / "night.edf")
    write_xml(tmp_path / "night.xml", "002295", [(70, 12, "Hypopnea")])
    windows = FLOW.list_windows(tmp_path, "nsrr")
    display = NightDisplay.from_predictions(FLOW, windows, windows.label)
    signal, _, stages = display.axes_
    display.figure_.canvas.draw()
    assert signal.get_ylabel() == "Flow (l/min)"
    ticks = {tick.get_text(): tick.get_position()[0] * 3600 for tick in stages.get_xticklabels()}
    assert ticks["00:00:00"] == pytest.approx(90)
    hours, levels = stages.lines[0].get_data()
    np.testing.assert_allclose(hours * 3600, [0, 60, 60, 120, np.nan, 150, 180])
    names = [tick.get_text() for tick in stages.get_yticklabels()]
    assert [names[int(level)] for level in levels[[0, 2, 5]]] == ["W", "N2", "REM"]
    plt.close(display.figure_)


def test_a_viewers_own_remarks_are_no_answers(windows, issues, tmp_path):
    [file] = export_labels(windows, issues, tmp_path / "out", format="edf")
    marks = [
        edfio.EdfAnnotation(0, None, "Recording starts"),
        edfio.EdfAnnotation(60, 60, "normal"),
    ]
    saved = file.with_name("night.epd.checked.edf")
    edfio.Edf([], annotations=marks, starttime=datetime.time(23, 10)).write(saved)
    with pytest.warns(UserWarning, match="unused, such as 'Recording starts'"):
        assert import_labels(windows, file.parent).dropna().to_dict() == {101: "normal"}


@pytest.mark.parametrize("form", ["csv", "edf"])
def test_a_batch_comes_back_with_its_chances(windows, issues, tmp_path, form):
    issues = issues.assign(label_quality=np.linspace(0.1, 0.9, 8), is_issue=False)
    batch = next_rows(issues, 5, random_state=0)
    [file] = export_labels(windows, batch, tmp_path / f"check.{form}", format=form)
    back = import_labels(windows, file, all_answered=True, as_frame=True)
    expected = batch.sort_index()
    assert back["answer"].to_dict() == expected["suggested_label"].to_dict()
    columns = ["round", "chance", "drawn_from"]
    np.testing.assert_allclose(back[columns], expected[columns], rtol=1e-5)
    column = import_labels(windows, file, all_answered=True)
    assert "recorded chances" in repr(
        true_prevalence(windows.label, verified=column, pos_label="apnea")
    )
    with pytest.raises(ValueError, match="joined to the windows by its index"):
        export_labels(windows.reset_index(drop=True), batch, tmp_path / "other.csv")
