"""Which rows the checked rows stand for.

Each round is a sample of the rows that were unchecked before it, and so gives an estimate of its
own. The rounds are averaged, each by its precision, as in Des Raj's ordered estimator. Answers
that came bare, without their chances, form a round of their own, with equal chances.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy import stats

from skepd._data._batches import NOT_DRAWN
from skepd._data._evidence import Evidence

# Rows are split into bands where that makes the choice of checked rows e^7 times as likely.
_LEAST_GAIN = 7.0
_MOST_KINDS = 10
# Fewer answers cannot show whether they lie all over their band, or only at its edge.
LEAST_ANSWERS = 3
_NEARLY_ALL = 0.8
# From this share of open rows on, the user is told of them.
NOTABLY_OPEN = 0.05


@dataclass(frozen=True)
class Sample:
    """Every array has a value for each row."""

    sizes: np.ndarray  # 1, unless rows were joined
    weights: np.ndarray  # how many other rows a checked row stands for
    variances: np.ndarray  # of those weights
    estimated: np.ndarray  # how far the row's true label is estimated from other rows' answers
    open: np.ndarray  # how far no answer speaks for it. The rest of the row is known

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(getattr(self, each.name)[rows] for each in fields(self)))

    def joined(self, parts: np.ndarray) -> Self:
        return type(self)(*(np.bincount(parts, getattr(self, each.name)) for each in fields(self)))


def sample_of(
    data: Evidence,
    orders: list[np.ndarray],
    kinds: list[np.ndarray],
    is_void: bool = False,
    later_order: np.ndarray | None = None,
) -> Sample:
    """Rows may have been picked along any of the ``orders``, or by any of the ``kinds``.

    Bare answers may also follow ``later_order``. Answers that are void speak only for their rows.
    """
    left = data.is_used & ~data.is_trusted
    is_checked = left & data.is_verified
    if is_void or not is_checked.any():
        none = np.zeros(len(data))
        return Sample(none + 1, none, none, none, none + (left & ~is_checked))
    draws = np.full(len(data), NOT_DRAWN) if data.draws is None else data.draws
    features, rounds = _features(orders, kinds, is_checked), []
    for is_drawn, pool in _rounds(draws, is_checked, left.sum()):
        if pool:
            one = _round(left, is_drawn, draws["chance"], pool, features)
            is_whole = _reach(draws[is_drawn]) > _NEARLY_ALL * min(pool, left.sum())
            rounds.append(one if is_whole else _clustered(one, data))
        # With no order to show how bare answers were picked, a batch is the safer guide.
        elif orders or (is_drawn == is_checked).all():
            more = features if later_order is None else np.c_[features, np.float32(later_order)]
            rounds.append(_clustered(_round(left, is_drawn, draws["chance"], np.inf, more), data))
        left = left & ~is_drawn
    # A quarter is the largest variance of a share. An open row may be off by a whole one.
    errors = np.array([each.variances.sum() / 4 + (each.open.sum() / 4) ** 2 for each in rounds])
    shares = 1 / (errors + 1e-12) / np.sum(1 / (errors + 1e-12))

    def mean(name: str, power: int = 1) -> np.ndarray:
        return shares**power @ [getattr(each, name) for each in rounds]

    sizes = np.ones(len(data))
    return Sample(sizes, mean("weights"), mean("variances", 2), mean("estimated"), mean("open"))


def is_answered_in_part(data: Evidence) -> bool:
    """Whether a batch clearly lacks some of its answers. Rows cut from the data look the same."""
    if data.draws is None:
        return False
    rounds = _rounds(data.draws, data.is_verified, len(data))
    return any(_reach(data.draws[rows]) < _NEARLY_ALL * pool for rows, pool in rounds)


def _reach(draws: np.ndarray) -> float:
    """How many rows these stand for. For a whole batch, that is about its pool."""
    return float(np.sum(1 / draws["chance"]))


def _rounds(
    draws: np.ndarray, is_checked: np.ndarray, n_left: int
) -> Iterator[tuple[np.ndarray, int]]:
    """Each round's rows, and how many it was drawn from, which is 0 for the bare answers."""
    # No row had an answer when round 1 was drawn, so the bare ones come after it.
    for number in sorted(set(draws["round"][is_checked].tolist()), key=lambda each: each or 1.5):
        in_round = is_checked & (draws["round"] == number)
        pools = np.unique(draws["drawn_from"][in_round])[::-1].tolist()
        batches = [in_round & (draws["drawn_from"] == pool) for pool in pools]
        # Batches whose pools add up to the rows, as with one for each site, make one sample.
        pairs = list(zip(batches, pools, strict=True))
        in_all = sum(
            pool * max(round(_reach(draws[rows]) / pool), 1) for rows, pool in pairs if pool
        )
        yield from [(in_round, in_all)] if abs(in_all - n_left) < 0.01 * n_left else pairs
        n_left -= in_round.sum()


def _round(
    left: np.ndarray, is_drawn: np.ndarray, chances: np.ndarray, pool: float, features: np.ndarray
) -> Sample:
    """Within each band the chances are scaled to the answers that came, as Hájek's are."""
    bands = np.zeros(len(left), dtype=int)
    bands[left] = _bands(features[left], is_drawn[left])
    others = left & ~is_drawn
    n_others, n_drawn = np.bincount(bands, others), np.bincount(bands, is_drawn)
    is_empty = (n_drawn < LEAST_ANSWERS)[bands]
    odds = np.where(is_drawn & ~is_empty, 1 / chances, 0)
    odds *= ((n_others + n_drawn) / np.bincount(bands, odds).clip(1e-12))[bands]
    odds = (odds - 1).clip(0)
    odds *= (n_others / np.bincount(bands, odds).clip(1e-12))[bands]
    # Rows beyond those that the batch was drawn from had no chance. Which they are is not known.
    unseen = min(max(left.sum() - pool, 0) / max(others.sum(), 1), 1)
    open_share = others * np.where(is_empty, 1.0, unseen)
    odds *= 1 - unseen
    return Sample(np.ones(len(left)), odds, odds * (odds + 1), others - open_share, open_share)


def _bands(features: np.ndarray, is_drawn: np.ndarray) -> np.ndarray:
    """Sets of rows that were checked about equally often. A random sample has only one."""
    from sklearn.tree import DecisionTreeClassifier  # slow to import

    gain = _LEAST_GAIN / np.log(2) / len(features)
    tree = DecisionTreeClassifier(criterion="entropy", min_impurity_decrease=gain, random_state=0)
    return tree.fit(features, is_drawn, check_input=False).apply(features, check_input=False)


def _features(
    orders: list[np.ndarray], kinds: list[np.ndarray], is_checked: np.ndarray
) -> np.ndarray:
    columns = [stats.rankdata(np.nan_to_num(order)) for order in orders]
    for kind in kinds:
        shares = (
            np.bincount(kind) / len(kind),
            np.bincount(kind, is_checked) / max(is_checked.sum(), 1),
        )
        columns += [kind == one for one in np.argsort(-np.maximum(*shares))[:_MOST_KINDS]]
    return np.array(columns, dtype=np.float32).T.copy()


def _clustered(sample: Sample, data: Evidence) -> Sample:
    """Answers other than a whole batch's may come from few groups, and then count for less."""
    is_drawn = sample.weights > 0
    if data.groups is None or not is_drawn.any():
        return sample
    is_wrong = data.answers != data.labels
    residuals = sample.weights * (is_wrong - np.average(is_wrong, weights=sample.weights))
    effect, n_seen = design_effect(residuals, data.groups), len(set(data.groups[is_drawn]))
    if n_seen < len(set(data.groups[data.is_used])):
        effect *= few_groups_widening(n_seen) ** 2
    return replace(sample, variances=effect * sample.variances)


def design_effect(residuals: np.ndarray, groups: np.ndarray | None) -> float:
    """How many rows are worth one independent row."""
    if groups is None or not residuals.any():
        return 1
    return max(np.sum(np.bincount(groups, residuals) ** 2) / np.sum(residuals**2), 1)


def few_groups_widening(n_groups: int) -> float:
    """Student's factor over the normal one. One group shows nothing of how groups vary."""
    return float(stats.t.ppf(0.975, max(n_groups - 1, 0.5)) / stats.norm.ppf(0.975))
