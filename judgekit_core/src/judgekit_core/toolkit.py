"""Helpers for plugin authors. The built-in plugins use these and the top-level names alone.

The names are listed in `toolkit.pyi`, and each is imported on first use.
"""

from judgekit_core.lazy import attach_stub

__getattr__, __all__ = attach_stub(globals())
