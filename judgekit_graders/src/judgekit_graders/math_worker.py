"""Compares expressions with Math-Verify: one JSON request and one reply on each line.

It runs in a child process, because SymPy can be stopped in no other way off the main thread."""

import faulthandler
import json
import logging
import sys
from dataclasses import replace
from typing import Any


def main() -> None:
    """Answers requests until standard input closes."""
    from math_verify import LatexExtractionConfig, parse, verify  # type: ignore[import-untyped]

    # Its list of units would drop the t of `2t`. The grader removes units itself.
    normalisation = replace(LatexExtractionConfig().normalization_config, units=False)
    config = [LatexExtractionConfig(normalization_config=normalisation)]

    def read(latex: str) -> Any:
        boxed = rf"\boxed{{{latex}}}"
        return parse(boxed, config, "no_fallback", "first_match", None)

    logging.disable()
    replies, sys.stdout = sys.stdout, sys.stderr
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        accepted, answer, seconds = json.loads(line)
        # This timer ends the process even while C code holds the interpreter's lock.
        faulthandler.dump_traceback_later(seconds, exit=True)
        expected = [parsed for latex in accepted if (parsed := read(latex))]
        if not expected:
            reply = "bad expected"
        elif not (found := read(answer)):
            reply = "bad answer"
        else:
            equal = any(verify(each, found, timeout_seconds=None) for each in expected)
            reply = "equal" if equal else "different"
        faulthandler.cancel_dump_traceback_later()
        print(reply, file=replies, flush=True)


if __name__ == "__main__":
    main()
