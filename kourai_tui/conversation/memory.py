"""What was ordered earlier in the session, kept small without losing the user's rules."""

import re
from dataclasses import dataclass, field

from kourai_tui.core.plaintext import clip

_RULE = re.compile(
    r"\b(never|always|must|do not|don['’]t|no new|only|avoid|keep|without|prefer|should|required?"
    r"|make sure|remember|from now on|rule|constraint|stick to|stay|leave)\b",
    re.IGNORECASE,
)


@dataclass
class Exchange:
    """One order and how it ended. `answer` is what its leading agent said, in her own words."""

    order: str
    outcome: str = ""
    answer: str = ""

    def render(self) -> str:
        limit = 4000 if self.order.startswith("!") else 1200  # a command's output is the point
        outcome = f"\nOutcome: {clip(self.outcome, limit)}" * bool(self.outcome)
        return f"User: {clip(self.order, 1500)}{outcome}"


@dataclass
class Memory:
    """`exchanges[:folded]` stand as `summary`, but for their rules, which stay word for word."""

    exchanges: list[Exchange] = field(default_factory=list)
    folded: int = 0
    summary: str = ""

    def fold(self, summary: str, kept: int) -> None:
        self.summary, self.folded = summary, max(0, len(self.exchanges) - kept)

    def recent(self, since: int = 0) -> list[str]:
        """The finished exchanges that are still held in full."""
        return [e.render() for e in self.exchanges[max(since, self.folded) :] if e.outcome]

    def render(self, limit: int, since: int = 0) -> str:
        """In about `limit` characters. `since` skips the exchanges that the reader has seen."""
        recent = self.recent(since)
        shown = _that_fit(recent[::-1], limit // 2)[::-1] or [
            clip(t, limit // 2) for t in recent[-1:]
        ]
        hidden = self.exchanges[since : max(since, self.folded) + len(recent) - len(shown)]
        parts = []
        if rules := _rules(hidden, first=since == 0, limit=limit // 3):
            parts.append("The user said:\n" + "\n".join(f"- {rule}" for rule in rules))
        if self.summary and since < self.folded:
            parts.append(f"Summary: {clip(self.summary, limit // 4)}")
        return "\n\n".join(["# Earlier in this session", *parts, *shown]) if parts or shown else ""


def _rules(exchanges: list[Exchange], first: bool, limit: int) -> list[str]:
    """The opening order and each sentence that sets a rule; if too many, the first and the last."""
    found = [exchanges[0].order] if exchanges and first and len(exchanges[0].order) < 400 else []
    for exchange in exchanges[len(found) :]:
        sentences = re.split(r"(?<=[.!?])\s+|\n", exchange.order)
        found += [s.strip() for s in sentences if _RULE.search(s) and len(s) < 400 and s[-1] != "?"]
    found = list(dict.fromkeys(found))
    early = _that_fit(found, limit // 2) or found[:1]
    return early + _that_fit(found[len(early) :][::-1], limit - sum(map(len, early)))[::-1]


def _that_fit(texts: list[str], limit: int) -> list[str]:
    fitting = []
    for text in texts:
        if (limit := limit - len(text)) < 0:
            break
        fitting.append(text)
    return fitting
