"""Cache keys that change whenever the data, an estimator, or the code behind it does."""

import sys
import sysconfig
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def fingerprint(value: Any) -> str:
    return _Hasher().hash(value)


class _Hasher(NumpyHasher):
    """joblib's hash names a class or function, and so misses a notebook cell that was edited."""

    def __init__(self) -> None:
        super().__init__(coerce_mmap=True)
        self._described: set[int] = set()

    def save(self, obj: Any) -> None:
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(obj, torch.Tensor):
            # A pickled tensor holds its address, which differs from run to run.
            is_lazy = torch.nn.parameter.is_lazy(obj)
            values = None if is_lazy else obj.detach().cpu().contiguous().flatten()
            raw = None if values is None else (tuple(obj.shape), values.view(torch.uint8).numpy())
            obj = (str(obj.dtype), obj.requires_grad, raw)
        elif isinstance(obj, type | FunctionType):
            obj = self._describe(obj)
        elif isinstance(obj, CodeType):
            obj = (obj.co_code, obj.co_consts, obj.co_names)
        elif isinstance(obj, ModuleType):
            obj = obj.__name__
        elif isinstance(obj, frozenset):
            obj = sorted(map(repr, obj))
        elif isinstance(obj, np.ndarray) and obj.dtype.hasobject:
            obj = (obj.shape, obj.ravel().tolist())
        super().save(obj)

    def _describe(self, code: Any) -> tuple[Any, ...]:
        name = (code.__module__, code.__qualname__)
        if id(code) in self._described:
            return name
        self._described.add(id(code))
        module = sys.modules.get(code.__module__ or "")
        if _is_installed(module):
            package = sys.modules[code.__module__.partition(".")[0]]
            return (*name, str(getattr(package, "__version__", "")))
        if isinstance(code, type):
            members = {key: _unwrap(value) for key, value in vars(code).items()}
            plain = FunctionType | int | float | str | tuple | list | type
            return (
                *name,
                code.__bases__,
                {
                    key: value
                    for key, value in members.items()
                    if isinstance(value, plain) and key not in ("__doc__", "__slotnames__")
                },
            )
        used = {
            key: code.__globals__[key] for key in _names(code.__code__) & code.__globals__.keys()
        }
        cells = [cell.cell_contents for cell in code.__closure__ or ()]
        defaults = (code.__defaults__, code.__kwdefaults__)
        return (
            *name,
            code.__code__,
            defaults,
            cells,
            {k: v for k, v in used.items() if _is_setting(v)},
        )


def _is_installed(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    path = Path(getattr(module, "__file__", None) or _STANDARD_LIBRARY)
    is_ours = module.__name__.partition(".")[0] == "skepd"
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_ours or in_packages or path.is_relative_to(_STANDARD_LIBRARY)


def _unwrap(member: Any) -> Any:
    """The function inside a static method, class method or property."""
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    return member.fget if isinstance(member, property) else member


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _is_setting(value: Any) -> bool:
    """Globals that shape a model, unlike loggers, locks and open files."""
    plain = FunctionType | type | int | float | str | tuple | list | dict | set
    return value is None or isinstance(value, plain) or hasattr(value, "shape")
