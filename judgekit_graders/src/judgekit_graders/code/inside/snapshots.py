"""Tells quickly whether a container has changed since it was last sent or received."""

import ctypes
from typing import Any

from . import copies

_LARGE = 64
_ITEMS = list.__basicsize__ - 2 * ctypes.sizeof(ctypes.c_void_p)  # where a list points to them
_compare = ctypes.PyDLL(None).memcmp
_compare.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]


def take(container: Any) -> Any:
    """The bytes of a numeric array, or the objects that any other container holds."""
    if _is_numeric_array(container):
        return container.tobytes()
    return list(copies.contents(container))


def matches(container: Any, snapshot: Any, is_concurrent: bool) -> bool:
    """Whether it holds the very same objects. `==` would take 1 for True, and run their code."""
    # Another thread could resize the list itself while its memory is being read.
    now = container if type(container) is list and not is_concurrent else take(container)
    if type(now) is bytes or len(now) != len(snapshot):
        return type(now) is bytes and now == snapshot
    if len(now) < _LARGE:
        return list(map(id, now)) == list(map(id, snapshot))
    first, second = (ctypes.c_void_p.from_address(id(one) + _ITEMS) for one in (now, snapshot))
    return not _compare(first, second, len(now) * ctypes.sizeof(first))


def is_large(snapshot: Any) -> bool:
    return len(snapshot) >= _LARGE


def _is_numeric_array(container: Any) -> bool:
    return type(container).__name__ == "ndarray" and not container.dtype.hasobject
