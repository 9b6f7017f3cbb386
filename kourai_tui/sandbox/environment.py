"""Finds the project's own Python, and builds the environment that its commands run in."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from kourai_tui.core.errors import ConfigError
from kourai_tui.sandbox.access import CACHE_VARIABLES
from kourai_tui.sandbox.boot_modules import install_boot
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state import config, keys
from kourai_tui.state.settings import Settings

_POETRY_SECONDS = 20
# Variables that describe Kourai's own process, and would mislead the project's programs.
_NOT_INHERITED = re.compile(
    r"KOURAI_|PYTEST_(CURRENT_TEST|XDIST|VERSION)|(PYTHONHOME|VIRTUAL_ENV|PWD|OLDPWD)$"
    r"|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY)$"
)
# Credentials for providers that the catalog does not name.
_OTHER_PROVIDER_KEYS = re.compile(
    r"ANTHROPIC_|(AZURE_)?OPENAI_|(BRAVE|TAVILY|SEARXNG|OPENALEX)_API_KEY$"
)
# Before any command, pnpm would fetch the version of itself that the project names, and pnpm 11
# install again in a folder that has moved. Neither works without the network and its store.
_PNPM_ONLY_RUNS = {
    "pnpm_config_verify_deps_before_run": "false",
    "pnpm_config_pm_on_fail": "ignore",
    "npm_config_manage_package_manager_versions": "false",
}
# Cargo and npx would spend a minute on a registry that is out of reach.
_NO_RETRIES = {"CARGO_NET_RETRY": "0", "npm_config_fetch_retries": "0"}


def find_python(start: Path, root: Path, configured: str = "") -> Path:
    """Return the interpreter for a project whose top is `root`, seen from the folder `start`.

    The first of these wins: the `python` setting, a virtual environment in the project, an active
    one, Poetry's or conda's, and PATH.
    """
    if configured:
        path = root / os.path.expanduser(configured)
        found = shutil.which(path) or shutil.which(configured)
        if not found:
            raise ConfigError(f"`python` is set to {configured}, which is not a program.")
        return Path(found)
    for prefix in _environments(start, root):
        for python in (prefix / "bin" / "python", prefix / "Scripts" / "python.exe"):
            if python.exists():
                return python
    return Path(shutil.which("python3", path=_path_without_kourai()) or sys.executable)


def prefix_of(python: Path) -> Path | None:
    """Return the virtual or conda environment that an interpreter belongs to, if any."""
    prefix = python.parent.parent
    is_environment = (prefix / "pyvenv.cfg").exists() or (prefix / "conda-meta").exists()
    return prefix if is_environment else None


def project_env(python: Path, settings: Settings) -> dict[str, str]:
    """Return the variables that a command inherits, with `python` first on PATH."""
    env = inherited_env(settings)
    env["PATH"] = os.pathsep.join((str(python.parent), _path_without_kourai()))
    if (python.parent.parent / "pyvenv.cfg").exists():
        env["VIRTUAL_ENV"] = str(python.parent.parent)
    return env


def inherited_env(settings: Settings) -> dict[str, str]:
    """Return the user's variables without Kourai's own.

    Of those that look secret, it has only the ones that `pass_env` grants.
    """
    secret = _secret_variables(settings)
    passed = secret.intersection(settings.pass_env).difference(refused_variables(settings))
    for name in passed:
        keys.remember_passed(os.environ[name])
    return {
        name: value
        for name, value in os.environ.items()
        if not _NOT_INHERITED.match(name) and (name in passed or name not in secret)
    }


def withheld_variables(settings: Settings) -> list[str]:
    """Return the names of the user's variables that commands lack and `pass_env` could grant.

    Providers' keys are not among them, since no project's settings can grant those.
    """
    withheld = _secret_variables(settings).difference(settings.pass_env)
    return sorted(withheld - _provider_keys_among(withheld, settings))


def refused_variables(settings: Settings) -> list[str]:
    """Return the providers' keys that `pass_env` names, and the user's own config file does not."""
    asked = _provider_keys_among(set(settings.pass_env), settings)
    if not asked:
        return []
    return sorted(asked.difference(config.users_own().pass_env))


def _secret_variables(settings: Settings) -> set[str]:
    """Return the names of the user's variables that a command gets only through `pass_env`."""
    key_variables = {provider.key_env for provider in settings.providers.values()}
    inheritable = [name for name in os.environ if not _NOT_INHERITED.match(name)]
    return {name for name in inheritable if keys.is_secret_name(name) or name in key_variables}


def _provider_keys_among(names: set[str], settings: Settings) -> set[str]:
    if not names:
        return set()
    from kourai_tui.providers import catalog

    # The user's own providers count too, in case the project's file has redefined one.
    known = catalog.key_variables(settings) | catalog.key_variables(config.users_own())
    secret = filter(keys.is_secret_name, names)
    return (names & known) | set(filter(_OTHER_PROVIDER_KEYS.match, secret))


def workspace(
    root: Path, start: Path, checkout: Path, scratch: Path, python: Path, settings: Settings
) -> Workspace:
    """Return the workspace for running the project's code in the copy at `root`.

    `start` is the folder of the checkout in which the user started Kourai.
    """
    cwd = root / start.relative_to(checkout)
    env = project_env(python, settings)
    if root != checkout:
        env = _without_users_build_folders(env, checkout) | _PNPM_ONLY_RUNS
    if not settings.sandbox.network:
        env = _NO_RETRIES | env
    python_path = [str(install_boot(scratch))]
    # With a src layout, a plain (not editable) install would otherwise win over the copy.
    for src in dict.fromkeys((start / "src", checkout / "src")):
        if _is_source_root(src):
            python_path.append(str(root / src.relative_to(checkout)))
    if inherited := env.get("PYTHONPATH"):
        python_path.append(inherited)
    env |= {
        "PYTHONPATH": os.pathsep.join(python_path),
        # Bytecode would be written into the user's environment, and can outlive a quick edit.
        "PYTHONDONTWRITEBYTECODE": "1",
        "KOURAI_CHECKOUT": str(checkout),
        "KOURAI_COPY": str(root),
        # `uv run` would otherwise point the user's editable install at the copy.
        "UV_NO_SYNC": "1",
        # nyc would otherwise write to the home folder.
        "SPAWN_WRAP_SHIM_ROOT": str(scratch),
    }
    return Workspace(root, cwd, checkout, scratch, env)


def _without_users_build_folders(env: dict[str, str], checkout: Path) -> dict[str, str]:
    """Return the variables without those that would have a build write among the user's files."""
    caches = [name for name in CACHE_VARIABLES if Path(env.get(name, "")).is_relative_to(checkout)]
    dropped = {*caches, "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"}
    return {name: value for name, value in env.items() if name not in dropped}


def _is_source_root(folder: Path) -> bool:
    return folder.is_dir() and not (folder / "__init__.py").exists()


def own_environments(start: Path, root: Path) -> Iterator[Path]:
    """Yield the virtual environments in the project's own folders, nearest first."""
    for folder in _folders_up_to(root, start):
        for name in (os.environ.get("UV_PROJECT_ENVIRONMENT"), ".venv", "venv", "env"):
            if name and (folder / name / "pyvenv.cfg").exists():
                yield folder / name


def _folders_up_to(root: Path, start: Path) -> list[Path]:
    return [folder for folder in (start, *start.parents) if folder.is_relative_to(root)]


def _environments(start: Path, root: Path) -> Iterator[Path]:
    """Yield each environment that may be the project's, the likeliest first."""
    folders = _folders_up_to(root, start)
    yield from own_environments(start, root)
    yield from _active_environment("VIRTUAL_ENV", folders)
    for folder in folders:
        if (folder / "poetry.lock").exists():
            yield from _poetry_environment(folder)
        yield from _conda_environments(folder)
    yield from _active_environment("CONDA_PREFIX", folders)


def _active_environment(variable: str, folders: list[Path]) -> Iterator[Path]:
    """Yield the environment that the variable names, unless it is only Kourai's own."""
    if prefix := os.environ.get(variable):
        is_kourais = Path(prefix).resolve() == Path(sys.prefix).resolve()
        if not is_kourais or any(map(_installed_beside_kourai, folders)):
            yield Path(prefix)


def _installed_beside_kourai(folder: Path) -> bool:
    """Whether Kourai's own environment has the project in this folder, or all that it requires."""
    try:
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        name = str(project.get("name", ""))
        requirements = [str(line) for line in project.get("dependencies", ())]
    except (OSError, ValueError, LookupError, AttributeError, TypeError):
        name = ""
        requirements = []
    requirements_file = folder / "requirements.txt"
    if requirements_file.is_file():
        requirements += requirements_file.read_text(errors="replace").splitlines()
    matches = [re.match(r"\w[\w.-]*", line) for line in requirements]
    required = [match[0] for match in matches if match]
    if name and _is_installed(name):
        return True
    return bool(required) and all(map(_is_installed, required))


def _is_installed(name: str) -> bool:
    from importlib.metadata import distributions

    return any(distributions(name=name))


def _poetry_environment(folder: Path) -> Iterator[Path]:
    # Poetry would name an active environment in place of its own.
    env = {
        name: value
        for name, value in os.environ.items()
        if name != "VIRTUAL_ENV" and not keys.is_secret_name(name)
    }
    command = ["poetry", "--no-plugins", "env", "info", "--path"]
    try:
        done = subprocess.run(
            command, cwd=folder, env=env, capture_output=True, timeout=_POETRY_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return
    if done.returncode == 0 and done.stdout.strip():
        yield Path(os.fsdecode(done.stdout.strip()))


def _conda_environments(folder: Path) -> Iterator[Path]:
    """Yield the user's conda environments that have the name in the folder's environment.yml."""
    known = Path.home() / ".conda" / "environments.txt"
    for file in folder.glob("environment.y*ml"):
        name = re.search(r"(?m)^name:\s*['\"]?([\w.-]+)", file.read_text(errors="replace"))
        if name and known.exists():
            prefixes = map(Path, known.read_text().splitlines())
            yield from (prefix for prefix in prefixes if prefix.name == name[1])


def _path_without_kourai() -> str:
    """PATH without Kourai's own virtual environment."""
    own = Path(sys.prefix).resolve() / "bin" if sys.prefix != sys.base_prefix else None
    entries = os.environ.get("PATH", os.defpath).split(os.pathsep)
    return os.pathsep.join(entry for entry in entries if Path(entry).resolve() != own)
