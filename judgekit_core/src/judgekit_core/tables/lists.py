"""Lists written into one cell."""

import ast
import json
import re
import warnings
from typing import Any

from judgekit_core.tables.limits import too_deep

_START = re.compile(r"""\s*\[\s*["'{\]]""")
_QUOTE = re.compile("['\"]")
_MOST_LITERAL_CHARS = 2**21  # Python's parser needs hundreds of bytes for each


def parse_list(cell: str) -> Any:
    """The list of texts or of objects that a cell spells, as JSON or as Python prints it.

    Any other cell stays text: `[1, 2]` is more often one answer than two accepted ones. Raises
    ValueError for a list without commas.
    """
    if not _START.match(cell):
        return cell
    try:
        parts = json.loads(cell)
    except (ValueError, RecursionError):
        parts = _python_list(cell)
    return parts if isinstance(parts, list) and not too_deep(cell, parts) else cell


def _python_list(cell: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            parts = ast.literal_eval(cell.strip()) if len(cell) <= _MOST_LITERAL_CHARS else None
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None
    # Python reads ['a' 'b'] as ['ab'], which has fewer quotes.
    if parts and len(_QUOTE.findall(repr(parts))) < len(_QUOTE.findall(cell)):
        raise ValueError(f'the list {cell[:40]} lacks commas. Write it as ["a", "b"].')
    return parts
