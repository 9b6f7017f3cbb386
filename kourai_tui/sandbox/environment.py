"""Finds the project's own Python, and builds the environment that its commands run in."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from kourai_tui.core.errors import ConfigError
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state import keys
from kourai_tui.state.settings import Settings

_BOOT = Path(__file__).with_name("boot")
# Lent to an interpreter that has no pytest, in place of installing anything into it.
_LENT = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments")
_NOT_INHERITED = re.compile(
    r"KOURAI_|PYTEST_(CURRENT_TEST|XDIST|VERSION)|(PYTHONHOME|VIRTUAL_ENV|PWD|OLDPWD)$"
    r"|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY)$"
)


def find_python(start: Path, root: Path, configured: str = "") -> Path:
    """In order: the setting, the project's folder, an active environment, poetry, conda, PATH."""
    if configured:
        path = root / os.path.expanduser(configured)
        if not (found := shutil.which(path) or shutil.which(configured)):
            raise ConfigError(f"`python` is set to {configured}, which is not a program.")
        return Path(found)
    for prefix in _environments(start, root):
        for python in (prefix / "bin" / "python", prefix / "Scripts" / "python.exe"):
            if python.exists():
                return python
    return Path(shutil.which("python3", path=_outside_path()) or sys.executable)


def project_env(python: Path, settings: Settings) -> dict[str, str]:
    """The user's environment with the project's Python first, less Kourai's own and any key."""
    named = {provider.key_env for provider in settings.providers.values()}
    env = {
        name: value
        for name, value in os.environ.items()
        if not (_NOT_INHERITED.match(name) or keys.is_secret_name(name) or name in named)
    }
    env["PATH"] = os.pathsep.join((str(python.parent), _outside_path()))
    if (python.parent.parent / "pyvenv.cfg").exists():
        env["VIRTUAL_ENV"] = str(python.parent.parent)
    return env


def workspace(
    root: Path, start: Path, checkout: Path, scratch: Path, python: Path, settings: Settings
) -> Workspace:
    """A place to run the project's code: `root` is the copy, `start` the user's own folder."""
    cwd = root / start.relative_to(checkout)
    env = project_env(python, settings)
    # With a src layout, a plain (not editable) install would otherwise win over the copy.
    sources = [
        root / src.relative_to(checkout)
        for src in dict.fromkeys((start / "src", checkout / "src"))
        if _is_source_root(src)
    ]
    python_path = [install_boot(scratch), *sources, *filter(None, [env.get("PYTHONPATH")])]
    env |= {
        "PYTHONPATH": os.pathsep.join(map(str, python_path)),
        # Bytecode would be written into the user's environment, and can outlive a quick edit.
        "PYTHONDONTWRITEBYTECODE": "1",
        "KOURAI_CHECKOUT": str(checkout),
        "KOURAI_COPY": str(root),
        # `uv run` would otherwise point the user's editable install at the copy.
        "UV_NO_SYNC": "1",
    }
    return Workspace(root, cwd, checkout, scratch, env)


def install_boot(scratch: Path) -> Path:
    """Put the boot modules in place, afresh if project code has been at them."""
    boot = scratch / "boot"
    if not boot.is_symlink() and _intact(boot):
        return boot
    if boot.is_symlink():
        boot.unlink()
    shutil.rmtree(boot, ignore_errors=True)
    (boot / "lent").mkdir(parents=True)
    for module in _BOOT.glob("[a-z]*.py"):
        shutil.copy(module, boot)
    for part in _lendable():
        (boot / "lent" / part.name).symlink_to(part)
    return boot


def _intact(boot: Path) -> bool:
    try:
        ours = {module.name: module.read_bytes() for module in _BOOT.glob("[a-z]*.py")}
        there = {path.name: path.read_bytes() for path in boot.iterdir() if path.name != "lent"}
        lent = {path.name: path.readlink() for path in (boot / "lent").iterdir()}
    except OSError:
        return False
    return ours == there and lent == {part.name: part for part in _lendable()}


@functools.cache
def _lendable() -> list[Path]:
    found: list[Path] = []
    for name in _LENT:
        if (spec := importlib.util.find_spec(name)) and spec.origin:
            origin = Path(spec.origin)
            origin = origin.parent if spec.submodule_search_locations else origin
            found += [origin, *origin.parent.glob(f"{name}-*.dist-info")]
    return found


def _is_source_root(folder: Path) -> bool:
    return folder.is_dir() and not (folder / "__init__.py").exists()


def own_environments(start: Path, root: Path) -> Iterator[Path]:
    """The virtual environments in the project's own folders, nearest first."""
    for folder in (folder for folder in (start, *start.parents) if folder.is_relative_to(root)):
        for name in (os.environ.get("UV_PROJECT_ENVIRONMENT"), ".venv", "venv", "env"):
            if name and (folder / name / "pyvenv.cfg").exists():
                yield folder / name


def _environments(start: Path, root: Path) -> Iterator[Path]:
    folders = [folder for folder in (start, *start.parents) if folder.is_relative_to(root)]
    yield from own_environments(start, root)
    yield from _active("VIRTUAL_ENV", folders)
    for folder in folders:
        if (folder / "poetry.lock").exists():
            yield from _poetry(folder)
        yield from _conda(folder)
    yield from _active("CONDA_PREFIX", folders)


def _active(variable: str, folders: list[Path]) -> Iterator[Path]:
    if prefix := os.environ.get(variable):
        ours = Path(prefix).resolve() == Path(sys.prefix).resolve()
        if not ours or any(map(_installed_beside_kourai, folders)):
            yield Path(prefix)


def _installed_beside_kourai(folder: Path) -> bool:
    """Whether Kourai's own environment is the project's too: it has the project or its needs."""
    try:
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        name, needs = str(project.get("name", "")), list(map(str, project.get("dependencies", ())))
    except (OSError, ValueError, LookupError, AttributeError, TypeError):
        name, needs = "", []
    if (listed := folder / "requirements.txt").is_file():
        needs = [*needs, *listed.read_text(errors="replace").splitlines()]
    names = [found[0] for need in needs if (found := re.match(r"\w[\w.-]*", need))]
    return _installed(name) or (bool(names) and all(map(_installed, names)))


def _installed(name: str) -> bool:
    from importlib.metadata import distributions

    return bool(name) and any(distributions(name=name))


def _poetry(folder: Path) -> Iterator[Path]:
    env = {k: v for k, v in os.environ.items() if k != "VIRTUAL_ENV" and not keys.is_secret_name(k)}
    try:
        command = ["poetry", "--no-plugins", "env", "info", "--path"]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return
    if done.returncode == 0 and done.stdout.strip():
        yield Path(os.fsdecode(done.stdout.strip()))


def _conda(folder: Path) -> Iterator[Path]:
    known = Path.home() / ".conda" / "environments.txt"
    for file in folder.glob("environment.y*ml"):
        name = re.search(r"(?m)^name:\s*['\"]?([\w.-]+)", file.read_text(errors="replace"))
        if name and known.exists():
            yield from (p for p in map(Path, known.read_text().splitlines()) if p.name == name[1])


def _outside_path() -> str:
    """PATH without Kourai's own virtual environment."""
    own = Path(sys.prefix).resolve() / "bin" if sys.prefix != sys.base_prefix else None
    entries = os.environ.get("PATH", os.defpath).split(os.pathsep)
    return os.pathsep.join(entry for entry in entries if Path(entry).resolve() != own)
