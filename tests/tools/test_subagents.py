"""Delegated tasks and skills."""

import asyncio

import pytest

from kourai_tui.core.errors import BudgetSpent
from kourai_tui.events import ToolOutput
from kourai_tui.state import paths
from kourai_tui.tools import skills

SKILL = (
    "---\nname: notes\ndescription: >\n  Écrit les\n  notes\n---\nWrite $ARGUMENTS.\nBe brief.\n"
)


def put_skill(home, name, data):
    (home / name).mkdir(parents=True)
    (home / name / "SKILL.md").write_bytes(data if isinstance(data, bytes) else data.encode())
    return home / name


async def test_a_subagent_has_no_more_than_her_parent(make):
    async def delegate(parent, task, on_output):
        on_output("working")
        assert "no tool named" in await rig.error("delegate_task", agent="delegate", task="x")
        return (await rig.call("write_file", agent="delegate", path=task, content="x")).text

    rig = make(delegate=delegate)
    assert "Wrote a" in await rig.ok("delegate_task", task="a")
    assert rig.seen(ToolOutput)[0].text == "working"
    assert "not read all" in await rig.ok("delegate_task", task="a")
    assert "no tool named" in await rig.ok("delegate_task", agent="metis", task="b")
    await rig.ok("delegate_task", task="b", background=True)
    assert "no tool named" in await rig.ok("task_status", id="task-4", wait=20)
    assert not (rig.root / "b").exists()


async def test_background_tasks_show_progress_and_are_limited(make):
    async def delegate(parent, task, on_output):
        on_output("halfway")
        await asyncio.Event().wait()

    rig = make(delegate=delegate)
    for n in range(4):
        await rig.ok("delegate_task", task=f"look {n}", background=True)
    assert "running already" in await rig.error("delegate_task", task="more")
    assert await rig.ok("task_status", id="task-1") == "task-1 [running] look 0\nhalfway"
    await rig.box.stop_subagents()
    assert (await rig.ok("task_status")).count("[stopped]") == 4


async def test_a_failed_or_impossible_delegation_is_an_error(make):
    async def delegate(*_):
        raise BudgetSpent("The budget is spent.")

    assert await make(delegate=delegate).error("delegate_task", task="x") == "The budget is spent."
    assert "yourself" in await make().error("delegate_task", task="x")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]
)
def test_a_skill_reads_the_same_however_it_was_saved(tmp_path, encoding, ending):
    put_skill(tmp_path / ".agents/skills", "notes", SKILL.replace("\n", ending).encode(encoding))
    skill = skills.discover(tmp_path).skills["notes"]
    assert (skill.description, skill.task("it")) == ("Écrit les notes", "Write it.\nBe brief.")


async def test_skills_are_listed_and_run_with_their_files(make, tmp_path):
    async def delegate(parent, task, on_output):
        return task

    rig = make(delegate=delegate)
    theirs = rig.checkout / ".claude/skills"
    put_skill(theirs, "notes", "---\ndescription: shadowed\n---\n")
    put_skill(theirs, "ship", "---\ndescription: Use when: releasing\n---\nShip.")
    put_skill(theirs, "broken", "no front matter")
    put_skill(theirs, "huge", SKILL + "x" * skills.MAX_BYTES)
    (theirs / "far").symlink_to(put_skill(tmp_path, "far", "---\ndescription: d\n---\n"))
    (put_skill(paths.config_dir() / "skills", "notes", SKILL) / "style.txt").write_text("terse")
    rows = (await rig.ok("skill_list")).split("\n")
    assert rows[:2] == ["notes: Écrit les notes", "ship: Use when: releasing"]
    assert "two --- lines" in rows[2] and "out of the project" in rows[3]
    assert "at most 200,000 bytes" in rows[4]
    assert await rig.ok("skill_run", name="/ship", arguments="v2") == "Ship.\n\nArguments: v2"
    lent = rig.project_dir / "scratch/skills/notes"
    assert str(lent) in await rig.ok("skill_run", name="notes")
    assert (lent / "style.txt").read_text() == "terse"
    assert "notes, ship" in await rig.error("skill_run", name="nope")
