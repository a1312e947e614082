"""Phrases that several reports use."""

from collections.abc import Mapping, Sequence
from typing import Any

from judgekit_core.toolkit import brief


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def introduced(judge: Mapping[str, Any], models: Sequence[str] = ()) -> str:
    """Which judge this is, and which models answered when the config does not name them."""
    words = brief(judge)
    named = {name for word in words.split() for name in (word, word.partition(":")[2])}
    others = "" if named.issuperset(models) else f" Its answers came from {', '.join(models)}."
    return f"The judge is {words}.{others}"
