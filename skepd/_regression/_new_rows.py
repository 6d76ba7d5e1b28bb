"""The verdict on values that arrive after a fit, from the final model's predictions."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import rel_entr

from skepd._data._evidence import Evidence
from skepd._regression._checked import without_bias
from skepd._regression._record import ValueAudit
from skepd._regression._verdict import ErrorModel, Verdict
from skepd._sampling._sample import design_effect

# A batch is worse than the training values at this log likelihood ratio, in nats...
_CLEARLY = 7
# ...and if its share of suspect values is half as large again, and this much larger.
_LEAST_RISE = 0.015


@dataclass(frozen=True)
class Reference:
    """How the training values lay about held-out predictions like the final model's.

    A fitted estimator stores these fields, so a new one needs a default.
    """

    model: ErrorModel
    shares: np.ndarray  # of those that were outside their range, flagged, and surely wrong
    n_rows: int
    design_effect: float
    bias: np.ndarray | None
    unbiased_share: float  # of the values that a steady bias leaves right

    @classmethod
    def of(
        cls,
        model: ErrorModel,
        verdict: Verdict,
        data: Evidence,
        bias: np.ndarray | None,
        kept: float,
    ) -> Self:
        signs, rows = _signs(verdict)[:, data.is_used], data.is_used
        groups = None if data.groups is None else data.groups[rows]
        effect = float(design_effect(signs[0] - signs[0].mean(), groups))
        return cls(model, signs.mean(axis=1), int(rows.sum()), effect, bias, kept)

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
        if has_label.any() and self._is_worse(_signs(verdict)[:, has_label]):
            verdict = self.model.for_batch(y[has_label], predicted[has_label]).judge(y, predicted)
            caveats = (*caveats, "worse_batch")
        if self.bias is not None:
            verdict = replace(verdict, quality=verdict.quality * self.unbiased_share)
            verdict = without_bias(verdict, self.bias)
        rate = float(np.sum(1 - verdict.quality[has_label]) / max(has_label.sum(), 1))
        return ValueAudit.of(verdict, rate, None, caveats)

    def _is_worse(self, signs: np.ndarray) -> bool:
        """A two-sample test, since the training rows are a sample too."""
        old, new, n_new = self.shares, signs.mean(axis=1), signs.shape[1]
        both = (old * self.n_rows + new * n_new) / (self.n_rows + n_new)
        evidence = sum(
            size * (rel_entr(share, both) + rel_entr(1 - share, 1 - both))
            for size, share in ((self.n_rows, old), (n_new, new))
        )
        is_clear = evidence / self.design_effect > _CLEARLY
        return bool(np.any(is_clear & (new > 1.5 * old + _LEAST_RISE)))


def _signs(verdict: Verdict) -> np.ndarray:
    return np.array([verdict.is_outside, verdict.quality < 0.5, verdict.quality < 0.01])
