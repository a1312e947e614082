"""The cost of a model call: afterwards from its usage, and beforehand as a guess and a bound."""

import attrs

from judgekit_core.api.answers import Usage
from judgekit_core.api.calls import Cost, Request
from judgekit_core.api.protocols import Model
from judgekit_core.api.traits import Traits
from judgekit_core.codec import encode
from judgekit_core.plugins.adapt import traits_of

BYTES_PER_TOKEN = 4
USUAL_REPLY = 200
HIDDEN_INPUT = 1000
"""Room for what a provider adds: its chat template, and instructions to follow a schema."""


@attrs.frozen
class Pricing:
    """What the calls to one model cost."""

    name: str
    _traits: Traits

    @classmethod
    def of(cls, model: Model) -> "Pricing":
        """Read a model's name, prices and token limit from its traits."""
        traits = traits_of(model)
        return cls(traits.name or type(model).__name__, traits)

    def price(self, usage: Usage) -> float | None:
        """Dollars, or None when unknown."""
        return self._traits.price(usage) if self._traits.price else None

    def cost(self, usage: Usage | None) -> Cost:
        """What a reply cost. One that does not give its usage is not free, unless the model is."""
        if usage is None:
            return Cost(dollars=0.0 if self.price(Usage(1, 1)) == 0 else None)
        return Cost(0, 0, usage.input, usage.output, self.price(usage))

    def likely_usage(self, request: Request) -> Usage:
        """An estimate of a request's tokens, made without a tokenizer."""
        reply = min(USUAL_REPLY, self._traits.max_tokens or USUAL_REPLY)
        return Usage(-(-_size(request) // BYTES_PER_TOKEN), reply)

    def worst_price(self, request: Request) -> float | None:
        """The most that one attempt can cost. None without a price or a limit on a paid reply."""
        longest = self._traits.max_tokens
        if longest is None and self.price(Usage(output=USUAL_REPLY)) != 0:
            return None
        read = _size(request) + HIDDEN_INPUT  # no token is shorter than a byte
        plain, cached = (self.price(Usage(read, longest or 0, cache_write=n)) for n in (0, read))
        return None if plain is None or cached is None else max(plain, cached)


def _size(request: Request) -> int:
    text = (request.system + request.prompt).encode(errors="replace")
    parts = (request.schema, request.messages, request.tools)
    return len(text) + sum(len(encode(part)) for part in parts if part)
