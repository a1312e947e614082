"""Reasoning and tool calls that a model writes into its text, between tags."""

import re

from judgekit_core.answers.nodes import as_list, decoded, first, node, unreadable
from judgekit_core.api.answers import ToolCall

_THINK = (
    r"<(?:\w+:)?think(?:ing)?>|\[THINK\]|◁think▷|<\|(?:START_THINKING|begin_of_thought)\|>"
    r"|<\|channel>thought|<\|channel\|>analysis<\|message\|>"
)
_END = (
    r"</(?:\w+:)?think(?:ing)?>|\[/THINK\]|◁/think▷|<\|(?:END_THINKING|end_of_thought)\|>|<channel\|>"
    r"|(?:<\|end\|><\|start\|>assistant)?<\|channel\|>final<\|message\|>"
)
# These are also ordinary XML elements, so they count only at the start of the text.
_LEADING = re.compile(r"\s*<(reasoning|thought|scratchpad)>(.*?)(?:</\1>|\Z)", re.S)
_MARKS = re.compile(rf"(?P<fence>```+)|(?P<open>{_THINK})|(?P<close>{_END})|<tool_call>", re.I)
_CLOSE = re.compile(_END, re.I)
_END_CALL = "</tool_call>"
_QUOTES = ("`", '"', "'")


def may_have_tags(text: str) -> bool:
    """A fast test that is False for nearly all plain text."""
    return "<" in text or "THINK]" in text or "◁" in text


def split_tags(text: str) -> tuple[str, str, tuple[ToolCall, ...]]:
    """Splits text into the answer, the reasoning and the `<tool_call>` calls.

    Text without tags is returned unchanged. A tag in quotes or in a code block is ordinary text.
    Raises Unscored for a call that cannot be read."""
    if not may_have_tags(text):
        return text, "", ()
    answer: list[str] = []
    thoughts: list[str] = []
    calls: list[ToolCall] = []
    kept = 0  # where the text that is not yet assigned starts
    if leading := _LEADING.match(text):
        thoughts, kept = [leading[2]], leading.end()
    at, fenced, may_close = kept, False, True
    # Reasoning can leave a code block open, and then the fences say nothing.
    balanced = len(re.findall("```+", text)) % 2 == 0
    while mark := _MARKS.search(text, at):
        start, at = mark.span()
        if mark["fence"]:
            fenced = not fenced
        elif _is_quoted(text, start, at) or (fenced and balanced):
            continue
        elif mark["close"]:  # the chat template supplied the opening tag
            thoughts += [*answer, text[kept:start]]
            answer, calls, kept, fenced = [], [], at, False
        elif mark["open"]:
            end = _CLOSE.search(text, at) if may_close else None
            may_close = end is not None
            if end or not _is_mention(text, start, at):
                answer.append(text[kept:start])
                thoughts.append(text[at : end.start() if end else None])
                kept = at = end.end() if end else len(text)
        elif not _is_mention(text, start, at):
            stop = text.find(_END_CALL, at) % (len(text) + 1)  # or the end, when it is not closed
            answer.append(text[kept:start])
            calls += _calls(text[at:stop])
            kept = at = stop + len(_END_CALL)
    if not kept:
        return text, "", ()
    final = "".join([*answer, text[kept:]]).removesuffix("<|return|>")
    # A first line of code keeps its indentation.
    final = re.sub(r"\A\s*\n", "", final) if re.match(r"[ \t]*\r?\n", final) else final.lstrip()
    return final.rstrip(), "\n\n".join(filter(None, map(str.strip, thoughts))), tuple(calls)


def _is_quoted(text: str, start: int, end: int) -> bool:
    before = text[start - 1 : start]
    return before in _QUOTES and text[end : end + 1] == before


def _is_mention(text: str, start: int, end: int) -> bool:
    """Whether the tag is a word in a sentence, as in "models write <think> first"."""
    return text[start - 1 : start] == " " and bool(
        re.match(r"[ ,.] ?[A-Za-z]", text[end : end + 3])
    )


def _calls(body: str) -> list[ToolCall]:
    found = [node(call) for call in as_list(decoded(body))]
    if not found or not all(isinstance(call.get("name"), str) for call in found):
        raise unreadable("a <tool_call>", body.strip())
    return [
        ToolCall(call["name"], decoded(first(call, "arguments", "parameters", "args")))
        for call in found
    ]
