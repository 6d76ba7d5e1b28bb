"""The audit itself, with the model that suits the table."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn import config_context
from threadpoolctl import threadpool_limits

from skepd._audit import prepare, run_audit
from skepd._command._columns import Column
from skepd._command._dataset import Dataset
from skepd._command._features import Features
from skepd._command._model import choose_model, member_options
from skepd._data._batches import ANSWER
from skepd._ensemble._progress import progress_bar
from skepd._inference._infer import Inference
from skepd._settings import Settings

_MEGABYTES_OF_DISTANCES = 32


def judge(
    data: Dataset,
    columns: list[Column],
    answers: pd.DataFrame,
    seed: int,
    progress: Callable[[str], None],
) -> tuple[pd.DataFrame, Inference]:
    """The table of ``audit_labels``, and the probabilities of all classes, which that lacks."""
    evidence = {"groups": data.groups, "annotators": data.annotators}
    if data.annotations is not None:
        evidence |= {"annotators": None, "annotations": data.annotations.tolist()}
    classes = pd.CategoricalDtype(pd.concat([data.labels, answers[ANSWER]]).dropna().unique())
    evidence["verified"] = answers.astype({ANSWER: classes}) if len(answers) else None
    marker = np.nan if data.labels.hasnans else None
    # Sums over several threads would make the result depend on the number of cores.
    with threadpool_limits(1), config_context(working_memory=_MEGABYTES_OF_DISTANCES):
        progress("Choosing a model")
        features = Features(columns, data.labels.nunique())
        model = choose_model(features, data.labels, data.groups)
        progress(f"Judging each label with {model.name}")
        options = member_options(features, len(data.labels), data.groups)
        settings = Settings(model.estimator, **options, random_state=seed, unlabeled=marker)
        job = prepare(settings, model.X, data.labels, {}, **evidence)
        with progress_bar(0, 1) as bar:
            findings = run_audit(job, bar)
    return findings.audit.table(job.index, marker), findings.inference
