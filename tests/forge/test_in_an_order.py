"""The forge as an order meets it, with the real tools."""

import os
import shutil
import sys

from tests.support.model_server import call
from tests.support.orders import open_session
from tests.support.repos import contents, git, make_repo, make_venv, write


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
