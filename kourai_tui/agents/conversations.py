"""The session's conversation, in which the cast speaks in turn, and those of subagents."""

import asyncio
import dataclasses
import functools
import json
import os
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from kourai_tui.agents import handover
from kourai_tui.agents.brief import Brief, prompt
from kourai_tui.conversation import finish, guidance
from kourai_tui.conversation.calls import Caller
from kourai_tui.conversation.history import BYTES_PER_TOKEN, Conversation
from kourai_tui.conversation.loop import Loop, Work
from kourai_tui.conversation.memory import Memory
from kourai_tui.conversation.repomap import shared_map
from kourai_tui.conversation.steering import Steering, as_addition
from kourai_tui.conversation.stored import OrderMark, StoredConversation
from kourai_tui.conversation.tool_runner import ToolRunner
from kourai_tui.core.cast import EDITORS
from kourai_tui.core.errors import KouraiError
from kourai_tui.core.plaintext import paragraphs
from kourai_tui.events import Compacted
from kourai_tui.proof.runners.detect import command_for_a_shell
from kourai_tui.providers.base import ToolCall, ToolResult
from kourai_tui.tools.filesystem.read_history import ReadHistory
from kourai_tui.tools.skills import USERS_CALL, Skill

# The session's conversation is with her model, and lists her tools, which include everyone's.
_MAIN_AGENT = "techne"
_EMPTY = "The project has no files yet."
_MOST_MEMORY_CHARACTERS = 48_000
# The order under way and the one before it stay whole in the memory beside a summary.
_KEPT_IN_FULL = 2


@dataclass(frozen=True)
class _Thread:
    """A conversation, the files that were read in it, and where it is stored, if it is."""

    history: Conversation
    stored: StoredConversation | None = None
    reads: ReadHistory = field(default_factory=ReadHistory)

    def save(self) -> None:
        if self.stored:
            self.stored.save(self.history)


class Conversations:
    """All who use Techne's model share one conversation, which is only added to, so caches hit.

    A cache belongs to one model. An agent with another therefore speaks in a conversation with
    that model, which is not stored, and is told the orders, the reports and the diff.

    Attributes:
        last_work: How the last turn of the stage under way ended.
    """

    def __init__(
        self,
        caller: Caller,
        tools: ToolRunner,
        memory: Memory,
        steering: Steering,
        stored: StoredConversation | None = None,
    ) -> None:
        self.last_work: Work | None = None
        self._caller = caller
        self._tools = tools
        self._toolbox = tools.toolbox
        self._forge = tools.forge
        self._workspace = tools.workspace
        self._memory = memory
        self._steering = steering
        self._stored = stored
        self._map = shared_map(tools.forge.project.store)
        self._threads: dict[str, _Thread] = {}
        self._following_skill = False
        self._subagent_failure: KouraiError | None = None

    def mark_order(self, order: str) -> None:
        """Note how the conversation and the forge stand before an order, for a rewind."""
        if self._stored:
            writes = tuple(step.after for step in self._forge.project.ledger.undo)
            exchange = len(self._memory.exchanges) - 1
            self._stored.mark(OrderMark(exchange, self._forge.state, order, writes, time.time()))

    async def take_turn(
        self, agent: str, brief: Brief, task: str = "", *, background: str = ""
    ) -> Work:
        """Let her work on the brief, or on one `task` within it, until she is done.

        `background` is sent unless the conversation holds it, and a summary may drop it.
        """
        if self.last_work and self.last_work.status != "done":
            return self.last_work  # she has said that she cannot, and is not pressed
        thread = self._thread_of(agent)
        history = thread.history
        await self._open_turn(thread, agent, brief, task, background)
        self._toolbox.share_reads(agent, thread.reads)
        loop = Loop(
            self._caller,
            self._forge.project.settings.max_steps,
            run_tools=functools.partial(self._tools.run, agent),
            news=lambda calls: self._news(history, calls, self._steering.deliver()),
            forget=thread.reads.forget,
            after_step=thread.save,
            on_summary=functools.partial(self._remember_summary, thread),
        )
        try:
            self.last_work = await loop.run(history)
            if agent in EDITORS:
                history.tree = await asyncio.to_thread(self._forge.snapshot)
        finally:
            thread.save()
        return self.last_work

    async def _open_turn(
        self, thread: _Thread, agent: str, brief: Brief, task: str, background: str
    ) -> None:
        """Add the turn that makes her the speaker, and pin what a summary must not lose."""
        history = thread.history
        memory = self._memory
        room = await self._caller.room(agent) * BYTES_PER_TOKEN
        memory_limit = min(_MOST_MEMORY_CHARACTERS, room // 6)
        repo_map = "" if history.turns else await self._repo_map(agent, brief)
        is_empty = await asyncio.to_thread(self._is_empty)
        changes = await self._unseen_changes(thread)
        rules = self._pin_rules(history)
        is_new_order = not history.turns or history.told != len(memory.exchanges)
        opening = paragraphs(
            "" if history.holds(rules) else rules,
            handover.missed_exchanges(history, memory, memory_limit),
            "" if history.holds(background) else background,
            _EMPTY if is_empty and not history.holds(_EMPTY) else repo_map,
            changes,
            handover.role_change(history, agent),
            "" if is_empty else self._test_command(history, agent),
            handover.unheard_brief(history, brief, task, is_new_order=is_new_order),
        )
        history.say(opening or "Go on.", brief.images if is_new_order else ())
        history.pinned = paragraphs(
            rules,
            dataclasses.replace(memory, summary="").render(memory_limit),
            handover.role_in_full(agent),
            brief.describe(),
            task,
            as_addition(self._steering.heard),
        )
        history.agent = agent
        history.images = brief.images
        history.briefed = brief.order.text
        history.told = len(memory.exchanges)

    async def _unseen_changes(self, thread: _Thread) -> str:
        """What has changed since the last turn: by the user, a discard, the linter or another."""
        history = thread.history
        forge = self._forge
        root = self._workspace.root
        seen = history.tree or forge.state.base
        now = await asyncio.to_thread(forge.snapshot) if forge.state.working else forge.state.tip
        paths = await asyncio.to_thread(handover.changed_files, forge, seen, now)
        if paths is None:
            text = "Any file may have changed since the last turn."
            thread.reads.forget()
        else:
            thread.reads.forget(root / path for path in paths)
            text = await asyncio.to_thread(self._describe_changes, seen, now, paths)
        heading = "Files changed since the last turn" if history.turns else "The change so far"
        history.tree = now
        return f"# {heading}\n{text}" if text else ""

    def _describe_changes(self, seen: str, now: str, paths: Sequence[str]) -> str:
        if not paths:
            return ""
        allowed = self._toolbox.gate.readable()
        root = self._workspace.root
        return handover.describe_changes(
            self._forge, seen, now, paths, lambda path: allowed(root / path)
        )

    def _is_empty(self) -> bool:
        """Whether the forge holds no file, and so has no language or test command. It blocks."""
        return all(name == ".git" for name in os.listdir(self._workspace.root))

    def _test_command(self, history: Conversation, agent: str) -> str:
        """How the tests are run, for an agent who may run them and has not been told."""
        trial = self._tools.trial
        text = f"The test command: `{command_for_a_shell(trial.runner, trial.package.folder)}`"
        if trial.tested_folder:
            folder = os.path.relpath(
                self._workspace.root / trial.tested_folder, self._workspace.cwd
            )
            text += f", in `{folder}`"
        return text if agent in EDITORS and not history.holds(text) else ""

    def _remember_summary(self, thread: _Thread, summary: str) -> None:
        """Give the session's summary to those who are not in its conversation too."""
        if thread.stored:
            self._caller.emit(Compacted(summary, _KEPT_IN_FULL))

    async def follow_skill(self, agent: str, skill: Skill, words: str) -> Work:
        """Run a skill in a sub-session of hers, which leaves the conversation as it was."""
        arguments = json.dumps({"name": skill.name, "arguments": words})
        call = ToolCall(f"{USERS_CALL}{secrets.token_hex(4)}", "skill_run", arguments)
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
        history = Conversation(parent, prompt("delegate"), self._toolbox.specs("delegate"))
        rules = self._pin_rules(history, with_skills=False)
        history.pinned = paragraphs(rules, f"# Your task\n{task}")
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

    def start_afresh(self) -> None:
        """Go on from what is stored, after a compaction."""
        self._threads.clear()

    async def _repo_map(self, agent: str, brief: Brief) -> str:
        """A map of the project, ranked for the order. Kallos is pointed to her lines instead."""
        if agent == "kallos":
            return ""
        settings = self._forge.project.settings
        tokens = min(settings.map_tokens, await self._caller.room(agent) // 12)
        folder = os.path.relpath(self._workspace.cwd, self._workspace.root)
        tree = self._forge.state.tip
        limit = tokens * BYTES_PER_TOKEN
        return await asyncio.to_thread(self._map.render, tree, brief.order.text, folder, limit)

    def _thread_of(self, agent: str) -> _Thread:
        model = self._caller.models.name(agent)
        if model not in self._threads:
            system = prompt("cast")
            tools = (*self._toolbox.specs(_MAIN_AGENT), finish.SPEC)
            if self._stored and model == self._caller.models.name(_MAIN_AGENT):
                self._threads[model] = _Thread(self._stored.restore(system, tools), self._stored)
            else:
                self._threads[model] = _Thread(Conversation(agent, system, tools))
        return self._threads[model]

    def _pin_rules(self, history: Conversation, *, with_skills: bool = True) -> str:
        """The project's rules for the working folder, noted as ones that she always has."""
        names: set[str] = set()
        rules = self._guidance().opening(names, with_skills=with_skills)
        history.pinned_guides = frozenset(names)
        history.guides |= names
        return rules

    def _news(self, history: Conversation, calls: Sequence[ToolCall], words: Sequence[str]) -> str:
        """What to tell her after a step: the rules of folders that it entered, and steering."""
        steered = as_addition(words)
        history.pinned = paragraphs(history.pinned, steered)
        paths = guidance.paths_of(calls, self._workspace.cwd)
        return paragraphs(self._guidance().rules(paths, history.guides), steered)

    def _guidance(self) -> guidance.Guidance:
        return guidance.Guidance(self._workspace, self._toolbox.gate.readable())
