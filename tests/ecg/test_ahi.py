"""What could make a night's hours of sleep or its AHI wrong."""

from datetime import time

import pytest

from skepd.ecg import ECGWindowizer, export_labels, read_events, summarize_events

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

FLOW = ECGWindowizer("Flow")
HOUR = [(0, 3600, "N2")]
HYPOPNEAS = [(120 * number + 5, 12, "Hypopnea") for number in range(14)]


def test_our_export_stays_out_of_the_scoring_beside_it(write_night, write_xml, tmp_path):
    write_night()
    write_xml(tmp_path / "night.xml", "2" * 12, HYPOPNEAS[:1])
    windows = FLOW.list_windows(tmp_path, "nsrr")
    export_labels(windows[3:], ["apnea"] * 3, tmp_path, format="edf")
    assert summarize_events(tmp_path).ahi.tolist() == [10]
    assert "apnea" not in set(FLOW.list_windows(tmp_path, tmp_path).label)


def test_a_hypnogram_and_events_that_start_apart(write_night, write_xml, tmp_path):
    stages = [(0, 600, "Sleep stage W"), (600, 600, "Sleep stage 2")]
    write_night("night-hypnogram.edf", 0, time(23, 55), stages)
    write_night("night-events.edf", 0, time(0, 5), HYPOPNEAS[:1])
    assert sorted(read_events(tmp_path).onset) == [0, 600, 605]
    assert summarize_events(tmp_path).ahi.tolist() == [6]
    write_xml(tmp_path / "night.xml", "", HYPOPNEAS[1:2])
    with pytest.warns(UserWarning, match="several scoring files"):
        read_events(tmp_path)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (HOUR + HYPOPNEAS + HYPOPNEAS[:1], "1 apneas or hypopneas of night lie on another"),
        ([(0, 600, "N2"), *HYPOPNEAS], "9 of the 14 .* where no stage is scored"),
        ([(0, 1, "N2"), (30, 1, "N2"), (0, 12, "Hypopnea")], "stages last 1 s"),
        ([(0, 3_600_000, "N2"), *HYPOPNEAS], "span 1000.0 hours"),
        ([(0, 600, 1), (600, 3000, 2), *HYPOPNEAS], "with 0 for wake"),
        ([*HOUR, (5, 12, "Supine apnea")], "not known.*Supine apnea"),
        ([*HOUR, (5, 12, "Hypopnea (deleted)")], "not known.*deleted"),
    ],
)
def test_a_doubtful_ahi_gets_a_warning(events, rows, message):
    with pytest.warns(UserWarning, match=message):
        summarize_events(events(*rows))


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
    with pytest.warns(UserWarning, match=r"\['Veille'\] stand in the place of stages"):
        asleep("Veille", "N2")
