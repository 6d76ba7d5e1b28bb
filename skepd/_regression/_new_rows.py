"""The verdict on values that arrive after a fit, from the final model's predictions."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import stats

from skepd._data._evidence import Evidence
from skepd._regression._checked import without_bias
from skepd._regression._record import ValueAudit
from skepd._regression._verdict import ErrorModel, Verdict
from skepd._sampling._sample import design_effect

# A batch is worse than the training values at this p-value...
_LEVEL = 0.02
# ...and if its share of suspect values is half as large again, and this much larger.
_LEAST_RISE = 0.015
# Or if its values look more like swapped ones, by this many standard errors.
_CLEARLY = 2.6


@dataclass(frozen=True)
class Reference:
    """How the training values lay about held-out predictions like the final model's.

    A fitted estimator stores these fields, so a new one needs a default.
    """

    model: ErrorModel
    shares: np.ndarray  # of those that were outside their range, flagged, and surely wrong
    swap_score: np.ndarray  # its mean and variance
    n_rows: int
    design_effect: float
    bias: np.ndarray | None
    unbiased_share: float  # of the values that a steady bias leaves right

    @classmethod
    def of(
        cls,
        model: ErrorModel,
        verdict: Verdict,
        predicted: np.ndarray,
        data: Evidence,
        bias: np.ndarray | None,
        kept: float,
    ) -> Self:
        signs, rows = _signs(verdict)[:, data.is_used], data.is_used
        groups = None if data.groups is None else data.groups[rows]
        effect = float(design_effect(signs[0] - signs[0].mean(), groups))
        scores = model.swap_scores(data.labels[rows], predicted[rows])
        moments = np.array([scores.mean(), scores.var()])
        return cls(model, signs.mean(axis=1), moments, len(scores), effect, bias, kept)

    def stored(self) -> dict[str, Any]:
        """Plain fields, so that a pickle names no private class."""
        return asdict(self)

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), model=ErrorModel.from_stored(fields["model"]))

    def judge(self, y: np.ndarray, predicted: np.ndarray, caveats: tuple[str, ...]) -> ValueAudit:
        """``caveats`` are those of the training rows."""
        has_label, verdict = ~np.isnan(y), self.model.judge(y, predicted)
        caveats = tuple(code for code in caveats if code in ("chance_level", "steady_bias"))
        known = y[has_label], predicted[has_label]
        if self._is_worse(*known):
            verdict = self._model_of_worse(*known, "chance_level" in caveats).judge(y, predicted)
            caveats = (*caveats, "worse_batch")
        if self.bias is not None:
            verdict = replace(verdict, quality=verdict.quality * self.unbiased_share)
            verdict = without_bias(verdict, self.bias)
        rate = float(np.sum(1 - verdict.quality[has_label]) / max(has_label.sum(), 1))
        return ValueAudit.of(verdict, rate, None, caveats)

    def _is_worse(self, y: np.ndarray, predicted: np.ndarray) -> bool:
        return len(y) > 0 and (
            self._has_more_suspects(_signs(self.model.judge(y, predicted)))
            or self._has_more_swaps(self.model.swap_scores(y, predicted))
        )

    def _model_of_worse(self, y: np.ndarray, predicted: np.ndarray, is_chance: bool) -> ErrorModel:
        """Slips and new codes are no evidence against the other values.

        Rates fitted freely would take the tails of right values for errors. So the other kinds get
        new rates only if the batch is still worse without those rows, and never from predictions
        that are no better than chance.
        """
        batch = self.model.for_batch(y, predicted)
        is_new_code = np.isin(y, np.setdiff1d(batch.masses, self.model.masses))
        rest = np.isnan(batch.judge(y, predicted).factor) & ~is_new_code
        if not is_chance and self._is_worse(y[rest], predicted[rest]):
            return batch
        return self.model.with_causes_of(batch)

    def _has_more_suspects(self, signs: np.ndarray) -> bool:
        """Fisher's exact test, since the training rows are a sample too."""
        old, new = self.shares, signs.mean(axis=1)
        n_old, n_new = np.ceil(np.array([self.n_rows, signs.shape[1]]) / self.design_effect)
        found = np.floor(new * n_new + 1e-9)
        chance = stats.hypergeom.sf(found - 1, n_old + n_new, found + np.round(old * n_old), n_new)
        return bool(np.any((chance < _LEVEL) & (new > 1.5 * old + _LEAST_RISE)))

    def _has_more_swaps(self, scores: np.ndarray) -> bool:
        """Few swaps are suspect by themselves, so their evidence is summed."""
        mean, variance = self.swap_score
        error = np.sqrt(self.design_effect * variance * (1 / len(scores) + 1 / self.n_rows))
        return bool(scores.sum() > 1 and scores.mean() - mean > _CLEARLY * error)


def _signs(verdict: Verdict) -> np.ndarray:
    return np.array([verdict.is_outside, verdict.quality < 0.5, verdict.quality < 0.01])
