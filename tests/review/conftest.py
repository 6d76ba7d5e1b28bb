import numpy as np
import pandas as pd
import pytest

TOPICS = ["Business", "Sci/Tech", "Sports"]


@pytest.fixture
def make_issues():
    """An issue table for these ids, in which the first row is the most doubtful."""

    def make(ids=("007", "7", "1e5", "100000", "1-2", "=A1"), classes=TOPICS):
        index = ids if isinstance(ids, pd.Index) else pd.Index(ids, name="id")
        given = [classes[at % len(classes)] for at in range(len(index))]
        table = pd.DataFrame(
            {
                "given_label": given,
                "suggested_label": given[1:] + given[:1],
                "label_quality": np.linspace(0.01, 0.4, len(index)),
                "is_issue": True,
            },
            index=index,
        )
        table.attrs["classes"] = tuple(classes)
        return table

    return make


@pytest.fixture(scope="session")
def audited():
    """300 rows, of which the first 30 are Sports but labelled Business."""
    truth = np.array(TOPICS)[np.r_[np.full(30, 2), np.arange(270) % 3]]
    is_wrong = np.arange(300) < 30
    table = pd.DataFrame(
        {
            "given_label": np.where(is_wrong, "Business", truth),
            "suggested_label": truth,
            "label_quality": np.random.default_rng(0).uniform(0, 0.2, 300) + 0.8 * ~is_wrong,
            "is_issue": is_wrong,
        },
        index=pd.Index([f"n{at:03}" for at in range(300)], name="id"),
    )
    table.attrs = {"classes": TOPICS, "noise_rate": 0.11, "noise_rate_interval": (0.075, 0.15)}
    return table


@pytest.fixture
def measured():
    """A slipped point, a code, a blank and three right values."""
    table = pd.DataFrame(
        {
            "given_label": [955, 999, np.nan, 101.5, 87.25, -3],
            "suggested_label": [95.5, 90, 80, 101.5, 87.25, -3],
            "label_quality": [0, 0, np.nan, 0.9, 0.9, 0.9],
            "is_issue": [True, True, False, False, False, False],
            "expected_low": 70.12345,
            "expected_high": 110.0,
            "likely_cause": ["x10", "code", "", "", "", ""],
        },
        index=pd.Index(list("abcdef"), name="id"),
    )
    table.attrs = {"task": "regression", "noise_rate": 0.4, "noise_rate_interval": (0.3, 1)}
    return table
