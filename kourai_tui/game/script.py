"""Parses the notation that lines and scenes share, and fills in a line's slots.

A line is written `speaker expression [conditions]: text {slot}`, for example

    doki focused [again>=3]: `{test}` again. The {again:nth} recovery this week.
"""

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
# The most characters that outside text, such as a test's name, may take in a line.
SLOT_WIDTH = 40
# What conditions test and slots show, by name.
Facts = Mapping[str, str | float]

_LINE = re.compile(
    r"(?P<speaker>>|[a-z]+)"
    r"(?: (?P<expression>[a-z]+))?"
    r"(?: \[(?P<conditions>[^\]]+)\])?"
    r": (?P<text>.+)"
)
_CONDITION = re.compile(
    r"(?P<negation>!?)(?P<name>[a-z_][\w.]*)(?:(?P<test>>=|<=|!=|=|<|>)(?P<value>[\w.]+))?"
)
_NUMBER = re.compile(r"\d*\.?\d+")
_SLOT = re.compile(r"\{(?P<name>\w+)(?::(?P<form>[a-z ]+))?\}")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, "<": operator.lt, ">": operator.gt}
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_ORDINAL_ENDINGS = {1: "st", 2: "nd", 3: "rd"}


class ScriptError(KouraiError):
    """A dialogue or scene file is written wrongly."""


@dataclass(frozen=True)
class Condition:
    """A test of one fact: `name`, `!name`, or a comparison such as `name>=3`."""

    name: str
    test: str = ""
    value: str = ""

    def holds(self, facts: Facts) -> bool:
        """Whether the facts pass the test. A missing fact passes only `!name`."""
        fact = facts.get(self.name)
        if self.test == "":
            return bool(fact)
        if self.test == "!":
            return not fact
        if self.test in _COMPARISONS:
            compare = _COMPARISONS[self.test]
            return isinstance(fact, int | float) and compare(fact, float(self.value))
        if fact is None:
            return False
        if self.test == "=":
            return str(fact) == self.value
        return str(fact) != self.value


@dataclass(frozen=True)
class ScriptLine:
    """One line as it is written, with its slots still empty. Narration has no speaker."""

    speaker: str
    expression: str
    conditions: tuple[Condition, ...]
    text: str

    @property
    def slots(self) -> list[str]:
        """The names of the facts that the text shows."""
        return [name for name, _form in _SLOT.findall(self.text)]

    def say(self, facts: Facts, at: float = 0.0, romantic: bool = False) -> SpokenLine:
        """Fill the slots from `facts`."""
        expression = self.expression
        # The blush portrait wears a heart, which is not for players who declined romance.
        if expression == "blush" and not facts.get("romance"):
            expression = "happy"
        text = _SLOT.sub(lambda slot: _format_slot(facts[slot["name"]], slot["form"]), self.text)
        return SpokenLine(self.speaker, expression, text, at, romantic)


def all_hold(conditions: tuple[Condition, ...], facts: Facts) -> bool:
    """Whether the facts pass every condition."""
    return all(condition.holds(facts) for condition in conditions)


def parse_conditions(text: str, where: str) -> tuple[Condition, ...]:
    """Parse conditions that are separated by spaces. An error message begins with `where`."""
    return tuple(_parse_condition(word, where) for word in text.split())


def _parse_condition(word: str, where: str) -> Condition:
    match = _CONDITION.fullmatch(word)
    if not match or (match["test"] in _COMPARISONS and not _NUMBER.fullmatch(match["value"])):
        raise ScriptError(f"{where}: `{word}` is not a condition. Write `name` or `name>=3`.")
    test = match["negation"] or match["test"] or ""
    return Condition(match["name"], test, match["value"] or "")


def parse_line(row: str, where: str) -> ScriptLine:
    """Parse a spoken line, or narration, which starts with `> `."""
    if row.startswith("> "):
        return ScriptLine(speaker="", expression="neutral", conditions=(), text=row[2:])
    if match := _LINE.fullmatch(row):
        speaker = cast.resolve(match["speaker"])
        expression = match["expression"] or "neutral"
        if speaker and expression in EXPRESSIONS:
            conditions = parse_conditions(match["conditions"] or "", where)
            return ScriptLine(speaker, expression, conditions, match["text"])
    raise ScriptError(f"{where}: write `speaker expression [conditions]: text`, not `{row}`.")


def read_toml(path: Path) -> dict[str, Any]:
    """Read one of the game's text files, and check its version."""
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise ScriptError(f"Could not read {path}: {error}. Fix it or reinstall.") from error
    if data.pop("version", None) != 1:
        raise ScriptError(f"{path} must begin with `version = 1`.")
    return data


def fit_slot(text: str) -> str:
    """Make outside text safe to show, and short enough for the side pane."""
    text = " ".join(inert(text).replace("`", "'").split())
    if len(text) <= SLOT_WIDTH:
        return text
    return f"{text[: SLOT_WIDTH - 1].rstrip()}…"


def _format_slot(value: str | float, form: str | None) -> str:
    """Show a fact: `{n}` as "2", `{n:nth}` as "second", and `{n:test}` as "2 tests"."""
    if isinstance(value, str):
        return fit_slot(value)
    number = round(value)
    if form == "nth":
        return _ordinal(number)
    if form:
        return count(number, form)
    return f"{number:,}"


def _ordinal(number: int) -> str:
    if 0 < number <= len(_ORDINALS):
        return _ORDINALS[number - 1]
    if number % 100 in (11, 12, 13):
        return f"{number}th"
    return f"{number}{_ORDINAL_ENDINGS.get(number % 10, 'th')}"
