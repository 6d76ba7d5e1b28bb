"""Which row is which.

Rows are paired by position, as in scikit-learn. A pandas index names them: it is carried into
results, and it can show that two inputs are not in the same order.
"""

from typing import Any

import numpy as np
import pandas as pd

from skepd._warnings import warn
from skepd.exceptions import ReviewWarning, RowOrderWarning

# The name and values of each level. A pandas Index would tie a pickle to pandas' own layout.
Levels = list[tuple[Any, np.ndarray]]


def row_index(*inputs: Any) -> pd.Index | None:
    """The index of the first input that has one."""
    indexed = (each for each in inputs if isinstance(each, pd.DataFrame | pd.Series))
    return next((each.index for each in indexed), None)


def is_reordered(index: pd.Index | None, reference: pd.Index) -> bool:
    """Whether it names the rows of the reference in another order."""
    return index is not None and not index.equals(reference) and set(index) == set(reference)


def warn_of_other_order(index: pd.Index, owner: str, **columns: Any) -> None:
    for name, column in columns.items():
        if is_reordered(row_index(column), index):
            warn(
                f"The index of {name} has the rows of {owner} in another order, but rows are "
                f"paired by position. Put {name} in the order of {owner}, or pass "
                f"{name}.to_numpy() if it is.",
                RowOrderWarning,
            )


def names_rows_otherwise(names: pd.Index, index: pd.Index) -> bool:
    """A column that was given no index, or one of another kind, names no rows."""
    if isinstance(names, pd.RangeIndex) or names.equals(index):
        return False
    # The same names may be stored in another way, as categories or floats.
    return names.inferred_type == index.inferred_type or is_reordered(names, index)


def index_for_answers(verified: Any, X: Any, y: Any, *others: Any) -> pd.Index | None:
    """What ``verified`` is joined by. X may have lost the index that y still has, as in scaling."""
    index, of_y, own = row_index(X, y, *others), row_index(y), row_index(verified)
    if index is None or of_y is None or own is None or of_y.equals(index):
        return index
    is_named = not isinstance(of_y, pd.RangeIndex)
    if is_named and own.equals(of_y):
        return of_y
    is_table = isinstance(verified, pd.DataFrame)
    # A batch's given_label shows whether it found its rows, and a bare column names none.
    is_bare = not is_table and isinstance(own, pd.RangeIndex) and len(own) == len(index)
    if own.equals(index) or is_bare or (is_table and "given_label" in verified):
        return index
    names = own if is_table else verified.dropna().index
    message = (
        "verified is joined by the index of X, but y has another, which {} the checked rows. Give "
        "X and y the one index that verified goes by."
    )
    if names.isin(of_y).all() and not names.isin(index).all():
        raise ValueError(message.format("alone names all"))
    if is_named and names.isin(of_y).any():
        warn(message.format("also names some of"), RowOrderWarning)
    return index


def warn_of_other_rows(index: pd.Index, owner: str, **columns: Any) -> None:
    """A pivot sorts its rows and drops the unanswered, which under cross-validation shows so."""
    for name, column in columns.items():
        own = row_index(column)
        if own is not None and names_rows_otherwise(own, index) and not is_reordered(own, index):
            warn(
                f"The index of {name} names other rows than that of {owner}, but rows are paired "
                f"by position. Pass {name}.reindex({owner}.index), or {name}.to_numpy() if the "
                "order is right.",
                RowOrderWarning,
            )


def joined(answers: Any, index: pd.Index) -> Any:
    """A Series or a table of some rows' answers, with a row for each of the index."""
    if not answers.index.is_unique or index[index.isin(answers.index)].has_duplicates:
        raise ValueError(
            "verified is joined by index, but a checked row's name occurs twice, in verified or in "
            "X. Give each row a name of its own, and keep one answer for each."
        )
    # Under cross-validation, the answers for the other folds' rows arrive too.
    if len(answers) and not answers.index.isin(index).any():
        message = (
            f"No name in the index of verified, such as {answers.index.tolist()[0]!r}, is among "
            f"those of the rows, such as {index.tolist()[0]!r}."
        )
        if answers.index.inferred_type != index.inferred_type:
            raise ValueError(f"{message} Give both the same index.")
        warn(f"{message} So these rows have no answers.", ReviewWarning)
    return answers.reindex(index)


def index_levels(index: pd.Index | None) -> Levels:
    if index is None:
        return []
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    return [(level.name, level.to_numpy(copy=True)) for level in levels]


def index_from(levels: Levels) -> pd.Index | None:
    each = [pd.Index(values, name=name, tupleize_cols=False) for name, values in levels]
    return pd.MultiIndex.from_arrays(each) if len(each) > 1 else next(iter(each), None)
