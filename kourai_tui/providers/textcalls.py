"""Finds the tool calls that a model printed as text. They are read, never repaired."""

import hashlib
import json
import re
from collections.abc import Collection

from kourai_tui.providers.base import ToolCall

_START = re.compile(
    r"<function=(?P<function>[\w.-]+)>"
    r"|<invoke name=\"(?P<invoke>[\w.-]+)\">"
    r"|\[TOOL_CALLS\](?P<mistral>[\w.-]+)(?:\[ARGS\])?(?=\{)"
    r"|(?P<tag><tool_call>\s*)?\{\s*\"(?:name|tool|type|id|function|arguments|parameters)\""
)
_PARAMETER = re.compile(
    r"\s*<parameter(?:=| name=\")([\w.-]+)\"?>\n?(.*?)\n?</parameter>", re.DOTALL
)
_END = re.compile(r"\s*</(?:function|invoke)>")
_NAME = re.compile(r"\"name\"\s*:\s*\"([\w.-]+)\"")
_DECODER = json.JSONDecoder()
# Each miss may read to the end of the text, so a text made of near misses must be cut short.
_MOST_MISSES = 100

_Found = tuple[str, str, int]


def split_calls(
    text: str, tool_names: Collection[str], *, any_tagged: bool = False
) -> tuple[str, tuple[ToolCall, ...]]:
    """The text before the first call, and the calls: JSON (bare, fenced or tagged) or XML forms.

    A tagged call whose arguments are broken is returned with them as written, so that the model
    can be told. `any_tagged` admits unknown tools in tags.
    """
    stem = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
    calls: list[ToolCall] = []
    position, misses, first = 0, 0, len(text)
    while misses < _MOST_MISSES and (start := _START.search(text, position)):
        named = start["function"] or start["invoke"] or start["mistral"]
        name, arguments, position = _named(text, start, named) if named else _json(text, start)
        if name in tool_names or (name and any_tagged and start["tag"]):
            calls.append(ToolCall(f"text_{stem}_{len(calls)}", name, arguments))
            first = min(first, start.start())
        else:
            misses += 1
    if not calls:
        return text, ()
    opening = r"(?:```\w*|<tool_call>|<function_calls>|\[TOOL_CALLS\] ?\[|\[)$"
    return re.sub(opening, "", text[:first].rstrip()).rstrip(), tuple(calls)


def _named(text: str, start: re.Match[str], name: str) -> _Found:
    position, values = start.end(), {}
    while parameter := _PARAMETER.match(text, position):
        values[parameter[1]], position = parameter[2], parameter.end()
    if end := _END.match(text, position):
        return name, json.dumps(values), end.end()
    rest = text[start.end() :].lstrip()
    try:
        _, length = _DECODER.raw_decode(rest)
    except (ValueError, RecursionError):
        written = re.split(r"</function>|</invoke>", rest, maxsplit=1)[0]
        length = len(written)
    return name, rest[:length], len(text) - len(rest) + length


def _json(text: str, start: re.Match[str]) -> _Found:
    brace = start.start() + len(start["tag"] or "")
    try:
        value, end = _DECODER.raw_decode(text, brace)
    except (ValueError, RecursionError):
        if not start["tag"]:
            return "", "", start.end()
        written = text[brace:].partition("</tool_call>")[0]
        named = _NAME.search(written)
        return named[1] if named else "", written.strip(), brace + len(written)
    if isinstance(value.get("function"), dict):
        value = value["function"]
    name = value.get("name") or value.get("tool")
    given = [value[key] for key in ("arguments", "parameters", "args", "input") if key in value]
    # With a description it is a tool's definition, quoted.
    if not isinstance(name, str) or "description" in value or not (given or start["tag"]):
        return "", "", end
    arguments = given[0] if given else {}
    return name, arguments if isinstance(arguments, str) else json.dumps(arguments), end
