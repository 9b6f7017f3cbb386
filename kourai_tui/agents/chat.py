"""Conversation with the cast. It has its own histories, so the work never hears of it."""

import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from kourai_tui.agents.brief import prompt
from kourai_tui.agents.runtime import Runtime
from kourai_tui.conversation.history import Conversation
from kourai_tui.conversation.loop import Loop
from kourai_tui.core.cast import CAST
from kourai_tui.core.errors import ConfigError
from kourai_tui.events import Message

_MAX_STEPS = 6


@dataclass(frozen=True)
class Voices:
    """The game's side of a conversation, as plain text. Both take the character's name.

    Attributes:
        facts: Who she is, where she stands with the player, and what she remembers.
        written: A reply to the words from the written lines, for when there is no model.
    """

    facts: Callable[[str], str]
    written: Callable[[str, str], Awaitable[str]]


@dataclass
class Companions:
    """The cast as characters to talk to. `voices` is None while the game is off."""

    voices: Voices | None = None
    _histories: dict[tuple[str, str], Conversation] = field(default_factory=dict)

    async def chat(self, agent: str, words: str, runtime: Runtime) -> str:
        """Her reply to the words. With the game off only Puck answers, as a guide."""
        how_to_add_a_model = runtime.caller.models.hint
        if self.voices and (how_to_add_a_model or not words):
            text = await self.voices.written(agent, words)
        elif not self.voices and (agent != "puck" or not words):
            text = f"The game is off, so {agent.title()} is only the {CAST[agent]} here. See /play."
        elif how_to_add_a_model:
            raise ConfigError(f"{how_to_add_a_model} /help lists the keys and commands.")
        else:
            return await self._ask_model(agent, words, runtime)
        runtime.emit(Message(agent, text))
        return text

    async def _ask_model(self, agent: str, words: str, runtime: Runtime) -> str:
        role = "chat" if self.voices else "guide"
        tools = runtime.toolbox.specs(agent) if agent == "puck" else ()
        history = self._histories.setdefault(
            (agent, role), Conversation(agent, prompt(role), tools)
        )
        notes = f"# Notes on you\n{self.voices.facts(agent)}\n\n# They say\n" if self.voices else ""
        history.say(words if notes == history.briefed else notes + words)
        history.briefed = notes
        history.pinned = notes + words
        loop = Loop(runtime.caller, _MAX_STEPS, functools.partial(runtime.toolbox.run, agent))
        return (await loop.run(history)).text
