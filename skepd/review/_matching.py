"""Finding the row of the issue table that a line of a sheet is about."""

from collections import Counter
from functools import cached_property
from typing import Any

import pandas as pd

from skepd.review._format import KEY, KEY_PATTERN, as_text, id_digest, id_texts, label_digest
from skepd.review._rewrites import as_number, may_be_rewritten

_OTHER_DATA = "Use the data and the id that the sheet was written for, or clear this answer."


class RowFinder:
    """Its errors describe the line, and leave it to the caller to say which that is."""

    def __init__(self, issues: pd.DataFrame) -> None:
        self._names, self.labels = issues.index.tolist(), issues["given_label"].tolist()
        self._positions = {id_digest(id_texts(name)): at for at, name in enumerate(self._names)}
        if len(self._positions) < len(issues):
            raise ValueError(
                "Two ids in the index read the same, like 7 and '7'. Give them all one type."
            )

    def find(self, key: str, ids: list[str] | None, answer: Any) -> int:
        """``ids`` are the line's id cells, where the sheet has them."""
        if not key:
            return self._find_by_id(ids)
        if not (match := KEY_PATTERN.fullmatch(key.lower())):
            raise ValueError(f"{KEY} is {key!r}, which skepd did not write. Undo that change.")
        position = self._positions.get(match["id"])
        if position is None:
            row = f"the row {', '.join(ids)!r}" if ids else "this row"
            raise ValueError(f"{row} is not in the data. {_OTHER_DATA}")
        if ids is not None and self._names_another_row(ids, position):
            raise ValueError(
                f"the id is {', '.join(ids)!r}, but {KEY} belongs to {self.name(position)}. Some "
                "columns were sorted or copied without the others. Undo that."
            )
        # A label may since have been corrected to this very answer.
        label = self.labels[position]
        if match["label"] != label_digest(label) and as_text(label) != as_text(answer):
            raise ValueError(
                f"row {self.name(position)} had another label when the sheet was written; it now "
                f"has {as_text(label)!r}. {_OTHER_DATA}"
            )
        return position

    def name(self, position: int) -> str:
        return repr(", ".join(id_texts(self._names[position])))

    def _find_by_id(self, ids: list[str] | None) -> int:
        if ids is None or not any(ids):
            raise ValueError(f"this answer has neither {KEY} nor an id. Put one of them back.")
        position = self._positions.get(id_digest(ids))
        if position is None or self._lookalikes[_as_numbers(ids)] > 1:
            fault = "is not in the data" if position is None else "reads like another id"
            raise ValueError(
                f"the id {', '.join(ids)!r} {fault}. Spreadsheets change ids such as 007, so keep "
                f"the column {KEY}."
            )
        return position

    def _names_another_row(self, ids: list[str], position: int) -> bool:
        if self._positions.get(id_digest(ids), position) == position:
            return False
        pairs = zip(id_texts(self._names[position]), ids, strict=True)
        return not all(own.strip() == cell or may_be_rewritten(own, cell) for own, cell in pairs)

    @cached_property
    def _lookalikes(self) -> Counter[tuple[Any, ...]]:
        return Counter(_as_numbers(id_texts(name)) for name in self._names)


def _as_numbers(ids: list[str]) -> tuple[Any, ...]:
    return tuple(text if (number := as_number(text)) is None else number for text in ids)
