"""Builds a component from named settings, checked against its signature."""

import contextlib
import inspect
import types
import typing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

import attrs
import msgspec

from judgekit_core.api.errors import InputError, JudgekitError, unknown
from judgekit_core.api.protocols import Judge, Model


class Resolver(Protocol):
    """The part of the registry that turns settings into paths, models and judges."""

    root: Path

    def model(self, model: str | Mapping[str, Any], /) -> Model: ...

    def from_table(self, kind: str, table: Mapping[str, Any]) -> Any: ...


@attrs.frozen
class Argument:
    """A value from the command line: text where the setting takes text, and otherwise JSON."""

    text: str


def parameters(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters of a factory, with their annotations resolved where that is possible."""
    try:
        return dict(inspect.signature(factory, eval_str=True).parameters)
    except NameError:
        return dict(inspect.signature(factory).parameters)


def checked(
    accepted: Mapping[str, inspect.Parameter],
    settings: Mapping[str, Any],
    registry: Resolver,
    where: str,
) -> dict[str, Any]:
    """Settings as their annotated types. A parameter called `registry` is filled in."""
    named = {
        name: parameter
        for name, parameter in accepted.items()
        if name != "registry"
        and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }
    open_ended = any(p.kind is p.VAR_KEYWORD for p in accepted.values())
    values: dict[str, Any] = {"registry": registry} if "registry" in accepted else {}
    for name, value in settings.items():
        if name not in named and not open_ended:
            raise unknown("setting", name, named, where)
        try:
            annotation = named[name].annotation if name in named else Any
            values[name] = _converted(value, annotation, registry)
        except msgspec.ValidationError as error:
            raise InputError(f"{where}: setting {name!r}: {error}.") from None
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in values:
            raise InputError(f"{where}: the setting {name!r} is required. Add it.")
    return values


def construct(factory: Callable[..., Any], values: Mapping[str, Any], where: str) -> Any:
    """Call a factory. Its own ValueError is a bad setting, and is reported as one."""
    try:
        return factory(**values)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except JudgekitError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{where}: {error.args[0] if error.args else error}") from error


def within(low: float, high: float) -> Callable[[Any, Any, float], None]:
    """An attrs validator that raises InputError for a setting outside `low` to `high`."""

    def check(_: Any, field: Any, value: float) -> None:
        if not low <= value <= high:
            raise InputError(f"{field.name} is {value}. Choose from {low:g} to {high:,.10g}.")

    return check


def _converted(value: Any, annotation: Any, registry: Resolver) -> Any:
    union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    options = typing.get_args(annotation) if union else (annotation,)
    if isinstance(value, Argument):
        value = value.text
        others = set(options) - {str, Path, types.NoneType}
        if not {str, Path} & set(options) or (others and value[:1] in "[{"):
            with contextlib.suppress(msgspec.DecodeError):
                value = msgspec.json.decode(value)
        takes_list = {tuple[str, ...], list[str]} & others
        if takes_list and isinstance(value, str) and (value[:1] == "[" or "," in value):
            raise msgspec.ValidationError("""write a list as JSON, as in '["a", "b, c"]'""")
    if isinstance(value, str) and annotation in (tuple[str, ...], list[str]):
        value = [value]
    if isinstance(value, str | Path) and Path in options:
        return registry.root / value
    if isinstance(value, str | Mapping):
        if Model in options:
            return registry.model(value)
        if Judge in options and isinstance(value, Mapping):
            return registry.from_table("judges", value)
    if annotation is inspect.Parameter.empty or not isinstance(
        value, str | int | float | list | dict
    ):
        return value
    if str in options and type(value) in (int, float) and not {int, float} & set(options):
        return str(value)  # `version = 2` means text
    if isinstance(value, list) and typing.get_origin(annotation) in (tuple, list):
        inner = typing.get_args(annotation)[0]
        if inner in (Path, Model, Judge):
            return typing.get_origin(annotation)(_converted(v, inner, registry) for v in value)
    try:
        return msgspec.convert(value, annotation, strict=False)
    except TypeError:  # an annotation that msgspec cannot check
        return value
