"""One issue table for multi-label data, in which each tag has an EPDClassifier of its own."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.multioutput import MultiOutputClassifier
from sklearn.utils.validation import check_is_fitted

from skepd._learners._parts import last_step


def multilabel_issues(model: Any, labels: Iterable[Any] | None = None) -> pd.DataFrame:
    """Judge each tag of each training row, after a multi-label fit.

    Parameters
    ----------
    model : MultiOutputClassifier
        Fitted, around an ``EPDClassifier`` or a Pipeline that ends in one. It may itself end a
        Pipeline.
    labels : iterable, default=None
        The name of each column of y, which scikit-learn does not keep. None numbers them.

    Returns
    -------
    issues : DataFrame
        The columns of ``EPDClassifier.label_issues``, indexed by row and then by ``label``.
        ``issues.attrs["noise_rate"]`` maps each label to its share of wrong entries, and
        ``issues.attrs["caveats"]`` holds those of any label.

    See Also
    --------
    EPDClassifier.label_issues : The table for one label a row.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.multioutput import MultiOutputClassifier
    >>> from skepd import EPDClassifier, multilabel_issues
    >>> Y = np.random.default_rng(0).integers(2, size=(300, 2))
    >>> X = Y + np.random.default_rng(1).normal(0, 0.1, Y.shape)
    >>> Y[5, 1] = 1 - Y[5, 1]
    >>> model = MultiOutputClassifier(EPDClassifier(LogisticRegression(), random_state=0)).fit(X, Y)
    >>> multilabel_issues(model, ["cough", "fever"]).query("is_issue").index.tolist()
    [(5, 'fever')]
    """
    check_is_fitted(model)
    parts = [last_step(part) for part in getattr(last_step(model), "estimators_", ())]
    if not isinstance(last_step(model), MultiOutputClassifier) or not all(
        hasattr(part, "label_issues") for part in parts
    ):
        raise ValueError(
            "model must be a fitted MultiOutputClassifier(EPDClassifier(...)). For one label a "
            "row, call model.label_issues()."
        )
    names = list(range(len(parts)) if labels is None else labels)
    if len(names) != len(parts) or len(set(names)) != len(parts):
        raise ValueError(
            f"labels needs a different name for each of the {len(parts)} columns of y; got "
            f"{names[:20]}."
        )
    tables = [part.label_issues() for part in parts]
    table = pd.concat(tables, keys=names, names=["label"])
    by_row = np.arange(len(table)).reshape(len(tables), -1).T.ravel()
    table = table.iloc[by_row].reorder_levels([*range(1, table.index.nlevels), 0])
    table.attrs = {
        "noise_rate": {name: t.attrs["noise_rate"] for name, t in zip(names, tables, strict=True)},
        "caveats": tuple(dict.fromkeys(code for t in tables for code in t.attrs["caveats"])),
    }
    return table
