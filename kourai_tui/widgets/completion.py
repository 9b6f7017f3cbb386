"""Fuzzy matching, and the menu that completes `/commands`, `@agents` and `@files`."""

import heapq
import re
from collections.abc import Iterable, Mapping, Sequence

from kourai_tui.core.cast import CAST
from kourai_tui.widgets.rows import Row, line

_SHOWN = 6
_TOKEN = re.compile(r"(?:\A/[\w-]*|(?<!\S)@\S*)\Z")


def matching(query: str, texts: Iterable[str], limit: int) -> list[str]:
    """The best of the texts that hold the query's letters in order."""
    query = query.lower()
    letters = (f"[^{re.escape(c)}]*+{re.escape(c)}" for c in query.replace(" ", ""))
    scattered = re.compile("".join(letters)).match

    def rank(text: str) -> tuple[bool, bool, bool, int]:
        whole = text.lower()
        last = whole.rpartition("/")[2]
        return not last.startswith(query), query not in last, query not in whole, len(text)

    return heapq.nsmallest(limit, (text for text in texts if scattered(text.lower())), key=rank)


class CompletionMenu:
    """`token` is the word being completed; `items` are its completions and what they mean."""

    def __init__(self) -> None:
        self.token = ""
        self.items: list[tuple[str, str]] = []
        self.index = 0

    def offer(self, before: str, commands: Mapping[str, str], files: Sequence[str]) -> None:
        found = _TOKEN.search(before, max(0, len(before) - 300))
        token = found[0] if found else ""
        if token == self.token and token[:1] != "@":
            return
        self.index *= token == self.token
        self.token, query = token, token[1:]
        if token.startswith("/"):
            names = matching(query, commands, 50) if query else list(commands)
            self.items = [(f"/{name}", commands[name]) for name in names]
        elif token:
            agents = [a for a in CAST if token == before and a.startswith(query.lower())]
            self.items = [(f"@{agent}", CAST[agent]) for agent in agents]
            paths = matching(query, files, 50) if query else files[:50]
            self.items += [(f'@"{path}"' if " " in path else f"@{path}", "") for path in paths]
        else:
            self.items = []
        self.index = min(self.index, max(0, len(self.items) - 1))

    def move(self, step: int) -> None:
        self.index = (self.index + step) % len(self.items)

    def rows(self, width: int) -> list[Row]:
        first = max(0, min(self.index - _SHOWN // 2, len(self.items) - _SHOWN))
        column = max((len(text) for text, meaning in self.items if meaning), default=0) + 2
        rows = []
        for index, (text, meaning) in enumerate(self.items[first : first + _SHOWN], first):
            chosen = index == self.index
            colour = text[1:] if text[1:] in CAST else "gold" if chosen else "text"
            words = line("❯ " if chosen else "  ", (text.ljust(column), colour), (meaning, "muted"))
            rows.append(Row(words, fill="bold on raised" if chosen else "on surface"))
        return rows
