"""A model with a prompt template as the system under test."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import (
    Answer,
    Example,
    InputError,
    Message,
    Model,
    Request,
    Session,
    Traits,
    Unscored,
)
from judgekit_core.toolkit import (
    PLACEHOLDER,
    as_text,
    fill_text,
    is_messages,
    parse_messages,
    read_text,
)
from judgekit_judges.judges.fields import as_model
from judgekit_judges.providers.base import EMPTY, NO_ANSWER, REFUSED


@attrs.frozen
class ModelSystem:
    """Fills an item's fields into a prompt, as in `{{input}}`, and asks the model.

    An input that is a list of messages is sent as messages, with the prompt applied to its last
    user turn. `tools` are offered to the model. Its calls are recorded, and are not executed."""

    model: Model = attrs.field(converter=as_model)
    prompt: str | None = None
    system_prompt: str | None = None
    prompt_file: Path | None = attrs.field(default=None, kw_only=True)
    system_prompt_file: Path | None = attrs.field(default=None, kw_only=True)
    tools: Sequence[Mapping[str, Any]] | None = attrs.field(default=None, kw_only=True)
    tools_file: Path | None = attrs.field(default=None, kw_only=True)
    _user: str = attrs.field(init=False, repr=False)
    _system: str = attrs.field(init=False, repr=False)
    _offered: tuple[Mapping[str, Any], ...] = attrs.field(init=False, repr=False)

    @_user.default
    def _read_prompt(self) -> str:
        return _setting("prompt", self.prompt, self.prompt_file, "{{input}}")

    @_system.default
    def _read_system_prompt(self) -> str:
        return _setting("system_prompt", self.system_prompt, self.system_prompt_file, "")

    @_offered.default
    def _read_tools(self) -> tuple[Mapping[str, Any], ...]:
        inline = None if self.tools is None else as_text(self.tools)
        try:
            tools = json.loads(_setting("tools", inline, self.tools_file, "[]"))
        except json.JSONDecodeError as error:
            raise InputError(f"{self.tools_file} is not JSON: {error}.") from None
        return tuple(map(_tool, tools if isinstance(tools, list) else [tools]))

    def __attrs_post_init__(self) -> None:
        if not PLACEHOLDER.search(self._user + self._system):
            raise InputError(
                "the prompt is the same for every item. Write {{input}}, with double braces, "
                "where the item's input goes."
            )

    @property
    def __traits__(self) -> Traits:
        return Traits(revision=1, identity=self._identity, runs_in_dry_run=True)

    def _identity(self) -> dict[str, Any]:
        settings = {"model": self.model, "prompt": self._user, "system_prompt": self._system}
        return settings | ({"tools": as_text(self._offered)} if self._offered else {})

    async def generate(self, example: Example, session: Session) -> str | Answer:
        """The model's reply. Raises Unscored when the call fails or the reasoning never ends."""
        reply = await session.ask(self.model, self._request(example))
        # A user would see a refusal, an empty reply or a truncated answer, so they are graded.
        seen = reply.text or reply.tool_calls or (reply.problem or "").startswith((EMPTY, REFUSED))
        if reply.problem and (reply.problem == NO_ANSWER or not seen):
            raise Unscored(reply.problem)
        if not (reply.tool_calls or reply.reasoning):
            return reply.text
        message = Message("assistant", reply.text, reply.reasoning, reply.tool_calls)
        return Answer(None, messages=[message])

    def _request(self, example: Example) -> Request:
        turns = _turns(example.input)
        if turns and turns[-1].role == "user":
            earlier, values = turns[:-1], {"input": turns[-1].text}
            prompt = fill_text(self._user, example, values)
        elif turns and self._user == "{{input}}":  # such as a tool's result, which awaits a reply
            earlier, values, prompt = turns, {}, ""
        else:
            earlier, values, prompt = (), {}, fill_text(self._user, example, {})
        system = fill_text(self._system, example, values)
        return Request(prompt, system, messages=earlier, tools=self._offered)


def _turns(value: Any) -> tuple[Message, ...]:
    if not is_messages(value):
        return ()
    turns = parse_messages(value)
    # Parsing leaves the kind of an attachment, in brackets, in its place.
    marks = {mark for turn in turns for mark in re.findall(r"\[\w+\]", turn.text)}
    if lost := sorted(mark for mark in marks if mark not in as_text(value)):
        raise Unscored(f"the `model` system sends only text, and the input has {lost[0]}")
    return turns


def _setting(name: str, text: str | None, file: Path | None, default: str) -> str:
    if file is None:
        return default if text is None else text
    if text is not None:
        raise InputError(f"give `{name}` or `{name}_file`, not both.")
    return read_text(file)


def _tool(given: Any) -> dict[str, Any]:
    """A tool in OpenAI's, Anthropic's or MCP's form, as `Request.tools` takes it."""
    tool = given.get("function", given) if isinstance(given, dict) else None
    if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
        raise InputError(f"the tool {given!r:.60} has no `name`. Give it one.")
    schema = tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema")
    kept = {key: tool[key] for key in ("name", "description", "strict") if key in tool}
    return kept | {"parameters": schema or {"type": "object", "properties": {}}}
