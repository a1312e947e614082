"""A rough split into sentences, for padding and for the scripted model."""

import re

_END = re.compile(r"(?<=[.!?।])\s+|(?<=[。！？])|\n+")


def sentences(text: str) -> list[str]:
    return [sentence for part in _END.split(text) if (sentence := part.strip())]
