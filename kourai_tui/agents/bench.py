"""What the agents work with: the forge, the tools, the models and the user."""

import asyncio
import dataclasses
import functools
import json
import os
import re
import secrets
from collections.abc import Callable, Sequence

from kourai_tui.agents.brief import Brief, prompt
from kourai_tui.conversation import guidance
from kourai_tui.conversation.calls import Caller
from kourai_tui.conversation.history import BYTES_PER_TOKEN, Conversation
from kourai_tui.conversation.loop import Loop, Work
from kourai_tui.conversation.memory import Memory
from kourai_tui.conversation.repomap import RepoMap
from kourai_tui.core.errors import KouraiError
from kourai_tui.events import Activity, Ask, Emit, Notice
from kourai_tui.forge.forge import Forge
from kourai_tui.proof.prover import Prover
from kourai_tui.proof.trial import Trial, set_up
from kourai_tui.providers.base import ToolCall, ToolResult
from kourai_tui.sandbox import environment
from kourai_tui.sandbox.confinement import Sandbox
from kourai_tui.state.settings import Settings
from kourai_tui.tools.skills import Skill
from kourai_tui.tools.toolbox import Toolbox

_MAY_RUN_TESTS = re.compile(r"test|tox|nox|make|check")


class Bench:
    """Lasts for a session. Build it in a thread; it runs nothing of the project's until used."""

    prover: Prover

    def __init__(
        self,
        forge: Forge,
        settings: Settings,
        caller: Caller,
        memory: Memory,
        ask: Ask,
        *,
        headless: bool = False,
        remote: bool = False,
    ) -> None:
        self.forge = forge
        self.settings = settings
        self.caller = caller
        self.memory = memory
        self.emit: Emit = caller.emit
        self.ask = ask
        self.headless = headless
        self.remote = remote
        self.trial = Trial(forge, settings)
        self.workspace = environment.workspace(
            forge.folder.path,
            forge.start,
            forge.checkout.path,
            forge.home / "scratch",
            self.trial.python,
            settings,
        )
        self.sandbox = Sandbox(self.workspace, settings.sandbox)
        self.toolbox = Toolbox(
            self.workspace,
            settings,
            self.sandbox,
            emit=self.emit,
            ask=ask,
            project_dir=forge.home,
            delegate=self._delegate,
            headless=headless,
            remote=remote,
        )
        # The user's words typed during a run: those not yet passed on, and those that were.
        self.steering: list[str] = []
        self.steered: list[str] = []
        self._map = RepoMap(forge.store)
        self._failure: KouraiError | None = None
        self._following = False
        self._talks: dict[str, Conversation] = {}
        self._set_up = not settings.setup_command or forge.in_place

    @property
    def has_model(self) -> bool:
        return not self.caller.models.hint

    def relative(self, path: str) -> str:
        """A path from the top of the project, as the agents' tools take it."""
        return os.path.relpath(self.workspace.root / path, self.workspace.cwd)

    def readable(self) -> Callable[[str], bool]:
        """A test for the paths, from the top of the project, that a model may read. It blocks."""
        allowed = self.toolbox.gate.readable()
        return lambda path: allowed(self.workspace.root / path)

    async def set_up(self) -> None:
        if not self._set_up:
            self.emit(Activity("Running the set-up command"))
            before = await asyncio.to_thread(self.forge.snapshot)
            try:
                await set_up(self.workspace, self.settings)
            finally:  # one that failed leaves files too
                await asyncio.to_thread(self.forge.disown_since, before)
            self._set_up = True

    async def work(self, agent: str, brief: Brief, task: str = "", extra: str = "") -> Work:
        """Let her work until she is done. `extra` is background that a restart may drop."""
        talk = await self._conversation(agent)
        room = await self.caller.room(agent) * BYTES_PER_TOKEN
        limit, described = min(9000, room // 6), brief.describe(agent)
        rules, earlier = self._rules_for(talk), self.memory.render(limit)
        news = [self.memory.render(limit, talk.told)] if talk.turns else [rules, earlier, extra]
        fresh = talk.briefed != brief.order or not talk.turns
        talk.say(_joined(*news, described * (fresh or not task), task), brief.images * fresh)
        talk.pinned = _joined(rules, earlier, described, task, _added(self.steered))
        talk.images, talk.briefed, talk.told = brief.images, brief.order, len(self.memory.exchanges)
        return await Loop(
            self.caller,
            self.settings.max_steps,
            functools.partial(self._run_tools, agent),
            lambda calls: self._news(talk, calls, self._take_steering()),
            functools.partial(self.toolbox.forget, agent),
        ).run(talk)

    async def follow(self, agent: str, skill: Skill, words: str) -> Work:
        """Run a skill in a sub-session of hers, which leaves her own history as it was."""
        await self.toolbox.ready(agent)
        arguments = json.dumps({"name": skill.name, "arguments": words})
        call = ToolCall(f"skill-{secrets.token_hex(4)}", "skill_run", arguments)
        results: list[ToolResult] = []
        self._failure, self._following = None, True
        try:
            await self._run_tools(agent, [call], results)
        finally:
            self._following = False
        [report] = results
        if self._failure:
            raise self._failure
        return Work(report.text, "the skill did not finish" * report.is_error)

    async def repo_map(self, agent: str, order: str) -> str:
        """Empty before a sync, and once she has a history, whose first message holds the map."""
        if not self.forge.ledger.tip or (agent in self._talks and self._talks[agent].turns):
            return ""
        tokens = min(self.settings.map_tokens, await self.caller.room(agent) // 12)
        folder = os.path.relpath(self.workspace.cwd, self.workspace.root)
        tree, limit = self.forge.ledger.tip, tokens * BYTES_PER_TOKEN
        return await asyncio.to_thread(self._map.render, tree, order, folder, limit)

    def start_afresh(self) -> None:
        """End the agents' own histories: the files that they read are no longer those files."""
        for agent in self._talks:
            self.toolbox.forget(agent)
        self._talks.clear()

    async def _conversation(self, agent: str) -> Conversation:
        if agent not in self._talks:
            await self.toolbox.ready(agent)
            self._talks[agent] = Conversation(agent, prompt(agent), self.toolbox.specs(agent))
        return self._talks[agent]

    async def _run_tools(
        self, agent: str, calls: Sequence[ToolCall], results: list[ToolResult]
    ) -> None:
        commands = (call for call in calls if call.name in ("execute_command", "shell_tasks"))
        if any(_MAY_RUN_TESTS.search(call.arguments) for call in commands):
            await self.prover.baseline.give_way()
        self.emit(Activity(f"{agent.title()} is running {calls[0].name}"))
        await self.toolbox.run(agent, calls, results)
        await self.checkpoint()
        await self._warn_of_ignored(calls, results)

    async def _warn_of_ignored(self, calls: Sequence[ToolCall], results: list[ToolResult]) -> None:
        """An edit to an ignored file would otherwise vanish without a word."""
        written = {
            os.path.relpath(path, self.workspace.root): index
            for index, (call, result) in enumerate(zip(calls, results, strict=True))
            if call.name in ("write_file", "edit_file") and not result.is_error
            for path in guidance.paths_of([call], self.workspace.cwd)
        }
        inside = [path for path in written if not path.startswith("../")]
        folder = self.forge.folder
        for path in await asyncio.to_thread(folder.ignored_among, inside) if inside else ():
            what = "undo cannot reverse it" if self.forge.in_place else "no accept will bring it"
            text = f"Git ignores {self.relative(path)}, so this edit is in no diff and {what}."
            self.emit(Notice(text, "warning"))
            result = results[written[path]]
            results[written[path]] = dataclasses.replace(result, text=f"{result.text}\n{text}")

    async def checkpoint(self) -> None:
        if self.forge.ledger.in_place:
            await asyncio.to_thread(self.forge.checkpoint)

    def _rules_for(self, talk: Conversation) -> str:
        """The rules of the working folder, which are pinned and so never sent a second time."""
        names: set[str] = set()
        rules = guidance.rules(self.workspace.root, [self.workspace.cwd], names)
        talk.pinned_guides = frozenset(names)
        if not talk.turns:
            talk.guides |= names
        return rules

    def _take_steering(self) -> list[str]:
        words = self.steering.copy()
        self.steered += words
        self.steering.clear()
        return words

    def _news(self, talk: Conversation, calls: Sequence[ToolCall], words: Sequence[str]) -> str:
        paths = guidance.paths_of(calls, self.workspace.cwd)
        talk.pinned = _joined(talk.pinned, _added(words))
        return _joined(guidance.rules(self.workspace.root, paths, talk.guides), _added(words))

    async def _delegate(self, parent: str, task: str, on_output: Callable[[str], None]) -> str:
        """A subagent speaks to her parent's model, so the cost and the budget are the parent's."""
        await self.toolbox.ready("delegate")
        talk = Conversation(parent, prompt("delegate"), self.toolbox.specs("delegate"))
        talk.pinned = _joined(self._rules_for(talk), task)
        talk.say(talk.pinned)
        heard = len(self.steered)
        sent = ""

        def news(calls: Sequence[ToolCall]) -> str:
            """She overhears the steering, and leaves it for her parent if one is waiting."""
            nonlocal heard
            words = [*self.steered, *self.steering][heard:]
            heard += len(words)
            if self._following:
                self._take_steering()
            return self._news(talk, calls, words)

        def on_text(text: str) -> None:
            nonlocal sent
            on_output(text.removeprefix(sent))
            sent = text

        tools = functools.partial(self._run_tools, "delegate")
        loop = Loop(self.caller, self.settings.max_steps, tools, news, shown=False, on_text=on_text)
        try:
            work = await loop.run(talk)
        except KouraiError as error:
            self._failure = error  # the tool passes on only its words
            raise
        return _joined(work.text, f"Stopped early: {work.stopped}." * bool(work.stopped))


def _added(words: Sequence[str]) -> str:
    return _joined(*(f"The user adds: {text}" for text in words))


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
