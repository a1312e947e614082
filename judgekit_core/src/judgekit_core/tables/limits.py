"""The sizes past which a table is refused, and how a format's reader says what is wrong."""

from typing import Any

MAX_LINE_CHARS = 16 * 2**20
"""For one line of JSONL or CSV, and for one quoted cell over many lines."""
MAX_NESTING = 100
MAX_COLUMNS = 1000
MAX_DOCUMENT_BYTES = 256 * 2**20
"""For a JSON file, which unlike the other formats is held in memory."""
MAX_DETECTED_BYTES = 16 * 2**20
"""How much of a CSV file the encoding detector reads."""
MAX_WORKBOOK_BYTES = 256 * 2**20
"""For the parts of an xlsx file, unpacked."""


class Fault(Exception):
    """Something wrong with a table, at a line or (with None) as a whole."""

    def __init__(self, line: int | None, message: str) -> None:
        super().__init__(message)
        self.line = line


def too_deep(text: str, value: Any) -> bool:
    """Whether a list or dict, parsed from `text`, is nested past the limit."""
    if text.count("{") + text.count("[") <= MAX_NESTING:
        return False
    level = [value]
    for _ in range(MAX_NESTING):
        inside = (v for part in level for v in (part.values() if type(part) is dict else part))
        level = [part for part in inside if type(part) in (dict, list)]
    return bool(level)
