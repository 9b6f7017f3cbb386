"""Finds the tool calls that a model printed as text. They are read, never repaired."""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass

from kourai_tui.providers.base import ToolCall

# Where a call may begin. The first three forms name the tool at once; the last is a JSON object.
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
_MAX_MISSES = 100

# What is left of the markup around a call when the text before it is cut off.
_OPENING = re.compile(r"(?:```\w*|<tool_call>|<function_calls>|\[TOOL_CALLS\] ?\[|\[)$")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")


@dataclass(frozen=True)
class _PrintedCall:
    """What was read at a possible start, up to the offset `end`. Without a name it is no call."""

    end: int
    name: str = ""
    arguments: str = ""


def split_calls(
    text: str, tool_names: Collection[str], *, any_tagged: bool = False
) -> tuple[str, tuple[ToolCall, ...]]:
    """Return the text before the first call, and the calls.

    A call is JSON (bare, fenced or in `<tool_call>` tags) or one of the XML forms. A tagged call
    whose arguments are broken is returned with them as written, so that the model can be told.
    `any_tagged` admits unknown tools in tags.
    """
    id_stem = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
    calls: list[ToolCall] = []
    first_call_at = len(text)
    position = 0
    misses = 0
    while misses < _MAX_MISSES:
        start = _START.search(text, position)
        if not start:
            break
        if name := start["function"] or start["invoke"] or start["mistral"]:
            found = _read_named_call(text, start, name)
        else:
            found = _read_json_call(text, start)
        position = found.end
        admitted_by_tag = any_tagged and start["tag"] and found.name
        if found.name in tool_names or admitted_by_tag:
            calls.append(ToolCall(f"text_{id_stem}_{len(calls)}", found.name, found.arguments))
            first_call_at = min(first_call_at, start.start())
        else:
            misses += 1
    if not calls:
        return text, ()
    before = _OPENING.sub("", text[:first_call_at].rstrip()).rstrip()
    return before, tuple(calls)


def _read_named_call(text: str, start: re.Match[str], name: str) -> _PrintedCall:
    """Read the arguments that follow a tool's name: `<parameter>` tags, or else JSON."""
    position = start.end()
    values = {}
    while parameter := _PARAMETER.match(text, position):
        values[parameter[1]] = parameter[2]
        position = parameter.end()
    if closing := _END.match(text, position):
        return _PrintedCall(closing.end(), name, json.dumps(values))
    rest = text[start.end() :].lstrip()
    try:
        _, length = _DECODER.raw_decode(rest)
    except (ValueError, RecursionError):
        written = re.split(r"</function>|</invoke>", rest, maxsplit=1)[0]
        length = len(written)
    rest_at = len(text) - len(rest)
    return _PrintedCall(rest_at + length, name, rest[:length])


def _read_json_call(text: str, start: re.Match[str]) -> _PrintedCall:
    """Read a JSON object that holds both a tool's name and its arguments."""
    tag = start["tag"] or ""
    brace = start.start() + len(tag)
    try:
        value, end = _DECODER.raw_decode(text, brace)
    except (ValueError, RecursionError):
        if not tag:
            return _PrintedCall(start.end())
        written = text[brace:].partition("</tool_call>")[0]
        named = _NAME.search(written)
        return _PrintedCall(brace + len(written), named[1] if named else "", written.strip())
    if isinstance(value.get("function"), dict):
        value = value["function"]
    name = value.get("name") or value.get("tool")
    given = [value[key] for key in _ARGUMENT_KEYS if key in value]
    # With a description it is a tool's definition, quoted.
    if not isinstance(name, str) or "description" in value or not (given or tag):
        return _PrintedCall(end)
    arguments = given[0] if given else {}
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments)
    return _PrintedCall(end, name, arguments)
