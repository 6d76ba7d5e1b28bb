"""What holds for any record, events and window length."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skepd.ecg import ECGWindowizer
from skepd.ecg._spans import group_spans, label_windows


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=20)
@given(
    samples=st.integers(1, 2000),
    rate=st.sampled_from([1, 3, 12.5]),
    window=st.sampled_from([2, 7.3, 30, 60]),
    stride=st.sampled_from([None, 0.7, 11]),
    align=st.sampled_from(["grid", "episode"]),
    output_rate=st.sampled_from([None, 0.3, 1, 20]),
    rows=st.lists(
        st.tuples(st.floats(0, 300), st.floats(0.1, 3000), st.sampled_from("ab")), min_size=1
    ),
)
def test_windows_never_cross_a_records_end(
    tmp_path_factory, events, samples, rate, window, stride, align, output_rate, rows
):
    folder = tmp_path_factory.mktemp("records")
    np.arange(samples, dtype="<i2").tofile(folder / "night.dat")
    (folder / "night.hea").write_text(f"night 1 {rate} {samples}\nnight.dat 16 1 16 0 0 0 0 Flow")
    windowizer = ECGWindowizer("Flow", window, sampling_rate=output_rate, standardize=None)
    windows = windowizer.list_windows(
        folder, events(*rows), align=align, stride_seconds=stride, unlabelled="c"
    )
    assert windows.start_seconds.between(0, samples / rate - window + 1e-6).all()
    if align == "grid":
        next_start = len(windows) * (stride or window)
        assert next_start + window > samples / rate
    if len(windows):
        first_values = windowizer.fit_transform(windows)[:, 0, 0]
        step = max(1, rate / (output_rate or rate))
        np.testing.assert_allclose(first_values, windows.start_seconds * rate, atol=step)


@given(
    events=st.lists(st.tuples(st.integers(0, 50), st.integers(1, 20), st.sampled_from("abc"))),
    mixed=st.sampled_from(["majority", "drop", ["c"]]),
)
def test_labels_agree_with_counting_second_by_second(events, mixed):
    held = {label: np.zeros(70, bool) for label in "abc"}
    for onset, duration, label in events:
        held[label][onset : onset + duration] = True
    onsets, durations = np.array([event[:2] for event in events], float).reshape(-1, 2).T
    spans = group_spans(onsets, onsets + durations, [event[2] for event in events])
    for start, label in enumerate(label_windows(spans, np.arange(60.0), 10, mixed)):
        seconds = {name: held[name][start : start + 10].sum() for name in held}
        most = max(seconds.values())
        unscored = 10 - np.any(list(held.values()), axis=0)[start : start + 10].sum()
        if mixed == ["c"] and seconds["c"]:
            assert label == "c"
        elif {"majority": most > unscored, "drop": most == sum(seconds.values()) == 10}.get(
            str(mixed), unscored == 0
        ):
            assert seconds[label] == most
        else:
            assert label is None
