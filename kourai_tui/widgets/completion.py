"""Fuzzy matching, and the menu that completes `/commands`, `@agents` and `@files`."""

import heapq
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kourai_tui.core.cast import CAST
from kourai_tui.widgets.rows import Row, line

_ROWS_SHOWN = 6
_MAX_MATCHES = 50
# A `/command` at the start of the draft, or an `@word` anywhere, that ends at the cursor.
_TOKEN = re.compile(r"(?:\A/[\w-]*|(?<!\S)@\S*)\Z")
_LONGEST_TOKEN = 300


def matching(query: str, texts: Iterable[str], limit: int) -> list[str]:
    """Return the best of the texts that hold the query's letters in order.

    A match in the last part of a path ranks first, then an unbroken match, then a shorter text.
    """
    query = query.lower()
    letters = [re.escape(letter) for letter in query.replace(" ", "")]
    has_letters = re.compile("".join(f"[^{letter}]*+{letter}" for letter in letters)).match

    def rank(text: str) -> tuple[bool, bool, bool, int]:
        path = text.lower()
        name = path.rpartition("/")[2]
        return not name.startswith(query), query not in name, query not in path, len(text)

    return heapq.nsmallest(limit, (text for text in texts if has_letters(text.lower())), key=rank)


class CompletionItem(NamedTuple):
    """One row of the menu: the text to insert, and a few words on what it is."""

    text: str
    meaning: str = ""


class CompletionMenu:
    """The completions for the word at the cursor.

    Attributes:
        token: The word being completed, with its `/` or `@`.
        index: Which of `items` is chosen.
    """

    def __init__(self) -> None:
        self.token = ""
        self.items: list[CompletionItem] = []
        self.index = 0

    def offer(self, before: str, commands: Mapping[str, str], files: Sequence[str]) -> None:
        """List the completions for `before`, which is the draft as far as the cursor."""
        found = _TOKEN.search(before, max(0, len(before) - _LONGEST_TOKEN))
        token = found[0] if found else ""
        if token != self.token:
            self.token = token
            self.index = 0
        elif not token.startswith("@"):  # only the list of files can have changed meanwhile
            return
        query = token[1:]
        if token.startswith("/"):
            self.items = _commands(query, commands)
        elif token.startswith("@"):
            agents = _agents(query) if token == before else []
            self.items = agents + _files(query, files)
        else:
            self.items = []
        self.index = min(self.index, max(0, len(self.items) - 1))

    def move(self, step: int) -> None:
        """Move the choice up or down, going round at the ends."""
        self.index = (self.index + step) % len(self.items)

    def rows(self, width: int) -> list[Row]:
        """Draw the items around the chosen one."""
        first = max(0, min(self.index - _ROWS_SHOWN // 2, len(self.items) - _ROWS_SHOWN))
        column = max((len(text) for text, meaning in self.items if meaning), default=0) + 2
        rows = []
        for index, (text, meaning) in enumerate(self.items[first : first + _ROWS_SHOWN], first):
            chosen = index == self.index
            colour = "gold" if chosen else "text"
            if text[1:] in CAST:
                colour = text[1:]
            words = line("❯ " if chosen else "  ", (text.ljust(column), colour), (meaning, "muted"))
            rows.append(Row(words, fill="bold on raised" if chosen else "on surface"))
        return rows


def _commands(query: str, commands: Mapping[str, str]) -> list[CompletionItem]:
    names = matching(query, commands, _MAX_MATCHES) if query else list(commands)
    return [CompletionItem(f"/{name}", commands[name]) for name in names]


def _agents(query: str) -> list[CompletionItem]:
    agents = [agent for agent in CAST if agent.startswith(query.lower())]
    return [CompletionItem(f"@{agent}", CAST[agent]) for agent in agents]


def _files(query: str, files: Sequence[str]) -> list[CompletionItem]:
    paths = matching(query, files, _MAX_MATCHES) if query else files[:_MAX_MATCHES]
    return [CompletionItem(f'@"{path}"' if " " in path else f"@{path}") for path in paths]
