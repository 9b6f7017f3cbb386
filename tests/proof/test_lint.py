"""Linters fix, format and report only what a change touched, under the project's own rules."""

import shutil
import sys
from pathlib import Path

import pytest

from kourai_tui.forge.project import Project
from kourai_tui.proof.linters import report_line, ruff
from kourai_tui.proof.linters.command_linter import rust_edition
from kourai_tui.proof.linters.detect import find_linter
from kourai_tui.proof.linters.ruff_program import Ruff
from kourai_tui.proof.trial import Trial
from kourai_tui.state.settings import Settings
from tests.support.repos import RUSTUP, make_repo, write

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


@pytest.mark.parametrize(
    ("path", "asserts", "codes"),
    [
        ("tests/test_a.py", 20, ["F821"]),
        ("tests/test_a.py", 3, ["S101", "F821"]),
        ("a.py", 20, ["S101", "F821"]),
    ],
)
async def test_only_plain_errors_count_in_tests_that_the_project_never_lints(
    tmp_path, path, asserts, codes
):
    old = "assert 1\n" * asserts
    files = {"ruff.toml": '[lint]\nselect = ["F", "S"]\n', path: old}
    report = await ruff.tidy(edited(tmp_path, files, {path: old + "assert missing\n"}), PYTHON)
    assert [finding.code for finding in report.findings] == codes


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


async def lint_line(tmp_path, files, changes, **settings):
    project = Project(make_repo(tmp_path / "p", files), Settings(**settings))
    forge = project.forge()
    forge.sync()
    write(forge.cwd, changes)
    report = await find_linter(Trial(project)).introduced(forge.state.base, forge.snapshot())
    return report_line.lint(report).line


PYPROJECT = '[project]\nname = "p"\n\n[tool.ruff.lint]\nselect = ["F"]\n'


@pytest.mark.parametrize(
    "changes",
    [
        {"a.py": "import os  # noqa\n"},
        {"a.py": "# ruff: noqa\nimport os\n"},
        {"a.py": "import os\n", "pyproject.toml": PYPROJECT + 'ignore = ["F401"]\n'},
        {"a.py": "import os\n", "ruff.toml": 'exclude = ["a.py"]\n'},
    ],
)
async def test_a_finding_that_the_change_itself_hides_still_counts(tmp_path, changes):
    line = await lint_line(tmp_path, {"pyproject.toml": PYPROJECT, "a.py": ""}, changes)
    assert [each.code for each in line.objections] == ["lint_left"]
    assert "F401" in line.details[0] and "silenced by this change" in line.details[0]


@pytest.mark.parametrize("path", ["ruff.toml", "pyproject.toml"])
async def test_a_newer_language_version_hides_nothing(tmp_path, path):
    old = "[tool.ruff]\n" * (path == "pyproject.toml") + 'target-version = "py39"\n'
    changes = {path: old.replace("39", "310"), "a.py": "match 1:\n    case 1:\n        pass\n"}
    line = await lint_line(tmp_path, {path: old, "a.py": ""}, changes)
    assert line.status == "ok" and line.summary == "no new findings (ruff)"


async def test_an_older_language_version_may_hide_a_finding(tmp_path):
    old = 'target-version = "py311"\nlint.select = ["B905"]\n'
    changes = {"ruff.toml": old.replace("311", "38"), "a.py": "zip([1], [2])\n"}
    line = await lint_line(tmp_path, {"ruff.toml": old, "a.py": ""}, changes)
    assert "B905" in line.details[0] and "silenced by this change" in line.details[0]


async def test_a_named_an_old_or_an_idle_suppression_and_a_moved_finding_bar_nothing(tmp_path):
    files = {**RUFF, "a.py": "import os  # noqa\n", "old.py": "import re\n"}
    changes = {
        "a.py": "import sys  # noqa\n",
        "b.py": "import os  # noqa: F401\n\nWORD = '# noqa'\n",
        "old.py": None,
        "new.py": "import re\n",
    }
    line = await lint_line(tmp_path, files, changes)
    assert (line.status, line.details) == ("ok", ("b.py:1: new suppression: # noqa: F401",))


@pytest.mark.parametrize(
    "files",
    [
        {},
        {**RUFF, "requirements-dev.txt": "ruff==0.1.2\n"},
        {"ruff.toml": 'required-version = "==0.1.2"\n'},
        {".pre-commit-config.yaml": "- repo: https://example.com/ruff-pre-commit\n  rev: v0.1.2\n"},
        {".pre-commit-config.yaml": '- repo: ruff-pre-commit\n  rev: "06d8a" # frozen: v0.1.2\n'},
    ],
)
async def test_only_plain_errors_count_without_the_ruff_that_the_project_chose(tmp_path, files):
    write(tmp_path, {"bin/python": "#!/bin/sh\n"})
    (tmp_path / "bin/python").chmod(0o755)
    changes = {"a.py": "import os\nprint(missing)\n"}
    line = await lint_line(tmp_path, files, changes, python=str(tmp_path / "bin/python"))
    assert line.summary == "1 new finding (ruff)" and "F821" in line.details[0]


@pytest.mark.parametrize(
    ("path", "is_linted"),
    [("tests/samples/bad.py", False), ("tests/test_a.py", True), ("tests/helpers.py", True)],
)
async def test_a_sample_among_the_tests_may_be_broken_on_purpose(tmp_path, path, is_linted):
    line = await lint_line(tmp_path, {"tests/test_b.py": ""}, {path: "print(missing)\n"})
    assert bool(line.objections) is is_linted


async def test_clippy_is_not_run_in_a_project_that_shows_no_sign_of_it(tmp_path):
    files = {"Cargo.toml": '[package]\nname = "p"\n', "src/lib.rs": ""}
    line = await lint_line(tmp_path, files, {"src/lib.rs": "fn unused() {}\n"})
    assert not line.objections and "no sign of using clippy" in line.summary


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cargo-clippy"), reason="clippy is not installed")
async def test_findings_that_a_broken_build_hid_are_not_new(tmp_path, monkeypatch):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    files = {
        "Cargo.toml": '[package]\nname = "p"\nedition = "2021"\n',
        "Makefile": "lint:\n\tcargo clippy --all-targets\n",
        "src/lib.rs": 'pub const N: u8 = "1";\n',
        "tests/a.rs": "fn old_and_unused() {}\n",
    }
    changes = {"src/lib.rs": "pub const N: u8 = 1;\nfn new_and_unused() {}\n"}
    line = await lint_line(tmp_path, files, changes)
    assert line.summary == "1 new finding (clippy)" and "new_and_unused" in line.details[0]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cargo-clippy"), reason="clippy is not installed")
@pytest.mark.parametrize(("options", "findings"), [("", 1), ("--all-targets", 2)])
async def test_clippy_checks_the_tests_only_if_the_project_does(
    tmp_path, monkeypatch, options, findings
):
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP["RUSTUP_HOME"])
    files = {
        "Cargo.toml": '[package]\nname = "p"\nedition = "2021"\n',
        "Makefile": f"lint:\n\tcargo clippy {options}\n\tcargo test --tests\n",
        "src/lib.rs": "#![cfg_attr(test, deny(warnings))]\n",
    }
    code = files["src/lib.rs"] + "fn unused() {}\n#[cfg(test)]\nfn unused_helper() {}\n"
    line = await lint_line(tmp_path, files, {"src/lib.rs": code})
    assert len(line.details) == findings


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
@pytest.mark.parametrize(
    ("path", "why"), [("a.js", "`absent` is not installed"), ("a.css", "no linter for these files")]
)
async def test_a_detected_linter_that_is_missing_bars_nothing(tmp_path, path, why):
    files = {"package.json": '{"scripts": {"lint": "absent ."}}'}
    line = await lint_line(tmp_path, files, {path: "\n\n"})
    assert (line.summary, line.objections) == (f"not checked: {why}", ())


def test_rustfmt_gets_the_edition_of_the_crate_or_of_its_workspace(tmp_path):
    manifests = {
        "Cargo.toml": '[workspace.package]\nedition = "2024"\n',
        "own/Cargo.toml": '[package]\nedition = "2018"\n',
        "inherited/Cargo.toml": "[package]\nedition.workspace = true\n",
        "unsaid/Cargo.toml": "[package]\n",
    }
    write(tmp_path, manifests)
    editions = [rust_edition(tmp_path / name / "a.rs") for name in ("own", "inherited", "unsaid")]
    assert editions == ["2018", "2024", "2015"]


def test_kourais_own_ruff_adds_no_newer_default_rules_to_a_project_that_names_none(tmp_path):
    (tmp_path / "ruff.toml").write_text("line-length = 120\n")
    source = b'import os\n\nprint("%s" % getattr(1, "real"))\n'
    found = Ruff(tmp_path, tmp_path / "python").check_source("a.py", source)
    assert [each.finding.code for each in found] == ["F401"]


@pytest.mark.parametrize(
    ("ending", "old", "added", "findings"),
    [
        ("true", "warning", "magic", 0),
        ("true", "warning", "shadow", 1),
        ("false", "warning", "magic", 0),
        ("false", "error", "magic", 1),
        ("test $(wc -l < a.js) = 1", "warning", "magic", 1),
    ],
)
async def test_a_warning_that_the_project_puts_up_with_is_only_noted(
    tmp_path, ending, old, added, findings
):
    row = f'"  " NR ":1  {old}  Is it " NR "?  " $0'
    script = f"echo a.js; awk '{{ print {row} }}' a.js; {ending}"
    forge = edited(tmp_path, {"a.js": "magic\n"}, {"a.js": f"magic\n{added}\n"})
    forge.project.settings = Settings(lint_command=script)
    linter = find_linter(Trial(forge.project))
    report = await linter.introduced(forge.state.base, forge.snapshot())
    assert (len(report.findings), len(report.notes)) == (findings, 1 - findings)


async def test_a_linter_that_fails_in_an_unknown_format_is_quoted(tmp_path):
    forge = edited(tmp_path, {"a.js": "tidy\n"}, {"a.js": "untidy\n"})
    forge.project.settings = Settings(lint_command="echo Checking; echo; ! grep untidy a.js")
    linter = find_linter(Trial(forge.project))
    report = await linter.introduced(forge.state.base, forge.snapshot())
    assert len(report.findings) == 1 and report.notes == ("Checking", "untidy")
