"""The user's branches, index and merges, as the forge and the agents see them."""

import subprocess

import pytest

from tests.support.changes import work
from tests.support.orders import TOTALS_PY, kourai, open_session
from tests.support.repos import (
    BUGGY,
    FIXED,
    TOTALS,
    WITNESS,
    commit,
    fingerprint,
    git,
    make_repo,
    write,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def repo(tmp_path):
    """On the branch `forge`, which clashes with main."""
    root = make_repo(tmp_path / "repo", {"rate.txt": "rate 1\n", "b.txt": "b\n"})
    git(root, "tag", "v1")
    git(root, "branch", "forge")
    commit(root, "Raise it", {"rate.txt": "rate 2\n", "main.txt": "only on main\n"})
    git(root, "checkout", "-q", "forge")
    commit(root, "Lower it", {"rate.txt": "rate 0\n", ".env": "KEY=private\n"})
    return root


def merge_main(repo):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, "merge", "main"], cwd=repo, capture_output=True)


def test_git_in_the_forge_sees_the_users_refs_index_and_merge(repo):
    merge_main(repo)
    before = fingerprint(repo)
    forge = work(repo, {"b.txt": "ours\n"})
    assert git(forge.cwd, "status", "--short") == " M b.txt\n"
    assert git(forge.cwd, "log", "--format=%s", "v1..forge") == "Lower it\n"
    assert "UU rate.txt" in git(forge.cwd, "user", "status", "--short")
    assert git(forge.cwd, "user", "show", ":3:rate.txt", "MERGE_HEAD:b.txt") == "rate 2\nb\n"
    git(forge.cwd, "branch", "-D", "main")
    assert fingerprint(repo) == before
    git(repo, "update-ref", "refs/remotes/origin/new", "main")
    forge.sync()
    assert git(forge.cwd, "rev-parse", "origin/new") == git(forge.cwd, "rev-parse", "main")


async def test_hephaestus_is_given_the_branch_and_both_sides_of_a_conflict(repo, server):
    server.default("*", "Looked.")
    async with open_session(repo, server, pipeline=("hephaestus",)) as session:
        await session.order("review this branch against `main`.")
        asked = server.requests[-1].text
        assert "HEAD against main" in asked and "-rate 1\n+rate 0" in asked
        assert "+only on main" not in asked and "KEY=private" not in asked
        merge_main(repo)
        await session.order("why does the merge conflict?")
    asked = server.requests[-1].text
    assert "A merge is under way" in asked and "What theirs did to rate.txt" in asked


async def test_commit_prep_drafts_for_what_is_staged(repo, server):
    write(repo, {"rate.txt": "rate 5\n"})
    git(repo, "add", "rate.txt")
    write(repo, {"rate.txt": "rate 6\n", "b.txt": "unstaged\n"})
    server.default("*", "fix(rate): raise it\n\nFiles: rate.txt")
    async with open_session(repo, server, pipeline=("mneme",)) as session:
        result = await session.order("commit prep")
    assert [draft.files for draft in result.commits] == [("rate.txt",)]
    asked = server.requests[-1].text
    assert "+rate 5" in asked and "rate 6" not in asked


def test_review_proves_a_branch_from_its_merge_base_and_tells_the_reviewer(shop, server):
    git(shop, "branch", "topic")
    commit(shop, "Later on main", {"later.py": "x = 1\n"})
    git(shop, "checkout", "-q", "topic")
    fix = {TOTALS_PY: TOTALS.replace(BUGGY, FIXED), "tests/test_rounding.py": WITNESS}
    commit(shop, "fix: round", fix)
    said = kourai(shop, "--plain", stdin="/review nowhere\n/review\n").stdout
    assert "nowhere is not a revision" in said
    assert "Proven as a fix" in said and "later.py" not in said
    server.default("*", "It reads well.")
    model = {"KOURAI_MODEL": "openai/test-model", "KOURAI_BASE_URL": f"{server.url}/v1"}
    assert "It reads well." in kourai(shop, "--plain", env=model, stdin="/review main\n").stdout
    assert "Proven as a fix" in server.requests[-1].text and FIXED in server.requests[-1].text
