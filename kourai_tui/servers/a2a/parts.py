"""Puts questions and results into A2A parts, and reads answers out of them."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from a2a.types import a2a_pb2 as a2a
from google.protobuf import json_format

from kourai_tui import events
from kourai_tui.events import Confirmation, Question
from kourai_tui.orders import wire
from kourai_tui.state.keys import mask

_YES = ("yes", "y", "ok", "okay", "confirm", "confirmed", "approve", "go", "go ahead", "once")
_NO = ("no", "n", "cancel", "stop", "deny")


def text(words: str) -> a2a.Part:
    """A text part, with secrets masked and any character that UTF-8 lacks replaced."""
    return a2a.Part(text=mask(words).encode(errors="replace").decode())


def patch(exact: bytes) -> a2a.Part:
    """A part with a patch for `git apply`: as text, unless that would change a byte."""
    try:
        return a2a.Part(text=exact.decode(), media_type="text/x-diff", filename="result.patch")
    except UnicodeDecodeError:
        return a2a.Part(raw=exact, media_type="text/x-diff", filename="result.patch")


def data(value: Mapping[str, Any]) -> a2a.Part:
    """A part with structured data."""
    part = a2a.Part(media_type="application/json")
    encoded = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    json_format.Parse(encoded, part.data)
    return part


def for_kourai(thing: object) -> a2a.Part:
    """A part in the wire format that only another Kourai reads."""
    return a2a.Part(raw=wire.dump(thing), media_type=wire.JSON)


def raw_of(message: a2a.Message, media_type: str) -> bytes:
    """The bytes of the message's first part of this type; empty if it has none."""
    return next((part.raw for part in message.parts if part.media_type == media_type), b"")


def asking(question: Question[Any]) -> list[a2a.Part]:
    """A question for any client: in words, and as data."""
    match question:
        case events.Confirm(_, readback, pipeline, options):
            words = f"{readback}\nStages: {', '.join(pipeline)}.{_numbered(options)}"
            words += "\nAnswer yes, no, or say what to change."
        case events.Choose(_, asked, options):
            words = f"{asked}{_numbered(options)}\nAnswer with a number or in words, or cancel."
        case events.Permit(agent, tool, subject, reason, rule):
            words = f"{agent.title()} asks for {tool}: {subject}\n{reason}\nAnswer yes or no"
            words += f", or always to allow {rule} for this task." if rule else "."
        case events.ApproveSpec(spec):
            words = f"{spec}\n\nAnswer yes or no, or send the spec as it should be."
        case _:
            words = "Answer yes or no."
    details = {"question": type(question).__name__, **dataclasses.asdict(question)}
    return [text(words), data(details)]


def answer(question: Question[Any], words: str) -> Any:
    """Read a client's words as the answer to a question. Only a plain yes permits anything."""
    plain = words.strip().lower().rstrip(".!")
    agreed = plain in _YES
    refused = plain in _NO or not plain
    match question:
        case events.Confirm(pipeline=pipeline, options=options):
            picked = _picked_index(plain, options)
            if agreed or picked is not None:
                return Confirmation("confirm", pipeline, picked)
            return Confirmation("cancel") if refused else Confirmation("redirect", text=words)
        case events.Choose(options=options):
            picked = _picked_index(plain, options)
            if picked is not None:
                return options[picked]
            return None if refused else words
        case events.ApproveSpec(spec):
            if agreed:
                return spec
            return None if refused else words
    if plain == "always":
        return "always"
    return "once" if agreed else "no"


def _picked_index(words: str, options: tuple[str, ...]) -> int | None:
    """The index of the option whose number the words are, if they are one."""
    numbers = [str(number) for number in range(1, len(options) + 1)]
    return numbers.index(words) if words in numbers else None


def _numbered(options: tuple[str, ...]) -> str:
    return "".join(f"\n{number}. {option}" for number, option in enumerate(options, 1))
