"""Parses Hephaestus's routing reply, however the model dressed it up."""

import re
from dataclasses import dataclass
from typing import Literal, cast, get_args

from kourai_tui.core.cast import SPECIALISTS, resolve
from kourai_tui.events import Kind

Tier = Literal["clear", "smart", "clarify"]

_TIER = re.compile(rf"CONFIRM[\\_ -]{{0,2}}ORDER\W{{0,9}}({'|'.join(get_args(Tier))})\b", re.I)
_OPTION = re.compile(r"(?im)^[ \t*_>-]*(?:option )?\(?([AB])[*_]*[:.)][*_]*[ \t]*(.+)$")
_QUOTES = "\"'“”‘’*_ \t\r,"


@dataclass(frozen=True)
class Readback:
    """`ambiguous` marks an ASK_USER; `pipeline` is empty where the model gave no usable one."""

    tier: Tier = "clear"
    text: str = ""
    options: tuple[str, ...] = ()
    ambiguous: bool = False
    pipeline: tuple[str, ...] = ()
    kind: Kind | None = None
    files: tuple[str, ...] = ()


def tier_of(reply: str) -> Tier | None:
    """Known early in the stream."""
    found = _TIER.search(reply)
    return cast(Tier, found[1].lower()) if found else None


def parse(reply: str) -> Readback:
    reply = re.sub(r"(?s)<think>.*?</think>", "", reply[:20_000])
    question = _field(r"ASK[\\_ -]{0,2}USER", reply)
    text = _field(r"CONFIRM[\\_ -]{0,2}ORDER", reply)
    if tier := tier_of(reply):
        text = re.sub(rf"(?i)^\W*{tier}\b[\]>)*`]*[\s:,|–—-]*", "", text).strip(_QUOTES)
    if "<read-back>" in text or "<question>" in question:  # a small model copied the form
        return Readback()
    options = {letter.upper(): words.strip(_QUOTES) for letter, words in _OPTION.findall(reply)}
    if inline := re.search(r"\bA[:)]\s+(.+?)[\s,;]+(?:or\s+)?\(?B[:)]\s+(.+)", question):
        question, options = (
            question[: inline.start()].rstrip(" ("),
            {"A": inline[1], "B": inline[2]},
        )
    label = re.search("|".join(get_args(Kind)), _field("KIND", reply).lower())
    files = re.findall(r"[^\s,`\"'\[\]]+", _field("FILES", reply))
    return Readback(
        "clarify" if question else tier or "clear",
        question or text,
        (options["A"], options["B"]) if len(options) == 2 else (),
        bool(question),
        _pipeline(reply),
        cast(Kind, label[0]) if label else None,
        tuple(name for name in files if name.lower() != "none"),
    )


def _field(name: str, reply: str) -> str:
    found = re.search(rf"(?i)\b_*{name}[*_`\"']*[ \t]*[:=][*_]*[ \t]*\n?(.*)", reply)
    return found[1].strip(_QUOTES) if found else ""


def _pipeline(reply: str) -> tuple[str, ...]:
    """From the PIPELINE line, or else from a line that is nothing but names."""
    for line in (_field("(?:PIPELINE|ROUTE|AGENTS)", reply), *reply.splitlines()):
        words = [
            word for word in re.findall(r"[a-z]+", line.lower()) if word not in ("and", "then")
        ]
        names = {resolve(word) for word in words}
        if words and (None not in names or line == _field("PIPELINE", reply)):
            if stages := tuple(name for name in SPECIALISTS if name in names):
                return stages
            if "hephaestus" in names:
                return ("hephaestus",)
    return ()
