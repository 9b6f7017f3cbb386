"""`pass_env` and the checks on it and on `sandbox.ports`. Ports are tried in test_sandbox.py."""

import sys
from pathlib import Path

import pytest

from kourai_tui.core.errors import ConfigError
from kourai_tui.forge.project import Project
from kourai_tui.proof.runners.runs import Plan
from kourai_tui.proof.trial import Trial
from kourai_tui.sandbox import environment
from kourai_tui.state import config, keys, paths
from kourai_tui.state.settings import Settings

PYTHON = Path(sys.executable)


def write_config(text):
    paths.config_file().parent.mkdir(parents=True, exist_ok=True)
    paths.config_file().write_text(text)


def test_only_the_named_secrets_are_passed_and_the_rest_are_offered(monkeypatch):
    for name in ("APP_SECRET_KEY", "DB_PASSWORD", "GROQ_API_KEY", "KOURAI_TOKEN", "COLOUR"):
        monkeypatch.setenv(name, "s3cr3t!x")
    settings = Settings(pass_env=("APP_SECRET_KEY", "KOURAI_TOKEN", "NOT_SET_KEY"))
    env = environment.project_env(PYTHON, settings)
    assert {name for name in env if env[name] == "s3cr3t!x"} == {"APP_SECRET_KEY", "COLOUR"}
    offered = set(environment.withheld_variables(settings))
    assert "DB_PASSWORD" in offered
    assert offered.isdisjoint({"APP_SECRET_KEY", "GROQ_API_KEY", "KOURAI_TOKEN", "COLOUR"})
    assert keys.mask("it is s3cr3t!x") == "it is [hidden]"


@pytest.mark.parametrize("name", ["OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "WORK_TOKEN"])
def test_a_providers_key_is_passed_only_by_the_users_own_file(monkeypatch, name):
    monkeypatch.setenv(name, "a-key-of-a-provider")
    provider = '[providers.work]\nkey_env = "WORK_TOKEN"\n'
    write_config(provider)
    settings = Settings(pass_env=(name,))
    assert name not in environment.project_env(PYTHON, settings)
    assert environment.refused_variables(settings) == [name]
    write_config(f'pass_env = ["{name}"]\n{provider}')
    assert name in environment.project_env(PYTHON, settings)


@pytest.mark.slow
async def test_tests_get_a_passed_secret_and_their_output_hides_it(tmp_path, monkeypatch):
    monkeypatch.setenv("APP_SECRET_KEY", "correct-horse-battery")
    root = tmp_path / "shop"
    root.mkdir()
    (root / "test_it.py").write_text(
        "import os\ndef test_it():\n    raise ValueError('got ' + os.environ['APP_SECRET_KEY'])\n"
    )
    project = Project(root, Settings(python=sys.executable, pass_env=("APP_SECRET_KEY",)))
    project.forge().sync()
    run = await Trial(project).run(project.tree, Plan())
    assert "got [hidden]" in run.details["test_it.py::test_it"]
    assert "correct-horse" not in repr(run)


def test_a_project_needs_trust_for_both(tmp_path):
    (tmp_path / ".kourai.toml").write_text('pass_env = ["A_KEY"]\nsandbox.ports = [5432]\n')
    loaded = config.load(tmp_path)
    assert (loaded.settings.pass_env, loaded.settings.sandbox.ports) == ((), ())
    assert set(loaded.untrusted) == {"pass_env", "sandbox"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sandbox.ports = [0]", "from 1 to 65535"),
        ("sandbox.ports = [70000]", "from 1 to 65535"),
        ('pass_env = ["A_KEY=hush"]', "whole names"),
    ],
)
def test_a_bad_grant_is_named(tmp_path, line, message):
    write_config(line)
    with pytest.raises(ConfigError, match=message):
        config.load(tmp_path)
