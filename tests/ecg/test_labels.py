"""Where windows lie, and which label and subject they get."""

import datetime

import numpy as np
import pandas as pd
import pytest
import wfdb

from skepd.ecg import ECGWindowizer, LabelRule

# The tables here label only a minute or two.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*windows without a label")


def listed(record, labels, window=60, **options):
    windows = ECGWindowizer("Flow", window).list_windows(record, labels, **options)
    return dict(zip(windows.start_seconds, windows.label, strict=True))


def test_without_labels_every_whole_window_is_listed(night):
    assert listed(night, None) == dict.fromkeys([0, 60, 120, 180, 240])
    assert list(listed(night, None, stride_seconds=90)) == [0, 90, 180, 270]


def test_a_minute_is_apnea_if_either_epoch_is_and_normal_only_if_both_are(night, write_marks):
    notes = ["W", "2 LA", "2", "2 L HA", "R OA", "R", "2", "3 X"]
    write_marks(night, "st", [1, 300, 600, 900, 1200, 1500, 1800, 2700], '"' * 8, notes)
    assert listed(night, "slpdb") == {0: "normal", 60: "apnea", 120: "apnea", 240: "apnea"}
    assert listed(night, "slpdb", mixed="drop") == {0: "normal"}
    windows = ECGWindowizer("Flow").list_windows(night, "slpdb")
    assert windows.attrs["left_out"] == {"unlabelled": 1, "invalid": 0}


@pytest.mark.parametrize("offset", [-1, 1])
def test_epochs_that_are_one_sample_off_stay_in_their_own_minute(night, write_marks, offset):
    samples = (np.arange(6) * 300 + offset).clip(1)
    write_marks(night, "st", samples, '"' * 6, ["2", "2", "2 OA", "2 OA", "2", "2"])
    assert listed(night, "slpdb") == {0: "normal", 60: "apnea", 120: "normal"}


def test_a_window_takes_the_rhythm_that_covers_most_of_it(night, write_marks):
    notes = ["(AFIB\0", "MISSB", "None", "(N", "(AFL", "(AFIB"]
    write_marks(night, "atr", [700, 1000, 1100, 1550, 2000, 2750], '+"N+++', notes)
    assert listed(night, "afib") == {60: "afib", 120: "afib", 180: "other", 240: "other"}
    assert listed(night, "afib", mixed=["afib"])[240] == "afib"
    assert listed(night, "afib", unlabelled="other")[0] == "other"
    by_episode = {70: "afib", 110: "afib", 155: "other", 200: "other", 275: "afib"}
    assert listed(night, "afib", 40, align="episode") == by_episode


def test_epochs_of_one_label_form_an_episode(night, events):
    table = events((10, 30, "N2"), (40, 30, "N2"), (70, 30, "N2"), (100, 50, "REM"))
    assert listed(night, table, align="episode", stride_seconds=30) == {10: "N2", 40: "N2"}


def test_a_tie_goes_to_the_earlier_label(night, events):
    table = events((0, 30, "wake"), (30, 60, "N1"), (90, 30, "wake"), (120, 30, "N1"))
    assert listed(night, table) == {0: "wake", 60: "N1"}


def test_overlapping_events_count_once(night, events):
    assert listed(night, events((0, 20, "a"), (0, 20, "a"), (20, 40, "b"))) == {0: "b"}


def test_unlabelled_time_is_normal_only_when_asked(night, events):
    table = events((115, 12, "apnea"), (250, 15, "hypopnea"))
    assert listed(night, table) == {60: "apnea", 120: "apnea"}
    expected = ["normal", "apnea", "apnea", "normal", "hypopnea"]
    assert list(listed(night, table, unlabelled="normal").values()) == expected
    assert set(listed(night, table, unlabelled="normal", mixed="majority").values()) == {"normal"}
    with pytest.warns(UserWarning, match="No windows are listed for night.*unlabelled"):
        assert listed(night, table[1:]) == {}
    with pytest.warns(UserWarning, match=r"mixed names \['apnoea'\]"):
        listed(night, table, unlabelled="normal", mixed=["apnoea"])


def test_a_rule_on_symbols_warns_of_those_it_lacks(night, write_marks):
    write_marks(night, "man", [0, 600, 1200], "AaN")
    rule = LabelRule("man", {"A": 1, "N": 0}, field="symbol")
    with pytest.warns(UserWarning, match=r"left unlabelled: \['a'\]"):
        windows = ECGWindowizer("Flow").list_windows(night, rule)
    assert windows.start_seconds.tolist() == [0, 120, 180, 240]
    assert (windows.label.tolist(), windows.label.dtype) == ([1, 0, 0, 0], int)


def test_a_rule_that_reads_nothing_does_not_call_a_night_normal_in_silence(night, write_marks):
    write_marks(night, "man", [0, 600], "AA")
    with pytest.warns(UserWarning, match=r"No mark in the \.man files.*field \('note'\)"):
        listed(night, LabelRule("man", {"A": "apnea"}), unlabelled="normal")


def test_edf_annotations(write_edf):
    marks = [(0, 90, "Sleep stage W"), (5, None, "Lights off"), (90, 90, "Sleep stage 2")]
    file = write_edf("n.edf", {"Flow": (np.arange(180), 1)}, [*marks, (130, 11, "Central Apnea")])
    stages = LabelRule("edf", pattern=r"(?<=Sleep stage )\w")
    assert listed(file, stages) == {0: "W", 60: "W", 120: "2"}
    apnea = LabelRule("edf", lambda text: "apnea" if "Apnea" in text else None)
    assert listed(file, apnea, unlabelled="normal") == {0: "normal", 60: "normal", 120: "apnea"}
    with pytest.warns(UserWarning, match="no duration.*Lights off"):
        listed(file, LabelRule("edf"))


def test_edf_annotations_in_a_file_of_their_own_must_start_with_the_recording(write_edf):
    file = write_edf("n.edf", {"Flow": (np.arange(120), 1)})
    write_edf("n.stages.edf", {}, [(0, None, "W"), (60, None, "N1")])
    assert listed(file, LabelRule("stages.edf")) == {0: "W", 60: "N1"}
    write_edf("n.stages.edf", {}, [(0, None, "W")], starttime=datetime.time(22, 5))
    with pytest.raises(ValueError, match=r"n\.stages\.edf starts at 22:05:00"):
        listed(file, LabelRule("stages.edf"))


CSV = "record,onset,duration,label\n04015,0,60,None\n04015,60,60.0,apnea\n"


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", "\t"),
        CSV.replace(",", " , "),
        CSV.replace("record,onset", "Record,ONSET"),
        CSV.replace("04015", "4015"),
        CSV.replace("04015", r"C:\nights\04015.hea"),
        CSV.replace("None\n", "None\n\n,,,\n"),
        CSV.replace("\n", ",\n"),
        f"Events of one night\n\n{CSV}",
        "sep=;\n" + CSV.replace(",", ";"),
        CSV.replace("record,", "").replace("04015,", ""),
        CSV.replace(",60.0,", ",00:01:00,"),
        CSV.replace(",0,", ",00:00:00,").replace("5,60,", "5,0:01:00,"),
    ],
)
def test_a_table_as_people_save_it(write_wfdb, tmp_path, text):
    stem = write_wfdb("04015", {"Flow": np.arange(1200) / 100})
    (tmp_path / "events.csv").write_text(text, encoding="utf-8", newline="")
    assert listed(stem, tmp_path / "events.csv") == {0: "None", 60: "apnea"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace("60.0", '"60,0"').encode(), "line 3: duration is '60,0'"),
        (CSV.replace(",60,60", ",00:01:00,60").encode(), "line 3: onset is '00:01:00'"),
        (CSV.replace(",", ";").replace(";60;60", ";1.200;60").encode(), "thousands or decimals"),
        (b"record;onset;duration;label\nn;70,5;9;a\nn;1.200;9;a", "line 3: onset is '1.200'"),
        (CSV.replace("apnea", "").encode(), "line 3: label is ''"),
        (CSV.replace("60.0", "-1").encode(), "line 3: duration is '-1'"),
        (CSV.replace("onset", "start").encode(), "needs the columns"),
        (CSV.encode("utf-16"), "Save it as .CSV UTF-8.*encoding"),
        (CSV.splitlines()[0].encode(), "has no rows"),
        (CSV.encode(), r"name none of the records.*\['04015'\].*\['night'\]"),
    ],
)
def test_an_ambiguous_table_is_refused(night, tmp_path, content, message):
    (tmp_path / "events.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        listed(night, tmp_path / "events.csv")


def test_a_data_frame_with_numbers_for_names_and_timedeltas_for_times(write_wfdb, events):
    stem = write_wfdb("04015", {"Flow": np.arange(1200) / 100})
    minute = pd.Timedelta(minutes=1)
    assert listed(stem, events((minute, minute, 7), record=4015.0)) == {60: 7}


def test_suspicious_tables_warn(night, write_wfdb, events):
    table = events((0, 60, "apnea"))
    for extra, message in [
        (events((60_000, 60, "apnea")), "1 events start after the end"),
        *[
            (events((60, 60, twin)), "differ only in case, spelling")
            for twin in ["Apnea", "apnea.", "apnea\0", "\uff41pnea"]
        ],
        (events((60, 60, "apnea"), record="nihgt"), "not listed are unused.*nihgt"),
    ]:
        with pytest.warns(UserWarning, match=message):
            listed(night, pd.concat([table, extra]))
    write_wfdb("unscored", {"Flow": np.arange(600) / 100})
    with pytest.warns(UserWarning, match="no events for.*unscored"):
        listed(night.parent, table, unlabelled="normal")


def test_a_record_name_matches_however_its_accents_are_stored(write_edf, events):
    file = write_edf("Jose\u0301.edf", {"Flow": (np.arange(60), 1)})
    assert listed(file, events((0, 60, "apnea"), record="Jos\u00e9")) == {0: "apnea"}


def test_records_of_one_name_in_two_folders(write_wfdb, events):
    stems = [write_wfdb(f"{site}/night", {"Flow": np.arange(600) / 100}) for site in "ab"]
    with pytest.raises(ValueError, match="fits both"):
        listed(stems, events((0, 60, "x")))
    table = events((0, 60, "x"), (0, 60, "y"), record=[str(stems[1]), "a/night"])
    assert ECGWindowizer("Flow").list_windows(stems, table).label.tolist() == ["y", "x"]


def test_subjects(write_wfdb, tmp_path):
    for name in ("201", "202", "slp01a", "slp01b"):
        write_wfdb(name, {"Flow": np.arange(600) / 100})

    def subjects(mapping):
        return ECGWindowizer("Flow").list_windows(tmp_path, subjects=mapping).subject.tolist()

    assert subjects(None) == ["201", "202", "slp01", "slp01"]
    assert subjects(lambda name: name[0]) == ["2", "2", "s", "s"]
    mapping = {201: 1, "202.hea": 2, "slp01a": 2, "slp01b": 3}
    assert subjects(mapping) == subjects(pd.Series(mapping)) == [1, 2, 2, 3]
    with pytest.raises(ValueError, match="names nobody for 202, slp01b"):
        subjects({"201": "p", "slp01a": "q"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "apnea"}, "labels must be one of.*apnea-ecg"),
        ({"align": "episodes"}, "align must be"),
        ({"align": "episode"}, "need labels"),
        ({"stride_seconds": 0}, "stride_seconds must be"),
        ({"mixed": "apnea"}, "list of labels"),
        ({"min_valid": 80}, "share from 0 to 1"),
    ],
)
def test_bad_options(night, options, message):
    with pytest.raises(ValueError, match=message):
        ECGWindowizer("Flow").list_windows(night, **options)


def test_symbols_that_a_file_defines_for_itself(night):
    wfdb.wrann(
        "night",
        "own",
        np.array([10, 600]),
        symbol=["O", "N"],
        custom_labels=[(42, "O", "obstructive apnea")],
        write_dir=str(night.parent),
    )
    assert listed(night, LabelRule("own", field="symbol"), 100) == {0: "O", 100: "N", 200: "N"}


def test_leaving_out_most_windows_gets_a_warning(night, events):
    with pytest.warns(UserWarning, match="Left out 4 windows without a label, and kept only 1"):
        ECGWindowizer("Flow").list_windows(night, events((70, 20, "apnea")))


@pytest.mark.parametrize("cell", ["#N/A", "#REF!", "#DIV/0!", "#NAME?"])
def test_a_spreadsheet_error_is_not_a_class(night, events, cell):
    with pytest.raises(ValueError, match="spreadsheet's error"):
        ECGWindowizer("Flow").list_windows(night, events((0, 60, "apnea"), (60, 60, cell)))
