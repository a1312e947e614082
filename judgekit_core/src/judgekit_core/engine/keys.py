"""Cache keys. Stored entries are found by them, so the text that is hashed must never change."""

from typing import Any

from judgekit_core.api.calls import Request
from judgekit_core.codec import canonical, digest, encode, text_digest
from judgekit_core.plugins.identity import identify

MOST_ENDINGS = 256


class Keys:
    """Makes a session's keys, and writes the JSON that many of them share only once."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._openings: dict[int, tuple[object, str]] = {}
        self._endings: dict[bytes, str] = {}

    def of(self, component: object, repeat: int, generation: int | str, parts: list[str]) -> str:
        """`digest(identity, seed, repeat, *parts)` in a generation, given each part's JSON."""
        if id(component) not in self._openings:
            opening = canonical([digest(identify(component)), self._seed])[:-1]
            self._openings[id(component)] = component, opening
        key = text_digest(", ".join([self._openings[id(component)][1], str(repeat), *parts]) + "]")
        return digest(generation, key) if generation else key

    def request(self, request: Request) -> str:
        """A request's canonical JSON, without `messages` and `tools` when they are unused."""
        rest: dict[str, Any] = {
            "sample": request.sample,
            "schema": request.schema,
            "stand_in": request.stand_in,
            "system": request.system,
        }
        if request.tools:
            rest["tools"] = request.tools
        # A judge's requests differ only in the prompt, and `encode` is much the faster of the two.
        if (ending := self._endings.get(shared := encode(rest))) is None:
            if len(self._endings) == MOST_ENDINGS:
                self._endings.clear()
            ending = self._endings[shared] = canonical(rest)[1:]
        messages = f'"messages": {canonical(request.messages)}, ' if request.messages else ""
        return f'{{{messages}"prompt": {canonical(request.prompt)}, {ending}'
