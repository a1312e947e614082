"""Reads what a component declares about itself."""

from judgekit_core.api.traits import Traits

_NO_TRAITS = Traits()


def traits_of(component: object) -> Traits:
    """The traits of a component, or the defaults when it declares none."""
    traits = getattr(component, "__traits__", _NO_TRAITS)
    return traits if isinstance(traits, Traits) else _NO_TRAITS
