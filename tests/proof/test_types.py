"""The Types line: only the errors that a change introduced, by the project's own checker."""

import sys

import pytest

from kourai_tui.forge.project import Project
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.typecheck.check import types_lines
from kourai_tui.state.settings import Settings
from tests.support.model_server import call
from tests.support.orders import open_session
from tests.support.repos import make_repo, make_venv, write

TYPED = {
    "mypy.ini": "[mypy]\n",
    "src/shop/__init__.py": "",
    "src/shop/price.py": "def price() -> int:\n    return 1\n\n\nOLD: str = 1\n",
    "src/shop/total.py": "from shop.price import price\n\nTOTAL: int = price()\n",
}


async def measured(root, changes, **settings):
    project = Project(root, Settings(**settings))
    forge = project.forge()
    forge.sync()
    write(forge.cwd, changes)
    found = await types_lines(
        Trial(project), forge.state.base, forge.snapshot(), lambda event: None
    )
    return [each.line for each in found]


@pytest.mark.slow
async def test_a_new_error_in_a_caller_counts_and_an_old_error_does_not(tmp_path):
    changed = "\n\ndef price() -> str:\n    return ''\n\n\nOLD: str = 1\n"
    root = make_repo(tmp_path / "p", TYPED)
    [line] = await measured(root, {"src/shop/price.py": changed.encode()}, python=sys.executable)
    assert (line.summary, line.objections[0].code) == ("1 new error (mypy)", "type_errors")
    assert line.details[0].startswith("src/shop/total.py:3: assignment Incompatible types")


async def test_there_is_no_line_without_a_checker_for_a_changed_file(tmp_path):
    assert not await measured(make_repo(tmp_path / "a", {}), {"a.py": "x: str = 1\n"})
    assert not await measured(make_repo(tmp_path / "b", TYPED), {"a.js": "1\n", "a.md": "1\n"})


@pytest.mark.parametrize(("manifest", "lines"), [("{}", 0), ('{"scripts": {"t": "tsc"}}', 1)])
async def test_javascript_is_checked_only_where_the_project_runs_tsc(tmp_path, manifest, lines):
    files = {"tsconfig.json": '{"compilerOptions": {"checkJs": true}}', "package.json": manifest}
    assert len(await measured(make_repo(tmp_path / "p", files), {"a.js": "1\n"})) == lines


async def test_a_missing_checker_bars_only_if_it_is_the_users_own_command(tmp_path):
    root = make_repo(tmp_path / "p", {**TYPED, "web/tsconfig.json": "{}"})
    make_venv(root, pytest=False)
    changes = {"src/shop/new.py": "x = 1\n", "web/a.ts": "1\n"}
    [line] = await measured(root, changes)
    assert line.summary == "not checked: `mypy` is not installed; `tsc` is not installed"
    assert not line.objections
    [line] = await measured(root, changes, type_command="absent --strict")
    assert line.objections[0].code == "types_cannot_run"


@pytest.mark.slow
async def test_a_new_type_error_goes_back_to_techne(tmp_path, server):
    root = make_repo(tmp_path / "p", {"a.py": ""})
    command = "! grep -Hn wrong *.py | sed 's/:[^:]*$/: error: Not an int/' | grep ."
    server.script(
        "techne",
        call("write_file", path="b.py", content="wrong = 1\n"),
        "Written.",
        call("edit_file", path="b.py", old_string="wrong", new_string="right"),
        "Mended.",
    )
    async with open_session(root, server, type_command=command, test_command="true") as session:
        result = await session.order("@techne add b.py")
    assert "b.py:1: error Not an int" in server.requests_of("techne")[-1].text
    assert [line.status for line in result.proof.lines if line.name == "Types"] == ["ok"]
