"""Which rows the checked rows stand for.

Each round is a sample of the rows that were unchecked before it, and so gives an estimate of its
own. The rounds are averaged, each by its precision, as in Des Raj's ordered estimator. Answers
that came without their chances form a round before the others, with equal chances.
"""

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
_LEAST_ANSWERS = 3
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
    data: Evidence, orders: list[np.ndarray | None], kinds: list[np.ndarray], is_void: bool = False
) -> Sample:
    """Rows may have been picked along any of the ``orders``, or by any of the ``kinds``.

    Answers that are void speak only for their own rows.
    """
    draws = np.full(len(data), NOT_DRAWN) if data.draws is None else data.draws
    left = data.is_used & (data.is_verified | ~data.is_trusted)
    is_checked = left & data.is_verified
    if is_void or not is_checked.any():
        none = np.zeros(len(data))
        return Sample(none + 1, none, none, none, none + (left & ~is_checked))
    features, rounds = _features(orders, kinds, is_checked), []
    # Two batches from one table have the same number and pool, and make one round.
    for number, pool in _rounds_in_order(draws[is_checked]):
        is_drawn = is_checked & (draws["round"] == number) & (draws["drawn_from"] == pool)
        one = _round(left, is_drawn, draws["chance"], pool or np.inf, features)
        is_whole = np.sum(1 / draws["chance"][is_drawn]) > _NEARLY_ALL * min(pool, left.sum())
        rounds.append(one if number and is_whole else _clustered(one, data))
        left = left & ~is_drawn
    # A quarter is the largest variance of a share. An open row may be off by a whole one.
    errors = np.array([each.variances.sum() / 4 + (each.open.sum() / 4) ** 2 for each in rounds])
    shares = 1 / (errors + 1e-12) / np.sum(1 / (errors + 1e-12))
    powers = {"sizes": 1, "weights": 1, "variances": 2, "estimated": 1, "open": 1}
    return Sample(
        *(
            shares**power @ [getattr(each, name) for each in rounds]
            for name, power in powers.items()
        )
    )


def _rounds_in_order(draws: np.ndarray) -> list[tuple[int, int]]:
    rounds = set(draws[["round", "drawn_from"]].tolist())
    return sorted(rounds, key=lambda each: (each[0], -each[1]))


def _round(
    left: np.ndarray, is_drawn: np.ndarray, chances: np.ndarray, pool: float, features: np.ndarray
) -> Sample:
    """Within each band the chances are scaled to the answers that came, as Hájek's are."""
    bands = np.zeros(len(left), dtype=int)
    bands[left] = _bands(features[left], is_drawn[left])
    others = left & ~is_drawn
    n_others, n_drawn = np.bincount(bands, others), np.bincount(bands, is_drawn)
    is_empty = (n_drawn < _LEAST_ANSWERS)[bands]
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
    orders: list[np.ndarray | None], kinds: list[np.ndarray], is_checked: np.ndarray
) -> np.ndarray:
    columns = [stats.rankdata(np.nan_to_num(order)) for order in orders if order is not None]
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
