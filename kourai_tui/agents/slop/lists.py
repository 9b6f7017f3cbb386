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
# Between the words of a phrase: a hyphen, or white space with at most one line break.
_GAP = r"(?:[-‑]|[^\S\n]{1,40}+\n?[^\S\n]{0,40}+|\n[^\S\n]{0,40}+)"
# A phrase is code where it is part of an identifier, a path, a flag or a call, as in `is_robust`,
# `src/robust`, `--robust`, `robust()` or `robust = 1`. The `_robust_` of emphasis is prose.
_NO_CODE_BEFORE = r"(?<![^\W_])(?<![^\W_]_)(?<!__)(?<![-‑./\\@$%=#{])"
_NO_CODE_AFTER = r"(?![^\W_]|_\w|[-‑./\\@]\w|[(=\[/}]| =)"

_AddedPhrases = tuple[tuple[str, tuple[str, ...]], ...]  # `slop.add`, in a form that can be hashed


@dataclass(frozen=True)
class PhraseRule:
    """What Aidos says of a listed phrase.

    Attributes:
        suggestion: A plainer phrase to use in its place, if there is one.
        advice: What to do where there is no suggestion.
    """

    category: str
    severity: str
    suggestion: str = ""
    advice: str = ""


Entry = PhraseRule  # an alias for users of the Python API


@dataclass(frozen=True)
class Lists:
    """The lists, ready to search lower-case text with.

    Attributes:
        entries: Each phrase's rule, by its `key`.
        phrases: Finds those phrases.
        terms: Finds terms of art, such as "robust regression", which are never reported.
    """

    entries: Mapping[str, PhraseRule]
    phrases: re.Pattern[str]
    terms: re.Pattern[str]


def key(phrase: str) -> str:
    """A phrase's normal form: lower case, with one space for each hyphen or gap."""
    return " ".join(phrase.lower().replace("-", " ").replace("‑", " ").split())


@functools.cache
def shipped() -> dict[str, Any]:
    """The content of `assets/slop.toml`."""
    return tomllib.loads((bundled.ASSETS / "slop.toml").read_text("utf-8"))


def load(settings: Slop | None = None) -> Lists:
    """Build the lists for these settings, or take them from the cache."""
    settings = settings or Slop()
    added = tuple((name, tuple(phrases)) for name, phrases in settings.add.items())
    return _load(added, tuple(settings.ignore))


@functools.lru_cache(8)
def _load(added: _AddedPhrases, ignored: tuple[str, ...]) -> Lists:
    silenced = set(map(key, ignored))
    entries: dict[str, PhraseRule] = {}
    for category in CATEGORIES:
        entries |= _rules(category, shipped()[category]["phrases"], silenced)
    for category, phrases in added:
        if category not in CATEGORIES:
            raise ConfigError(f"`slop.add.{category}` is no category. Use {', '.join(CATEGORIES)}.")
        entries |= _rules(category, phrases, silenced)
    terms = [key(term) for term in shipped()["terms"]]
    terms += [phrase for phrase in silenced if " " in phrase]
    return Lists(
        entries,
        phrases=re.compile(f"{_NO_CODE_BEFORE}{_any_of(entries)}{_NO_CODE_AFTER}"),
        terms=re.compile(rf"\b{_any_of(terms)}(?:e?s)?\b"),
    )


def _rules(category: str, phrases: Iterable[str], silenced: set[str]) -> dict[str, PhraseRule]:
    """A category's rules by key. Where `phrases` is a table, its values are the replacements."""
    if category in silenced:
        return {}
    table = shipped()[category]
    advice = table.get("advice", "say what it does")
    rules = {}
    for phrase in phrases:
        if key(phrase) and key(phrase) not in silenced:
            suggestion = phrases[phrase] if isinstance(phrases, dict) else ""
            rules[key(phrase)] = PhraseRule(category, table["severity"], suggestion, advice)
    return rules


def _any_of(phrases: Iterable[str]) -> str:
    """A pattern for any of the phrases, longest first. A `*` in one stands for a word's rest.

    They are grouped by first letter, which spares most words all but one comparison.
    """
    groups: dict[str, list[str]] = {}
    for phrase in sorted(phrases, key=len, reverse=True):
        rest = _GAP.join(map(re.escape, phrase[1:].split(" "))).replace(r"\*", r"\w*")
        groups.setdefault(re.escape(phrase[0]), []).append(rest)
    choices = "|".join(f"{first}(?:{'|'.join(rests)})" for first, rests in groups.items())
    return f"(?:{choices})" if choices else "(?!)"  # which never matches
