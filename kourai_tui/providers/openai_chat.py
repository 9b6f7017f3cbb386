"""Chat Completions, with the variations that compatible servers have added to it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from typing import Any

from kourai_tui.providers.base import Reasoning, Request, Text, ToolCall, Turn
from kourai_tui.providers.wire import Json, ReplyReader, StreamError, Tokens, Wire, data_url

_OPEN, _CLOSE = "<think>", "</think>"


def body(request: Request, model: str, off: Set[str]) -> Json:
    sent: Json = {"model": model, "stream": True}
    if "usage" not in off:
        sent["stream_options"] = {"include_usage": True}
    if "max_tokens" not in off:
        sent["max_tokens"] = request.max_tokens
    if "cache" not in off and model.lstrip("~").startswith("anthropic/"):
        # Behind a router, Claude still caches only when asked to.
        sent["cache_control"] = {"type": "ephemeral"}
    if request.tools:
        sent["tools"] = [
            {
                "type": "function",
                "function": {"name": tool.name, "description": tool.description}
                | {"parameters": dict(tool.schema)},
            }
            for tool in request.tools
        ]
    system = [{"role": "system", "content": request.system}] if request.system else []
    sent["messages"] = system + [each for turn in request.turns for each in _messages(turn, off)]
    return sent


def _messages(turn: Turn, off: Set[str]) -> Iterator[Json]:
    for result in turn.results:
        yield {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
    if turn.role == "assistant":
        native = {} if "replay" in off else turn.native or {}
        message = {"role": "assistant", "content": turn.text, **native.get("fields", {})}
        if turn.calls:
            extras = native.get("calls") or [{}] * len(turn.calls)
            message["tool_calls"] = [
                {"id": call.id, "type": "function", **extra}
                | {"function": {"name": call.name, "arguments": call.arguments}}
                for call, extra in zip(turn.calls, extras, strict=True)
            ]
        yield message
    elif turn.images:
        parts: list[Json] = [{"type": "text", "text": turn.text}] if turn.text else []
        parts += [{"type": "image_url", "image_url": {"url": data_url(i)}} for i in turn.images]
        yield {"role": "user", "content": parts}
    elif turn.text:
        yield {"role": "user", "content": turn.text}


@dataclass
class _Call:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)

    def is_followed_by(self, call_id: str | None, name: str | None) -> bool:
        """Some servers give every call one index, and some repeat the name in every piece."""
        if not (name and self.name):
            return False
        return call_id != self.id if call_id else _complete("".join(self.pieces))


class _ThinkTags:
    """Separates the reasoning that some servers leave in <think> tags at a reply's start."""

    def __init__(self) -> None:
        self._held = ""
        self._state = "start"

    def feed(self, piece: str, last: bool = False) -> Iterator[Text | Reasoning]:
        self._held += piece
        if self._state == "start":
            start = self._held.lstrip()
            if start.startswith(_OPEN):
                self._state, self._held = "thinking", start.removeprefix(_OPEN)
            elif last or not _OPEN.startswith(start):
                self._state = "text"
        if self._state == "thinking":
            thought, closed, rest = self._held.partition(_CLOSE)
            if closed:
                self._state = "closed"
            elif not last:
                thought, rest = thought[: -len(_CLOSE)], thought[-len(_CLOSE) :]
            self._held = rest
            if thought:
                yield Reasoning(thought)
        if self._state == "closed":
            self._held = self._held.lstrip()
            self._state = "text" if self._held else "closed"
        if self._state == "text" and self._held:
            text, self._held = self._held, ""
            yield Text(text)


class ChatReader(ReplyReader):
    def __init__(self) -> None:
        super().__init__()
        self._text: list[str] = []
        self._tags = _ThinkTags()
        self._reasoning: dict[str, list[str]] = defaultdict(list)
        self._details: list[Json] = []
        self._calls: list[_Call] = []
        self._open: dict[int | None, _Call] = {}
        self._refused = False

    def feed(self, event: Json) -> Iterator[Text | Reasoning]:
        if usage := event.get("usage"):
            self._count(usage)
        for choice in (event.get("choices") or [])[:1]:
            delta, reason = choice.get("delta") or {}, choice.get("finish_reason")
            if choice.get("error") or reason in ("error", "insufficient_system_resource"):
                raise StreamError(choice.get("error") or "the reply ended in an error")
            for name in ("reasoning_content", "reasoning"):
                if delta.get(name):
                    self._reasoning[name].append(delta[name])
                    yield Reasoning(delta[name])
                    break
            for detail in delta.get("reasoning_details") or ():
                self._add_detail(detail)
            for part in delta.get("tool_calls") or ():
                self._add_call(part)
            self._refused |= bool(delta.get("refusal")) or reason == "content_filter"
            said = _plain(delta.get("content") or delta.get("refusal") or "")
            for chunk in self._tags.feed(said, last=bool(reason)):
                if isinstance(chunk, Text):
                    self._text.append(chunk.text)
                yield chunk
            if reason and self.stop != "length":
                cut = reason in ("length", "model_length")
                self.stop = "length" if cut else "refusal" if self._refused else "end"

    def _count(self, usage: Json) -> None:
        details, cost = usage.get("prompt_tokens_details") or {}, usage.get("cost")
        self.tokens = Tokens(
            int(usage.get("prompt_tokens") or 0),
            int(usage.get("completion_tokens") or 0),
            int(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0),
            int(details.get("cache_write_tokens") or 0),
            # With the user's own upstream key, a router reports only its fee.
            cost if isinstance(cost, int | float) and not usage.get("is_byok") else None,
        )

    def _add_call(self, part: Json) -> None:
        function, index = part.get("function") or {}, part.get("index")
        call = self._open.get(index)
        if call is None or call.is_followed_by(part.get("id"), function.get("name")):
            call = self._open[index] = _Call()
            self._calls.append(call)
        call.id = call.id or part.get("id") or ""
        call.name = call.name or function.get("name") or ""
        arguments = function.get("arguments") or ""
        call.pieces.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        if part.get("extra_content"):
            call.extra = {"extra_content": part["extra_content"]}

    def _add_detail(self, detail: Json) -> None:
        """OpenRouter streams a signed block in pieces and wants it back whole."""
        last = self._details[-1] if self._details else {}
        same = all(last.get(name) == detail.get(name) for name in ("type", "index"))
        if not last or not same or detail.get("type") == "reasoning.encrypted":
            self._details.append(dict(detail))
            return
        for name, value in detail.items():
            if value:
                last[name] = (
                    (last.get(name) or "") + value if name in ("text", "summary") else value
                )

    def turn(self) -> Turn:
        calls = tuple(
            ToolCall(call.id, call.name or "unnamed", "".join(call.pieces) or "{}")
            for call in self._calls
        )
        fields: Json = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        if self._details:
            fields = {"reasoning_details": self._details}
        extras = [call.extra for call in self._calls]
        native = {"fields": fields, "calls": extras} if fields or any(extras) else None
        return Turn("assistant", "".join(self._text), calls, native=native)


def _plain(content: Any) -> str:
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def _complete(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments), dict)
    except ValueError:
        return False


WIRE = Wire(
    "/chat/completions",
    body,
    ChatReader,
    {
        "usage": r"stream_options|include_usage",
        "max_tokens": r"max_(?:completion_|new_)?tokens",
        "cache": r"cache_control",
        "replay": r"reasoning|signature|extra_content",
    },
)
