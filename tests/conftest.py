"""Keeps every test away from the real home folder, keys and git settings."""

import gc
import os
import re

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

# A worker holds both SDKs and every front end, which makes each full collection slow.
gc.set_threshold(20_000)

OUTSIDE = re.compile(
    r"KOURAI_|GIT_|XDG_|OTEL_|ANTHROPIC_|OPENAI_|OLLAMA_|.*_API_KEY$|(?i:.*_proxy$)"
)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if OUTSIDE.match(name) or name in ("VIRTUAL_ENV", "CONDA_PREFIX", "NO_COLOR"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("KOURAI_HOME", str(home / "kourai"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    return home


@pytest.fixture(autouse=True)
def every_suite_is_quick(monkeypatch):
    """On a busy machine a tiny suite could count as slow, which takes another path."""
    monkeypatch.setattr("kourai_tui.proof.baseline.QUICK_SECONDS", 300)


@pytest.fixture
def server():
    from tests.support.model_server import ModelServer

    with ModelServer() as server:
        yield server


@pytest.fixture
def shop(tmp_path):
    from tests.support.repos import make_shop

    return make_shop(tmp_path / "shop")


def pytest_addoption(parser):
    parser.addoption(
        "--real", action="store_true", help="run the tests marked `real`, and no other"
    )


def pytest_collection_modifyitems(config, items):
    wanted = config.getoption("--real")
    others = [item for item in items if bool(item.get_closest_marker("real")) != wanted]
    config.hook.pytest_deselected(items=others)
    items[:] = [item for item in items if bool(item.get_closest_marker("real")) == wanted]
