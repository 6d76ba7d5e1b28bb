"""What the template of the findings is filled in with."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skepd.review._issues import annotators_in, is_guessing, is_void, share_with_several_answers
from skepd.review._page import _findings as findings
from skepd.review._page import _statements as statements
from skepd.review._page._cards import Exhibits
from skepd.review._page._caveats import caveats_in_words
from skepd.review._page._estimate import estimate
from skepd.review._page._standouts import Standouts, standouts, units_of
from skepd.review._page._statements import Statement
from skepd.review._selection import is_verified


@dataclass(frozen=True)
class Comparisons:
    statements: list[Statement]
    standouts: list[Standouts]
    crowd: dict[str, Any] | None


def first_screen(issues: pd.DataFrame, exhibits: Exhibits, warnings: list[str]) -> dict[str, Any]:
    """``linked`` has the rows that each link should lead to."""
    records = issues.attrs.get("annotators")
    report = pd.DataFrame(list(records)).set_index("annotator") if records else None
    found = _compare(issues, exhibits.groups, exhibits.annotators, report)
    totals, said = estimate(issues), list(found.statements)
    has_pairs = not is_guessing(issues) and not totals.is_measurement
    confusions = findings.confusions(issues) if has_pairs else None
    pairs = confusions["pairs"] if confusions else []
    if pairs:
        said.append(statements.of_confusion(pairs[0], totals.n_corrected > 0))
    targets = [(statements.filter_of(pair), pair["rows"]) for pair in pairs]
    if totals.is_measurement and not is_guessing(issues) and (causes := findings.causes(issues)):
        said.append(statements.of_causes(causes))
        targets += [({"cause": cause}, rows) for cause, rows in causes.items()]
    for each in found.standouts:
        for number, name in each.listed["name"].items():
            targets.append(({each.units.role: name}, np.flatnonzero(each.units.numbers == number)))
    # The page holds no checked rows, so a link to nothing else is left out.
    is_open = issues["label_quality"].notna().to_numpy() & ~is_verified(issues)
    targets = [(link, rows[is_open[rows]]) for link, rows in targets if is_open[rows].any()]
    return {
        "estimate": totals,
        "caveats": caveats_in_words(issues),
        "warnings": warnings,
        "statements": said,
        "confusions": confusions,
        "standouts": [each for each in found.standouts if len(each.listed) and len(each.table) > 1],
        "crowd": found.crowd,
        "is_void": is_void(issues),
        "span": statements.span,
        "groups": exhibits.groups is not None,
        "links": [link for link, _ in targets],
        "linked": [rows for _, rows in targets],
    }


def standout_sentences(
    issues: pd.DataFrame, groups: pd.Series | None, annotators: pd.Series | None
) -> list[str]:
    """What the first screen says of the annotators, and of the groups."""
    return [str(each) for each in _compare(issues, groups, annotators, None).statements]


def _compare(
    issues: pd.DataFrame, groups: Any, annotators: Any, report: pd.DataFrame | None
) -> Comparisons:
    known = annotators_in(issues)
    raters = units_of(known if annotators is None else annotators, issues, "annotator")
    sites = units_of(groups, issues, "group")
    said, crowd = [], None
    if report is not None and known is None and share_with_several_answers(issues) > 0:
        # Annotators who check each other can be compared without the model.
        crowd = None if is_guessing(issues) else findings.crowd(report)
    if crowd:
        said.append(statements.of_crowd(crowd))
    # An older model, or a table in another order, has their report but not whose each label is.
    unplaced = ["annotator"] * (report is not None and raters is None and crowd is None)
    if is_void(issues):
        columns = [*unplaced, *(each.column for each in (raters, sites) if each)]
        why = "No accuracy is given, since the model is no fair judge of these labels."
        return Comparisons(said + [statements.cannot_tell(columns, why)] * bool(columns), [], crowd)
    if unplaced:
        said.append(statements.cannot_tell(unplaced, "This table does not say who gave each."))
    found = [standouts(issues, each, sites) for each in (raters, sites) if each]
    found.sort(key=lambda each: each.named.empty)
    return Comparisons([*said, *map(statements.of_standouts, found)], found, crowd)
