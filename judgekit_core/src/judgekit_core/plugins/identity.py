"""A component's identity: what runs, cards and cache keys record about it."""

import dataclasses
import enum
import functools
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import importlib_metadata

from judgekit_core.api.protocols import System
from judgekit_core.codec import digest, plain
from judgekit_core.files import file_hash
from judgekit_core.plugins.adapt import settings_names, traits_of
from judgekit_core.secrets import is_secret

Identity = Mapping[str, Any]

_SCALARS = (str, int, float, type(None))
_CONSTANTS = (*_SCALARS, tuple, frozenset, re.Pattern)
_MAX_DEPTH = 8


def identify(component: object) -> Identity:
    """A component's name, version and settings, as JSON values.

    The version is its `revision` trait, or else its plugin's version and a hash of its source.
    The settings are what its `identity` trait returns, or else its fields. A path counts by the
    content of its file or folder, and credentials are left out. A judge's or grader's `fingerprint`
    counts too.
    """
    return _identify(component, 0)


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """Yield a phrase for each difference between two identities."""
    if isinstance(old, Mapping) and isinstance(new, Mapping) and old.get("use") == new.get("use"):
        for key in {**old, **new}:
            inner = path if key == "settings" else f"{path} {key}".strip()
            yield from differences(old.get(key), new.get(key), inner)
    elif old != new:
        was, now = (v.get("use", v) if isinstance(v, Mapping) else v for v in (old, new))
        yield f"{path} was {was!r} and is now {now!r}".strip()


def read_source(definition: Any) -> None:
    """Read and keep the source of a class or function, for the identities that need it later."""
    from judgekit_core.plugins.source import source_of

    source_of(definition, _is_in_project(definition))


def _version(definition: Any) -> str:
    from judgekit_core.plugins.source import source_hash

    hashed = source_hash(definition, _is_in_project(definition))
    return " ".join([*_plugins(_package(definition))[:1], f"source {hashed}"])


def _is_in_project(definition: Any) -> bool:
    return not _plugins(_package(definition)) and not _is_library(definition)


def _identify(component: Any, depth: int) -> Identity:
    if isinstance(component, functools.partial):
        inner = _identify(component.func, depth + 1)
        bound = _settings({**dict(enumerate(component.args)), **component.keywords}, depth)
        return {**inner, "settings": {**inner["settings"], **bound}}
    traits = traits_of(component)
    if traits.wraps is not None:
        return _identify(traits.wraps, depth)
    definition: Any = component if inspect.isroutine(component) else type(component)
    identity = {
        "use": re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])", "_", definition.__name__).lower(),
        "version": str(traits.revision or _version(definition)),
        "settings": _settings(traits.identity() if traits.identity else _state(component), depth),
    }
    # A system is expected to change. A judge or grader that does needs a new card or a regrade.
    if traits.fingerprint and not isinstance(component, System):
        identity["fingerprint"] = digest(traits.fingerprint())[:16]
    return identity


def _state(component: Any) -> Mapping[Any, Any]:
    if inspect.ismethod(component):
        return {"self": component.__self__}
    if inspect.isfunction(component):
        # Lists and dicts in a closure are usually working state, not settings.
        seen = inspect.getclosurevars(component)
        parameters = inspect.signature(component).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        return defaults | {
            name: value
            for name, value in {**seen.globals, **seen.nonlocals}.items()
            if isinstance(value, _CONSTANTS)
        }
    if attrs.has(type(component)):
        names = [field.name for field in attrs.fields(type(component)) if field.init and field.eq]
    elif dataclasses.is_dataclass(component):
        names = [field.name for field in dataclasses.fields(component) if field.compare]
    else:
        return dict(_attributes(component))
    return {name: getattr(component, name) for name in names}


def _attributes(component: object) -> Iterator[tuple[str, Any]]:
    """A plain object's public attributes, and a hash of each private constant that it was made
    with, which may be a credential under any name."""
    from judgekit_core.plugins.source import reassigned

    cls: type = type(component)
    slots = [name for name, _ in inspect.getmembers(cls, inspect.ismemberdescriptor)]
    for name in [*getattr(component, "__dict__", ()), *slots]:
        value = getattr(component, name, None)
        is_path_setting = isinstance(value, Path) and name.lstrip("_") in settings_names(cls)
        if not name.startswith("_"):
            yield name, value
        elif (is_path_setting or isinstance(value, _CONSTANTS)) and not (
            name.startswith("__") or name in reassigned(cls) or is_secret(name, value)
        ):
            yield name, digest(_value(value, _MAX_DEPTH))[:8]


def _settings(state: Mapping[Any, Any], depth: int) -> dict[str, Any]:
    return {
        str(name): _value(value, depth + 1)
        for name, value in state.items()
        if not is_secret(str(name), value)
    }


def _value(value: Any, depth: int) -> Any:
    if isinstance(value, float) and value - value != 0:  # JSON has no infinity
        return str(value)
    if isinstance(value, _SCALARS):
        return plain(value)
    if isinstance(value, Path):
        return _content(value)
    if depth > _MAX_DEPTH:
        return type(value).__name__
    if isinstance(value, Mapping):
        return _settings(value, depth - 1)
    if isinstance(value, list | tuple):
        return [_value(part, depth) for part in value]
    if isinstance(value, set | frozenset):
        return sorted((_value(part, depth) for part in value), key=repr)
    return _object(value, depth)


def _object(value: Any, depth: int) -> Any:
    cls: Any = type(value)
    if isinstance(value, type):
        return value.__qualname__
    if inspect.ismodule(value):
        return value.__name__
    if cls.__name__ == "Pattern" and _package(cls) in ("re", "regex", "_regex"):
        return [value.pattern, value.flags]
    if isinstance(value, enum.Enum):
        return str(value)
    is_code = inspect.isroutine(value) or isinstance(value, functools.partial)
    printer = next(base for base in cls.__mro__ if "__str__" in vars(base))
    if printer is not object and _is_library(printer) and not attrs.has(cls):
        # A decimal, a date or an address prints in full. A long array does not.
        is_cut = _package(cls) == "numpy" and "..." in str(value)
        return digest(value)[:16] if is_cut else str(value)
    is_record = attrs.has(cls) or dataclasses.is_dataclass(cls)
    if is_code or is_record or not _is_library(cls) or traits_of(value).identity:
        return _identify(value, depth)
    # An object such as an SDK's client, from which the whole interpreter can be reached.
    public = {
        name: part
        for name, part in getattr(value, "__dict__", {}).items()
        if not name.startswith("_") and isinstance(part, _CONSTANTS)
    }
    address = str(getattr(value, "base_url", ""))
    return {"use": cls.__name__, "state": digest(_settings(public, _MAX_DEPTH), address)[:8]}


def _content(path: Path) -> str:
    """The same for the same files, wherever the project is checked out."""
    if path.is_file():
        return f"content {file_hash(path)[:16]}"
    if not path.is_dir():
        return f"missing {path.name}"
    contents = {
        entry.name: _content(entry)
        for entry in path.iterdir()
        if not entry.name.startswith(".") and entry.name != "__pycache__"
        if not (entry.is_symlink() and entry.is_dir())  # which may lead in a circle
    }
    return f"content {digest(contents)[:16]}"


def _package(definition: Any) -> str:
    return (getattr(definition, "__module__", None) or "").partition(".")[0]


def _is_library(definition: Any) -> bool:
    """Whether it is from the standard library, or from an installed package but no plugin."""
    module = sys.modules.get(getattr(definition, "__module__", None) or "")
    file = getattr(module, "__file__", None) or ""
    package = _package(definition)
    return (package in sys.stdlib_module_names or "-packages" in file) and not _plugins(package)


@functools.lru_cache(maxsize=256)
def _plugins(package: str) -> list[str]:
    return [
        f"{point.dist.name} {point.dist.version}"
        for point in importlib_metadata.entry_points(group="judgekit")
        if point.dist and point.module.partition(".")[0] == package
    ]
