"""The cost of a call: what it was, and beforehand, with no tokenizer, a guess and a bound."""

from judgekit_core.api.calls import Cost, Request, Usage
from judgekit_core.api.protocols import Model
from judgekit_core.codec import encode

BYTES_PER_TOKEN = 4
USUAL_REPLY = 200
HIDDEN_INPUT = 1000
"""Room for what a provider adds: its chat template, and instructions to follow a schema."""


def price(model: Model, usage: Usage) -> float | None:
    """Dollars, or None when unknown."""
    dollars: float | None = model.price(usage) if hasattr(model, "price") else None
    return dollars


def cost_of(model: Model, usage: Usage | None) -> Cost:
    """What a reply cost. One that does not give its usage is not free, unless the model is."""
    if usage is None:
        return Cost(dollars=0.0 if price(model, Usage(1, 1)) == 0 else None)
    return Cost(0, 0, usage.input, usage.output, price(model, usage))


def likely_usage(model: Model, request: Request) -> Usage:
    reply = min(USUAL_REPLY, getattr(model, "max_tokens", None) or USUAL_REPLY)
    return Usage(-(-_size(request) // BYTES_PER_TOKEN), reply)


def worst_price(model: Model, request: Request) -> float | None:
    """The most that one attempt can cost. None without a price, or a limit on a paid reply."""
    longest = getattr(model, "max_tokens", None)
    if longest is None and price(model, Usage(output=USUAL_REPLY)) != 0:
        return None
    read = _size(request) + HIDDEN_INPUT  # no token is shorter than a byte
    plain, cached = (price(model, Usage(read, longest or 0, cache_write=n)) for n in (0, read))
    return None if plain is None or cached is None else max(plain, cached)


def _size(request: Request) -> int:
    text = (request.system + request.prompt).encode(errors="replace")
    parts = (request.schema, request.messages, request.tools)
    return len(text) + sum(len(encode(part)) for part in parts if part)
