"""Each agent's running conversation with her model, and the sub-sessions that she starts."""

import asyncio
import functools
import json
import os
import secrets
from collections.abc import Callable, Sequence

from kourai_tui.agents.brief import Brief, prompt
from kourai_tui.conversation import guidance
from kourai_tui.conversation.calls import Caller
from kourai_tui.conversation.history import BYTES_PER_TOKEN, Conversation
from kourai_tui.conversation.loop import Loop, Work
from kourai_tui.conversation.memory import Memory
from kourai_tui.conversation.repomap import RepoMap
from kourai_tui.conversation.steering import Steering, as_addition
from kourai_tui.conversation.tool_runner import ToolRunner
from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import paragraphs
from kourai_tui.providers.base import ToolCall, ToolResult
from kourai_tui.tools.skills import Skill

_MOST_MEMORY_CHARACTERS = 9000


class Conversations:
    """A history lasts from order to order and is only added to, so the provider's cache hits."""

    def __init__(
        self, caller: Caller, tools: ToolRunner, memory: Memory, steering: Steering
    ) -> None:
        self._caller = caller
        self._tools = tools
        self._toolbox = tools.toolbox
        self._forge = tools.forge
        self._workspace = tools.workspace
        self._memory = memory
        self._steering = steering
        self._map = RepoMap(tools.forge.project.store)
        self._histories: dict[str, Conversation] = {}
        self._following_skill = False
        self._subagent_failure: KouraiError | None = None

    async def take_turn(
        self, agent: str, brief: Brief, task: str = "", *, background: str = ""
    ) -> Work:
        """Let her work on the brief, or on one `task` within it, until she is done.

        `background` is sent only if this is her first turn, and a summary may drop it.
        """
        history = await self._history_of(agent)
        room = await self._caller.room(agent) * BYTES_PER_TOKEN
        memory_limit = min(_MOST_MEMORY_CHARACTERS, room // 6)
        rules = self._pin_rules(history)
        earlier = self._memory.render(memory_limit)
        if history.turns:
            opening = self._memory.render(memory_limit, since=history.told)
        else:
            opening = paragraphs(rules, earlier, background)
        described = brief.describe(agent)
        if history.briefed != brief.order.text or not history.turns:
            history.say(paragraphs(opening, described, task), brief.images)
        else:
            history.say(paragraphs(opening, task or described))
        steered = as_addition(self._steering.heard)
        history.pinned = paragraphs(rules, earlier, described, task, steered)
        history.images = brief.images
        history.briefed = brief.order.text
        history.told = len(self._memory.exchanges)
        loop = Loop(
            self._caller,
            self._forge.project.settings.max_steps,
            run_tools=functools.partial(self._tools.run, agent),
            news=lambda calls: self._news(history, calls, self._steering.deliver()),
            forget=functools.partial(self._toolbox.forget, agent),
        )
        return await loop.run(history)

    async def follow_skill(self, agent: str, skill: Skill, words: str) -> Work:
        """Run a skill in a sub-session of hers, which leaves her own history as it was."""
        await self._toolbox.ready(agent)
        arguments = json.dumps({"name": skill.name, "arguments": words})
        call = ToolCall(f"skill-{secrets.token_hex(4)}", "skill_run", arguments)
        results: list[ToolResult] = []
        self._subagent_failure = None
        self._following_skill = True
        try:
            await self._tools.run(agent, [call], results)
        finally:
            self._following_skill = False
        if self._subagent_failure:
            raise self._subagent_failure
        [report] = results
        return Work(report.text, stopped="the skill did not finish" if report.is_error else "")

    async def delegate(self, parent: str, task: str, on_output: Callable[[str], None]) -> str:
        """Run a subagent on a task. It uses her parent's model, and counts as her parent's cost."""
        await self._toolbox.ready("delegate")
        history = Conversation(parent, prompt("delegate"), self._toolbox.specs("delegate"))
        history.pinned = paragraphs(self._pin_rules(history), task)
        history.say(history.pinned)
        overheard = len(self._steering.heard)
        sent = ""

        def news(calls: Sequence[ToolCall]) -> str:
            # She overhears the steering, and leaves it pending for a parent who is waiting.
            nonlocal overheard
            words = [*self._steering.heard, *self._steering.pending][overheard:]
            overheard += len(words)
            if self._following_skill:
                self._steering.deliver()
            return self._news(history, calls, words)

        def pass_on(text_so_far: str) -> None:
            nonlocal sent
            on_output(text_so_far.removeprefix(sent))
            sent = text_so_far

        loop = Loop(
            self._caller,
            self._forge.project.settings.max_steps,
            run_tools=functools.partial(self._tools.run, "delegate"),
            news=news,
            shown=False,
            on_text=pass_on,
        )
        try:
            work = await loop.run(history)
        except KouraiError as error:
            self._subagent_failure = error  # the tool passes on only its words
            raise
        return paragraphs(work.text, f"Stopped early: {work.stopped}." if work.stopped else "")

    async def repo_map(self, agent: str, brief: Brief) -> str:
        """A map of the project, ranked for the order. Empty if her history already holds one."""
        if agent in self._histories and self._histories[agent].turns:
            return ""
        settings = self._forge.project.settings
        tokens = min(settings.map_tokens, await self._caller.room(agent) // 12)
        folder = os.path.relpath(self._workspace.cwd, self._workspace.root)
        tree = self._forge.state.tip
        limit = tokens * BYTES_PER_TOKEN
        return await asyncio.to_thread(self._map.render, tree, brief.order.text, folder, limit)

    def start_afresh(self) -> None:
        """End every history, because the files that were read are no longer those files."""
        for agent in self._histories:
            self._toolbox.forget(agent)
        self._histories.clear()

    async def _history_of(self, agent: str) -> Conversation:
        if agent not in self._histories:
            await self._toolbox.ready(agent)
            self._histories[agent] = Conversation(agent, prompt(agent), self._toolbox.specs(agent))
        return self._histories[agent]

    def _pin_rules(self, history: Conversation) -> str:
        """The project's rules for the working folder, noted as ones that she always has."""
        names: set[str] = set()
        rules = guidance.rules(self._workspace.root, [self._workspace.cwd], names)
        history.pinned_guides = frozenset(names)
        if not history.turns:
            history.guides |= names
        return rules

    def _news(self, history: Conversation, calls: Sequence[ToolCall], words: Sequence[str]) -> str:
        """What to tell her after a step: the rules of folders that it entered, and steering."""
        steered = as_addition(words)
        history.pinned = paragraphs(history.pinned, steered)
        paths = guidance.paths_of(calls, self._workspace.cwd)
        return paragraphs(guidance.rules(self._workspace.root, paths, history.guides), steered)
