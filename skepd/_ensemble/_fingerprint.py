"""Cache keys that change whenever the data, an estimator, or the code behind it does."""

import sys
import sysconfig
from pathlib import Path
from pickle import PicklingError
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def fingerprint(value: Any) -> str:
    return _Hasher(set()).hash(value)


class _Hasher(NumpyHasher):
    """joblib's hash names a class or function, and so misses a notebook cell that was edited."""

    def __init__(self, described: set[int]) -> None:
        super().__init__(coerce_mmap=True)
        self._described = described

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
            return (*name, code.__bases__, self._digests(members))
        names = _names(code.__code__)
        cells = [cell.cell_contents for cell in code.__closure__ or ()]
        defaults = (code.__defaults__, code.__kwdefaults__)
        return (
            *name,
            code.__code__,
            defaults,
            cells,
            self._digests(_used(code.__globals__, names)),
        )

    def _digests(self, values: dict[str, Any]) -> dict[str, str]:
        digests = {}
        for key in sorted(values.keys() - {"__doc__", "__slotnames__"}):
            try:
                digests[key] = _Hasher(self._described).hash(values[key])
            except (TypeError, PicklingError):  # a lock or an open file, which shapes no model
                digests[key] = type(values[key]).__name__
        return digests


def _used(namespace: dict[str, Any], names: set[str], prefix: str = "") -> dict[str, Any]:
    """What code with these names may read: globals, and attributes of the user's own modules."""
    used = {}
    for name in names & namespace.keys():
        used[prefix + name] = value = namespace[name]
        if isinstance(value, ModuleType) and not _is_installed(value):
            used |= _used(vars(value), names - {name}, f"{prefix}{name}.")
    return used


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
