"""Ruff fixes, formats and reports only what a change touched."""

import sys
from pathlib import Path

from kourai_tui.forge.project import Project
from kourai_tui.proof.linters import ruff
from tests.support.repos import make_repo, write

PYTHON = Path(sys.executable)
RUFF = {"ruff.toml": '[lint]\nselect = ["F"]\n'}
UNTIDY = "import os\nx={'a':1}\n\ndef f( a ):\n    return a+1\n\ndef g( a ):\n    return a+2\n"


def edited(tmp_path, files, changes):
    forge = Project(make_repo(tmp_path / "p", files)).forge()
    forge.sync()
    write(forge.cwd, changes)
    return forge


async def test_only_the_touched_line_is_formatted_and_old_findings_stay(tmp_path):
    files = {**RUFF, "a.py": UNTIDY, "b.py": UNTIDY}
    forge = edited(tmp_path, files, {"a.py": UNTIDY.replace("a+1", "a+3")})
    report = await ruff.tidy(forge, PYTHON)
    assert (forge.cwd / "a.py").read_text() == UNTIDY.replace("a+1", "a + 3")
    assert (report.findings, report.formatted) == ((), ("a.py",))
    [shown] = forge.changes()
    assert (shown.new, shown.added_lines) == (
        (forge.cwd / "a.py").read_bytes(),
        [(5, "    return a + 3")],
    )


async def test_an_introduced_finding_is_fixed_where_safe_and_reported_where_not(tmp_path):
    old = "import os\nimport sys\r\n\nprint('é', sys.argv)\n"
    new = old.replace("sys.argv", "missing").encode()
    forge = edited(tmp_path, {**RUFF, "a.py": old.encode()}, {"a.py": new})
    report = await ruff.tidy(forge, PYTHON)
    assert (forge.cwd / "a.py").read_text() == 'import os\n\nprint("é", missing)\n'
    assert (report.fixed, [finding.code for finding in report.findings]) == (1, ["F821"])


async def test_a_project_that_does_not_use_ruff_is_not_restyled(tmp_path):
    forge = edited(tmp_path, {"a.py": ""}, {"a.py": "x={'a':1}\nprint( y )\n"})
    report = await ruff.tidy(forge, PYTHON)
    assert (forge.cwd / "a.py").read_text() == "x={'a':1}\nprint( y )\n"
    assert [finding.code for finding in report.findings] == ["F821"]


async def test_files_that_the_project_excludes_are_left_alone(tmp_path):
    forge = edited(tmp_path, {"ruff.toml": 'exclude = ["gen"]\n'}, {"gen/a.py": UNTIDY})
    assert (await ruff.tidy(forge, PYTHON)).findings == ()
    assert (forge.cwd / "gen/a.py").read_text() == UNTIDY


async def test_an_order_to_clean_takes_whole_files_but_only_those_named(tmp_path):
    forge = edited(tmp_path, {**RUFF, "a.py": UNTIDY, "b.py": UNTIDY}, {})
    report = await ruff.sweep(forge, PYTHON, ["a.py"], "clean_up")
    assert (report.fixed, [diff.path for diff in forge.changes()]) == (1, ["a.py"])
    assert "def g(a):" in (forge.cwd / "a.py").read_text()


async def test_a_ruff_whose_report_cannot_be_read_is_reported_and_never_passes(tmp_path):
    forge = edited(tmp_path, {}, {"a.py": "x = 1\n"})
    write(tmp_path, {"bin/ruff": "#!/bin/sh\necho Deprecated\n"})
    (tmp_path / "bin/ruff").chmod(0o755)
    assert "no report" in (await ruff.tidy(forge, tmp_path / "bin/python")).problem


async def test_broken_settings_are_reported_and_never_pass(tmp_path):
    forge = edited(tmp_path, {"ruff.toml": "line-length = "}, {"a.py": "x = 1\n"})
    assert "ruff.toml" in (await ruff.tidy(forge, PYTHON)).problem
