import pytest

from tests.support.repos import make_repo

NOTES = "".join(f"Line {number}\n" for number in range(1, 41))


@pytest.fixture
def repo(tmp_path):
    """Only text, so that a proof has no tests to run."""
    return make_repo(tmp_path / "notes", {"notes.md": NOTES, "docs/guide.md": "# Guide\n"})
