"""Conversation with the cast. It has its own histories, so the work never hears of it."""

import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from kourai_tui.agents import wording
from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import prompt
from kourai_tui.agents.subject import VALIDATORS
from kourai_tui.conversation.history import Conversation
from kourai_tui.conversation.loop import Loop
from kourai_tui.core.cast import CAST
from kourai_tui.core.errors import ConfigError
from kourai_tui.events import Message

TALKERS = ("puck", "cupid")


@dataclass(frozen=True)
class Voices:
    """The game's side of a conversation, as plain text. Both take the character's name.

    Attributes:
        facts: Who she is, where she stands with the player, and what she remembers.
        written: A reply to the words from the written lines, for when there is no model.
    """

    facts: Callable[[str], str]
    written: Callable[[str, str], Awaitable[str]]


def is_chat(agent: str | None, words: str) -> bool:
    if agent in VALIDATORS and len(words.split()) > 3:  # that is a text for her to read
        return False
    return agent is not None and (agent in TALKERS or (bool(words) and wording.is_talk(words)))


@dataclass
class Companions:
    """`voices` is None while the game is off."""

    voices: Voices | None = None
    _talks: dict[tuple[str, bool], Conversation] = field(default_factory=dict)

    async def chat(self, agent: str, words: str, bench: Bench) -> str:
        if self.voices and not (bench.has_model and words):
            text = await self.voices.written(agent, words)
        elif not self.voices and (agent != "puck" or not words):
            text = f"The game is off, so {agent.title()} is only the {CAST[agent]} here. See /play."
        elif not bench.has_model:
            raise ConfigError(f"{bench.caller.models.hint} /help lists the keys and commands.")
        else:
            return await self._converse(agent, words, bench)
        bench.emit(Message(agent, text))
        return text

    async def _converse(self, agent: str, words: str, bench: Bench) -> str:
        system = prompt("chat" if self.voices else "guide")
        tools = bench.toolbox.specs(agent) if agent == "puck" else ()
        talk = self._talks.setdefault(
            (agent, bool(self.voices)), Conversation(agent, system, tools)
        )
        notes = f"# Notes on you\n{self.voices.facts(agent)}\n\n# They say\n" if self.voices else ""
        talk.say(words if notes == talk.briefed else notes + words)
        talk.briefed, talk.pinned = notes, notes + words
        loop = Loop(bench.caller, 6, functools.partial(bench.toolbox.run, agent))
        return (await loop.run(talk)).text
