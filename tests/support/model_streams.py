"""A scripted reply, and the server-sent events that each protocol would deliver it in."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Event = Mapping[str, Any] | str | bytes


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    id: str = ""


def call(name: str, /, **arguments: Any) -> Call:
    """A tool call. For malformed arguments use `Call(name, text)`."""
    return Call(name, json.dumps(arguments))


@dataclass(frozen=True)
class Reply:
    """What the server answers to one request.

    With a `status` other than 200, `text` is the error's message and `code` its type.
    `body` is sent as it is, in place of a stream. `events` is a raw stream: a mapping goes out as
    JSON, a string as one `data:` line, and bytes untouched.
    A `fault` strikes before the stream's end marker: `close` ends the response in good order,
    `drop` cuts the connection, `stall` goes silent and `error` sends an error event.
    `hang-up` closes the connection without any answer.
    """

    text: str = ""
    calls: Sequence[Call] = ()
    reasoning: str = ""
    chunk_delay: float = 0
    status: int = 200
    delay: float = 0
    chunks: Sequence[str] = ()
    stop: Literal["", "length", "refusal"] = ""
    cached_tokens: int = 0
    code: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    body: str | None = None
    events: Sequence[Event] | None = None
    fault: Literal["", "close", "drop", "stall", "error", "hang-up"] = ""

    @property
    def pieces(self) -> Sequence[str]:
        return self.chunks or _words(self.text)

    @property
    def tokens(self) -> int:
        said = [*self.pieces, self.reasoning, *(call.arguments for call in self.calls)]
        return max(1, sum(map(len, said)) // 4)


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)


def _halves(text: str) -> list[str]:
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def encode(event: Event) -> bytes:
    if isinstance(event, bytes):
        return event
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def error_body(protocol: str, code: str, message: str) -> dict[str, Any]:
    if protocol == "anthropic":
        return {"type": "error", "error": {"type": code, "message": message}}
    return {"error": {"type": code, "code": code, "message": message, "param": None}}


def anthropic(reply: Reply, model: str, tokens: int) -> Iterator[Event]:
    usage = {
        "input_tokens": tokens - reply.cached_tokens,
        "cache_read_input_tokens": reply.cached_tokens,
        "output_tokens": 1,
    }
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    blocks = []
    if reply.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": w} for w in _words(reply.reasoning)]
        deltas.append({"type": "signature_delta", "signature": "sealed"})
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if reply.pieces:
        deltas = [{"type": "text_delta", "text": piece} for piece in reply.pieces]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for each in reply.calls:
        deltas = [{"type": "input_json_delta", "partial_json": h} for h in _halves(each.arguments)]
        blocks.append(({"type": "tool_use", "id": each.id, "name": each.name, "input": {}}, deltas))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    if reply.fault == "error":
        yield error_body("anthropic", reply.code or "overloaded_error", "Overloaded")
    if reply.fault:
        return
    usual = "tool_use" if reply.calls else "end_turn"
    stop = {"length": "max_tokens", "refusal": "refusal", "": usual}[reply.stop]
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": stop, "stop_sequence": None},
        "usage": {"output_tokens": reply.tokens},
    }
    yield {"type": "message_stop"}


def responses(reply: Reply, model: str, tokens: int) -> Iterator[Event]:
    response = {"id": "resp_1", "object": "response", "model": model, "output": []}
    yield {"type": "response.created", "response": {**response, "status": "in_progress"}}
    items: list[tuple[dict[str, Any], dict[str, Any], str, Sequence[str]]] = []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        start = {"type": "reasoning", "id": "rs_1", "summary": []}
        rest = {"summary": summary, "encrypted_content": "sealed"}
        items.append((start, rest, "reasoning_summary_text", _words(reply.reasoning)))
    if reply.pieces:
        content = [{"type": "output_text", "text": "".join(reply.pieces), "annotations": []}]
        start = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        rest = {"content": content, "status": "completed"}
        items.append((start, rest, "output_text", reply.pieces))
    for each in reply.calls:
        start = {"type": "function_call", "id": f"fc_{each.id}", "call_id": each.id}
        start |= {"name": each.name, "arguments": ""}
        rest = {"arguments": each.arguments, "status": "completed"}
        items.append((start, rest, "function_call_arguments", _halves(each.arguments)))
    for index, (start, rest, kind, pieces) in enumerate(items):
        at = {"output_index": index}
        yield {"type": "response.output_item.added", **at, "item": start}
        for piece in pieces:
            yield {"type": f"response.{kind}.delta", **at, "item_id": start["id"], "delta": piece}
        yield {"type": "response.output_item.done", **at, "item": start | rest}
    if reply.fault == "error":
        error = {"code": reply.code or "server_error", "message": "Overloaded"}
        yield {"type": "response.failed", "response": {**response, "error": error}}
    if reply.fault:
        return
    response["output"] = [start | rest for start, rest, _, _ in items]
    response["status"] = "incomplete" if reply.stop else "completed"
    if reply.stop:
        reason = "max_output_tokens" if reply.stop == "length" else "content_filter"
        response["incomplete_details"] = {"reason": reason}
    response["usage"] = {
        "input_tokens": tokens,
        "input_tokens_details": {"cached_tokens": reply.cached_tokens},
        "output_tokens": reply.tokens,
        "total_tokens": tokens + reply.tokens,
    }
    yield {"type": f"response.{response['status']}", "response": response}


def chat(reply: Reply, model: str, tokens: int) -> Iterator[Event]:
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": model}

    def chunk(finish: str | None = None, **delta: Any) -> Event:
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk(role="assistant", content=None)
    yield from (chunk(reasoning_content=word) for word in _words(reply.reasoning))
    yield from (chunk(content=piece) for piece in reply.pieces)
    for index, each in enumerate(reply.calls):
        named = {"name": each.name, "arguments": ""}
        yield chunk(
            tool_calls=[{"index": index, "id": each.id, "type": "function", "function": named}]
        )
        for half in _halves(each.arguments):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": half}}])
    if reply.fault == "error":
        yield error_body("chat", reply.code or "server_error", "Overloaded")
    if reply.fault:
        return
    usual = "tool_calls" if reply.calls else "stop"
    yield chunk({"length": "length", "refusal": "content_filter", "": usual}[reply.stop])
    usage = {
        "prompt_tokens": tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        "completion_tokens": reply.tokens,
        "total_tokens": tokens + reply.tokens,
    }
    yield {**head, "choices": [], "usage": usage}
    yield "[DONE]"


STREAMS = {"anthropic": anthropic, "responses": responses, "chat": chat}
