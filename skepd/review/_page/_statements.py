"""Who or what stands out, in the sentences of the page and the command."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from skepd.review._page._names import isolated, listed, quoted
from skepd.review._page._numbers import counted, percent
from skepd.review._page._standouts import Standouts

_MOST_NAMED = 3
# A ratio outside these says little as a figure.
_FEWEST_TIMES, _MOST_TIMES = 1.1, 10


@dataclass(frozen=True)
class Statement:
    lead: str
    rest: str
    # Each link's words, and the filter that shows its rows.
    links: list[tuple[str, dict[str, str]]] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.lead} {self.rest}"


def of_standouts(found: Standouts) -> Statement:
    named, units = found.named, found.units
    if len(found.table) < 2:
        return cannot_tell([units.column], "There are no two to compare.")
    if not len(named):
        none = f"none of the {len(found.table):,} differs clearly"
        if found.is_all_checked:
            return Statement(
                f"No {isolated(units.column)} stands out.", f"On similar rows, {none}."
            )
        where = "On similar rows" if found.is_on_like_rows else "In disputed labels"
        return cannot_tell([units.column], f"{where}, {none}, but that does not clear them.")
    names, is_one = named["name"].tolist(), len(named) == 1
    its = "its" if is_one and units.role == "group" else "their"
    links = [
        ("See the rows" if is_one else f"See {quoted(name)}", {units.role: name})
        for name in names[:_MOST_NAMED]
    ]
    if found.is_on_like_rows:
        evidence = f"On similar rows, {its} {_evidence(named)}. {_measured(named)}"
        return Statement(_stand_out(units.column, names), evidence.strip(), links)
    return Statement(
        f"More labels are disputed for {isolated(units.column)} {listed(names, _MOST_NAMED)}.",
        f"This table cannot tell whether {its} labels are worse or {its} rows harder.",
        links,
    )


def _stand_out(column: str, names: list[str]) -> str:
    if len(names) == 1:
        return f"The {isolated(column)} {quoted(names[0])} stands out."
    return f"By {isolated(column)}, {listed(names, _MOST_NAMED)} stand out."


def _evidence(named: pd.DataFrame) -> str:
    if named["by_checks"].all():
        return "checked labels were wrong more often than the others'"
    least = named["times"].min()
    if named["by_checks"].any() or least < _FEWEST_TIMES:
        return "labels look wrong more often than the others'"
    if least > _MOST_TIMES:
        times = f"over {_MOST_TIMES}"
    else:
        times = f"{least:.1f}" if len(named) == 1 else f"at least {int(10 * least) / 10}"
    return f"labels look wrong {times} times as often as the others'"


def _measured(named: pd.DataFrame) -> str:
    first = named.iloc[0]
    if len(named) == 1 and first.get("n_checked", 0) > 0:
        return f"Checked rows put the share that is wrong at {span(first)}."
    is_checked = named["by_checks"].any() or ("n_checked" in named and named["n_checked"].any())
    return "" if is_checked else "Only checking can confirm that."


def span(rates: Any) -> str:
    return " to ".join(dict.fromkeys([percent(rates["low"]), percent(rates["high"])]))


def of_crowd(crowd: dict[str, Any]) -> Statement:
    if names := crowd["named"]:
        why = "Their answers seem clearly less accurate than the others'."
        return Statement(_stand_out("annotator", names), why)
    why = f"None of the {crowd['n_all']:,} differs clearly, but that does not clear them."
    return cannot_tell(["annotator"], why)


def of_confusion(pair: dict[str, Any], has_corrections: bool) -> Statement:
    given, true = quoted(pair["given"]), quoted(pair["true"])
    verb = "disputed or corrected" if has_corrections else "disputed"
    return Statement(
        f"Most often {verb}: {given} that may be {true}.",
        f"{counted(pair['count'], 'row')}.",
        [("See the rows", filter_of(pair))],
    )


def of_causes(causes: dict[str, np.ndarray]) -> Statement:
    """``causes`` has the rows of each, the commonest first."""
    named = list(causes)[:_MOST_NAMED]
    counts = [f"{cause} ({counted(len(causes[cause]), 'row')})" for cause in named]
    links = [(f"See {quoted(cause)}", {"cause": cause}) for cause in named]
    return Statement("Some values may be", f"{'; or '.join(counts)}.", links)


def filter_of(pair: dict[str, Any]) -> dict[str, str]:
    return {"given": pair["given"], "suggested": pair["true"]}


def cannot_tell(columns: list[str], why: str) -> Statement:
    who = " or ".join(map(isolated, columns))
    return Statement(f"The data cannot tell whether any {who} has worse labels.", why)
