"""A model with a prompt template as the system under test."""

import re
from pathlib import Path
from typing import Any

import attrs

from judgekit_core import Example, InputError, Model, Request, Session, Unscored
from judgekit_core.toolkit import as_text, blind, read_text, unknown
from judgekit_judges.judges.fields import as_model

# Double braces, because prompts are full of JSON.
_PLACEHOLDER = re.compile(r"\{\{ *(\w[\w .-]*?) *\}\}")


@attrs.frozen
class ModelSystem:
    """Fills `{{input}}`, `{{context}}` or any other field into a prompt, and asks the model."""

    revision = 1
    runs_in_dry_run = True

    model: Model = attrs.field(converter=as_model)
    prompt: str | None = None
    system_prompt: str | None = None
    prompt_file: Path | None = attrs.field(default=None, kw_only=True)
    system_prompt_file: Path | None = attrs.field(default=None, kw_only=True)
    _user: str = attrs.field(init=False, repr=False)
    _system: str = attrs.field(init=False, repr=False)

    @_user.default
    def _read_prompt(self) -> str:
        return _template("prompt", self.prompt, self.prompt_file, "{{input}}")

    @_system.default
    def _read_system_prompt(self) -> str:
        return _template("system_prompt", self.system_prompt, self.system_prompt_file, "")

    def __attrs_post_init__(self) -> None:
        if not _PLACEHOLDER.search(self._user + self._system):
            raise InputError(
                "the prompt is the same for every item. Write {{input}}, with double braces, "
                "where the item's input goes."
            )

    def identity(self) -> dict[str, Any]:
        return {"model": self.model, "prompt": self._user, "system_prompt": self._system}

    async def generate(self, example: Example, session: Session) -> str:
        example = blind(example)
        request = Request(_filled(self._user, example), _filled(self._system, example))
        completion = await session.ask(self.model, request)
        # A refusal or a cut-off answer is what a user would have seen, and so it is graded.
        if completion.problem and not (completion.text or completion.model):
            raise Unscored(completion.problem)
        return completion.text


def _template(name: str, text: str | None, file: Path | None, default: str) -> str:
    if file is None:
        return default if text is None else text
    if text is not None:
        raise InputError(f"give `{name}` or `{name}_file`, not both.")
    return read_text(file)


def _filled(template: str, example: Example) -> str:
    """In one pass, so that braces in an item's own text stay as they are."""

    def value(placeholder: re.Match[str]) -> str:
        name = placeholder[1]
        if name == "context":  # a retriever may find nothing
            return "\n\n".join(f"[{passage.id}] {passage.text}" for passage in example.passages)
        if name in example.fields:
            return as_text(example.get(name, ""))
        if name not in ("id", "input", "slice"):  # never the answers that it is graded against
            known = ["id", "input", "slice", "context", *example.fields]
            raise unknown("field", name, known, f"the prompt, for item {example.id!r}")
        if example.get(name) is None:
            raise InputError(f"item {example.id!r} has no `{name}` for the prompt. Give it one.")
        return as_text(example.get(name))

    return _PLACEHOLDER.sub(value, template)
