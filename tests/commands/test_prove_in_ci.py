"""The steps of the GitHub action and of the documented GitLab job, run in local clones."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kourai_tui.commands import prove_reports
from kourai_tui.events import Mark, Proof, Result
from tests.support.repos import commit, git, make_repo, make_venv

ROOT = Path(__file__).parents[2]
BASE = "main$(touch${IFS}pwned)"
CODE = "def is_free(total):\n    return False\n"
TESTS = "from post import is_free\n\n\ndef test_small():\n    assert not is_free(1)\n"


@pytest.fixture
def origin(tmp_path):
    """A branch `work` that changes a rule, and a base branch that has since moved on."""
    files = {".gitignore": ".venv/\n", "post.py": CODE, "test_post.py": TESTS}
    root = make_repo(tmp_path / "origin", files)
    git(root, "checkout", "-qb", "work")
    commit(root, "fix: `touch pwned`", {"post.py": CODE.replace("False", "total >= 50")})
    git(root, "checkout", "-qb", BASE, "work~")
    commit(root, "Later", {"later.py": "import os\n"})
    return root


def clone(origin, *options):
    root = origin.parent / "clone"
    git(origin.parent, "clone", "-q", "--branch=work", *options, origin.as_uri(), str(root))
    make_venv(root)
    return root


def bash(script, cwd, **env):
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    return subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)


@pytest.mark.slow
def test_the_action_proves_a_shallow_clone_and_marks_the_surviving_faults(origin, tmp_path):
    git(origin, "checkout", "-q", "work")
    commit(origin, "::error::x", {"test_post.py": TESTS + "    assert is_free(70)\n"})
    root = clone(origin, "--depth=1")
    (tmp_path / "kourai").symlink_to(sys.prefix)  # in place of the step that installs
    summary = tmp_path / "summary.md"
    env = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(summary)}
    env |= {"BASE": BASE, "REQUIRE": "proven", "TRUST": "true"}

    for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][1:]:
        assert "${{" not in step["run"]
        done = bash(step["run"], root, **env)
        assert done.returncode == 0, done.stdout + done.stderr

    assert (
        "::warning file=post.py,line=2,title=Kourai::no test notices `total >= 50`" in done.stdout
    )
    assert summary.read_text().startswith("### Kourai's proof: proven\n")
    assert "2 files" in summary.read_text()
    assert not (root / "pwned").exists()


@pytest.mark.slow
def test_the_gitlab_job_fails_on_less_than_proven_and_leaves_its_reports(origin):
    root = clone(origin)
    block = re.search(r"(?s)```yaml\n(prove:.*?)```", (ROOT / "docs/prove.md").read_text())
    script = "\n".join(yaml.safe_load(block[1])["prove"]["script"])
    path = os.pathsep.join([os.environ["PATH"], os.path.dirname(sys.executable)])
    base = git(root, "rev-parse", "HEAD~").strip()

    done = bash(script, root, PATH=path, CI_MERGE_REQUEST_DIFF_BASE_SHA=base)

    assert done.returncode == 1, done.stderr
    assert "proof: unproven" in (root / "proof.md").read_text()
    findings = json.loads((root / "quality.json").read_text())
    assert findings[0]["location"] == {"path": "post.py", "lines": {"begin": 2}}


def test_a_path_or_a_tests_words_give_github_no_command_and_the_summary_no_link():
    proof = Proof("unproven", "fix", marks=(Mark("a,line=9::b.py", 1, "x\n::error::100%"),))
    *rows, annotation = prove_reports.github_log(
        Result("unproven", "::error::x", proof=proof)
    ).split("\n")
    assert rows[-1] == f"::{rows[0].removeprefix('::stop-commands::')}::"
    assert (
        annotation == "::warning file=a%2Cline=9%3A%3Ab.py,line=1,title=Kourai::x%0A::error::100%25"
    )
    assert prove_reports.cell("![a](b) <i>|") == "![a]\\(b) &lt;i>\\|"
