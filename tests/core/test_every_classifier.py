"""Each classifier of the common libraries fits or is refused with a fix, as the docs say."""

import re
from pathlib import Path

import pytest

from benchmarks.estimators import attempt, build, classifiers, outcome, problem

PAGE = (Path(__file__).parents[2] / "docs" / "estimators.md").read_text(encoding="utf-8")
DOCUMENTED = {
    name.strip("`"): said
    for names, said in re.findall(r"^\| (`.+?`) \|.*\|.*\| (.+) \|$", PAGE, re.M)
    for name in names.split(", ")
}


@pytest.mark.parametrize(("name", "kind"), classifiers().items(), ids=classifiers())
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_text_labels_and_a_rare_class(name, kind):
    for n_rare in (1, 9):
        result = attempt(build(kind), n_rare)
        said = outcome(result)  # raises an error that names no fix
        assert said == DOCUMENTED[name], "run python -m benchmarks.estimators"
        # It would boost on one row of each class, which is a lottery in plain training too.
        if said == "fits" and (name, n_rare) != ("RUSBoostClassifier", 1):
            X, _, true = problem(n_rare)
            assert result.classes_.tolist() == ["ill", "rare", "well"]
            assert result.score(X, true) > (0.4 if name == "DummyClassifier" else 0.7)
            break
