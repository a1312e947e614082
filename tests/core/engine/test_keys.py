"""Cache keys are a stored format. Each is checked against the plain way of making it."""

import asyncio
import hashlib
import json

import attrs
import pytest

from judgekit_core import Completion, Message, Request, Session, identify
from judgekit_core.codec import plain
from judgekit_core.engine.keys import MOST_ENDINGS

REQUESTS = [
    Request(),
    Request(
        'é "😀"\n\x7f\\', "système", {"type": "number", "maximum": 1e16, "b": {"z": 1, "a": 2}}
    ),
    Request("a", "s", {"enum": [1]}, sample=2),
    Request("b", "s", {"enum": [True]}, sample=2),
    Request("b", "s", {"enum": [1.0]}, sample=2),
    Request("half \ud83d", "half \ud83d", stand_in=True),
    Request("a", messages=(Message("user", "hi"),), tools=({"name": "t"},)),
    *(Request("a", f"system {n}") for n in range(MOST_ENDINGS + 1)),
]


@attrs.frozen
class Silent:
    async def complete(self, request, session):
        return Completion()


def hashed(*parts):
    return hashlib.sha256(json.dumps(plain(parts), sort_keys=True).encode()).hexdigest()


@pytest.mark.parametrize("generation", [0, 17, "fresh"])
def test_a_key_is_the_hash_of_the_model_the_view_and_every_field_of_the_request(generation):
    model, session = Silent(), Session(seed=5, dry_run=True).view(repeat=3, generation=generation)

    def expected(*parts):
        key = hashed(hashed(identify(model)), 5, 3, *parts)
        return hashed(generation, key) if generation else key

    async def ask_all():
        for request in REQUESTS * 2:
            await session.ask(model, request)

    asyncio.run(ask_all())
    for request, call in zip(REQUESTS * 2, session.pending, strict=True):
        fields = attrs.asdict(request, recurse=False)
        assert call.key == expected({name: x for name, x in fields.items() if x != ()})
    assert session.key(model) == expected()
    assert session.key(model, "é", None, {"b": 1, "a": 2}) == expected("é", None, {"a": 2, "b": 1})
