"""Aidos's lists: the shipped ones, with what a project adds and silences."""

import functools
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kourai_tui.core import bundled
from kourai_tui.core.errors import ConfigError
from kourai_tui.state.settings import Slop

CATEGORIES = ("marketing", "corporate", "vague", "passive")
_GAP = r"(?:[-‑]|[^\S\n]{1,40}+\n?[^\S\n]{0,40}+|\n[^\S\n]{0,40}+)"


@dataclass(frozen=True)
class PhraseRule:
    category: str
    severity: str
    suggestion: str = ""
    advice: str = ""


Entry = PhraseRule  # an alias for users of the Python API


@dataclass(frozen=True)
class Lists:
    """`phrases` finds the keys of `entries`; `terms` finds what is never reported."""

    entries: Mapping[str, PhraseRule]
    phrases: re.Pattern[str]
    terms: re.Pattern[str]


def key(phrase: str) -> str:
    return " ".join(phrase.lower().replace("-", " ").replace("‑", " ").split())


@functools.cache
def shipped() -> dict[str, Any]:
    return tomllib.loads((bundled.ASSETS / "slop.toml").read_text("utf-8"))


def load(settings: Slop | None = None) -> Lists:
    settings = settings or Slop()
    added = tuple((name, tuple(phrases)) for name, phrases in settings.add.items())
    return _load(added, tuple(settings.ignore))


@functools.lru_cache(8)
def _load(added: tuple[tuple[str, tuple[str, ...]], ...], ignored: tuple[str, ...]) -> Lists:
    data, silenced, entries = shipped(), set(map(key, ignored)), {}
    for name, phrases in (*((name, data[name]["phrases"]) for name in CATEGORIES), *added):
        if name not in CATEGORIES:
            raise ConfigError(f"`slop.add.{name}` is no category. Use {', '.join(CATEGORIES)}.")
        for phrase in phrases:
            if key(phrase) and not {name, key(phrase)} & silenced:
                better = phrases[phrase] if isinstance(phrases, dict) else ""
                advice = data[name].get("advice", "say what it does")
                entries[key(phrase)] = PhraseRule(name, data[name]["severity"], better, advice)
    terms = [*map(key, data["terms"]), *(phrase for phrase in silenced if " " in phrase)]
    # A phrase that is part of an identifier, a path, a flag or a call is code.
    start = r"(?<![^\W_])(?<![^\W_]_)(?<!__)(?<![-‑./\\@$%=#{])"
    end = r"(?![^\W_]|_\w|[-‑./\\@]\w|[(=\[/}]| =)"
    return Lists(
        entries,
        re.compile(f"{start}{_any_of(entries)}{end}"),
        re.compile(rf"\b{_any_of(terms)}(?:e?s)?\b"),
    )


def _any_of(phrases: Iterable[str]) -> str:
    """Grouped by first letter, which spares most words all but one comparison."""
    groups: dict[str, list[str]] = {}
    for phrase in sorted(phrases, key=len, reverse=True):
        rest = _GAP.join(map(re.escape, phrase[1:].split(" "))).replace(r"\*", r"\w*")
        groups.setdefault(re.escape(phrase[0]), []).append(rest)
    choices = "|".join(f"{first}(?:{'|'.join(rests)})" for first, rests in groups.items())
    return f"(?:{choices or '(?!)'})"
