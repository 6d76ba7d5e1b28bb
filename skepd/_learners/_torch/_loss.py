"""A net's own cross-entropy, extended to soft targets and sample weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skorch import NeuralNetBinaryClassifier
from torch import Tensor, nn

from skepd._data._evidence import TrainingSet


def _log_of_proba(output: Tensor) -> Tensor:
    return torch.log(output + torch.finfo(output.dtype).eps)


def _log_of_logits(output: Tensor) -> Tensor:
    return output.log_softmax(dim=-1)


def _log_of_binary_logit(output: Tensor) -> Tensor:
    return nn.functional.logsigmoid(torch.cat([-output, output], dim=-1))


def _log_of_binary_proba(output: Tensor) -> Tensor:
    return torch.cat([1 - output, output], dim=-1).clamp_min(1e-12).log()


_MULTICLASS = {nn.NLLLoss: _log_of_proba, nn.CrossEntropyLoss: _log_of_logits}
_BINARY = {nn.BCEWithLogitsLoss: _log_of_binary_logit, nn.BCELoss: _log_of_binary_proba}


def is_cross_entropy(net: Any, criterion: Any) -> bool:
    """Whether the loss is linear in its target, and so has an exact soft form."""
    if isinstance(net, NeuralNetBinaryClassifier):
        is_known = type(criterion) in _BINARY and criterion.weight is None
    else:
        is_known = type(criterion) in _MULTICLASS and criterion.ignore_index < 0
    return is_known and criterion.reduction in ("mean", "sum")


@dataclass
class RowLoss:
    """The loss of any batch of rows. One-hot targets at weight 1 give the stock criterion's."""

    log_proba: Callable[[Tensor], Tensor]
    is_binary: bool
    coefficients: Tensor  # (rows, classes): what each log probability is multiplied by
    counts: Tensor | None  # what each row adds to the divisor of the mean; None for a sum

    @classmethod
    def build(cls, criterion: Any, data: TrainingSet, device: Any) -> "RowLoss":
        n_classes, dtype = len(data.classes), torch.get_default_dtype()
        if data.targets is None:
            targets = torch.zeros(len(data), n_classes)
            targets[torch.arange(len(data)), torch.tensor(data.labels)] = 1
        else:
            targets = torch.tensor(data.targets, dtype=dtype)
        is_binary = type(criterion) in _BINARY
        class_weights = torch.ones(n_classes)
        if getattr(criterion, "pos_weight", None) is not None:
            class_weights[1] = float(criterion.pos_weight)
        elif criterion.weight is not None:
            class_weights = criterion.weight.to("cpu", dtype)
        counts = torch.ones(len(data)) if is_binary else targets @ class_weights
        smoothing = getattr(criterion, "label_smoothing", 0)
        coefficients = targets.mul_(1 - smoothing).add_(smoothing / n_classes).mul_(class_weights)
        if data.weights is not None:
            # At mean 1, weights do not act as a change of learning rate.
            weights = data.weights / np.mean(data.weights, where=data.weights > 0)
            coefficients *= torch.tensor(weights, dtype=dtype)[:, None]
        return cls(
            (_MULTICLASS | _BINARY)[type(criterion)],
            is_binary,
            coefficients.to(device),
            counts.to(device) if criterion.reduction == "mean" else None,
        )

    def __call__(self, output: Any, rows: Tensor) -> Tensor:
        """``rows`` has shape (batch,), or (members, batch) for a loss per stacked member."""
        if self.is_binary:
            output = (output[0] if isinstance(output, tuple) else output).reshape(*rows.shape, 1)
        log_proba = self.log_proba(output)
        n_classes = self.coefficients.shape[1]
        check_width(log_proba.shape[-1], n_classes)
        if log_proba.shape[-1] > n_classes:
            log_proba = log_proba[..., :n_classes]
        loss = -(self.coefficients[rows] * log_proba).sum(dim=(-2, -1))
        return loss if self.counts is None else loss / self.counts[rows].sum(dim=-1)


def check_width(n_outputs: int, n_classes: int) -> None:
    if n_outputs < n_classes:
        raise ValueError(
            f"The module has {n_outputs} outputs, but y has {n_classes} classes. "
            "Give the module one output per class."
        )
