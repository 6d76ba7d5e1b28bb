"""The quick sample and the ablations still fit the code and the saved results."""

from argparse import Namespace
from unittest.mock import patch

import pytest

from benchmarks import ablations, crowds, quick
from benchmarks.harness import RESULTS


@pytest.mark.parametrize("name", quick.BENCHMARKS)
def test_the_quick_sample_finds_saved_cells_with_its_figures(name):
    rows = quick.sample(name, 1, Namespace(results=RESULTS, draw=0))
    assert rows
    assert set(quick.BENCHMARKS[name][2]) <= {key for row in rows for key in row["result"]}


@pytest.mark.parametrize("benchmark", [ablations, crowds])
def test_every_ablation_replaces_a_name_that_exists(benchmark):
    for changes in benchmark.ABLATIONS.values():
        for name, value in changes.items():
            with patch(name, value) as replacement:
                assert replacement is value
