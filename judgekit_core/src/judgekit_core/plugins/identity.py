"""What makes a component itself: the part of it that runs, cards and cache keys record."""

import dataclasses
import functools
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import importlib_metadata

from judgekit_core.codec import digest, plain
from judgekit_core.plugins.adapt import traits_of
from judgekit_core.secrets import is_secret

Identity = Mapping[str, Any]

_SCALARS = (str, int, float, type(None))
_CONSTANTS = (*_SCALARS, tuple, frozenset, re.Pattern)
_DEEPEST = 8


def identify(component: object) -> Identity:
    """A component's name, version and settings, as JSON values.

    The version is the class's own `revision` when it has one. Otherwise it is the version of the
    plugin and a hash of the component's source, so that an edit is never missed. A component
    may define `identity()` to give its settings itself, and a wrapper may name what it `wraps`.
    """
    return _identify(component, 0)


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """Where two identities differ, in words."""
    if isinstance(old, Mapping) and isinstance(new, Mapping) and old.get("use") == new.get("use"):
        for key in {**old, **new}:
            inner = path if key == "settings" else f"{path} {key}".strip()
            yield from differences(old.get(key), new.get(key), inner)
    elif old != new:
        was, now = (v.get("use", v) if isinstance(v, Mapping) else v for v in (old, new))
        yield f"{path} was {was!r} and is now {now!r}".strip()


def _identify(component: Any, depth: int) -> Identity:
    traits = traits_of(component)
    if traits.wraps is not None:
        return _identify(traits.wraps, depth)
    if isinstance(component, functools.partial):
        inner = _identify(component.func, depth + 1)
        bound = _settings({**dict(enumerate(component.args)), **component.keywords}, depth)
        return {**inner, "settings": {**inner["settings"], **bound}}
    definition: Any = component if inspect.isroutine(component) else type(component)
    return {
        "use": re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])", "_", definition.__name__).lower(),
        "version": str(traits.revision or _version(definition)),
        "settings": _settings(traits.identity() if traits.identity else _state(component), depth),
    }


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


def _attributes(component: Any) -> Iterator[tuple[str, Any]]:
    """A plain object's public attributes, and a hash of each private constant that it was made
    with, which may be a credential under any name."""
    from judgekit_core.plugins.source import reassigned

    kind: type = type(component)
    slots = [name for name, _ in inspect.getmembers(kind, inspect.ismemberdescriptor)]
    for name in [*getattr(component, "__dict__", ()), *slots]:
        value = getattr(component, name, None)
        if not name.startswith("_"):
            yield name, value
        elif isinstance(value, _CONSTANTS) and not (
            name.startswith("__") or name in reassigned(kind) or is_secret(name, value)
        ):
            yield name, digest(_value(value, _DEEPEST))[:8]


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
    if depth > _DEEPEST:
        return type(value).__name__
    if isinstance(value, Mapping):
        return _settings(value, depth - 1)
    if isinstance(value, list | tuple):
        return [_value(part, depth) for part in value]
    if isinstance(value, set | frozenset):
        return sorted((_value(part, depth) for part in value), key=repr)
    kind: Any = type(value)
    if attrs.has(kind) or kind.__str__ is object.__str__:
        if hasattr(value, "pattern"):
            return [value.pattern, getattr(value, "flags", 0)]
        if isinstance(value, type):
            return value.__qualname__
        if inspect.ismodule(value):
            return value.__name__
        return _outline(value) if _is_a_librarys(value) else _identify(value, depth)
    return str(value)  # paths, decimals, dates, addresses


def _is_a_librarys(value: Any) -> bool:
    """An object such as an SDK's client, from which the whole interpreter can be reached."""
    kind = type(value)
    is_record = attrs.has(kind) or dataclasses.is_dataclass(kind) or traits_of(value).identity
    if is_record or inspect.isroutine(value) or isinstance(value, functools.partial):
        return False
    package = kind.__module__.partition(".")[0]
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    is_installed = package in sys.stdlib_module_names or "-packages" in file
    return is_installed and not _plugins(package)


def _outline(value: Any) -> Identity:
    """Its class, and a hash of its plain public attributes and of where it connects to."""
    public = {
        name: part
        for name, part in getattr(value, "__dict__", {}).items()
        if not name.startswith("_") and isinstance(part, _CONSTANTS)
    }
    address = str(getattr(value, "base_url", ""))
    return {"use": type(value).__name__, "state": digest(_settings(public, _DEEPEST), address)[:8]}


def _version(definition: Any) -> str:
    from judgekit_core.plugins.source import source_hash

    package = (getattr(definition, "__module__", None) or "").partition(".")[0]
    return " ".join([*_plugins(package)[:1], f"source {source_hash(definition)}"])


@functools.lru_cache(maxsize=256)
def _plugins(package: str) -> list[str]:
    return [
        f"{point.dist.name} {point.dist.version}"
        for point in importlib_metadata.entry_points(group="judgekit")
        if point.dist and point.module.partition(".")[0] == package
    ]
