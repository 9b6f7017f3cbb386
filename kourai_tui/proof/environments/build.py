"""Builds an environment with the project's package manager, sandboxed but with the network."""

import asyncio
import contextlib
import dataclasses
import os
import re
import shutil
from pathlib import Path

import filelock

from kourai_tui.core.cancellation import despite_cancel, uninterrupted
from kourai_tui.core.errors import KouraiError, explain
from kourai_tui.core.plaintext import inert
from kourai_tui.events import Emit, Notice
from kourai_tui.forge import mirror
from kourai_tui.forge.dependencies import commands, manifests, siblings
from kourai_tui.forge.dependencies.manifests import Manifests
from kourai_tui.forge.folder import Folder, remove
from kourai_tui.proof.environments import built, downloads, editable
from kourai_tui.proof.environments.built import BuiltEnvironment
from kourai_tui.proof.environments.choice import Environments
from kourai_tui.sandbox import environment, process
from kourai_tui.sandbox.confinement import Sandbox
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state import keys

INSTALL_SECONDS = 1800
_LINES_SHOWN = 12
_COMMAND_NOT_FOUND = 127
# Of the variables that look secret, an install gets those that log in to a registry.
_REGISTRY_LOGIN = re.compile(
    r"(?i)(PIP|UV|POETRY|NPM|YARN|PNPM|CARGO_REGISTR(Y|IES))_|NODE_AUTH_TOKEN$|GOPROXY$"
)
# A project's own registry settings, which git often ignores.
_REGISTRY_FILES = (".npmrc", ".yarnrc", ".yarnrc.yml", "uv.toml", "poetry.toml")
_CARGO_FILES = ("config.toml", "config", "credentials.toml")
_NOT_COPIED = shutil.ignore_patterns(".git", ".venv", "venv", "node_modules", "target")


class InstallFailed(KouraiError):
    """The package manager did not finish. The message ends with its last lines."""


async def build(environments: Environments, tree: str, wanted: Manifests) -> None:
    """Build the environment for some of a tree's manifests, unless another process just has."""
    home = environments.home
    folder = home / wanted.key
    source = folder / "tree" / environments.project.place_of_copy
    job = _Build(environments, tree, BuiltEnvironment(wanted, folder, source))
    try:
        (home / "cache").mkdir(parents=True, exist_ok=True)
        async with filelock.AsyncFileLock(home / "build.lock", run_in_executor=False):
            if not built.find(home, wanted):
                await job.run()
    except OSError as error:
        raise InstallFailed(explain(error)) from error


async def try_to_build(
    environments: Environments, tree: str, wanted: Manifests, emit: Emit
) -> bool:
    """Whether the build succeeds. Why it does not is told, and kept for the proof."""
    try:
        await build(environments, tree, wanted)
    except InstallFailed as failure:
        environments.problems[wanted.key] = str(failure)
        environments.failed.add(wanted.key)
        emit(Notice(str(failure), "warning"))
        return False
    return True


class _Build:
    """One run of a package manager, on a copy of `tree` that is made for it."""

    def __init__(self, environments: Environments, tree: str, planned: BuiltEnvironment) -> None:
        self._project = environments.project
        self._environments = environments
        self._tree = tree
        self._planned = planned
        self._manifests = planned.manifests
        self._installer = planned.manifests.package_manager
        self._cache = environments.home / "cache"
        self._siblings: dict[Path, Path] = {}
        self._copy = Folder(self._project.store, planned.source, "environment")
        self._copy.index = planned.folder / "index"

    async def run(self) -> None:
        """Install. The record that makes it count as built is written last."""
        try:
            workspace = await uninterrupted(asyncio.to_thread(self._prepare))
            for step in self._installer.steps:
                await self._run_step(self._words_of(step), workspace)
            await uninterrupted(asyncio.to_thread(self._finish))
        except BaseException:
            await despite_cancel(asyncio.to_thread(remove, self._planned.folder))
            raise

    def _prepare(self) -> Workspace:
        project = self._project
        planned = self._planned
        remove(planned.folder)
        with project.guarded():
            self._copy.reset(self._tree)
            mirror.mirror(self._copy, project.checkout, project.head)  # a version may come from git
        for path in project.linked:
            if os.path.basename(path) in _REGISTRY_FILES:
                with contextlib.suppress(FileNotFoundError):
                    shutil.copy(project.root / path, planned.source / path)
        self._copy_siblings()
        if self._manifests.ecosystem == "rust":
            self._link_cargo_settings()
        cwd = planned.source / self._manifests.prefix
        scratch = planned.folder / "scratch"
        return Workspace(planned.source, cwd, project.root, scratch, self._env(), installs=True)

    def _copy_siblings(self) -> None:
        """Copy them for the time of the install, since building a package writes into it."""
        project = self._project
        source = self._planned.source
        self._siblings = siblings.places(project.store, self._tree, project.root, source)
        named = siblings.named_in(project.store, self._tree, project.root)
        for place, sibling in self._siblings.items():
            _copy_packages(sibling, place, named)

    def _link_cargo_settings(self) -> None:
        users = downloads.cargo_home()
        self._planned.target.mkdir(exist_ok=True)
        for name in _CARGO_FILES:
            if (users / name).exists():
                (self._planned.target / name).symlink_to(users / name)

    def _env(self) -> dict[str, str]:
        python = self._environments.users_python(self._manifests.prefix)
        env = environment.project_env(python, self._project.settings)
        for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_NO_SYNC", "UV_FROZEN", "UV_LOCKED"):
            env.pop(name, None)
        env |= {name: value for name, value in os.environ.items() if _is_login(name)}
        if environment.prefix_of(python) or self._project.settings.python:
            env.setdefault("UV_PYTHON", os.path.realpath(python))
        templates = {**self._installer.install_env, **self._installer.run_env}
        env |= {name: self._filled(value) for name, value in templates.items()}
        return {**env, "XDG_CACHE_HOME": str(self._cache), "NO_COLOR": "1"}

    def _filled(self, template: str) -> str:
        python = self._environments.users_python(self._manifests.prefix)
        return template.format(python=python, target=self._planned.target, cache=self._cache)

    def _words_of(self, step: tuple[str, ...]) -> list[str]:
        """The step's command; none where it would be given nothing to install."""
        words = [self._filled(word) for word in step if word not in ("{selection}", "{unlocked}")]
        if "{unlocked}" in step:
            files = commands.unlocked_requirements(self._manifests)
            return [*words, *(f"-r{path}" for path in files)] if files else []
        if "{selection}" not in step:
            return words
        selection = commands.selection(self._manifests)
        if not selection and not self._installer.extra_option:
            return []
        return words + selection

    async def _run_step(self, words: list[str], workspace: Workspace) -> None:
        if not words:
            return
        settings = dataclasses.replace(
            self._project.settings.sandbox, network=True, writable=(), ports=()
        )
        argv = await asyncio.to_thread(
            Sandbox(workspace, settings).wrap,
            words,
            cwd=workspace.cwd,
            writable=[self._planned.folder / "tree", self._cache],
        )
        done = await process.run(
            argv, cwd=workspace.cwd, env=workspace.env, timeout=INSTALL_SECONDS
        )
        name = self._installer.name
        if done.timed_out:
            raise InstallFailed(f"{name} did not end within {INSTALL_SECONDS // 60} minutes.")
        if done.code == _COMMAND_NOT_FOUND and not shutil.which(
            name.lower(), path=workspace.env["PATH"]
        ):
            raise InstallFailed(f"This project uses {name}, which is not on PATH. Install it.")
        if done.code:
            output = inert(keys.mask(done.output)).replace(f"{workspace.root}/", "")
            last_lines = [line for line in output.splitlines() if line.strip()][-_LINES_SHOWN:]
            raise InstallFailed("\n".join([f"{name} failed:", *last_lines]))

    def _finish(self) -> None:
        planned = self._planned
        for place, sibling in self._siblings.items():
            remove(place)
            place.symlink_to(sibling)
        remove(planned.folder / "scratch")
        if self._manifests.ecosystem == "python":
            editable.make_local_packages_editable(planned.target, planned.source)
        prefix = self._manifests.prefix
        locks = self._rewritten_locks()
        paths = tuple(prefix + name for name in locks)
        installed = (*self._installed(), *self._generated_modules())
        dataclasses.replace(planned, installed=installed, locks=paths).save()
        # The same build serves the tree once the new lock files have joined it.
        updated = dataclasses.replace(self._manifests, files={**self._manifests.files, **locks})
        alias = planned.folder.with_name(updated.key)
        if not built.find(self._environments.home, updated):
            remove(alias)
            alias.symlink_to(planned.folder.name)

    def _rewritten_locks(self) -> dict[str, str]:
        """The new text of each lock file that the install changed, and that the project keeps."""
        had = self._manifests.files
        kept = [name for name in self._installer.locks if name in had]
        locks = {}
        for name in (*kept, *self._installer.completes):
            file = self._planned.source / self._manifests.prefix / name
            if file.is_file() and not file.is_symlink():
                text = file.read_bytes().decode("utf-8-sig", errors="replace")
                if text != had.get(name):
                    locks[name] = text
        return locks

    def _installed(self) -> tuple[str, ...]:
        """The folders to link into a copy. A workspace's members may each have one."""
        if self._manifests.ecosystem not in ("python", "node"):
            return ()
        prefix = self._manifests.prefix
        folders = {os.path.dirname(path) for path in self._manifests.files}
        paths = [os.path.join(prefix, folder, self._installer.target) for folder in sorted(folders)]
        return tuple(path for path in paths if (self._planned.source / path).is_dir())

    def _generated_modules(self) -> list[str]:
        """The ignored Python files that building the project wrote, such as a `_version.py`."""
        if self._manifests.ecosystem != "python":
            return []
        paths = self._copy.list_files("--others", "--ignored", "--exclude-standard", "--directory")
        modules = [path for path in paths if path.endswith(".py")]
        # A link could lead to a file that the sandbox hides.
        return [path for path in modules if not (self._planned.source / path).is_symlink()]


def _is_login(name: str) -> bool:
    return keys.is_secret_name(name) and bool(_REGISTRY_LOGIN.match(name))


def _copy_packages(original: Path, place: Path, named: list[Path]) -> None:
    """Copy the packages that hold what is `named`, and link all else that is in `original`."""
    is_needed = any(path.is_relative_to(original) for path in named)
    if not is_needed or not original.is_dir() or original.name.startswith("."):
        place.symlink_to(original)
    elif any((original / name).exists() for name in manifests.MANIFEST_NAMES):
        shutil.copytree(original, place, symlinks=True, ignore=_NOT_COPIED)
    else:
        place.mkdir()
        for entry in original.iterdir():
            _copy_packages(entry, place / entry.name, named)
