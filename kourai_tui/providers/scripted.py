"""A provider that plays a script at no cost, for the tutorial."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence

from kourai_tui.events import Usage
from kourai_tui.providers.base import Chunk, Done, ProviderError, Request, Text, Turn


class ScriptedProvider:
    """Gives each agent its turns in order, a word every `delay` seconds."""

    model = "scripted/tutorial"

    def __init__(self, script: Mapping[str, Sequence[Turn]], delay: float = 0.0) -> None:
        self._turns = {agent: deque(turns) for agent, turns in script.items()}
        self._delay = delay

    async def context_window(self) -> int:
        """Return 0: a script has no limit."""
        return 0

    async def stream(self, request: Request) -> AsyncIterator[Chunk]:
        """Play the agent's next turn, or raise `ProviderError` if she has none left."""
        turns = self._turns.get(request.agent)
        if not turns:
            raise ProviderError(
                "rejected",
                f"The script has nothing more for {request.agent.title()} to say. "
                "For orders of your own, start Kourai in a project with a real model.",
            )
        turn = turns[0]
        for word in re.findall(r"\S+\s*|\s+", turn.text):
            yield Text(word)
            await asyncio.sleep(self._delay)
        # Only now, so that a turn which was interrupted is played again.
        if turns and turns[0] is turn:
            turns.popleft()
        yield Done(turn, Usage(), "tools" if turn.calls else "end")
