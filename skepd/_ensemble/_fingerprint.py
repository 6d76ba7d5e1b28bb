"""Cache keys that change whenever the data, an estimator, or the code behind it does."""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import joblib
import numpy as np
import scipy
import sklearn

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
# Python's own notes on a class or a module, which change while its code does not.
_NOTES = {
    *("__builtins__", "__loader__", "__spec__", "__warningregistry__"),
    *("__firstlineno__", "__slotnames__"),
}


def fingerprint(value: Any) -> str:
    digest = hashlib.sha256()
    pickler = _Pickler(SimpleNamespace(write=digest.update), protocol=4)
    pickler.own_code, pickler.is_in_code = [], False
    pickler.dump(value)
    pickler.is_in_code = True
    for code in pickler.own_code:  # which grows meanwhile
        pickler.dump(_definition(code))
    return digest.hexdigest()


@cache
def installed_code() -> str:
    """skepd's own source, since many commits share a version number, and what it computes with."""
    sources = [file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return fingerprint((np.__version__, scipy.__version__, sklearn.__version__, sources))


class _Pickler(cloudpickle.Pickler):
    """cloudpickle alone only names the code of a user's module, and varies between processes."""

    own_code: list[Any]
    is_in_code: bool

    def persistent_id(self, obj: Any) -> Any:
        """What is written in the object's place, or None for the object itself."""
        if type(obj) is str:  # by value, where pickle notes which strings are the same object
            return obj.encode(errors="surrogatepass")
        if type(obj) in (set, frozenset):
            return "set", sorted(obj, key=repr)
        if type(obj) in (np.ndarray, np.memmap) and not obj.dtype.hasobject:
            return joblib.hash(obj, coerce_mmap=True)
        if isinstance(obj, CodeType):  # without its place in a file or a cell
            return obj.replace(co_filename="", co_firstlineno=1, co_linetable=b"")
        if isinstance(obj, type | FunctionType | ModuleType):
            if release := _release(obj):
                return release
            if obj not in self.own_code:
                self.own_code.append(obj)
            return obj.__name__, self.own_code.index(obj)
        if (torch := sys.modules.get("torch")) and isinstance(obj, torch.Tensor):
            if torch.nn.parameter.is_lazy(obj):
                return obj.dtype, obj.requires_grad
            # A pickled tensor holds its address, which differs from run to run.
            raw = obj.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
            return obj.dtype, obj.requires_grad, tuple(obj.shape), raw
        return None

    def reducer_override(self, obj: Any) -> Any:
        try:
            reduce = self.dispatch_table.get(type(obj))
            reduced = reduce(obj) if reduce else obj.__reduce_ex__(4)
        except Exception:
            if not self.is_in_code:
                raise
            reduced = ""  # a global lock or open file shapes no model, but its attributes may
        if isinstance(reduced, str):  # a name alone would hide what functools.cache wraps
            name = getattr(obj, "__module__", None), reduced
            return type(obj), name, getattr(obj, "__dict__", None)
        return reduced


def _definition(code: Any) -> Any:
    if not isinstance(code, FunctionType):
        members = {name: value for name, value in vars(code).items() if name not in _NOTES}
        return members, getattr(code, "__bases__", ())
    body, defaults = code.__code__, (code.__defaults__, code.__kwdefaults__)
    used = [code.__globals__.get(name) for name in _names(body, "LOAD_GLOBAL", "LOAD_NAME")]
    imported = [_own_source(name) for name in _names(body, "IMPORT_NAME")]
    return body, defaults, code.__closure__, vars(code), used, imported


def _names(code: CodeType, *operations: str) -> Iterator[str]:
    """The names that these operations take, in the code and in what it defines."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _names(step.argval, *operations)
        elif step.opname in operations:
            yield step.argval


def _release(code: Any) -> tuple[Any, ...] | None:
    """The name and the release of installed code. None for the user's, and for a closure."""
    is_module = isinstance(code, ModuleType)
    home, name = (code.__name__, "") if is_module else (code.__module__, code.__qualname__)
    # A wrapper takes the module of what it wraps, but keeps its own globals.
    source = code.__globals__.get("__name__") if isinstance(code, FunctionType) else home
    if "<" in name or not ((path := _installed_at(home)) and _installed_at(source)):
        return None
    version = getattr(sys.modules.get(home.partition(".")[0]), "__version__", "")
    # The time of installation too, since a package from git may keep its version.
    return home, name, str(version), path.is_file() and path.stat().st_mtime_ns


def _installed_at(module: Any) -> Path | None:
    if module == "__main__" or module not in sys.modules:
        return None
    own = vars(sys.modules[module])
    # A folder without __init__.py has only a path, and a built-in module has neither.
    path = Path(own.get("__file__") or next(iter(own.get("__path__", ())), _STANDARD_LIBRARY))
    return path if module.partition(".")[0] == "skepd" or _is_among_packages(path) else None


def _own_source(module: str) -> bytes | None:
    """The source of a module of the user's, which code may import only once it runs."""
    with suppress(ImportError, ValueError):
        spec = find_spec(module)
        if spec and spec.has_location and not _is_among_packages(Path(str(spec.origin))):
            return Path(str(spec.origin)).read_bytes()
    return None


def _is_among_packages(path: Path) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or path.is_relative_to(_STANDARD_LIBRARY)
