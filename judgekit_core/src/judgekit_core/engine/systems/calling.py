"""Calls a user's function with the arguments that it asks for."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from judgekit_core.api.answers import Response
from judgekit_core.api.errors import InputError
from judgekit_core.api.records import Example
from judgekit_core.engine.answering import read_answer
from judgekit_core.engine.timing import Stopwatch, Timer


class UserFunction:
    """Passes the item's input, or the whole item when the first parameter is called `example` or
    annotated `Example`. Parameters called `context`, `seed` and `repeat` are filled in."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise InputError(f"{function!r:.80} is not a function.")
        self.function = function
        self._is_async = inspect.iscoroutinefunction(function)
        self._whole, self._extras = False, []
        try:
            first, *others = inspect.signature(function).parameters.values()
        except ValueError:  # a built-in with no signature
            return
        self._whole = first.name == "example" or first.annotation in (Example, "Example")
        self._extras = [p.name for p in others if p.name in ("context", "seed", "repeat")]

    async def answer(self, timer: Timer, example: Example, seed: int, repeat: int) -> Response:
        """The parsed and timed answer of one call."""
        extras = {"context": example.context, "seed": seed + repeat, "repeat": repeat}
        call = functools.partial(
            self.function,
            example if self._whole else example.input,
            **{name: extras[name] for name in self._extras},
        )
        return await read_answer(Stopwatch(timer), call, self._is_async)
