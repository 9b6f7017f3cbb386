"""Describes a model call on its span, in the terms of the GenAI conventions."""

from typing import Any

from kourai_tui.providers.base import Done, Request, Turn
from kourai_tui.tracing import Span

_FINISH = {"end": "stop", "tools": "tool_call", "length": "length", "refusal": "content_filter"}


def note_request(span: Span, request: Request) -> None:
    """Record what is sent. The content is recorded only if the user asked for that."""
    span.set({"gen_ai.request.max_tokens": request.max_tokens})
    span.content("gen_ai.system_instructions", lambda: [_text(request.system)])
    span.content("gen_ai.input.messages", lambda: list(map(_message, request.turns)))


def note_reply(span: Span, done: Done) -> None:
    """Record how the call ended, and its tokens."""
    finish = _FINISH[done.stop]
    usage = done.usage
    span.set(
        {
            "gen_ai.response.finish_reasons": [finish],
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        }
    )
    span.content(
        "gen_ai.output.messages", lambda: [{**_message(done.turn), "finish_reason": finish}]
    )


def _message(turn: Turn) -> dict[str, Any]:
    parts = [
        {"type": "tool_call_response", "id": r.call_id, "response": r.text} for r in turn.results
    ]
    if turn.text:
        parts.append(_text(turn.text))
    parts += [
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        for call in turn.calls
    ]
    return {"role": "tool" if turn.results else turn.role, "parts": parts}


def _text(words: str) -> dict[str, str]:
    return {"type": "text", "content": words}
