"""The trial copy: a private copy where tests run on an exact tree and on nothing else.

Running here and not in a forge lets the baseline run while the agents edit, keeps what tests
leave behind out of the diff, and gives an ignored file that an agent wrote no say in the proof.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

import filelock

from kourai_tui.forge import ignored, locks, mirror
from kourai_tui.forge.dependencies import siblings
from kourai_tui.forge.folder import Folder
from kourai_tui.forge.project import Project
from kourai_tui.proof.environments import use
from kourai_tui.proof.environments.choice import Environments
from kourai_tui.proof.runners.warm_pytest import WarmPytest
from kourai_tui.state import paths
from kourai_tui.state.forge_names import MAIN


class TrialCopy:
    """The folder that the suites of all the project's packages take turns in. Each forge has one.

    With `apart`, its files are in that folder, and it takes no turns with the project's tests.

    Attributes:
        forge: The name of the forge that it belongs to.
        folder: The copy, or in place the user's checkout.
        scratch: A folder that tests may write to.
        reports: The folder within it for the results of the run that is under way.
        environments: Says which environments serve a tree.
        turn: Held by whoever is using the copy in this process.
        build_caches: Paths that stay from one tree to the next, so that builds are quick.
        needs_set_up: Whether the user's set-up command has yet to run here.
        warm_pytest: Set while many runs are to be expected, by whoever will close it.
        gives_way: Whether its tests run at a low priority.
        is_unattended: Whether nobody installs anything between one proof and the next.
        end_background_run: Set by whoever is running tests in the background; see `make_room`.
    """

    def __init__(self, project: Project, apart: Path | None = None, *, forge: str = MAIN) -> None:
        owner = project.forge(forge)
        home = apart or owner.records
        self.forge = owner.name
        self._project = project
        self._own = Folder(
            project.store, home / "trial" / project.place_of_copy, owner.trial_index_name
        )
        if apart:
            self._own.index = apart / "trial.index"
        self.folder: Folder = project.checkout if project.in_place else self._own
        self.scratch = home / "trial-scratch"
        self.reports = self.scratch / "reports"
        self.environments = Environments(project)
        self.turn = asyncio.Lock()
        self.build_caches = {"target"}
        self.needs_set_up = bool(project.settings.setup_command) and not project.in_place
        self.warm_pytest: WarmPytest | None = None
        self.gives_way = False
        self.is_unattended = False
        self.end_background_run: Callable[[], Awaitable[None]] | None = None
        self._tests_lock = (apart or paths.project_dir(project.root)) / "tests.lock"
        self._linked: tuple[str, ...] = ()
        self._made_by_set_up: set[str] = set()

    async def make_room(self) -> None:
        """Wait until no tests run in the background, cutting a slow run short."""
        if self.end_background_run:
            await self.end_background_run()

    def alone(self) -> filelock.BaseAsyncFileLock:
        """The lock that keeps other copies' test runs out, since they may share a database."""
        self._tests_lock.parent.mkdir(parents=True, exist_ok=True)
        return filelock.AsyncFileLock(self._tests_lock, run_in_executor=False)

    @contextlib.asynccontextmanager
    async def holding(self, tree: str, also_linked: tuple[str, ...] = ()) -> AsyncIterator[None]:
        """Let the folder hold `tree`, the project's linked paths, and those in `also_linked`."""
        if self._project.in_place:
            # Not in a thread: a cancelled task must not get between the swap and its reversal.
            with self._project.swapped(tree):
                yield
        else:
            await asyncio.to_thread(self._lay_out, tree, also_linked)
            yield

    async def keep_what_set_up_made(self) -> None:
        """Note that the set-up command has run, and spare its files from now on."""
        self._made_by_set_up.update(await asyncio.to_thread(self._own.strays))
        self.needs_set_up = False

    def _lay_out(self, tree: str, also_linked: tuple[str, ...]) -> None:
        project = self._project
        folder = self._own
        built = self.environments.built_for(tree)
        wanted = use.sources(project.root, (*project.linked, *also_linked), built)
        with locks.explained(), folder.lock:
            folder.foreign = {*wanted, *self._linked, *self._made_by_set_up, *self.build_caches}
            folder.reset(tree)
            ignored.bring_in_from(folder, wanted, self._linked)
            self._linked = tuple(wanted)
            siblings.link(project.store, tree, project.root, folder.path)
            mirror.mirror(folder, project.checkout, project.head)
