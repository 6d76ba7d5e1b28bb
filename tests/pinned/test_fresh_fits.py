"""A fresh fit gives what it gave when its outputs were pinned."""

import numpy as np
import pytest

from tests.pinned.fresh_fits import CASES, RULES, outputs, pinned_file


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("rule", RULES)
def test_outputs_are_unchanged(rule, case):
    pinned = np.load(pinned_file(rule))
    for name, found in outputs(rule, case).items():
        np.testing.assert_allclose(found, pinned[name], atol=1e-3, err_msg=name)
