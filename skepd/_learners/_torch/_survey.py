"""What a module does when it runs, which decides the short cuts that it may take."""

import operator
import random
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode

from skepd._compat import MODULE_REGISTERS, has_gradient_hooks

DROPOUTS = {"dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout"}
CONVOLUTIONS = {"conv1d", "conv2d", "conv3d"}
# Through these, Python code reads or replaces a tensor's values, and so may branch on them.
_ESCAPES = {"bool", "int", "float", "index", "item", "tolist", "numpy", "array", "set", "contains"}
# These treat each number alone, so they do the same with an axis of members in front.
_ELEMENTWISE = {
    *("relu", "relu6", "leaky_relu", "elu", "selu", "celu", "gelu", "silu", "mish", "softplus"),
    *("tanh", "hardtanh", "hardswish", "sigmoid", "dropout", "alpha_dropout", "add", "sub", "mul"),
    *("div", "as_float"),
}
# vmap gives each member its own result and gradient for these, whatever the values are.
_STACKABLE = {
    *_ELEMENTWISE | DROPOUTS | CONVOLUTIONS,
    *("linear", "matmul", "mm", "bmm", "einsum", "one_hot"),
    *("batch_norm", "layer_norm", "group_norm", "normalize"),
    *("prelu", "glu", "softmax", "log_softmax", "rsub", "neg", "pow"),
    *("rdiv", "truediv", "floordiv", "abs", "exp", "log", "log1p", "sqrt", "square"),
    *("sin", "cos", "clamp", "eq", "ne", "gt", "ge", "lt", "le", "and", "or", "invert"),
    *("where", "masked_fill", "sum", "mean", "std", "var", "max", "min", "amax", "amin"),
    *("max_pool1d", "max_pool2d", "avg_pool1d", "avg_pool2d", "adaptive_avg_pool1d"),
    *("adaptive_avg_pool2d", "pad", "cat", "stack", "chunk", "split", "unbind", "getitem"),
    *("flatten", "unflatten", "reshape", "view", "squeeze", "unsqueeze", "transpose", "permute"),
    *("t", "expand", "contiguous", "clone", "detach", "to", "type", "long", "arange"),
    *("zeros", "ones", "zeros_like", "ones_like", "get", "size", "dim", "len"),
}


@dataclass(frozen=True)
class Survey:
    operations: frozenset[str]
    # Whether every step runs the same operations, on plain weights.
    is_regular: bool
    # Weights, gradients, two optimiser moments, and the activations kept for the backward pass.
    training_bytes: int
    # Whether it is dense layers and activations alone, which stack without vmap.
    is_perceptron: bool = False

    @property
    def is_stackable(self) -> bool:
        return self.is_regular and self.operations <= _STACKABLE


def survey(module: nn.Module, batch: Tensor) -> Survey:
    """Run the module on a whole batch and on a short one. It is of no use afterwards."""
    sizes = [4 * parameter.nbytes for parameter in module.parameters()]

    def count(saved: Tensor) -> Tensor:
        sizes.append(saved.nbytes)
        return saved

    before, buffers = (loose_state(module), _random_states()), list(module.buffers())
    with torch.autograd.graph.saved_tensors_hooks(count, lambda saved: saved):
        whole = _operations(module.train(), batch)
    short = _operations(module.train(), batch[:3])
    operations = frozenset({*whole, *_operations(module.eval(), batch[:3])})
    is_regular = (
        whole == short
        and not operations & _ESCAPES
        and (loose_state(module), _random_states()) == before
        and all(map(operator.is_, buffers, module.buffers()))
        and all(map(_is_plain, module.parameters()))
    )
    holders = (layer for layer in module.modules() if list(layer.parameters(recurse=False)))
    is_perceptron = (
        operations <= {*_ELEMENTWISE, "linear", "softmax", "log_softmax", "flatten"}
        and all(isinstance(layer, nn.Linear) for layer in holders)
        and not buffers
    )
    return Survey(operations, is_regular, sum(sizes), is_perceptron)


def loose_state(module: nn.Module) -> list[Any]:
    """All that a module holds besides parameters and buffers. A stack has only one copy of it."""
    return [
        (type(layer), name, _described(value))
        for layer in module.modules()
        for name, value in vars(layer).items()
        if name not in MODULE_REGISTERS and not (isinstance(value, dict | set) and not value)
    ]


def _described(value: Any) -> Any:
    if isinstance(value, nn.Module | nn.Parameter):
        return type(value)
    if isinstance(value, Tensor):
        return value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes()
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, list | tuple | dict):
        return [_described(each) for each in (value.items() if isinstance(value, dict) else value)]
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return value.__code__, _described([cells, value.__defaults__])
    if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        return object()  # what it draws next cannot be known, so it equals nothing
    return repr(value)


def _is_plain(parameter: Tensor) -> bool:
    is_dense = parameter.is_floating_point() and parameter.is_contiguous()
    return is_dense and not has_gradient_hooks(parameter)


def _random_states() -> Any:
    return random.getstate(), _described(np.random.get_state())  # noqa: NPY002


def operation_name(function: Callable[..., Any]) -> str:
    """The same name for an operation as a function, a method, an operator and in place."""
    name = getattr(function, "__name__", "")
    return f"as_{name}" if name in ("bool", "int", "float") else name.strip("_")


def _operations(module: nn.Module, batch: Tensor) -> list[str]:
    batch = batch.clone()
    with _Recorder() as recorder:
        output = module(batch)
    return recorder.names + ["own backward"] * _has_own_backward(output)


def _has_own_backward(output: Any) -> bool:
    """Whether the gradient passes through an autograd.Function, which may do anything to it."""
    nodes, seen = [(output[0] if isinstance(output, tuple) else output).grad_fn], set()
    while nodes:
        if (node := nodes.pop()) is not None and node not in seen:
            seen.add(node)
            nodes += [earlier for earlier, _ in node.next_functions]
    return any(isinstance(node, BackwardCFunction) for node in seen)


class _Recorder(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.names.append(operation_name(func))
        return func(*args, **kwargs or {})
