"""ESLint is told to pass over the files that a change left alone."""

import json
import shutil

import pytest

from kourai_tui.forge.project import Project
from kourai_tui.proof.linters.detect import find_linter
from kourai_tui.proof.trial import Trial
from kourai_tui.state.settings import Settings
from tests.support.changes import apply
from tests.support.repos import make_repo

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")

# It stands in for ESLint, and reports its arguments as a finding on the changed line.
ESLINT = """\
if (require("fs").readFileSync(`${__dirname}/../lib/index.js`, "utf8").includes("new")) {
  console.log(`lib/index.js:1:1: told ${JSON.stringify(process.argv.slice(2))}`);
}
"""
CHANGE = ("lib/index.js", "old", "new")


async def passed_over(root, script, edits):
    files = {
        "package.json": json.dumps({"scripts": {"test": "node --test", "lint": script}}),
        "eslint.config.js": "",
        "index.js": "",
        "lib/index.js": "old;\n",
        "lib/other.js": "",
        "lib/[id].js": "",
        "test/a.js": "",
        "tools/eslint.js": ESLINT,
    }
    project = Project(make_repo(root, files), Settings())
    forge = project.forge()
    forge.sync()
    apply(forge.folder.path, edits)
    report = await find_linter(Trial(project)).introduced(forge.state.base, forge.snapshot())
    [finding] = report.findings
    words = json.loads(finding.message)
    return {word.partition("=")[2] for word in words if word.startswith("--ignore-pattern")}


async def test_only_what_cannot_hide_a_changed_file_is_passed_over(tmp_path):
    patterns = await passed_over(tmp_path / "my project", "node tools/eslint.js .", [CHANGE])
    assert {"lib/other.js", "test/**", "tools/**"} <= patterns
    assert patterns.isdisjoint({"lib/index.js", "lib/**", "index.js", "lib/[id].js"})


async def test_a_file_that_the_script_names_is_not_passed_over(tmp_path):
    patterns = await passed_over(tmp_path / "p", "node tools/eslint.js lib/*.js", [CHANGE])
    assert "test/**" in patterns
    assert "lib/other.js" not in patterns


@pytest.mark.parametrize(
    ("script", "edits"),
    [
        ("node tools/eslint.js .", [CHANGE, ("eslint.config.js", "// stricter")]),
        ("node tools/eslint.js .", [CHANGE, ("lib/other.js", None)]),
        ("cd lib && node ../tools/eslint.js .", [CHANGE]),
        ("node tools/eslint.js . --max-warnings 2", [CHANGE]),
    ],
    ids=["the settings change", "a file goes", "it runs in another folder", "it counts warnings"],
)
async def test_everything_is_checked_where_any_file_may_be_affected(tmp_path, script, edits):
    assert await passed_over(tmp_path / "p", script, edits) == set()
