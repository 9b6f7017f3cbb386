import pytest

from tests.support.playing import hurry


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    hurry(monkeypatch)
