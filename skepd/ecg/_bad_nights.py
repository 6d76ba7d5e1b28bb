"""What happens to a night whose files cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager

from skepd._warnings import warn
from skepd.exceptions import DroppedWindowsWarning


class BadNights:
    def __init__(self, skip: bool):
        self._skip = skip
        self.reasons: dict[str, str] = {}

    @contextmanager
    def guard(self, record: object) -> Iterator[None]:
        """When skipping, an error leaves the block and is noted."""
        try:
            yield
        except (ValueError, OSError) as error:
            if self._skip:
                self.reasons.setdefault(str(record), str(error))
                return
            if type(error) in (ValueError, FileNotFoundError) and len(error.args) == 1:
                error.args = (f'{error} To go on without this night, pass on_error="skip".',)
            raise

    def report(self, *, any_left: bool) -> None:
        listed = "".join(f"\n- {reason}" for reason in self.reasons.values())
        if self.reasons and not any_left:
            raise ValueError(f"No night could be read:{listed}")
        if self.reasons:
            warn(
                f"Skipped {len(self.reasons)} nights that cannot be read:{listed}",
                DroppedWindowsWarning,
            )
