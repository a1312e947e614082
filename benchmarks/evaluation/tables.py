"""Markdown tables for the other modules here.

They load this file by its path, because they run alone, from evaluate.py and from the tests.
"""


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
