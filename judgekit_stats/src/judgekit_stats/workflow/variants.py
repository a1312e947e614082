"""`[variants]`: the systems that a config's variants describe."""

import itertools
import types
import typing
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from judgekit_core import Config, InputError, System
from judgekit_core.toolkit import as_text, settings_of

MAX_VARIANTS = 100
_NAMING = ("use", "name")
"""The keys that say which model it is. Another model does not inherit its prices."""
Choices = dict[tuple[str, ...], list[Any]]
"""The values to try for each setting, which is named with the table that it is in."""


def build_variants(config: Config) -> dict[str, System]:
    """Return each variant's system by name. Raises InputError unless there are two or more."""
    systems: dict[str, System] = {}
    for name, own in config.variants.items():
        try:
            for label, settings in _combinations(name, own, _choices(own, config)):
                if label in systems:
                    raise InputError(f"two variants are called {label!r}. Keep one.")
                if len(systems) == MAX_VARIANTS:
                    raise InputError(f"there are over {MAX_VARIANTS} variants. List fewer values.")
                table = _laid_over(config.system or {}, settings)
                systems[label] = config.registry.from_table("systems", table)
        except InputError as error:
            raise InputError(f"{config.path}, [variants.{name}]: {error}") from None
    if len(systems) < 2:
        raise InputError(
            f"{config.path}: ranking needs two or more variants. Add a [variants.NAME] table for "
            "each, with the settings in which it differs from [system]. An empty one is [system]."
        )
    return systems


def _choices(own: Mapping[str, Any], config: Config) -> Choices:
    """A list gives choices, unless the setting takes a list: then a list of lists does."""
    use = own.get("use", (config.system or {}).get("use"))
    if not isinstance(use, str):
        raise InputError("name one kind of system with `use`, here or in [system].")
    accepted = settings_of("systems", config.registry.find("systems", use))
    choices: Choices = {}
    for key, value in own.items():
        if key == "model" and isinstance(value, dict):
            choices |= {(key, part): v for part, v in value.items() if isinstance(v, list)}
        elif isinstance(value, list):
            takes_list = key in accepted and _takes_list(accepted[key].annotation)
            if not takes_list or (value and all(isinstance(one, list) for one in value)):
                choices[key,] = value
    if empty := [".".join(path) for path, values in choices.items() if not values]:
        raise InputError(f"{empty[0]} is an empty list. Give it a value to try.")
    return choices


def _takes_list(annotation: Any) -> bool:
    origin = typing.get_origin(annotation) or annotation
    if origin in (typing.Union, types.UnionType):
        return any(map(_takes_list, typing.get_args(annotation)))
    return origin in (list, tuple, set, frozenset, Sequence, Collection, Iterable)


def _combinations(
    name: str, own: Mapping[str, Any], choices: Choices
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each combination's settings, under a name such as `grid(model=a, temperature=0)`."""
    for picked in itertools.product(*(enumerate(values, 1) for values in choices.values())):
        settings, words = dict(own), []
        for (key, *part), (number, value) in zip(choices, picked, strict=True):
            settings[key] = {**settings[key], part[0]: value} if part else value
            # A table may hold a key, and a prompt is too long for a name.
            is_brief = not isinstance(value, dict | list) and len(as_text(value)) <= 40
            words.append(f"{(part or [key])[0]}={as_text(value) if is_brief else f'#{number}'}")
        yield f"{name}({', '.join(words)})" if words else name, settings


def _laid_over(base: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, and `prompt` and `prompt_file` replace each other."""
    was, now = (str(table.get("use", "")).partition(":")[0] for table in (base, {**base, **own}))
    if was and was != now:  # another kind of system or provider has other settings
        return dict(own)
    replaced = {key.removesuffix("_file") for key in own}
    table = {key: v for key, v in base.items() if key.removesuffix("_file") not in replaced}
    for key, value in own.items():
        under = base.get(key)
        if key == "model" and dict in (type(under), type(value)):
            under, value = ({"use": v} if isinstance(v, str) else v for v in (under, value))
        if isinstance(under, dict) and isinstance(value, dict):
            if key == "model" and any(value.get(k, under.get(k)) != under.get(k) for k in _NAMING):
                under = {k: v for k, v in under.items() if not k.endswith("_price")}
            value = _laid_over(under, value)
        table[key] = value
    return table
