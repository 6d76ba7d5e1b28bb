"""How many members to train."""

import math
from typing import Any

import numpy as np

from skepd._ensemble._holdout import members_per_partition
from skepd._inference._noise_model import NoiseModel

_FULL = 12
# A noise rate that is known to within this range leaves more members little to change.
_SETTLED_RANGE = 0.2
# The rate is read from as many bins of confidence, which fewer levels cannot fill.
_LEAST_LEVELS = 16


def ensemble_sizes(
    n_members: int | str, eval_fraction: float, member_epochs: Any, targets: str
) -> tuple[int, int]:
    """How many members train first, and how many in all if those leave the verdict in doubt."""
    if not isinstance(n_members, str):
        return n_members, n_members
    partition = members_per_partition(eval_fraction)
    if targets != "auto" or member_epochs == "entropy":
        # These count votes, of which one partition gives a row only one.
        size = max(_FULL, partition * (2 if member_epochs == "entropy" else 1))
        return size, size
    return partition, partition * max(math.ceil(_FULL / partition), 2)


def needs_more_members(model: NoiseModel, held_out_proba: np.ndarray, has_panel: bool) -> bool:
    """Whether averaging away more of the members' own noise would change the verdicts."""
    # A tree is equally sure of all rows, so its own mistakes would pass for a settled rate.
    is_coarse = len(np.unique(held_out_proba.max(axis=1).round(12))) < _LEAST_LEVELS
    # The panel cannot show those up where it misses the classes' shape.
    if has_panel and not is_coarse and model.rate.high <= 0.5:
        return False  # it does not share that noise, and steadies the verdicts as well
    # Most targets then come from the members alone.
    is_mostly_wrong = model.rate.median > 0.5
    return is_coarse or is_mostly_wrong or _is_rate_in_doubt(model)


def _is_rate_in_doubt(model: NoiseModel) -> bool:
    """Near the rate at which a wrong label is as common as the right one, a little doubt counts."""
    transition = model.noise.transition
    right = np.diag(transition)
    lead = float(np.mean(right - (transition - np.diag(right)).max(axis=1)))
    return model.rate.high - model.rate.low > min(_SETTLED_RANGE, lead)
