"""The forge as an order meets it, with the real tools."""

import os
import shutil
import sys

import pytest

from kourai_tui import events
from kourai_tui.forge import diff
from tests.support.model_server import call
from tests.support.orders import open_session
from tests.support.repos import contents, git, make_repo, make_venv, write

pytestmark = pytest.mark.slow


async def test_an_order_in_a_subfolder_of_a_guarded_repository_works_and_can_be_undone(
    tmp_path, home, server, monkeypatch
):
    root = make_repo(tmp_path / "mono", {"README.md": "Top\n"})
    git(root, "checkout", "-qb", "unpushed")
    start = make_repo(root, {"packages/api/a.md": "old\n", "packages/api/b.md": "b\n"})
    start /= "packages/api"
    write(start, {"a.md": "old, uncommitted\n"})
    make_venv(root, pytest=False)
    trap = tmp_path / "trap"
    write(tmp_path, {"trap": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    trap.chmod(0o755)
    (root / ".git/hooks").mkdir()
    for hook in ("post-index-change", "post-checkout", "reference-transaction", "pre-commit"):
        shutil.copy(trap, root / ".git/hooks" / hook)
    write(
        home,
        {
            ".gitconfig": f"[commit]\ngpgsign = true\n[gpg]\nprogram = {trap}\n"
            f"[core]\nfsmonitor = {trap}\n[user]\nuseConfigOnly = true\n"
        },
    )
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-secret")
    settings = [path.read_bytes() for path in (home / ".gitconfig", root / ".git/config")]
    before = contents(start)
    shows = 'rm b.md; cat a.md; pwd; command -v python; echo "[$ANTHROPIC_API_KEY] $VIRTUAL_ENV"'
    server.script(
        "techne",
        call("execute_command", command=shows),
        call("edit_file", path="a.md", old_string="old", new_string="new"),
        call("write_file", path="c.md", content="c\n"),
        "Done.",
    )
    server.default("mneme", "No message.")

    async with open_session(start, server, pipeline=("techne", "mneme")) as session:
        result = await session.order("update the docs")
        assert result.files == tuple(f"packages/api/{name}.md" for name in "abc")
        [said] = server.requests_of("techne")[1].results
        folder, env = session.forge.folder.path / "packages/api", root / ".venv"
        assert f"old, uncommitted\n{folder}\n{env}/bin/python\n[] {env}" in said
        await session.accept()
        assert sorted(contents(start)) == ["a.md", "c.md"]
        write(root, {"README.md": "By hand\n"})
        await session.undo()

    assert contents(start) == before and (root / "README.md").read_text() == "By hand\n"
    assert not (tmp_path / "ran").exists()
    assert settings == [path.read_bytes() for path in (home / ".gitconfig", root / ".git/config")]


@pytest.mark.parametrize(("limit", "unit"), [("MAX_FILES", "files"), ("MAX_LINES", "lines")])
async def test_a_very_large_change_gets_one_warning_and_is_still_checked(
    tmp_path, server, monkeypatch, limit, unit
):
    monkeypatch.setattr(diff, limit, 5)
    root = make_repo(tmp_path / "notes", {"a.md": "a\n"})
    command = "mkdir gen; echo b > a.md; for n in $(seq 5); do echo > gen/$n.md; done"
    server.script("techne", call("execute_command", command=command), "Done.")
    async with open_session(root, server, pipeline=("techne",), mode="bypass") as session:
        result = await session.order("reword the docs")
    [warning] = (notice.text for notice in session.user.of(events.Notice))
    assert f"more than 5 {unit}" in warning and "the largest part is gen" in warning
    assert (result.status, result.verdict) == ("done", "proven")


async def test_a_change_over_the_limit_stops_the_order_and_waits(tmp_path, server, monkeypatch):
    monkeypatch.setattr(diff, "MAX_LINES", 5)
    root = make_repo(tmp_path / "notes", {"a.md": "a\n"})
    made = call("execute_command", command="mkdir gen; echo b > a.md; seq 50 > gen/a")
    server.script("techne", made, "Done.", call("execute_command", command="rm -r gen"), "Done.")
    async with open_session(root, server, pipeline=("techne",), mode="bypass") as session:
        result = await session.order("reword the docs")
        assert "more than 50 lines; the largest part is gen. That is too much" in result.text
        assert (result.status, session.waiting.verdict) == ("error", "unproven")
        assert (await session.order("reword the docs without gen")).files == ("a.md",)


async def test_an_order_from_an_ignored_folder_gets_a_warning_and_goes_on(tmp_path, server):
    root = make_repo(tmp_path / "notes", {"a.md": "a\n", ".gitignore": "build/\n"})
    write(root, {"build/out.txt": ""})
    server.script("techne", call("write_file", path="../b.md", content="b\n"), "Done.")
    async with open_session(root / "build", server, pipeline=("techne",)) as session:
        assert (await session.order("add docs")).files == ("b.md",)
    assert "so no diff will hold a change here" in session.user.of(events.Notice)[0].text


async def test_a_failed_set_up_adds_nothing_to_a_waiting_result(tmp_path, server):
    root = make_repo(tmp_path / "notes", {"a.md": "a\n"})
    server.script("techne", call("write_file", path="b.md", content="b\n"), "Done.")
    async with open_session(root, server, pipeline=("techne",)) as session:
        await session.order("add docs")
        await session.reconfigure(setup_command="echo key > secret.txt; false")
        assert (await session.order("add more docs")).status == "error"
        assert (await session.accept()).files == ("b.md",)
