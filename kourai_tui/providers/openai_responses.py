"""The OpenAI Responses protocol, used statelessly: the provider is asked to store nothing."""

from collections.abc import Iterator, Set

from kourai_tui.providers.base import Reasoning, Request, Text, ToolCall, Turn
from kourai_tui.providers.history import valid
from kourai_tui.providers.wire import Json, ReplyReader, StreamError, Tokens, Wire, data_url


def body(request: Request, model: str, off: Set[str]) -> Json:
    sent: Json = {"model": model, "stream": True, "store": False}
    if "max_tokens" not in off:
        sent["max_output_tokens"] = max(request.max_tokens, 16)
    if "reasoning" not in off:
        summary = {} if "summary" in off else {"summary": "auto"}
        sent["reasoning"] = {"effort": request.effort, **summary}
    if "replay" not in off:
        sent["include"] = ["reasoning.encrypted_content"]
    if "cache" not in off:
        sent["prompt_cache_key"] = f"kourai-{request.agent}"
    if request.tools:
        # Strict mode, the default, would make every optional argument a required one.
        sent["tools"] = [
            {"type": "function", "name": tool.name, "description": tool.description}
            | {"parameters": dict(tool.schema), "strict": False}
            for tool in request.tools
        ]
    if request.system:
        sent["instructions"] = request.system
    sent["input"] = [item for turn in request.turns for item in _items(turn, off)]
    return sent


def _items(turn: Turn, off: Set[str]) -> Iterator[Json]:
    if turn.native and "replay" not in off:
        yield from turn.native["items"]
        return
    for result in turn.results:
        yield {"type": "function_call_output", "call_id": result.call_id, "output": result.text}
    kind = "input_text" if turn.role == "user" else "output_text"
    content = [{"type": kind, "text": turn.text}] if turn.text.strip() else []
    content += [
        {"type": "input_image", "image_url": data_url(image), "detail": "auto"}
        for image in turn.images
    ]
    if content:
        yield {"type": "message", "role": turn.role, "content": content}
    for call in turn.calls:
        named = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        yield {"type": "function_call", **named}


class ResponsesReader(ReplyReader):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Json] = []
        self._text: list[str] = []

    def feed(self, event: Json) -> Iterator[Text | Reasoning]:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._text.append(event["delta"])
                yield Text(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                yield Reasoning(event["delta"])
            case "response.reasoning_summary_part.added" if event.get("summary_index"):
                yield Reasoning("\n\n")
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete":
                self._finish(event["response"], event["type"] == "response.incomplete")
                if not self._text and (text := self.turn().text):
                    yield Text(text)
            case "response.failed":
                self._count(event["response"].get("usage") or {})
                raise StreamError(event["response"].get("error") or "the response failed")
            case "error":
                raise StreamError(event)

    def _finish(self, response: Json, incomplete: bool) -> None:
        self._items = response.get("output") or self._items
        self._count(response.get("usage") or {})
        reason = (response.get("incomplete_details") or {}).get("reason")
        refused = reason == "content_filter" or any(p["type"] == "refusal" for p in self._parts())
        self.stop = "refusal" if refused else "length" if incomplete else "end"

    def _count(self, usage: Json) -> None:
        details = usage.get("input_tokens_details") or {}
        self.tokens = Tokens(
            int(usage.get("input_tokens") or 0),
            int(usage.get("output_tokens") or 0),
            int(details.get("cached_tokens") or 0),
            int(details.get("cache_write_tokens") or 0),
        )

    def _parts(self) -> list[Json]:
        return [p for item in self._items if item["type"] == "message" for p in item["content"]]

    def turn(self) -> Turn:
        said = "".join(part.get("text") or part.get("refusal") or "" for part in self._parts())
        calls, items = [], []
        for item in self._items:
            if item["type"] == "function_call":
                arguments = item.get("arguments") or "{}"
                calls.append(ToolCall(item.get("call_id") or "", item["name"], arguments))
                item = {**item, "arguments": valid(arguments)}
            # Nothing is stored, so reasoning that is only an id could not be looked up again.
            if item["type"] != "reasoning" or item.get("encrypted_content") or item.get("content"):
                items.append(item)
        needed = any(item["type"] == "reasoning" or item.get("phase") for item in items)
        # Reasoning is refused without the item that followed it.
        whole = needed and len(items) == len(self._items) and items[-1]["type"] != "reasoning"
        native = {"items": items} if whole else None
        return Turn("assistant", said or "".join(self._text), tuple(calls), native=native)


WIRE = Wire(
    "/responses",
    body,
    ResponsesReader,
    {
        "summary": r"reasoning.summar",
        "replay": r"encrypted.content|\bitem\b.{0,80}\brs_|'include'",
        "reasoning": r"reasoning",
        "cache": r"prompt_cache_key",
        "max_tokens": r"max_output_tokens",
    },
)
