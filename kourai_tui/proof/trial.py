"""A second private copy, where tests run on an exact tree and on nothing else.

Running here and not in the forge lets the baseline run while the agents edit, keeps what tests
leave behind out of the diff, and gives an ignored file that an agent wrote no say in the proof.
"""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator

import filelock

from kourai_tui.forge import ignored, mirror
from kourai_tui.forge.folder import Folder, remove
from kourai_tui.forge.forge import Forge
from kourai_tui.forge.git import ForgeError
from kourai_tui.proof.languages.package import Package, find_package
from kourai_tui.proof.runners.detect import find_runner
from kourai_tui.proof.runners.runs import Plan, TestRun
from kourai_tui.sandbox import environment, process
from kourai_tui.sandbox.confinement import Sandbox
from kourai_tui.sandbox.process import Finished
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state import paths
from kourai_tui.state.settings import Settings

_BUILD_CACHES = ("target",)
_CACHED_RUNS = 24


class Trial:
    """Build it in a thread, after the forge's first sync."""

    def __init__(self, forge: Forge, settings: Settings) -> None:
        self.forge = forge
        self.settings = settings
        root = forge.checkout.path
        self.python = environment.find_python(forge.start, root, settings.python)
        self.package = find_package(forge.start, root)
        self.runner = find_runner(self.package, self.python, settings)
        self._found_from = self._landmarks()
        self._folder = Folder(forge.store, forge.home / "trial" / root.name, "trial")
        self._kept: set[str] = set()
        self._furnished: tuple[str, ...] = ()
        self._set_up = not settings.setup_command or forge.in_place
        self._turn = asyncio.Lock()
        self._runs: dict[tuple[str, Plan], TestRun] = {}

    @property
    def tested_folder(self) -> str:
        """The package whose tests run, from the top of the project; "" where that is all of it."""
        root, folder = self.forge.checkout.path, self.package.folder
        return "" if folder == root or self.settings.test_command else str(folder.relative_to(root))

    def outdated(self) -> bool:
        """Whether the project has since gained an environment, a manifest or another runner."""
        return self._landmarks() != self._found_from

    def follow_forge(self) -> None:
        """A project with no code yet is in whatever language the work in the forge is."""
        forge = self.forge
        found = find_package(forge.cwd, forge.folder.path)
        folder = forge.checkout.path / found.folder.relative_to(forge.folder.path)
        self.package = Package(folder, found.language, draft=found.folder)
        if (runner := find_runner(self.package, self.python, self.settings)) != self.runner:
            self.runner, self._runs = runner, {}

    def _landmarks(self) -> tuple[object, ...]:
        start, root = self.forge.start, self.forge.checkout.path
        package = find_package(start, root)
        return package, package.npm_script("test"), *environment.own_environments(start, root)

    def new_order(self) -> None:
        """Forget failures: the user may have installed what was missing."""
        sound = [(k, r) for k, r in self._runs.items() if not (r.problem or r.having("failed"))]
        self._runs = dict(sound[-_CACHED_RUNS:])

    def forget(self, tree: str) -> None:
        self._runs = {key: run for key, run in self._runs.items() if key[0] != tree}

    def cached(self, tree: str, plan: Plan) -> TestRun | None:
        for (known_tree, known), run in reversed(self._runs.items()):
            selected = known.whole or (known.files, known.ids) == (plan.files, plan.ids)
            if known_tree == tree and selected and plan.watch <= known.watch:
                return run
        return None

    async def run(
        self,
        tree: str,
        plan: Plan,
        *,
        fresh: bool = False,
        timeout: float | None = None,
        stop: asyncio.Event | None = None,
    ) -> TestRun:
        """Run the plan on `tree`. Setting `stop` ends the run early with the results so far."""
        if not self.runner.selects:
            plan = Plan(watch=plan.watch)
        async with self._turn:
            if not fresh and (known := self.cached(tree, plan)):
                return known
            async with self._alone(), self._holding(tree) as workspace:
                limit = timeout or self.settings.test_timeout
                run = await self._execute(plan, workspace, limit, stop or asyncio.Event())
            if not fresh and not (stop and stop.is_set() and run.problem):
                self._runs[tree, plan] = run
            return run

    async def shell(self, tree: str, command: str) -> tuple[Finished, Workspace]:
        """Run any command on `tree`, confined like the tests."""
        async with self._turn, self._alone(), self._holding(tree) as workspace:
            sandbox = Sandbox(workspace, self.settings.sandbox)
            argv = await asyncio.to_thread(sandbox.wrap, ["sh", "-c", command], cwd=workspace.cwd)
            env, timeout = {**workspace.env, "NO_COLOR": "1"}, self.settings.test_timeout
            done = await process.run(
                argv, cwd=workspace.cwd, env=env, timeout=timeout, limit=4 << 20
            )
            return done, workspace

    async def _execute(
        self, plan: Plan, workspace: Workspace, timeout: float, stop: asyncio.Event
    ) -> TestRun:
        out = workspace.scratch / "reports"
        remove(out)
        out.mkdir(parents=True)
        launch = self.runner.launch(plan, workspace, out)
        sandbox = Sandbox(workspace, self.settings.sandbox)
        argv = await asyncio.to_thread(sandbox.wrap, launch.argv, cwd=workspace.cwd)
        env, began = {**workspace.env, **launch.env}, time.monotonic()
        running = asyncio.create_task(
            process.run(argv, cwd=workspace.cwd, env=env, timeout=timeout, limit=launch.limit)
        )
        stopped = asyncio.create_task(stop.wait())
        try:
            await asyncio.wait((running, stopped), return_when=asyncio.FIRST_COMPLETED)
        finally:
            stopped.cancel()
            running.cancel()
            await asyncio.wait((running,))
        cut = Finished(-1, "", False, False, time.monotonic() - began)
        finished = cut if running.cancelled() else running.result()
        return await asyncio.to_thread(self.runner.read, finished, workspace, out)

    @contextlib.asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Runs of one project never overlap, across processes: they may share a database."""
        folder = paths.project_dir(self.forge.checkout.path)
        folder.mkdir(parents=True, exist_ok=True)
        async with filelock.AsyncFileLock(folder / "tests.lock", run_in_executor=False):
            yield

    @contextlib.asynccontextmanager
    async def _holding(self, tree: str) -> AsyncIterator[Workspace]:
        if self.forge.in_place:
            # Not in a thread: a cancelled task must not get between the swap and its reversal.
            with self.forge.swapped(tree):
                yield self._workspace(self.forge.checkout)
            return
        workspace = await asyncio.to_thread(self._lay_out, tree)
        if not self._set_up:
            await set_up(workspace, self.settings)
            self._kept.update(await asyncio.to_thread(self._folder.strays))
            self._set_up = True
            workspace = await asyncio.to_thread(self._lay_out, tree)
        yield workspace

    def _lay_out(self, tree: str) -> Workspace:
        folder, forge = self._folder, self.forge
        with forge.explained(), folder.lock:
            wanted = forge.ledger.furnished
            caches = (
                os.path.relpath(self.package.folder / c, forge.checkout.path) for c in _BUILD_CACHES
            )
            folder.foreign = {*wanted, *self._furnished, *self._kept, *_BUILD_CACHES, *caches}
            folder.reset(tree)
            ignored.furnish(folder, forge.checkout.path, wanted, self._furnished)
            self._furnished = wanted
            mirror.mirror(folder, forge.checkout, forge.head)
            workspace = self._workspace(folder)
            workspace.cwd.mkdir(parents=True, exist_ok=True)
            return workspace

    def _workspace(self, folder: Folder) -> Workspace:
        forge, scratch = self.forge, self.forge.home / "trial-scratch"
        return environment.workspace(
            folder.path,
            self.package.folder,
            forge.checkout.path,
            scratch,
            self.python,
            self.settings,
        )


async def set_up(workspace: Workspace, settings: Settings) -> None:
    """Run the user's set-up command. They wrote or trusted it, so it is not confined."""
    command = settings.setup_command
    done = await process.run(
        ["sh", "-c", command], cwd=workspace.cwd, env=workspace.env, timeout=settings.test_timeout
    )
    if done.code or done.timed_out:
        raise ForgeError(
            f"The set-up command `{command}` failed, so nothing was checked. "
            f"Fix `setup_command` and try again.\n{done.output[-1500:]}"
        )
