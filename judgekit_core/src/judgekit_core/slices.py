"""Decides when two slice names are the same slice."""

import functools
import unicodedata


@functools.lru_cache(maxsize=4096)
def slice_key(name: str) -> str:
    """Return a key that is equal for names that differ only in case or in Unicode form.

    Kept apart, `Café` and `café` would each hold half of a regression, and could hide it.
    """
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
