"""Tools for a server that has none: described in the prompt, and called in plain text."""

import json
import re
from dataclasses import replace

from kourai_tui.providers.base import Request, Turn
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
    """The same request with no tools, calls or results but those in its text."""
    listed = [
        f"- {tool.name}: {tool.description} {json.dumps(tool.schema, separators=(',', ':'))}"
        for tool in request.tools
    ]
    system = "\n".join([request.system, "", _GUIDE, *listed]).strip() if listed else request.system
    return replace(request, system=system, tools=(), turns=tuple(map(_spelt, request.turns)))


def _spelt(turn: Turn) -> Turn:
    parts = [f"<tool_response>\n{result.text}\n</tool_response>" for result in turn.results]
    parts += [turn.text] if turn.text else []
    parts += [
        f'{_TAG}\n{{"name": {json.dumps(call.name)}, "arguments": {call.arguments}}}\n</tool_call>'
        for call in turn.calls
    ]
    return Turn(turn.role, "\n".join(parts), images=turn.images)


def with_calls(turn: Turn, request: Request) -> Turn:
    """The reply with its printed calls made ordinary ones. What follows a call is guesswork."""
    # Calls after a result that the model made up rest on that result.
    real = re.split(r"(?<=</tool_call>)\s*<tool_response>", turn.text, maxsplit=1)[0]
    text, calls = split_calls(real, [tool.name for tool in request.tools], any_tagged=True)
    return Turn("assistant", text, calls) if calls else turn


class CallMarkupFilter:
    """Keeps a call's markup out of the text that streams to the screen."""

    def __init__(self) -> None:
        self._held = ""
        self._drawn = False

    def feed(self, piece: str) -> str:
        """The part of the text so far that can now be shown."""
        self._held += piece
        if self._drawn:
            return ""
        end = self._held.find(_TAG)
        self._drawn = end >= 0
        if not self._drawn:
            end = self._held.rfind("<")
            if end < 0 or not _TAG.startswith(self._held[end:]):
                end = len(self._held)
        shown, self._held = self._held[:end], self._held[end:]
        return shown

    @property
    def held(self) -> str:
        return self._held
