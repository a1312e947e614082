"""Helpers for plugin authors, which the built-in plugins use too.

The names are listed in `toolkit.pyi`, and each is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub("judgekit_stats", __file__)
