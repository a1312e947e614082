"""Runs `setup`, which both sides do, and works out what it leaves for the candidate to write."""

from types import FunctionType
from typing import Any

MODULE = "solution"
_STUBS = {
    compile(f"def f():\n {docstring}\n {body}", "", "exec").co_consts[0].co_code
    for docstring in ("", "'text'")
    for body in ("pass", "raise NotImplementedError", "raise NotImplementedError()")
}


def run_setup(setup: str, entry_point: str | None, namespace: dict[str, Any]) -> dict[str, type]:
    """Run it, remove the entry point, and return the classes that both sides now have."""
    if setup:
        exec(first_that_compiles(setup_source(setup), name="<setup>"), namespace)
    namespace.pop(entry_point or "", None)
    owed = stubs(namespace, entry_point)
    return {
        value.__name__: value
        for name, value in namespace.items()
        if isinstance(value, type) and value.__module__ == MODULE and name not in owed
    }


def stubs(namespace: dict[str, Any], entry_point: str | None) -> list[str]:
    """Without an entry point, the candidate writes whatever `setup` leaves without a body."""
    return [] if entry_point else [name for name, value in namespace.items() if _is_stub(value)]


def setup_source(setup: str) -> list[str]:
    """The ways to read it: a prompt may end with a bare signature."""
    return [setup, f"{setup.rstrip()} pass"]


def first_that_compiles(sources: list[str], flags: int = 0, name: str = "<candidate>") -> Any:
    """Its code, or its syntax tree. Raises the first one's SyntaxError if none compiles."""
    errors = []
    for source in sources:
        try:
            return compile(source, name, "exec", flags)
        except SyntaxError as error:
            errors.append(error)
    raise errors[0]


def _is_stub(value: Any) -> bool:
    if isinstance(value, type) and value.__module__ == MODULE:
        methods = [member for member in vars(value).values() if isinstance(member, FunctionType)]
        return bool(methods) and all(map(_is_stub, methods))
    return (
        isinstance(value, FunctionType)
        and not hasattr(value, "__isabstractmethod__")
        and value.__code__.co_code in _STUBS
        and set(value.__code__.co_names) <= {"NotImplementedError"}
        and all(constant in (None, value.__doc__) for constant in value.__code__.co_consts)
    )
