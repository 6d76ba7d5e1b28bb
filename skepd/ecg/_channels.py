"""The channels that a windowizer asks of one night: where they are, and reading them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skepd.ecg._beats import annotated_beats, interval_series
from skepd.ecg._detection import MIN_ECG_RATE, detect_beats, is_ecg_name
from skepd.ecg._nights import Night
from skepd.ecg._recording import Recording, check_length, plain_name
from skepd.ecg._signals import Signal, clean_signal, stretches

# Beats come about once a second, so a slower series must be filtered down like any signal.
_MIN_RR_RATE = 1.0


class Request(NamedTuple):
    channels: Sequence[str]
    beats: str
    ecg_channel: str | None
    rr_tolerance: float | None

    @property
    def has_rr(self) -> bool:
        return any(map(is_rr, self.channels))

    @property
    def detects(self) -> bool:
        return self.has_rr and self.beats == "detect"

    def stored_names(self, recording: Recording) -> list[str]:
        """The signals to read: those asked for, then the ECG if beats must be found in it."""
        names = [channel for channel in self.channels if not is_rr(channel)]
        if self.detects:
            names.append(self.ecg_channel or next(filter(is_ecg_name, recording.names), "ECG"))
        return names

    def holder(self, night: Night) -> Recording | None:
        """The first version of the night that has every signal needed."""
        holders = (one for one in night.versions if all(map(one.holds, self.stored_names(one))))
        return next(holders, None)

    def not_held(self, nights: Sequence[Night]) -> ValueError:
        first = nights[0].recording
        present = dict.fromkeys(
            name for night in nights for version in night.versions for name in version.names
        )
        where = f"{first.path} does not have" if len(nights) == 1 else "No record has"
        return ValueError(
            f"{where} the channels {self.stored_names(first)}. Those present are {list(present)}; "
            + ("name the ECG with ecg_channel." if self.detects else '"RR" comes from the beats.')
        )


def is_rr(channel: str) -> bool:
    return plain_name(channel) == "rr"


class NightChannels:
    def __init__(self, night: Night, request: Request):
        recording = request.holder(night)
        if recording is None:
            raise request.not_held([night])
        self.night, self.request, self.recording = night, request, recording
        self.indices = [recording.index(name) for name in request.stored_names(recording)]
        if request.detects and (rate := recording.rates[self.indices[-1]]) < MIN_ECG_RATE:
            raise ValueError(
                f"The ECG of {recording.path} has {rate:g} Hz, and finding beats needs "
                f"{MIN_ECG_RATE}. Name another ecg_channel, or use beat annotations."
            )

    def check(self, *, missing_ok: bool = False) -> None:
        self.recording.check(self.indices, missing_ok=missing_ok)
        if self.request.has_rr and not self.request.detects and not missing_ok:
            self.night.annotation_file(self.request.beats)

    @property
    def own_rate(self) -> float:
        rates = [self.recording.rates[index] for index in self.indices]
        return max(rates, default=self.recording.frame_rate)

    @cached_property
    def seconds(self) -> float:
        """The header's length; a header without one ends at the last beat."""
        seconds = self.recording.seconds
        if seconds is None:
            self.check()
            seconds = 0.0 if self.request.detects else float(self._annotated_beats().max(initial=0))
        check_length(seconds, self.recording.path)
        return seconds

    def _annotated_beats(self) -> np.ndarray:
        return annotated_beats(self.night.read_marks(self.request.beats))

    def read(self, rr_rate: float) -> Iterator[Signal]:
        """The channels in the order asked for, stored ones at their own rates."""
        recording, distinct = self.recording, list(dict.fromkeys(self.indices))
        stored = {
            index: clean_signal(values, recording.rates[index], recording.names[index])
            for index, values in zip(distinct, recording.read(distinct), strict=True)
        }
        indices = iter(self.indices)
        for channel in self.request.channels:
            if not is_rr(channel):
                yield stored[next(indices)]
                continue
            if self.request.detects:
                ecg = stored[self.indices[-1]]
                beats, gaps = detect_beats(ecg), stretches(~ecg.valid)[:, 0] / ecg.rate
            else:
                beats, gaps = self._annotated_beats(), np.empty(0)
            rate = max(rr_rate, _MIN_RR_RATE)
            yield interval_series(beats, gaps, self.seconds, rate, self.request.rr_tolerance)
