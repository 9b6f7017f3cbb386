"""Turns any stored conversation into one that every provider accepts."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from kourai_tui.providers.base import Request, ToolCall, ToolResult, Turn

INTERRUPTED = "Interrupted before a result was recorded. The call may or may not have run."
NATIVE_VERSION = 1
_IMAGE_TOKENS = 1000


def prepare(request: Request, model: str, *, bound: bool) -> tuple[Request, str]:
    """Alternating turns, from the user's to the user's, with one result for each call.

    A turn's `native` survives only if `model` wrote it and the turn is unchanged. Where it is
    `bound` to what came before (Anthropic signs thinking so), that must be unchanged too.
    Also returns the fingerprint of the whole, for `seal`.
    """
    running = hashlib.sha256(ascii((request.system, request.tools)).encode())
    turns = []
    for turn in _paired(_alternating(request.turns)):
        native = turn.native or {}
        intact = (
            native.get("version") == NATIVE_VERSION
            and native.get("model") == model
            and native.get("turn") == _fingerprint(turn)
            and (not bound or native.get("after") == running.hexdigest()[:16])
        )
        calls = tuple(replace(call, arguments=valid(call.arguments)) for call in turn.calls)
        plain = replace(turn, calls=calls, native=None)
        if bound:
            running.update(ascii((plain, intact)).encode())
        turns.append(replace(plain, native=native["data"]) if intact else plain)
    return replace(request, turns=tuple(turns)), running.hexdigest()[:16]


def seal(turn: Turn, model: str, after: str) -> Turn:
    """Record who wrote a reply's `native`, and after what."""
    if not turn.native:
        return turn
    marks = {"version": NATIVE_VERSION, "model": model, "after": after, "turn": _fingerprint(turn)}
    return replace(turn, native={**marks, "data": turn.native})


def valid(arguments: str) -> str:
    """The arguments if they are a JSON object, else an empty one: servers parse old calls."""
    try:
        parsed = json.loads(arguments)
        json.dumps(parsed, allow_nan=False)
    except (ValueError, RecursionError):
        return "{}"
    return arguments if isinstance(parsed, dict) else "{}"


def with_fresh_ids(calls: Sequence[ToolCall], taken: set[str]) -> tuple[ToolCall, ...]:
    """Some servers give no ids, or the same ones in every reply. Adds to `taken`."""
    fresh = []
    for call in calls:
        name, number = call.id, len(taken)
        while not name or name in taken:
            name, number = f"call{number:05}", number + 1
        taken.add(name)
        fresh.append(replace(call, id=name))
    return tuple(fresh)


def estimate(request: Request) -> int:
    """Roughly how many tokens a request holds, at four bytes each."""
    texts = [request.system]
    texts += [tool.name + tool.description + json.dumps(tool.schema) for tool in request.tools]
    for turn in request.turns:
        texts += [turn.text, *(result.text for result in turn.results)]
        texts += [call.name + call.arguments for call in turn.calls]
    images = sum(len(turn.images) for turn in request.turns)
    size = sum(len(text.encode(errors="replace")) for text in texts)
    return size // 4 + 3 * len(request.turns) + images * _IMAGE_TOKENS


def encodable(value: Any) -> Any:
    """Without lone surrogates, which undecodable file names bring and UTF-8 cannot carry."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {encodable(key): encodable(item) for key, item in value.items()}
    return [encodable(item) for item in value] if isinstance(value, list) else value


def _fingerprint(turn: Turn) -> str:
    return hashlib.sha256(ascii((turn.text, turn.calls)).encode()).hexdigest()[:16]


def _alternating(turns: Sequence[Turn]) -> list[Turn]:
    merged = [Turn("user")]
    for turn in turns:
        last = merged[-1]
        if turn.role == last.role == "user":
            text = "\n\n".join(part for part in (last.text, turn.text) if part.strip())
            results, images = (*last.results, *turn.results), (*last.images, *turn.images)
            merged[-1] = Turn("user", text, results=results, images=images)
        else:
            merged += [Turn("user"), turn] if turn.role == last.role else [turn]
    return merged if merged[-1].role == "user" else [*merged, Turn("user")]


def _paired(turns: list[Turn]) -> Iterator[Turn]:
    taken: set[str] = set()
    asked: list[tuple[ToolCall, ToolCall]] = []
    for turn in turns:
        if turn.role == "assistant":
            calls = with_fresh_ids(turn.calls, taken)
            asked = list(zip(turn.calls, calls, strict=True))
            empty = not calls and not turn.text.strip()
            yield Turn("assistant", "(no reply)") if empty else replace(turn, calls=calls)
            continue
        spare, results = list(turn.results), []
        for stored, sent in asked:
            result = next((each for each in spare if each.call_id == stored.id), None)
            if result:
                spare.remove(result)
                results.append(ToolResult(sent.id, result.text or "(no output)", result.is_error))
            else:
                results.append(ToolResult(sent.id, INTERRUPTED, is_error=True))
        # A result whose call was trimmed from the history is still worth reading.
        parts = [*(f"Earlier tool output:\n{result.text}" for result in spare), turn.text]
        text = "\n\n".join(part for part in parts if part.strip())
        if not (text or results or turn.images):
            text = "Continue."
        yield Turn("user", text, results=tuple(results), images=turn.images)
