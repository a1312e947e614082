"""Joins the chunks of a provider's stream into one reply."""

import codecs
from typing import Any

import attrs

from judgekit_core.answers.messages import is_conversation
from judgekit_core.answers.nodes import Node, as_list, excerpt, first, node, to_json, unreadable
from judgekit_core.answers.parts import kind_of, text_of
from judgekit_core.answers.usage import parse_usage, total
from judgekit_core.api.answers import Usage
from judgekit_core.api.errors import Unscored
from judgekit_core.codec import as_text

_ANTHROPIC = ("message_", "content_block_")
# Anthropic's stream helper repeats what its raw events said in events of these types.
_REPEATS = ("text", "thinking", "input_json", "signature", "citation", "compaction", "ping")
_BEDROCK = {
    "message_start",
    "content_block_start",
    "content_block_delta",
    "content_block_stop",
    "message_stop",
    "metadata",
}
_VERCEL = ("start", "finish", "text_", "reasoning_", "tool_", "source", "file", "data_", "raw")


def is_chunks(value: Any) -> bool:
    """Whether a JSON value is a list of a stream's chunks, in a supported format."""
    chunk, second, *_ = [*map(node, value[:2]), {}, {}] if isinstance(value, list) else ({}, {})
    choice = node(next(iter(as_list(first(chunk, "choices", "candidates"))), None))
    return (
        chunk.get("object") == "chat.completion.chunk"
        or isinstance(choice.get("delta"), dict)
        or (chunk.get("choices") == [] and "choices" in second)  # Azure starts with no choices
        or ("parts" in node(choice.get("content")) and "finish_reason" not in choice)
        or chunk.get("type") in ("response.created", "message_start", "AIMessageChunk")
        or chunk.keys() == {"message_start"}
        or (chunk.get("type") == "start" and kind_of(second).startswith(_VERCEL))
    )


@attrs.define
class _Block:
    """A message part, and the pieces of its text or of its arguments."""

    part: Node
    field: str = ""
    pieces: list[str] = attrs.Factory(list)

    def joined(self) -> Node:
        return self.part | ({self.field: "".join(self.pieces)} if any(self.pieces) else {})


@attrs.define
class Chunks:
    """Collects chunks as the parts of one assistant message."""

    size: int = 0
    _blocks: list[_Block] = attrs.Factory(list)
    _calls: dict[str, _Block] = attrs.Factory(dict)
    _usages: list[Usage | None] = attrs.Factory(list)
    _counts: Node = attrs.Factory(dict)
    _whole: list[Any] = attrs.Factory(list)
    _is_text: bool = True
    _unfinished: bool = False
    _source: Any = None
    _decoder: codecs.IncrementalDecoder = attrs.Factory(codecs.getincrementaldecoder("utf-8"))

    def add(self, value: Any) -> None:
        """Takes one chunk. Raises Unscored for an unknown one, or one that reports an error."""
        before = self.size
        if isinstance(value, bytes):
            value = self._decoder.decode(value)
        if isinstance(value, str):
            self._text(value)
        elif value is not None:
            self._is_text = False
            self._read(to_json(value))
        self.size = max(self.size, before + 1)

    def folded(self) -> Any:
        """The text of a stream of text, and otherwise a list of JSON messages."""
        if self._unfinished:
            raise Unscored("the stream ended before the reply was complete")
        if self._is_text:
            return "".join(piece for block in self._blocks for piece in block.pieces)
        if self._whole and not self._blocks:
            return self._whole
        usage = total([*self._usages, parse_usage(self._counts)])
        parts = [block.joined() for block in self._blocks]
        return [*self._whole, {"role": "assistant", "content": parts, "usage": usage}]

    def _read(self, value: Any) -> None:
        chunk = node(value)
        kind = kind_of(chunk)
        failed = kind in ("error", "abort") or any(key.endswith("_exception") for key in chunk)
        if failed or (not kind and chunk.get("error")):
            raise Unscored(f"the stream reported an error: {excerpt(value)}")
        if "choices" in chunk:
            self._openai_chat(chunk)
        elif kind.startswith("response."):
            self._openai_responses(kind, chunk)
        elif kind.startswith(_ANTHROPIC):
            self._anthropic(kind, chunk)
        elif kind == "AIMessageChunk":
            self._langchain(chunk)
        elif not kind and chunk.keys() & {"candidates", "usage_metadata", "prompt_feedback"}:
            self._gemini(chunk)
        elif chunk and chunk.keys() <= _BEDROCK:
            self._bedrock(chunk)
        elif kind in _REPEATS and (self._unfinished or kind == "ping"):
            pass
        elif kind.startswith(_VERCEL):
            self._vercel(kind, chunk)
        elif is_conversation(value):  # an agent that yields whole messages
            self._whole.append(value)
            self.size += len(as_text(value))
        else:
            raise unreadable("a chunk of the stream", value)

    def _text(self, piece: Any, kind: str = "text") -> None:
        if not piece:
            return
        if not self._blocks or self._blocks[-1].part.get("type") != kind:
            self._blocks.append(_Block({"type": kind}, "text"))
        self._blocks[-1].pieces.append(piece := text_of(piece))
        self.size += len(piece)

    def _part(self, part: Any) -> None:
        """A part that arrives whole, or a piece of text or reasoning in the form of a part."""
        members = node(part)
        kind = kind_of(members)
        if isinstance(part, str) or kind == "text" or (not kind and "text" in members):
            self._text(members.get("text") if members else part, _text_kind(members.get("thought")))
        elif kind in ("thinking", "reasoning"):
            self._text(first(members, "thinking", "reasoning", "text", "summary"), "reasoning")
        else:
            self._blocks.append(_Block(members))
            self.size += len(as_text(part))

    def _call(self, index: Any, name: Any = None, id: Any = None, piece: Any = None) -> _Block:
        block = self._calls.get(key := str(index))
        if block is None or (name and id and block.part.get("id") not in (None, id)):
            block = self._calls[key] = _Block({"type": "tool_call", "arguments": {}}, "arguments")
            self._blocks.append(block)
        block.part |= {field: value for field, value in (("name", name), ("id", id)) if value}
        block.pieces.append(piece := text_of(piece))
        self.size += len(piece)
        return block

    def _openai_chat(self, chunk: Node) -> None:
        self._counts |= node(chunk.get("usage"))
        for raw in as_list(chunk["choices"]):
            if (choice := node(raw)).get("index"):
                continue
            delta, before = node(first(choice, "delta", "message")), self.size
            self._text(first(delta, "reasoning_content", "reasoning"), "reasoning")
            for part in as_list(delta.get("content") or delta.get("refusal") or choice.get("text")):
                self._part(part)
            for call in map(node, as_list(first(delta, "tool_calls", "function_call"))):
                inner = node(first(call, "function", "custom")) or call
                piece = first(inner, "arguments", "input")
                self._call(call.get("index"), inner.get("name"), call.get("id"), piece)
            # Chunks that leave the key out altogether say nothing about where the reply ends.
            if choice.get("finish_reason"):
                self._unfinished = False
            elif self.size > before and "finish_reason" in raw:
                self._unfinished = True

    def _openai_responses(self, kind: str, event: Node) -> None:
        # The last event holds the whole response.
        self._unfinished = kind not in (
            "response.completed",
            "response.incomplete",
            "response.failed",
        )
        self.size += len(text_of(event.get("delta")))
        if not self._unfinished:
            self._whole.append(event.get("response"))

    def _anthropic(self, kind: str, event: Node) -> None:
        delta, index = node(event.get("delta")), event.get("index")
        if kind == "message_start":
            self._start_reply()
            self._counts = node(node(event.get("message")).get("usage"))
        elif kind == "content_block_start":
            block = node(event.get("content_block"))
            if kind_of(block).endswith("tool_use"):
                call = self._call(index, block.get("name"), block.get("id"))
                call.part["arguments"] = block.get("input")
            else:
                self._part(block)
        elif "partial_json" in delta:
            self._call(index, piece=delta["partial_json"])
        elif kind == "content_block_delta":
            self._text(first(delta, "text", "thinking"), _text_kind("thinking" in delta))
        elif kind in ("message_delta", "message_stop"):
            self._counts |= node(event.get("usage"))
            self._unfinished = False

    def _bedrock(self, event: Node) -> None:
        ((kind, body), *_) = event.items()
        body = node(body)
        delta, index = node(first(body, "delta", "start")), body.get("content_block_index")
        if kind == "message_start":
            self._start_reply()
        elif kind == "message_stop":
            self._unfinished = False
        elif use := node(delta.get("tool_use")):
            self._call(index, use.get("name"), use.get("tool_use_id"), use.get("input"))
        self._text(node(delta.get("reasoning_content")).get("text"), "reasoning")
        self._text(delta.get("text"))
        self._counts |= node(body.get("usage"))

    def _start_reply(self) -> None:
        """An agent's stream can hold several replies, each with its own usage and indexes."""
        self._usages.append(parse_usage(self._counts))
        self._counts, self._calls, self._unfinished = {}, {}, True
        if self._blocks:
            self._blocks.append(_Block({"type": "step_start"}))

    def _gemini(self, chunk: Node) -> None:
        self._counts |= node(chunk.get("usage_metadata"))
        for candidate in map(node, as_list(chunk.get("candidates"))):
            if not candidate.get("index"):
                self._unfinished = not candidate.get("finish_reason")
                for part in as_list(node(candidate.get("content")).get("parts")):
                    self._part(part)

    def _langchain(self, chunk: Node) -> None:
        self._usages.append(parse_usage(chunk.get("usage_metadata")))
        self._text(node(chunk.get("additional_kwargs")).get("reasoning_content"), "reasoning")
        repeated = ("tool_use", "input_json_delta", "function_call", "tool_call_chunk", "tool_call")
        for part in as_list(chunk.get("content")):
            if kind_of(node(part)) not in repeated:  # these are also in `tool_call_chunks`
                self._part(part)
        for call in map(node, as_list(chunk.get("tool_call_chunks"))):
            key = call.get("index", f"new {len(self._blocks)}")
            self._call(key, call.get("name"), call.get("id"), call.get("args"))

    def _vercel(self, kind: str, part: Node) -> None:
        if kind in ("text_delta", "reasoning_delta"):
            self._text(first(part, "delta", "text", "text_delta"), kind.removesuffix("_delta"))
        elif kind in ("tool_call", "tool_input_available", "tool_input_error"):
            self._part(part | {"type": "tool_call"})
        elif kind in ("tool_result", "tool_output_available"):
            if not part.get("preliminary"):
                self._part(part | {"type": "tool_result"})
        elif kind in ("tool_error", "tool_output_error", "tool_output_denied"):
            error = first(part, "error", "error_text")
            self._part(part | {"type": "tool_result", "output": error, "is_error": True})
        elif kind == "start_step":
            self._blocks.append(_Block({"type": "step_start"}))
        elif kind in ("start", "finish"):
            self._unfinished = kind == "start"
            self._counts |= node(part.get("total_usage"))
        elif kind.startswith("tool_") and not kind.startswith(("tool_input_", "tool_approval_")):
            self._part(part)


def _text_kind(is_reasoning: Any) -> str:
    return "reasoning" if is_reasoning else "text"
