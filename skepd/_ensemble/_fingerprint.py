"""Cache keys that change whenever the data, an estimator, or the code behind it does."""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from pickle import PicklingError
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import scipy
import sklearn
from joblib.hashing import NumpyHasher

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


def fingerprint(value: Any) -> str:
    return _Hasher(set()).hash(value)


@cache
def installed_code() -> str:
    """skepd's own source, since many commits share a version number, and what it computes with."""
    digest = hashlib.sha256(f"{np.__version__} {scipy.__version__} {sklearn.__version__}".encode())
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()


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
        elif callable(obj) and "__wrapped__" in getattr(obj, "__dict__", ()):
            # Such a decorator, like functools.cache, pickles as the function's name alone.
            obj = (type(obj), obj.__wrapped__)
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
        # A wrapper takes the module of what it wraps, but keeps its own globals.
        home = getattr(code, "__globals__", {}).get("__name__", code.__module__)
        if _is_installed(module) and (
            home == code.__module__ or _is_installed(sys.modules.get(home))
        ):
            return (*name, _release(module))
        if isinstance(code, type):
            members = {key: _unwrap(value) for key, value in vars(code).items()}
            return (*name, code.__bases__, self._digests(members))
        cells = dict(zip(code.__code__.co_freevars, code.__closure__ or (), strict=True))
        return (
            *name,
            code.__code__,
            (code.__defaults__, code.__kwdefaults__),
            self._digests({key: _contents(cell) for key, cell in cells.items()}),
            self._digests(vars(code)),
            self._digests(_used(code.__globals__, _names(code.__code__))),
            list(_own_imports(code.__code__)),
        )

    def _digests(self, values: dict[str, Any], is_nested: bool = False) -> dict[str, Any]:
        digests: dict[str, Any] = {}
        for key in sorted(values.keys() - {"__doc__", "__slotnames__"}):
            value, before = values[key], set(self._described)
            try:
                digests[key] = _Hasher(self._described).hash(value)
            except (TypeError, AttributeError, PicklingError):
                # A lock or an open file shapes no model, but the object that holds one may.
                self._described.intersection_update(before)
                state = {} if is_nested else getattr(value, "__dict__", {})
                digests[key] = (type(value).__name__, self._digests(state, is_nested=True))
        return digests


def _release(module: Any) -> tuple[Any, ...]:
    """The time of installation too, since a package from git may keep its version."""
    name = module.__name__.partition(".")[0]
    if name == "skepd" or name in sys.stdlib_module_names:
        return ()
    file = Path(getattr(module, "__file__", None) or "")
    installed = file.stat().st_mtime_ns if file.is_file() else None
    return str(getattr(sys.modules.get(name), "__version__", "")), installed


def _contents(cell: CellType) -> Any:
    with suppress(ValueError):  # a variable that is not yet assigned
        return cell.cell_contents


def _own_imports(code: CodeType) -> Iterator[bytes]:
    """The source of the user's own modules that the code imports as it runs."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _own_imports(step.argval)
        elif step.opname == "IMPORT_NAME":
            with suppress(ImportError, ValueError):
                spec = find_spec(step.argval)
                if spec and spec.has_location and not _is_among_packages(Path(str(spec.origin))):
                    yield Path(str(spec.origin)).read_bytes()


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
    return module.__name__.partition(".")[0] == "skepd" or _is_among_packages(path)


def _is_among_packages(path: Path) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or path.is_relative_to(_STANDARD_LIBRARY)


def _unwrap(member: Any) -> Any:
    """The function inside a static method, class method or property."""
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    if isinstance(member, cached_property):
        return member.func
    return (member.fget, member.fset) if isinstance(member, property) else member


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)
