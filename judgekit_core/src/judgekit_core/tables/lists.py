"""Lists written into one cell."""

import ast
import contextlib
import json
import re
import warnings
from typing import Any

from judgekit_core.tables.limits import too_deep

_START = re.compile(r"""\s*\[\s*["'{\]]""")
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)(\s+(?=['"]))?""")
_MOST_LITERAL_CHARS = 2**21  # Python's parser needs hundreds of bytes for each


def parse_list(cell: str) -> Any:
    """The list of texts or of objects that a cell spells, as JSON or as pandas writes it.

    Any other cell stays text: `[1, 2]` is more often one answer than two accepted ones.
    """
    if not _START.match(cell):
        return cell
    for read in (json.loads, _python_literal):
        with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            parts = read(cell.strip())
            if isinstance(parts, list) and not too_deep(cell, parts):
                return parts
    return cell


def _python_literal(text: str) -> Any:
    if len(text) > _MOST_LITERAL_CHARS:
        return None
    # numpy prints ['a' 'b'], which Python would read as ['ab'].
    with_commas = _QUOTED.sub(lambda found: found[1] + ("," if found[2] else ""), text)
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(with_commas)
