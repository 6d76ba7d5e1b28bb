"""What could make a night's hours of sleep or its AHI wrong."""

import re
from datetime import time

import numpy as np
import pandas as pd
import pytest

from skepd.ecg import ECGWindowizer, LabelRule, export_labels, read_events, summarize_events

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:1 apneas or hypopneas")

FLOW = ECGWindowizer("Flow")
HOUR = [(0, 3600, "N2")]
HYPOPNEAS = [(120 * number + 5, 12, "Hypopnea") for number in range(14)]


def test_our_export_stays_out_of_the_scoring_beside_it(write_night, write_xml, tmp_path):
    write_night()
    write_xml(tmp_path / "night.xml", "2" * 12, HYPOPNEAS[:1])
    windows = FLOW.list_windows(tmp_path, "nsrr")
    export_labels(windows[3:], ["apnea"] * 3, tmp_path, format="edf")
    export_labels(windows[3:], ["apnea"] * 3, tmp_path / "night.csv")
    assert summarize_events(tmp_path).ahi.tolist() == [10]
    assert "apnea" not in set(FLOW.list_windows(tmp_path, tmp_path).label)


def test_a_hypnogram_and_events_that_start_apart(write_night, write_xml, tmp_path):
    stages = [(0, 600, "Sleep stage W"), (600, 600, "Sleep stage 2")]
    write_night("night-hypnogram.edf", 0, time(23, 55), stages)
    write_night("night-events.edf", 0, time(0, 5), HYPOPNEAS[:1])
    assert sorted(read_events(tmp_path).onset) == [0, 600, 605]
    assert summarize_events(tmp_path).ahi.tolist() == [6]
    write_xml(tmp_path / "night.xml", "", HYPOPNEAS[1:2])
    with pytest.raises(ValueError, match="two scorings, since their hypopneas differ"):
        read_events(tmp_path)


def test_a_nights_scoring_may_lie_in_several_files(write_night, write_xml, events, tmp_path):
    stages = [(0, 360, "Sleep stage 2")]
    for name in "abc":
        write_night(f"{name}.edf", annotations=stages if name == "c" else None)
    write_xml(tmp_path / "a.xml", "2" * 12, [(150, 5, "Arousal")])
    for name, rows in {"a": [], "b": stages, "c": []}.items():
        table = events(*rows, *HYPOPNEAS[:2]).drop(columns="record")
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    assert summarize_events(tmp_path).ahi.to_dict() == {"a": 20, "b": 20, "c": 20}
    two = [tmp_path / "a.edf", tmp_path / "b.edf"]
    for labels in ("nsrr", tmp_path):
        windows = FLOW.list_windows(two, labels, during="sleep")
        assert windows.label.str.contains("pnea").tolist() == [1, 0, 1, 0, 0, 0] * 2
    (tmp_path / "patients.csv").write_text("id,age\na,50")
    (tmp_path / "a.csv").write_text("Start,Event\n5,Hypopnea")
    with pytest.warns(UserWarning, match=r"(?s)named after no night.*patients|Skipped 1.*a\.csv"):
        assert summarize_events(tmp_path, on_error="skip").ahi.to_dict() == {"b": 20, "c": 20}


def test_times_of_day_need_the_start_of_the_hypnogram(write_xml, events, tmp_path):
    events(("23:01:10", 12, "Hypopnea")).to_csv(tmp_path / "night.csv", index=False)
    write_xml(tmp_path / "night.xml", "002222", clock="00.00.00 23.00.00")
    with pytest.warns(UserWarning, match="no recording beside it"):
        assert summarize_events(tmp_path).ahi.tolist() == [30]
    write_xml(tmp_path / "night.xml", "002222", dialect="profusion")
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="nothing places them"):
        summarize_events(tmp_path)


def test_the_same_events_twice_count_once(write_xml, events, tmp_path):
    text = "\ufeff" + events(*HOUR, *HYPOPNEAS).to_csv(index=False)
    (tmp_path / "night.csv").write_text(2 * text, encoding="utf-8")
    assert len(read_events(tmp_path)) == 15
    unrounded = [(onset + 0.4, 11.7, "Unsure") for onset, _, _ in HYPOPNEAS]
    write_xml(tmp_path / "night.xml", "2" * 120, unrounded)
    assert summarize_events(tmp_path).ahi.tolist() == [14]
    with pytest.warns(UserWarning, match="1 apneas or hypopneas of night lie on another"):
        summary = summarize_events(events(*HOUR, *HYPOPNEAS, (8, 12, "Central Apnea")))
    assert summary[["central_apnea", "ahi"]].to_numpy().tolist() == [[1, 14]]
    write_xml(tmp_path / "night.xml", "0" * 20 + "2" * 100)
    with pytest.raises(ValueError, match="600 s have two stages"):
        summarize_events(tmp_path)


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("quoted", [(2, 3), (2, 12)])
def test_lone_quotes_swallow_no_events(tmp_path, separator, quoted):
    rows = [["onset", "duration", "label", "remark"], *map(list, HOUR + HYPOPNEAS)]
    lines = [row + ['"'] * (at in quoted) for at, row in enumerate(rows)]
    file = tmp_path / "night.tsv"
    file.write_text("\n".join(separator.join(map(str, line)) for line in lines))
    if (separator, quoted) == ("\t", (2, 12)):
        assert summarize_events(file).ahi.tolist() == [14]
    else:
        with pytest.raises(ValueError, match="quotation mark"):
            summarize_events(file)


def test_unsure_is_a_hypopnea(write_night, write_xml, events, tmp_path):
    table = events(*HOUR, *HYPOPNEAS[:4], *[(600 + 60 * n, 15, "Unsure") for n in range(16)])
    for kind, expected in {"hypopnea": [20, 0, 20], None: [4, 0, 4], "unsure": [4, 16, 4]}.items():
        summary = summarize_events(table, kinds={"Unsure": kind})
        assert summary[["hypopnea", "unsure", "ahi"]].iloc[0].tolist() == expected
    assert summarize_events(table)[["hypopnea", "unsure", "ahi"]].iloc[0].tolist() == [20, 16, 20]
    write_xml(tmp_path / "night.xml", "2" * 12, [(70, 12, "Unsure")])
    without = LabelRule("xml", "nsrr", kinds={"Unsure": None})
    assert set(FLOW.list_windows(write_night(), without).label) == {"normal"}


def test_vendors_names(events):
    names = {
        "obstructive_apnea": ["A. Obstructive", "Obs Apnea", "apnea_obstructive"],
        "central_apnea": ["A. Central", "Cen Apnea", "Clear Airway", "CentralApnea"],
        "mixed_apnea": ["A.Mixed", "Mix Apnea"],
        "hypopnea": ["H. Obstructive", "H. Central", "H.Mixed", "Obst. Hypopnea", "Hypopnoe"],
    }
    texts = [text for own in names.values() for text in own] + ["Snore Train", "Left", "RERA"]
    summary = summarize_events(events(*HOUR, *[(60 * at, 12, t) for at, t in enumerate(texts)]))
    assert summary[[*names, "ahi"]].iloc[0].tolist() == [3, 4, 2, 5, 14]


@pytest.mark.parametrize("dialect", ["nsrr", "profusion"])
def test_hypopnea_rules(write_xml, tmp_path, dialect):
    def fall(onset, depth):
        return onset, 15, f"SpO2 desaturation<{depth}>"

    rows = [
        *[(100, 15, "Hypopnea"), fall(112, 4)],
        *[(300, 15, "Unsure"), fall(325, 3)],
        *[(500, 15, "Hypopnea"), fall(512, 2.9), (517, 5, "Arousal (ASDA)")],
        *[fall(680, 6), (700, 15, "Hypopnea"), (722, 5, "Arousal (ASDA)"), fall(765, 6)],
        *[(900, 12, "Hypopnea"), (925, 15, "Central Apnea"), fall(938, 5)],
        (1100, 15, "Obstructive Apnea"),
    ]
    file = write_xml(tmp_path / "night.xml", "2" * 120, rows, dialect)

    def with_depth(match):
        tags = f"<Desaturation>{match[3]}</Desaturation>"
        if dialect == "nsrr":
            tags = f"<SpO2Nadir>{95.1 - float(match[3]):.1f}</SpO2Nadir>"
            tags += "<SpO2Baseline>95.1</SpO2Baseline>"
        return f"<{match[1]}>SpO2 desaturation</{match[1]}>{tags}"

    file.write_text(re.sub(r"<(\w+)>Sp(.*?)<([\d.]+)></\1>", with_depth, file.read_text()))
    read_events(file).to_csv(tmp_path / "saved.csv", index=False)
    for source in (file, tmp_path / "saved.csv"):
        assert summarize_events(source).filter(like="ahi").iloc[0].tolist() == [7, 5, 3]
    summary = summarize_events(file, hypopnea_rule="4")
    assert summary[["hypopnea", "ahi", "severity"]].iloc[0].tolist() == [1, 3, "none"]
    table = read_events(file)
    table.loc[table.onset == 512, "desaturation"] = np.nan
    np.testing.assert_equal(summarize_events(table).filter(like="ahi").to_numpy(), [[7, 5, np.nan]])
    for lacking in (
        table.drop(columns="desaturation"),
        table.assign(desaturation=table.desaturation / 100),
        table[~table.label.str.contains("desat")],
    ):
        assert summarize_events(lacking).filter(like="ahi_").isna().all(axis=None)
        with pytest.raises(ValueError, match="needs desaturations with their depths"):
            summarize_events(lacking, hypopnea_rule="3a")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(0, 600, "N2"), *HYPOPNEAS], "9 of the 14 .* where no stage is scored"),
        ([(0, 1, "N2"), (30, 1, "N2"), (0, 12, "Hypopnea")], "stages last 1 s"),
        ([(0, 3_600_000, "N2"), *HYPOPNEAS], "span 1000.0 hours"),
        ([(0, 600, 1), (600, 3000, 2), *HYPOPNEAS], "0 for wake.*kinds"),
        ([*HOUR, (3600, 600, "Sommeil profond")], "in the place of stages"),
        *[
            ([*HOUR, (5, 12, text)], "may be apneas.*kinds")
            for text in ["Supine apnea", "Hypopnea (deleted)", "OH + desat", "Apnea end"]
        ],
        ([*HOUR, (5, 12, "Apnea Arousal")], "may be apneas"),
        ([*HOUR, (5, 12, "Post-arousal central apnea")], "may be apneas"),
        ([*HOUR, (5, 12, "апноэ"), (65, 12, "апноэ")], "may be apneas"),
    ],
)
def test_a_night_whose_ahi_is_in_doubt_is_refused_or_skipped(events, rows, message):
    table = pd.concat([events(*rows), events(*HOUR, *HYPOPNEAS, record="good")])
    with pytest.raises(ValueError, match=f"{message}.*on_error"):
        summarize_events(table)
    with pytest.warns(UserWarning, match="Skipped 1 nights"):
        summary = summarize_events(table, on_error="skip")
    assert (summary.ahi.to_dict(), list(summary.attrs["skipped"])) == ({"good": 14}, ["night"])


def test_remarks_do_not_stop_an_ahi_and_stages_alone_give_none(events):
    remarks = [(2000, 40, "Door opened"), (2100, 0, "Gain changed"), (2200, 0, "Gain changed")]
    with pytest.warns(UserWarning, match="not known.*Door opened"):
        assert summarize_events(events(*HOUR, *HYPOPNEAS, *remarks)).ahi.tolist() == [14]
    with pytest.warns(UserWarning, match="stages and no events"):
        assert summarize_events(events(*HOUR, (5, 0, "Lights off"))).ahi.isna().all()
    assert summarize_events(events(*HOUR, (5, 4, "Arousal"))).ahi.tolist() == [0]


@pytest.mark.parametrize("extension", ["csv", "xml"])
def test_yasas_stage_codes(write_night, write_xml, events, tmp_path, extension):
    night, codes = write_night(), [0, 1, 2, 3, 4, 4, -1, -2]
    write_xml(tmp_path / "night.xml", codes, dialect="profusion")
    table = events(*[(30 * at, 30, code) for at, code in enumerate(codes)])
    table.to_csv(tmp_path / "night.csv", index=False)
    windowizer = ECGWindowizer("Flow", 30)
    with pytest.raises(ValueError, match=r'YASA.*kinds=\{4: "REM"\}'):
        windowizer.list_windows(night, LabelRule(extension, "nsrr-stages"))
    rule = LabelRule(extension, "nsrr-stages", kinds={4: "REM"})
    assert " ".join(windowizer.list_windows(night, rule).label) == "W N1 N2 N3 REM REM"
    assert len(windowizer.list_windows(night, during=LabelRule(extension))) == 5


def test_what_only_mentions_an_apnea_is_none(events):
    others = [(2000, 5, "Arousal (Apnea)"), (2100, 60, "no apnea"), (2200, 60, "non-apnea")]
    assert summarize_events(events(*HOUR, *HYPOPNEAS, *others)).ahi.tolist() == [14]


@pytest.mark.parametrize("duration", [0, 120])
def test_the_names_of_stages(write_night, events, duration):
    def asleep(wake, sleep):
        stages = [sleep, wake, sleep, wake]
        hypnogram = events(*[(120 * at, duration, stage) for at, stage in enumerate(stages)])
        return FLOW.list_windows(night, during=hypnogram).start_seconds.tolist()

    night = write_night()
    assert asleep("SLEEP-S0", "SLEEP-S2") == asleep(0.0, 2.0) == [0, 60, 240, 300]
    assert asleep("W LA", "R LLLL LLL") == [0, 60, 240, 300]
    with pytest.raises(ValueError, match=r"\['Veille'\] stand in the place of stages"):
        asleep("Veille", "N2")


def test_a_cohorts_night_with_its_usual_oddities_gets_every_ahi(events):
    hypopneas = [(90 * at, 15, ["Hypopnea", "Unsure"][at % 2]) for at in range(30)]
    odd = [(2800, 1, "Hypopnea"), (2900, 20, "Hypopnea"), (2905, 20, "Obstructive Apnea")]
    odd += [(3600, 300, "Sleep stage ?"), (3700, 15, "Hypopnea"), (196, 5, "Arousal (ASDA)")]
    others = ["Respiratory artifact", "SpO2 artifact", "Periodic Breathing", "PLM (Left)"]
    others += ["Flattening", "Awakening", "Bad EtCO2", "Sigh"]
    odd += [(at, 20, text) for text in others for at in (3000, 3100)]
    falls = events(*[(90 * at + 12, 15, "SpO2 desaturation") for at in range(30)])
    falls["desaturation"] = [4, 3, 2] * 9 + [4, 3, np.nan]
    summary = summarize_events(pd.concat([events(*HOUR, *hypopneas, *odd), falls]))
    assert summary.filter(like="ahi").iloc[0].tolist() == [32, 22, 11]


@pytest.mark.parametrize("times", [[(70, 1)], [(70, 15), (73, 15)]])
def test_a_nearly_healthy_night_may_have_an_odd_event(events, times):
    table = events(*HOUR, *[(*row, "Hypopnea") for row in times])
    assert summarize_events(table).ahi.tolist() == [1]


def test_apneas_inside_the_recording_join_an_xml_without_any(write_night, write_xml, tmp_path):
    write_night(annotations=HYPOPNEAS[:1])
    write_xml(tmp_path / "night.xml", "2" * 12)
    assert FLOW.list_windows(tmp_path, "nsrr").label.tolist() == ["apnea"] + ["normal"] * 5


def test_a_stages_name_outranks_its_code(write_xml, tmp_path):
    file = write_xml(tmp_path / "night.xml", "025")
    file.write_text(file.read_text().replace("REM sleep|5", "REM sleep|4"))
    assert read_events(file).label.str[-1].tolist() == ["W", "2", "R"]


def test_apneas_under_another_name_never_leave_a_night_at_0(
    write_night, write_xml, events, tmp_path
):
    write_night("a.edf")
    write_xml(tmp_path / "a.xml", "2" * 12, [(150, 5, "Arousal")])
    table = events(*HYPOPNEAS[:2]).assign(record="a")
    for name, own in {"a_apneas": table.drop(columns="record"), "lab": table}.items():
        own.to_csv(file := tmp_path / f"{name}.csv", index=False)
        assert summarize_events(tmp_path).ahi.to_dict() == {"a": 20}
        assert FLOW.list_windows(tmp_path, "nsrr").label.eq("apnea").sum() == 2
        file.unlink()
    table.drop(columns="record").to_csv(tmp_path / "a_export.csv", index=False)
    for file in (tmp_path / "a_export.csv", tmp_path / "a_more.edf"):
        if not file.exists():
            write_night(file.name, 0, None, HYPOPNEAS[:2])
        for route in (summarize_events, lambda folder: FLOW.list_windows(folder, "nsrr")):
            with pytest.raises(ValueError, match=r"a has no apneas, and a_\w+ no stages"):
                route(tmp_path)
        file.unlink()


def test_the_ahi_and_the_labels_rest_on_the_same_files(write_night, write_xml, events, tmp_path):
    write_night("01.edf")
    write_xml(tmp_path / "01.xml", "2" * 12, [(305, 12, "Central Apnea")])
    events(*HYPOPNEAS[:1], record=1).to_csv(tmp_path / "lab.csv", index=False)
    events((0, 360, "N2"), record=1).to_csv(tmp_path / "lab-stages.csv", index=False)
    write_night("02.edf", annotations=HYPOPNEAS[:2])
    write_xml(tmp_path / "02.xml", "2" * 12)
    events((150, 5, "Arousal"), record="02").to_csv(tmp_path / "02.csv", index=False)
    assert summarize_events(tmp_path).ahi.to_dict() == {"01": 20, "02": 20}
    windows = FLOW.list_windows(tmp_path, "nsrr")
    assert windows.index[windows.label == "apnea"].tolist() == [0, 5, 6, 8]
    events((185, 12, "Central Apnea"), record=1).to_csv(tmp_path / "lab.csv", index=False)
    with pytest.warns(UserWarning, match=r"Only .*01\.xml is read.*two scorings"):
        assert FLOW.list_windows(tmp_path / "01.edf", "nsrr").label.eq("apnea").sum() == 1


def test_a_fault_in_a_shared_table_does_not_make_a_night_normal(
    write_night, write_xml, events, tmp_path
):
    write_night("a.edf")
    write_xml(tmp_path / "a.xml", "2" * 12, [(150, 5, "Arousal")])
    (tmp_path / "patients.csv").write_bytes("record,name\na,Zoë\n".encode("cp1252"))
    table = events(*HYPOPNEAS[:2]).assign(record="a")
    table.assign(duration=[20, None]).to_csv(tmp_path / "lab.csv", index=False)
    with pytest.raises(ValueError, match=r"lab.csv, line 3: duration"):
        FLOW.list_windows(tmp_path, "nsrr")
    with pytest.warns(UserWarning, match="patients"), pytest.raises(ValueError, match="No night"):
        summarize_events(tmp_path, on_error="skip")
    other = table.assign(scorer="B", onset=table.onset + 3)
    pd.concat([table.assign(scorer="A"), other]).to_csv(tmp_path / "lab.csv")
    with pytest.raises(ValueError, match="scorer 'A'"):
        FLOW.list_windows(tmp_path, "nsrr")
