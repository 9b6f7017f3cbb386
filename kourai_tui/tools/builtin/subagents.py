"""The tools that start a sub-session: delegated tasks and skills."""

import asyncio
import shutil
from contextvars import ContextVar
from dataclasses import dataclass

from pydantic import Field

from kourai_tui.core.plaintext import clip, count
from kourai_tui.tools import skills
from kourai_tui.tools.background import BackgroundJob
from kourai_tui.tools.base import Args, Reply, ToolError, tool
from kourai_tui.tools.call import Call
from kourai_tui.tools.filesystem.read_history import ReadHistory

MAX_REPORT = 20_000


@dataclass(frozen=True)
class SubagentScope:
    """What a subagent inherits. It follows her task, so that several can run at once."""

    allowed: frozenset[str]
    reads: ReadHistory


subagent_scope: ContextVar[SubagentScope | None] = ContextVar("subagent_scope", default=None)


class DelegateTask(Args):
    task: str = Field(min_length=1, description="Complete; she has not seen this conversation")
    background: bool = Field(False, description="Read-only; collect with task_status")


class TaskStatus(Args):
    id: str = ""
    wait: float = Field(0, ge=0, le=600, description="Seconds")


class SkillList(Args):
    pass


class SkillRun(Args):
    name: str
    arguments: str = ""


@tool("Meta", DelegateTask, limits="4 at once, one level deep, with no tool that the parent lacks.")
async def delegate_task(call: Call, args: DelegateTask) -> Reply:
    """Give a self-contained task to a subagent and get her report."""
    return await _delegate(call, args.task, args.task, args.background)


@tool("Meta", TaskStatus, limits="Waits 600 s at most.", read_only=True)
async def task_status(call: Call, args: TaskStatus) -> Reply:
    """The state and latest output of a delegated task."""
    if not args.id:
        return Reply(call.shared.subagents.list())
    job = call.shared.subagents.get(args.id)
    await job.wait(args.wait)
    return Reply(job.report(), job.state)


@tool("Meta", SkillList, limits="200,000 bytes a `SKILL.md`.", read_only=True)
async def skill_list(call: Call, args: SkillList) -> Reply:
    """List the user's and the project's skills."""
    found = await asyncio.to_thread(skills.discover, call.shared.workspace.checkout)
    rows = [f"{skill.name}: {skill.description}" for skill in found.skills.values()]
    return Reply("\n".join([*rows, *found.problems]) or "No skills.", count(len(rows), "skill"))


@tool("Meta", SkillRun, limits="As `delegate_task`.")
async def skill_run(call: Call, args: SkillRun) -> Reply:
    """Have a subagent follow a skill."""
    found = await asyncio.to_thread(skills.discover, call.shared.workspace.checkout)
    if not (skill := found.skills.get(args.name.lower().removeprefix("/"))):
        known = f"No skill is named {args.name!r}. Skills: {', '.join(found.skills) or 'none'}."
        raise ToolError("\n".join([known, *found.problems]))
    task = skill.task(args.arguments) + await asyncio.to_thread(_lend_files, call, skill)
    return await _delegate(call, f"skill {skill.name}", task, background=False)


def _lend_files(call: Call, skill: skills.Skill) -> str:
    """Copy a skill's scripts and references to where a sandboxed command can reach them."""
    if len(list(skill.folder.iterdir())) == 1:
        return ""
    lent = call.shared.workspace.scratch / "skills"
    if lent.is_symlink():
        lent.unlink()
    shutil.rmtree(lent / skill.name, ignore_errors=True)
    shutil.copytree(skill.folder, lent / skill.name, symlinks=True)
    return f"\n\nThis skill's files are in {lent / skill.name}. Reach them with execute_command."


async def _delegate(call: Call, title: str, task: str, background: bool) -> Reply:
    if (start := call.shared.delegate) is None:
        raise ToolError("No subagent can be started here. Do the task yourself.")
    # Nothing may change files behind the back of the parent, or of the proof.
    allowed = frozenset(t.name for t in call.tools if t.read_only or not background)

    async def work(job: BackgroundJob) -> str:
        def hear(text: str) -> None:
            job.hear(text)
            if not background:
                call.stream(text)

        subagent_scope.set(SubagentScope(allowed, ReadHistory()))
        job.output = clip(await start(call.agent, task, hear), MAX_REPORT)
        return "done"

    job = call.shared.subagents.start(" ".join(title.split())[:80], work)
    if background:
        return Reply(f"{job.line()}\nCollect it with task_status before you finish.", job.id)
    try:
        await asyncio.wait([job.task])
    finally:
        await job.stop()
    return Reply(job.output.strip() or "(no report)", job.state, job.state == "done")
