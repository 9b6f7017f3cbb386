"""Puts questions and results into A2A parts, and reads answers out of them."""

import dataclasses
import json
import re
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
    return a2a.Part(text=mask(words).encode(errors="replace").decode())


def patch(exact: bytes) -> a2a.Part:
    """For `git apply`: as text, unless that would change a byte."""
    try:
        return a2a.Part(text=exact.decode(), media_type="text/x-diff", filename="result.patch")
    except UnicodeDecodeError:
        return a2a.Part(raw=exact, media_type="text/x-diff", filename="result.patch")


def data(value: Mapping[str, Any]) -> a2a.Part:
    part = a2a.Part(media_type="application/json")
    encoded = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    json_format.Parse(encoded, part.data)
    return part


def native(thing: object) -> a2a.Part:
    return a2a.Part(raw=wire.dump(thing), media_type=wire.JSON)


def raw_of(message: a2a.Message, media_type: str) -> bytes:
    return next((part.raw for part in message.parts if part.media_type == media_type), b"")


def asking(question: Question[Any]) -> list[a2a.Part]:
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
    """Only a plain yes permits anything."""
    plain = re.sub(r"[.!]+$", "", words.strip().lower())
    refused = plain in (*_NO, "")
    options = getattr(question, "options", ())
    picked = int(plain) - 1 if plain in map(str, range(1, len(options) + 1)) else None
    match question:
        case events.Confirm(pipeline=pipeline):
            if plain in _YES or picked is not None:
                return Confirmation("confirm", pipeline, picked)
            return Confirmation("cancel") if refused else Confirmation("redirect", text=words)
        case events.Choose():
            return options[picked] if picked is not None else None if refused else words
        case events.ApproveSpec(spec):
            return spec if plain in _YES else None if refused else words
    return "always" if plain == "always" else "once" if plain in _YES else "no"


def _numbered(options: tuple[str, ...]) -> str:
    return "".join(f"\n{number}. {option}" for number, option in enumerate(options, 1))
