"""What the template of the findings is filled in with."""

from typing import Any

import numpy as np
import pandas as pd

from skepd.review._context import entries_at
from skepd.review._issues import classes_of
from skepd.review._issues import is_void as is_at_chance
from skepd.review._page import _findings as findings
from skepd.review._page._cards import Exhibits
from skepd.review._page._caveats import caveats_in_words
from skepd.review._page._estimate import estimate


def first_screen(
    issues: pd.DataFrame, exhibits: Exhibits, annotators: pd.DataFrame | None, warnings: list[str]
) -> dict[str, Any]:
    groups = None
    if exhibits.groups is not None:
        every_group = entries_at(exhibits.groups, issues, np.arange(len(issues)), "groups")
        groups = findings.standout_groups(issues, every_group)
    return {
        "warnings": [*caveats_in_words(issues), *warnings],
        "estimate": estimate(issues),
        "is_at_chance": is_at_chance(issues),
        "confusions": findings.confusions(issues, classes_of(issues)),
        "annotators": None if annotators is None else findings.standout_annotators(annotators),
        "groups": groups,
    }
