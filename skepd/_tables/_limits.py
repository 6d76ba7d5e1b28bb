"""Refusing a table as soon as it shows to be too large."""

import math
from pathlib import Path
from typing import NamedTuple


class Limits(NamedTuple):
    cells: float = math.inf
    megabytes: float = math.inf

    def check_cells(self, n_rows: int, n_columns: int, file: Path) -> None:
        if n_rows * n_columns > self.cells:
            raise ValueError(
                f"{file} is over the limit of {self.cells:,} cells (rows times columns). Remove "
                "the columns that are not needed, or split it by rows."
            )

    def check_bytes(self, n_bytes: int, file: Path) -> None:
        if n_bytes > self.megabytes * 10**6:
            raise ValueError(
                f"{file} is over the limit of {self.megabytes:,} MB. Split it by rows."
            )
