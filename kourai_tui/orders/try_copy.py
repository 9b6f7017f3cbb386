"""A throwaway copy of the waiting result, in which the user runs a command of their own."""

import asyncio
import contextlib
import dataclasses
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import filelock

from kourai_tui.core.cancellation import despite_cancel
from kourai_tui.forge.errors import ForgeError
from kourai_tui.forge.folder import remove
from kourai_tui.forge.forge import Forge
from kourai_tui.forge.project import Project
from kourai_tui.orders.standing import standing_of
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.trial_copy import TrialCopy
from kourai_tui.sandbox import environment
from kourai_tui.sandbox.checkout_guard import guard_command
from kourai_tui.state.settings import Settings

# Shows the user a sentence.
Warn = Callable[[str], None]

# The agents and the tests get these only if the user grants them, but a dev server needs them.
_ENV_FILES = (".env", ".env.*", "*/.env", "*/.env.*")
# The shell gives a missing program its usual message and the code 127.
_THROUGH_SHELL = ("/bin/sh", "-c", 'exec "$@"', "kourai")
_STALE = "Your files changed after this result was made, and the copy does not have those changes."
_UNGUARDED = (
    "Large ignored folders in the copy, such as .venv, are links to your own, and the command "
    "can change them: keeping them safe needs bubblewrap, and the sandbox switched on."
)


@dataclass(frozen=True)
class PreparedCommand:
    """How to run the user's command in the copy."""

    argv: list[str]
    cwd: Path
    env: Mapping[str, str]


async def waiting_tree(forge: Forge, warn: Warn) -> str:
    """Return the tree of the waiting result. It is an error if none waits."""
    standing = await asyncio.to_thread(standing_of, forge)
    if not standing:
        raise ForgeError("No result is waiting in this project, so there is nothing to try.")
    if standing.is_stale:
        warn(_STALE)
    return forge.state.tip


@contextlib.asynccontextmanager
async def prepared(
    project: Project, tree: str, argv: Sequence[str], warn: Warn
) -> AsyncIterator[PreparedCommand]:
    """Lay `tree` out for the command, and delete the copy afterwards. The project is not held."""
    async with _throwaway_folder(project.home / "try") as folder:
        trial = await asyncio.to_thread(_trial_in, folder, project)
        workspace = await trial.workspace_for(tree)
        cwd = workspace.root / project.start.relative_to(project.root)
        cwd.mkdir(parents=True, exist_ok=True)
        guard = []
        if project.settings.sandbox.enabled:
            guard = await asyncio.to_thread(guard_command, project.root)
        if not guard and any(_is_linked(workspace.root / path) for path in trial.project.linked):
            warn(_UNGUARDED)
        yield PreparedCommand([*guard, *_THROUGH_SHELL, *argv], cwd, workspace.env)


def _trial_in(folder: Path, project: Project) -> Trial:
    """Return a trial that keeps its files in `folder`, and shares none that an order changes."""
    own = Project(project.start, _with_secrets(project.settings), home=project.home)
    with own.guarded():
        # Whoever holds the project may be using the checkout's index.
        own.checkout.index = folder / "checkout.index"
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(project.checkout.index, own.checkout.index)
        own.snapshot()
    return Trial(own, TrialCopy(own, apart=folder))


def _with_secrets(settings: Settings) -> Settings:
    """Add what the command would have in the user's terminal, but for the providers' keys."""
    return dataclasses.replace(
        settings,
        link=(*settings.link, *_ENV_FILES),
        pass_env=(*settings.pass_env, *environment.withheld_variables(settings)),
    )


def _is_linked(path: Path) -> bool:
    """Whether an ignored path of the copy leads to the user's own files."""
    return path.is_symlink() or path.name == "node_modules"


@contextlib.asynccontextmanager
async def _throwaway_folder(parent: Path) -> AsyncIterator[Path]:
    """Make a folder that is deleted afterwards, or by the next call if this process is killed."""
    parent.mkdir(exist_ok=True)
    async with filelock.AsyncFileLock(parent / "making.lock", run_in_executor=False):
        await asyncio.to_thread(_remove_abandoned, parent)
        folder = Path(tempfile.mkdtemp(dir=parent, prefix="copy-"))
        in_use = _lock_of(folder)
        in_use.acquire()
    try:
        yield folder
    finally:
        await despite_cancel(asyncio.to_thread(remove, folder))
        in_use.release()


def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob("copy-*"):
        with contextlib.suppress(OSError), _lock_of(folder):  # filelock's Timeout is an OSError
            remove(folder)


def _lock_of(folder: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(folder / "in-use.lock", timeout=0)
