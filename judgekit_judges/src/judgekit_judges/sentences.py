"""A rough split into sentences, for padding and for the scripted model."""

import re

_END = re.compile(r"(?<=[.!?।])\s+|(?<=[。！？])|\n+")


def sentences(text: str) -> list[str]:
    """The text's sentences and lines, stripped, without the empty ones."""
    return [sentence for part in _END.split(text) if (sentence := part.strip())]
