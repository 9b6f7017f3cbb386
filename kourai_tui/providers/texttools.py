"""Tools for a server that has none: described in the prompt, and called in plain text."""

import json
import re
from dataclasses import replace

from kourai_tui.providers.base import Request, ToolSpec, Turn
from kourai_tui.providers.textcalls import split_calls

_TAG = "<tool_call>"
_GUIDE = """\
# Tools
To use a tool, write a call in exactly this form, then stop and wait for its <tool_response>:
<tool_call>
{"name": "TOOL", "arguments": {"ARGUMENT": "VALUE"}}
</tool_call>
Never write a <tool_response> yourself. These are the tools, with their arguments' JSON Schema:"""


def as_text(request: Request) -> Request:
    """Return the request with its tools, calls and results written into its text."""
    system = request.system
    if request.tools:
        tool_lines = [_describe(tool) for tool in request.tools]
        system = "\n".join([system, "", _GUIDE, *tool_lines]).strip()
    turns = tuple(_turn_as_text(turn) for turn in request.turns)
    return replace(request, system=system, tools=(), turns=turns)


def _describe(tool: ToolSpec) -> str:
    schema = json.dumps(tool.schema, separators=(",", ":"))
    return f"- {tool.name}: {tool.description} {schema}"


def _turn_as_text(turn: Turn) -> Turn:
    parts = [f"<tool_response>\n{result.text}\n</tool_response>" for result in turn.results]
    if turn.text:
        parts.append(turn.text)
    for call in turn.calls:
        written = f'{{"name": {json.dumps(call.name)}, "arguments": {call.arguments}}}'
        parts.append(f"{_TAG}\n{written}\n</tool_call>")
    return Turn(turn.role, "\n".join(parts), images=turn.images)


def with_calls(turn: Turn, request: Request) -> Turn:
    """Return the reply with the calls that it printed as ordinary ones.

    Text after a call is dropped: the model wrote it without knowing the result.
    """
    # Calls after a result that the model made up rest on that result.
    real = re.split(r"(?<=</tool_call>)\s*<tool_response>", turn.text, maxsplit=1)[0]
    text, calls = split_calls(real, [tool.name for tool in request.tools], any_tagged=True)
    return Turn("assistant", text, calls) if calls else turn


class CallMarkupFilter:
    """Keeps a call's markup out of the text that streams to the screen."""

    def __init__(self) -> None:
        self._held = ""
        self._call_has_begun = False

    def feed(self, piece: str) -> str:
        """Take a piece of the reply, and return the text that can now be shown."""
        self._held += piece
        if self._call_has_begun:
            return ""
        end = self._held.find(_TAG)
        self._call_has_begun = end >= 0
        if not self._call_has_begun:
            # The piece may end in the middle of the tag.
            end = self._held.rfind("<")
            if end < 0 or not _TAG.startswith(self._held[end:]):
                end = len(self._held)
        shown = self._held[:end]
        self._held = self._held[end:]
        return shown

    @property
    def held(self) -> str:
        """The text that has not been shown."""
        return self._held
