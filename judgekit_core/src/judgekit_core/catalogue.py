"""What is installed: each component, its distribution and its settings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from judgekit_core.api.errors import InputError
from judgekit_core.api.report import Block, Table, Text
from judgekit_core.plugins.discovery import Offer
from judgekit_core.plugins.registry import KINDS, Registry, settings_of
from judgekit_core.render.report import Report, Reportable


@attrs.frozen
class Entry:
    """One registered component."""

    kind: str
    name: str
    distribution: str
    settings: Mapping[str, str]
    """Each setting's default as text, or `required`."""
    problem: str | None = None


@attrs.frozen
class Catalogue(Reportable):
    """What `judgekit plugins` shows."""

    components: Sequence[Entry]
    broken: Mapping[str, str]
    """The error of each plugin that could not be used."""

    def report(self) -> Report:
        blocks: list[Block] = []
        for kind in KINDS:
            entries = [entry for entry in self.components if entry.kind == kind]
            rows = [
                [e.name, e.distribution, e.problem or ", ".join(map("=".join, e.settings.items()))]
                for e in entries
            ]
            tones: Any = ["fail" if entry.problem else None for entry in entries]
            blocks.append(Table(kind.replace("_", " "), ["name", "from", "settings"], rows, tones))
        blocks += [
            Text(f"{source} is broken: {why}", "fail") for source, why in self.broken.items()
        ]
        return Report("Plugins", blocks=blocks, data=attrs.asdict(self))


def list_plugins(registry: Registry | None = None) -> Catalogue:
    """List every component of a registry, by default the installed ones, and broken plugins."""
    registry = registry or Registry.discover()
    entries = []
    for kind in KINDS:
        offers = sorted(registry.offers(kind), key=lambda offer: offer.name)
        claims = Counter(offer.name for offer in offers)
        entries += [_entry(kind, offer, claims[offer.name] > 1) for offer in offers]
    return Catalogue(entries, dict(registry.plugins.broken))


def _entry(kind: str, offer: Offer, contested: bool) -> Entry:
    try:
        accepted = settings_of(kind, offer.load())
    except InputError as error:
        return Entry(kind, offer.name, offer.source, {}, str(error))
    settings = {
        name: "required" if parameter.default is parameter.empty else _brief(parameter.default)
        for name, parameter in accepted.items()
        if name != "registry"
    }
    problem = "another plugin claims this name too" if contested else None
    return Entry(kind, offer.name, offer.source, settings, problem)


def _brief(default: object) -> str:
    text = repr(default)
    return "…" if default is attrs.NOTHING or len(text) > 24 else text
