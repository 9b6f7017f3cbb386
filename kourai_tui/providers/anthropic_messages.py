"""The Anthropic Messages protocol."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Set

from kourai_tui.providers.base import Reasoning, Request, Text, ToolCall, Turn
from kourai_tui.providers.history import valid
from kourai_tui.providers.wire import Json, ReplyReader, StreamError, Wire

_CACHE = {"type": "ephemeral"}
_THINKING = ("thinking", "redacted_thinking")
_SAFE_OUTPUT = 4096


def body(request: Request, model: str, off: Set[str]) -> Json:
    limit = min(request.max_tokens, _SAFE_OUTPUT) if "max_tokens" in off else request.max_tokens
    sent: Json = {"model": model, "stream": True, "max_tokens": limit}
    if "thinking" not in off:
        sent["thinking"] = {"type": "adaptive", "display": "summarized"}
    if "effort" not in off:
        sent["output_config"] = {"effort": request.effort}
    # One mark follows the conversation's end; the other lets the next order reuse the prompt.
    cache = {} if "cache" in off else {"cache_control": _CACHE}
    sent |= cache
    if request.tools:
        sent["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": dict(tool.schema)}
            for tool in request.tools
        ]
    if request.system.strip():
        sent["system"] = [{"type": "text", "text": request.system, **cache}]
    sent["messages"] = [{"role": t.role, "content": _content(t, off)} for t in request.turns]
    return sent


def _content(turn: Turn, off: Set[str]) -> list[Json]:
    if turn.native and "replay" not in off:
        return list(turn.native["blocks"])
    blocks: list[Json] = [
        {"type": "tool_result", "tool_use_id": _id(result.call_id), "content": result.text}
        | ({"is_error": True} if result.is_error else {})
        for result in turn.results
    ]
    for image in turn.images:
        source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
        blocks.append({"type": "image", "source": source})
    if turn.text.strip():
        blocks.append({"type": "text", "text": turn.text})
    return blocks + [_tool_use(call) for call in turn.calls]


def _tool_use(call: ToolCall) -> Json:
    arguments = json.loads(valid(call.arguments))
    return {"type": "tool_use", "id": _id(call.id), "name": call.name, "input": arguments}


def _id(call_id: str) -> str:
    """Ids that another provider gave may hold characters that this one refuses."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


class MessagesReader(ReplyReader):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._usage: Json = {}
        self._reason = ""

    def feed(self, event: Json) -> Iterator[Text | Reasoning]:
        match event.get("type"):
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
                if text := event["content_block"].get("text"):
                    yield Text(text)
            case "content_block_delta":
                delta = event["delta"]
                for name in ("text", "thinking", "signature", "partial_json"):
                    if delta.get(name):
                        self._pieces[event["index"]][name].append(delta[name])
                if delta.get("text"):
                    yield Text(delta["text"])
                elif delta.get("thinking"):
                    yield Reasoning(delta["thinking"])
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self._count(event.get("usage"))
                self._reason = event["delta"].get("stop_reason") or self._reason
            case "message_stop":
                cut = self._reason in ("max_tokens", "model_context_window_exceeded")
                self.stop = "length" if cut else "refusal" if self._reason == "refusal" else "end"
            case "error":
                raise StreamError(event)

    def _count(self, usage: Json | None) -> None:
        self._usage |= {name: value for name, value in (usage or {}).items() if value}
        tokens, count = self.tokens, self._usage.get
        tokens.cached = int(count("cache_read_input_tokens", 0))
        tokens.written = int(count("cache_creation_input_tokens", 0))
        tokens.input = int(count("input_tokens", 0)) + tokens.cached + tokens.written
        tokens.output = int(count("output_tokens", 0))

    def turn(self) -> Turn:
        text, calls, blocks = "", [], []
        for index in sorted(self._blocks.keys() | self._pieces.keys()):
            block = dict(self._blocks.get(index, {"type": "text"}))
            for name, pieces in self._pieces[index].items():
                block[name] = (block.get(name) or "") + "".join(pieces)
            if block["type"] == "tool_use":
                arguments = block.get("partial_json") or json.dumps(block.get("input") or {})
                calls.append(ToolCall(block.get("id") or "", block["name"], arguments))
                blocks.append(_tool_use(calls[-1]))
            elif block["type"] == "text":
                text += block.get("text", "")
                if block.get("text", "").strip():
                    blocks.append({"type": "text", "text": block["text"]})
            elif block["type"] in _THINKING:
                blocks.append(block)
        thought = any(block["type"] in _THINKING for block in blocks)
        # Thinking that was cut off has no signature, and would be refused.
        whole = blocks and blocks[-1]["type"] not in _THINKING
        native = {"blocks": blocks} if thought and whole else None
        return Turn("assistant", text, tuple(calls), native=native)


WIRE = Wire(
    "/v1/messages",
    body,
    MessagesReader,
    {
        "replay": r"signature|thinking.{0,40}blocks?",
        "thinking": r"thinking|adaptive",
        "effort": r"output_config|effort",
        "cache": r"cache_control",
        "max_tokens": r"max_tokens",
    },
)
