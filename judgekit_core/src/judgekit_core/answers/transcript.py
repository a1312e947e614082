"""Builds a conversation from its pieces, whichever format they came in."""

from typing import Any, Literal

import attrs

from judgekit_core.answers.tags import split_tags
from judgekit_core.api.answers import Message, ToolCall, Usage

Role = Literal["system", "user", "assistant"]


@attrs.define
class _Turn:
    role: Role
    texts: list[str] = attrs.Factory(list)
    thoughts: list[str] = attrs.Factory(list)
    calls: list[ToolCall] = attrs.Factory(list)
    is_message: bool = False


@attrs.define
class Transcript:
    """Collects text, reasoning, calls and results in order, and gives each result to its call."""

    usages: list[Usage | None] = attrs.Factory(list)
    _turns: list[_Turn] = attrs.Factory(list)
    _open: _Turn | None = None

    def end_turn(self) -> None:
        """Makes the next piece start a new turn."""
        turn, self._open = self._open, None
        if turn and turn.role == "assistant":
            text, reasoning, calls = split_tags("".join(turn.texts))
            turn.texts = [text]
            turn.thoughts.append(reasoning)
            turn.calls += calls

    def turn(self, role: Role) -> _Turn:
        """The open turn of this role, which is started if there is none."""
        if self._open is None or self._open.role != role:
            self.end_turn()
            self._open = _Turn(role)
            self._turns.append(self._open)
        return self._open

    def start_message(self, role: Role) -> None:
        """Starts a turn. OpenAI's Responses give a turn's reasoning as an item before it."""
        if (turn := self._open) and (turn.is_message or turn.texts or turn.calls):
            self.end_turn()
        if role == "assistant":  # a user's message may hold only tool results, and be no turn
            self.turn(role).is_message = True

    def start_step(self) -> None:
        """Starts a turn within a message, as an agent does for each model call."""
        if (turn := self._open) and (turn.texts or turn.calls or turn.thoughts):
            self.end_turn()

    def text(self, role: Role, text: str) -> None:
        """Adds text to the role's turn. Text after a tool's result starts a new turn."""
        if not text:
            return
        if self._open and any(call.result is not None for call in self._open.calls):
            self.end_turn()
        self.turn(role).texts.append(text)

    def reasoning(self, text: str) -> None:
        """Adds reasoning to the assistant's turn."""
        if text:
            self.turn("assistant").thoughts.append(text)

    def call(self, call: ToolCall) -> None:
        """Adds a tool call to the assistant's turn."""
        self.turn("assistant").calls.append(call)

    def has_call(self, call: ToolCall) -> bool:
        """Whether the open turn has this call. Some formats list a call in two places."""
        made = self._open.calls if self._open else ()
        return any(
            call.id == other.id if call.id and other.id else call.name == other.name
            for other in made
        )

    def result(self, id: Any, name: Any, result: str, is_error: bool) -> None:
        """Gives a result to its call. Ids can repeat or be absent, so the latest turn is first."""
        self.end_turn()
        for turn in reversed(self._turns):
            for index, call in enumerate(turn.calls):
                fits = call.id == id if id and call.id else name in (None, call.name)
                if fits and call.result is None:
                    turn.calls[index] = attrs.evolve(call, result=result, is_error=is_error)
                    return
        # The result shows that a call was made, although the call is not recorded.
        if not self._turns or self._turns[-1].role != "assistant":
            self._turns.append(_Turn("assistant"))
        self._turns[-1].calls.append(ToolCall(str(name or ""), None, id, result, is_error))

    def messages(self) -> tuple[Message, ...]:
        """Ends the open turn, and returns the conversation."""
        self.end_turn()
        return tuple(
            Message(
                turn.role,
                ("" if turn.role == "assistant" else "\n").join(turn.texts),
                "\n\n".join(filter(None, turn.thoughts)),
                tuple(turn.calls),
            )
            for turn in self._turns
        )
