"""The notation that lines and scenes share: `speaker expression [conditions]: text {slot}`."""

from __future__ import annotations

import operator
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kourai_tui.core import cast
from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import count, inert
from kourai_tui.game.progress import SpokenLine

EXPRESSIONS = ("neutral", "happy", "focused", "worried", "blush", "jealous")
Facts = Mapping[str, str | float]

_SPEECH = re.compile(r"(>|[a-z]+)(?: ([a-z]+))?(?: \[([^\]]+)\])?: (.+)")
_CONDITION = re.compile(r"(!?)([a-z_][\w.]*)(?:(>=|<=|!=|=|<|>)([\w.]+))?")
_SLOT = re.compile(r"\{(\w+)(?::([a-z ]+))?\}")
_ORDER = {">=": operator.ge, "<=": operator.le, "<": operator.lt, ">": operator.gt}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
SLOT_WIDTH = 40


class ScriptError(KouraiError):
    """A dialogue or scene file is written wrongly."""


@dataclass(frozen=True)
class Condition:
    name: str
    test: str = ""
    value: str = ""

    def holds(self, facts: Facts) -> bool:
        fact = facts.get(self.name)
        if self.test in ("", "!"):
            return bool(fact) == (self.test == "")
        if self.test in _ORDER:
            return isinstance(fact, int | float) and _ORDER[self.test](fact, float(self.value))
        return fact is not None and (str(fact) == self.value) == (self.test == "=")


@dataclass(frozen=True)
class ScriptLine:
    speaker: str
    expression: str
    conditions: tuple[Condition, ...]
    text: str

    @property
    def slots(self) -> list[str]:
        return [name for name, _ in _SLOT.findall(self.text)]

    def say(self, facts: Facts, at: float = 0.0, romantic: bool = False) -> SpokenLine:
        # The blush portrait wears a heart, which is not for players who declined romance.
        plain = self.expression == "blush" and not facts.get("romance")
        text = _SLOT.sub(lambda slot: _fill(facts[slot[1]], slot[2]), self.text)
        return SpokenLine(self.speaker, "happy" if plain else self.expression, text, at, romantic)


def hold(conditions: tuple[Condition, ...], facts: Facts) -> bool:
    return all(condition.holds(facts) for condition in conditions)


def parse_conditions(text: str, where: str) -> tuple[Condition, ...]:
    found = []
    for word in text.split():
        match = _CONDITION.fullmatch(word)
        if not match or (match[3] in _ORDER and not re.fullmatch(r"\d*\.?\d+", match[4])):
            raise ScriptError(f"{where}: `{word}` is not a condition. Write `name` or `name>=3`.")
        found.append(Condition(match[2], match[1] or match[3] or "", match[4] or ""))
    return tuple(found)


def parse_speech(row: str, where: str) -> ScriptLine:
    if row.startswith("> "):
        return ScriptLine("", "neutral", (), row[2:])
    match = _SPEECH.fullmatch(row)
    speaker = cast.resolve(match[1]) if match else None
    if not match or not speaker or (match[2] or "neutral") not in EXPRESSIONS:
        raise ScriptError(f"{where}: write `speaker expression [conditions]: text`, not `{row}`.")
    return ScriptLine(
        speaker, match[2] or "neutral", parse_conditions(match[3] or "", where), match[4]
    )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise ScriptError(f"Could not read {path}: {error}. Fix it or reinstall.") from error
    if data.pop("version", None) != 1:
        raise ScriptError(f"{path} must begin with `version = 1`.")
    return data


def brief(text: str) -> str:
    """Outside text, made safe and short enough for the side pane."""
    text = " ".join(inert(text).replace("`", "'").split())
    return text if len(text) <= SLOT_WIDTH else f"{text[: SLOT_WIDTH - 1].rstrip()}…"


def _fill(value: str | float, form: str | None) -> str:
    if isinstance(value, str):
        return brief(value)
    number = round(value)
    if form == "nth":
        if 0 < number <= len(_ORDINALS):
            return _ORDINALS[number - 1]
        ending = {1: "st", 2: "nd", 3: "rd"}.get(0 if 10 < number % 100 < 14 else number % 10, "th")
        return f"{number}{ending}"
    return count(number, form) if form else f"{number:,}"
