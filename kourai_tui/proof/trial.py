"""Runs one package's tests and linter in the trial copy, on any tree."""

import asyncio
import contextlib
import dataclasses
import functools
import os
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kourai_tui.forge.errors import ForgeError
from kourai_tui.forge.folder import remove
from kourai_tui.forge.forge import Forge
from kourai_tui.forge.project import Project
from kourai_tui.proof import probes, shared_runs
from kourai_tui.proof.environments import use
from kourai_tui.proof.environments.built import BuiltEnvironment
from kourai_tui.proof.environments.choice import Need
from kourai_tui.proof.languages.known import LANGUAGES
from kourai_tui.proof.languages.package import Package, find_package, main_package
from kourai_tui.proof.launch import PORTS_LOG, TestLaunch
from kourai_tui.proof.linters.findings import Finding
from kourai_tui.proof.preflight.lacks import Lack
from kourai_tui.proof.preflight.supplies import Supplies, ports_tried
from kourai_tui.proof.run_cache import RunCache
from kourai_tui.proof.runners import pytest_runner
from kourai_tui.proof.runners.detect import find_runner
from kourai_tui.proof.runners.node_runner import compile_cache
from kourai_tui.proof.runners.remedies import Remedies
from kourai_tui.proof.runners.runs import Plan, Runner, TestRun
from kourai_tui.proof.trial_copy import TrialCopy
from kourai_tui.sandbox import environment, process
from kourai_tui.sandbox.confinement import Sandbox
from kourai_tui.sandbox.process import Finished
from kourai_tui.sandbox.workspace import Workspace
from kourai_tui.state import keys
from kourai_tui.state.settings import Settings

# Its tests, its settings, and the doctests that it collects unasked.
_PYTEST_READS = re.compile(r"\.(py|ini|toml|cfg)$|(^|/)test[^/]*\.txt$")
_LINTER_OUTPUT_BYTES = 4 << 20
_QUICK_BUILDS = dict(variable for language in LANGUAGES for variable in language.quick_builds)


@dataclass(frozen=True)
class LinterRun:
    """How a linter's command ended, and what was read from its output."""

    finished: Finished
    findings: tuple[Finding, ...]


class Trial:
    """Runs a package's tests on any tree of the project's store, one run at a time.

    Building one blocks. Before the first run, the project must have taken a snapshot.

    Attributes:
        package: By default the project's main package; `of` gives the trials of the others.
        python: The user's interpreter for the package. A tree with other dependencies has its own.
        lacks_by_gist: For each way in which tests were seen to fail, what the copy lacked.
            It is only kept while the copy is unattended, when nobody can grant that.
    """

    def __init__(
        self, project: Project, copy: TrialCopy | None = None, package: Package | None = None
    ) -> None:
        self.project = project
        self.copy = copy or TrialCopy(project)
        self.package = package or self._main_package()
        self.python = environment.find_python(
            self._python_folder, project.root, self.settings.python
        )
        self.runner = find_runner(self.package, self.python, self.settings)
        self._remedies = Remedies()
        self._abridges = True
        self.lacks_by_gist: dict[str, frozenset[Lack]] = {}
        self._built_from = (self.package, *self._own_environments())
        self._others: dict[Package, Trial] = {}
        self._cache = RunCache()
        self._linter_runs: dict[tuple[str, str], LinterRun] = {}

    @classmethod
    def in_forge(cls, forge: Forge) -> "Trial":
        """The main package's trial, in the forge's own trial copy. It blocks."""
        return cls(forge.project, TrialCopy(forge.project, forge=forge.name))

    @property
    def settings(self) -> Settings:
        """The project's settings."""
        return self.project.settings

    @property
    def tested_folder(self) -> str:
        """The package whose tests run, from the top of the project; "" where that is all of it."""
        if self.package.folder == self.project.root or self.settings.test_command:
            return ""
        return str(self.package.folder.relative_to(self.project.root))

    def outdated(self) -> bool:
        """Whether the project has since gained an environment, a manifest or another runner."""
        is_same = (self._main_package(), *self._own_environments()) == self._built_from
        return not is_same or any(map(Trial._has_other_environments, self._others.values()))

    def is_for(self, package: Package) -> bool:
        """Whether this is the trial of that package."""
        own = self.package
        is_same_code = (package.folder, package.language) == (own.folder, own.language)
        is_same_build = (package.features, package.is_workspace) == (own.features, own.is_workspace)
        return is_same_code and is_same_build

    def of(self, package: Package) -> "Trial":
        """The trial of any package of the project, in the same copy. It blocks."""
        if self.is_for(package):
            return self
        if package not in self._others:
            self._others[package] = Trial(self.project, self.copy, package)
        return self._others[package]

    def is_confined(self) -> bool:
        """Whether the tests run in a sandbox. It blocks."""
        return Sandbox(self._workspace(), self.settings.sandbox).available

    async def adopt_package_of(self, tree: str) -> None:
        """Choose the package and the runner by `tree`, for a project that has no code yet."""
        project = self.project
        async with self.files_of(tree) as workspace:
            start = workspace.root / project.start.relative_to(project.root)
            found = main_package(start, workspace.root)
        folder = project.root / found.folder.relative_to(workspace.root)
        self.package = dataclasses.replace(found, folder=folder)
        runner = find_runner(self.package, self.python, self.settings)
        if runner != self.runner:
            self.runner = runner
            self._cache = RunCache()

    def forget_failures(self) -> None:
        """Drop the cached runs that went wrong: the user may have installed what was missing."""
        self._cache.forget(lambda _tree, _plan, run: run.problem)
        if not self.copy.is_unattended:
            self._cache.forget(lambda _tree, _plan, run: run.having("failed"))
            self._linter_runs = {}
            self._remedies.in_vain.clear()
        self._cache.forget_oldest()

    def forget(self, tree: str) -> None:
        """Drop the cached runs on one tree."""
        self._cache.forget(lambda its_tree, _plan, _run: its_tree == tree)
        self._linter_runs = {key: run for key, run in self._linter_runs.items() if key[0] != tree}
        shared_runs.of(self.project).forget(tree)

    def forget_all(self) -> None:
        """Drop the cached runs of every package, because an environment has been built."""
        shared_runs.of(self.project).forget()
        for trial in (self, *self._others.values()):
            trial._cache = RunCache()
            trial._linter_runs = {}

    def stop_abridging(self) -> bool:
        """Give experiments the project's whole command from now on. False if that is not new."""
        did_abridge = self._abridges
        self._abridges = False
        self._cache.forget(lambda _tree, plan, _run: plan.may_be_abridged)
        return did_abridge

    def missing(self, tree: str) -> list[Need]:
        """The environments that this package's tests need on `tree`, and lack. It blocks."""
        environments = self.copy.environments
        needs = []
        for need in environments.missing(tree):
            is_own = need.manifests.ecosystem == self.package.language
            is_own = is_own and environments.serves(need.manifests, tree, self.package.folder)
            if is_own or (self.settings.test_command and need.is_changed):
                needs.append(need)
        return needs

    def missing_for_old_code(self, base: str, tip: str) -> list[Need]:
        """Those that `base` lacks, and without which any test could fail there. It blocks."""
        spoils = self.copy.environments.spoils_comparison
        return [need for need in self.missing(base) if spoils(need, tip)]

    def workspace_in(self, root: Path, start: Path, scratch: Path, tree: str) -> Workspace:
        """The workspace of a copy at `root` that holds `tree`, with its environments. It blocks."""
        built = self.copy.environments.built_for(tree)
        active = self._serving(tree, built)
        python = use.python_among(active) or self.python
        plain = environment.workspace(
            root, start, self.project.root, scratch, python, self.settings
        )
        return use.with_variables(plain, built, active)

    async def run(
        self,
        tree: str,
        plan: Plan,
        *,
        fresh: bool = False,
        timeout: float | None = None,
        stop: asyncio.Event | None = None,
        supplies: Supplies | None = None,
    ) -> TestRun:
        """Run the plan on `tree`, or answer from an earlier run that covers it.

        A `fresh` run neither uses nor joins the cache. Setting `stop` ends the run early, with
        the results so far. `supplies` are for a fresh run that is an experiment.
        """
        supplies = supplies or Supplies()
        if not self.runner.selects and not plan.caps:
            plan = Plan(watch=plan.watch)
        if plan.caps and not self._abridges:
            plan = dataclasses.replace(plan, is_unabridged=True)
        stop = stop or asyncio.Event()
        async with self.copy.turn:
            if not fresh and (known := self._cache.covering(tree, plan)):
                return known
            if await asyncio.to_thread(self._holds_no_python, tree):
                return self._cache.runs.setdefault((tree, plan), pytest_runner.nothing_found())
            async with self._ready_to_run(tree, supplies.files) as workspace:
                timeout = timeout or self.settings.test_timeout
                if plan.caps:
                    timeout = min(timeout, plan.caps.wall_seconds)
                execute = functools.partial(self._execute, plan, workspace, timeout, stop, supplies)
                runner = self._remedies.runner or await asyncio.to_thread(self._runner_for, tree)
                if plan.caps:
                    run = await execute(runner)
                else:
                    run = await self._remedies.run(tree, runner, execute, workspace, timeout)
            was_cut_short = stop.is_set() and run.problem
            if not fresh and not was_cut_short:
                self._cache.add(tree, plan, run)
            return run

    async def run_baseline(self, tree: str, stop: asyncio.Event) -> TestRun:
        """Run the whole suite on `tree`, unless another forge of this process does or did."""
        environments = await asyncio.to_thread(self.copy.environments.built_for, tree)
        conditions = (self.package, self.runner, self.settings, self.project.linked, environments)
        own = shared_runs.SharedRun(tree, conditions, self.copy.forge)
        shared = shared_runs.of(self.project)
        other = shared.like(own)
        if other and (run := await shared_runs.outcome(other, stop)):
            self._cache.add(tree, Plan(), run)
            return run
        shared.add(own)
        try:
            run = await self.run(tree, Plan(), stop=stop)
            own.run = None if stop.is_set() and run.problem else run
            return run
        finally:
            own.ended.set()

    async def run_linter(
        self, tree: str, command: str, parse: Callable[[str, Workspace], tuple[Finding, ...]]
    ) -> LinterRun:
        """Run a linter's command on `tree`, confined like the tests, once for each tree.

        `parse` reads the output while the files that it names are still laid out.
        """
        if (tree, command) not in self._linter_runs:
            async with self.copy.turn, self._ready_to_run(tree) as workspace:
                sandbox = Sandbox(workspace, self.settings.sandbox)
                argv = await asyncio.to_thread(
                    sandbox.wrap, ["sh", "-c", command], cwd=workspace.cwd
                )
                finished = await process.run(
                    argv,
                    cwd=workspace.cwd,
                    env={**workspace.env, **compile_cache(workspace), "NO_COLOR": "1"},
                    timeout=self.settings.test_timeout,
                    limit=_LINTER_OUTPUT_BYTES,
                )
                findings = parse(finished.output, workspace)
            self._linter_runs[tree, command] = LinterRun(finished, findings)
        return self._linter_runs[tree, command]

    def python_for(self, tree: str) -> Path:
        """The interpreter that runs the package's tests on `tree`. It blocks."""
        serving = self._serving(tree, self.copy.environments.built_for(tree))
        return use.python_among(serving) or self.python

    async def run_offline(
        self, tree: str, argv: Sequence[str], env: Mapping[str, str], timeout: float
    ) -> Finished:
        """Run a program on `tree`, in the sandbox, without what the settings open to tests."""
        closed = dataclasses.replace(self.settings.sandbox, network=False, ports=(), writable=())
        async with self.copy.turn, self._ready_to_run(tree) as workspace:
            sandbox = Sandbox(workspace, closed)
            wrapped = await asyncio.to_thread(sandbox.wrap, argv, cwd=workspace.cwd)
            variables = {**workspace.env, **env}
            return await process.run(wrapped, cwd=workspace.cwd, env=variables, timeout=timeout)

    @contextlib.asynccontextmanager
    async def files_of(self, tree: str) -> AsyncIterator[Workspace]:
        """Lay `tree` out to be read. Nothing of the project's is run."""
        await self.copy.make_room()
        async with self.copy.turn, self._holding(tree) as workspace:
            yield workspace

    async def workspace_for(self, tree: str) -> Workspace:
        """Lay `tree` out as for a test run. It stays until this trial is next used."""
        async with self.copy.turn, self._ready_to_run(tree) as workspace:
            return workspace

    def _main_package(self) -> Package:
        """The user's own `test_command` runs where they are. Otherwise Kourai may look below."""
        find = find_package if self.settings.test_command else main_package
        return find(self.project.start, self.project.root)

    @property
    def _python_folder(self) -> Path:
        """Where the search for the interpreter begins: the user's folder, if that is within."""
        start = self.project.start
        return start if start.is_relative_to(self.package.folder) else self.package.folder

    def _own_environments(self) -> list[Path]:
        return list(environment.own_environments(self._python_folder, self.project.root))

    def _has_other_environments(self) -> bool:
        return tuple(self._own_environments()) != self._built_from[1:]

    def _holds_no_python(self, tree: str) -> bool:
        """Whether pytest was chosen only for want of another runner, and would find nothing."""
        if not self.runner.selects or self.runner.command or self.settings.setup_command:
            return False
        return not any(map(_PYTEST_READS.search, self.project.store.paths(tree)))

    def _serving(self, tree: str, built: list[BuiltEnvironment]) -> list[BuiltEnvironment]:
        """Those of the built environments that are this package's."""
        serves = self.copy.environments.serves
        return [each for each in built if serves(each.manifests, tree, self._python_folder)]

    def _runner_for(self, tree: str) -> Runner:
        python = use.python_among(self._serving(tree, self.copy.environments.built_for(tree)))
        return find_runner(self.package, python, self.settings) if python else self.runner

    async def _execute(
        self,
        plan: Plan,
        workspace: Workspace,
        timeout: float,
        stop: asyncio.Event,
        supplies: Supplies,
        runner: Runner,
    ) -> TestRun:
        reports = self.copy.reports
        remove(reports)
        reports.mkdir(parents=True)
        invocation = await asyncio.to_thread(runner.invocation, plan, workspace, reports)
        sandbox = Sandbox(workspace, self.settings.sandbox)
        launch = TestLaunch(
            invocation,
            plan,
            workspace,
            sandbox,
            reports,
            supplies,
            timeout,
            warm=self.copy.warm_pytest,
            gives_way=self.copy.gives_way,
        )
        finished = await launch.until(stop)
        run = await asyncio.to_thread(runner.read, finished, workspace, reports)
        run = dataclasses.replace(
            run,
            ports_tried=ports_tried(reports / PORTS_LOG),
            probes_hit=probes.hit(reports),
            calls=probes.calls(reports),
        )
        return run.masked(keys.masker()) if self.settings.pass_env else run

    @contextlib.asynccontextmanager
    async def _ready_to_run(
        self, tree: str, also_linked: tuple[str, ...] = ()
    ) -> AsyncIterator[Workspace]:
        """Lay `tree` out and set it up, while no tests run that it could disturb."""
        async with contextlib.AsyncExitStack() as turn:
            if await asyncio.to_thread(self._may_share):
                await turn.enter_async_context(self.copy.alone())
            if self.copy.needs_set_up:
                async with self._holding(tree) as workspace:
                    await set_up(workspace, self.settings)
                await self.copy.keep_what_set_up_made()
            async with self._holding(tree, also_linked) as workspace:
                yield workspace

    @contextlib.asynccontextmanager
    async def _holding(
        self, tree: str, also_linked: tuple[str, ...] = ()
    ) -> AsyncIterator[Workspace]:
        self.copy.build_caches.add(
            os.path.relpath(self.package.folder / "target", self.project.root)
        )
        async with self.copy.holding(tree, also_linked):
            workspace = await asyncio.to_thread(
                self.workspace_in,
                self.copy.folder.path,
                self.package.folder,
                self.copy.scratch,
                tree,
            )
            if not self.project.in_place:
                # A package that the change adds is not in the old tree.
                workspace.cwd.mkdir(parents=True, exist_ok=True)
                workspace = dataclasses.replace(workspace, env={**workspace.env, **_QUICK_BUILDS})
            yield workspace

    def _may_share(self) -> bool:
        """Whether a run could share a port, a database or a folder with another forge's."""
        granted = self.settings.sandbox
        if granted.network or granted.ports or granted.writable:
            return True
        if self.project.in_place or self.copy.needs_set_up:  # the set-up is not confined
            return True
        return not Sandbox(self._workspace(), granted).closes_loopback

    def _workspace(self) -> Workspace:
        copy = self.copy
        return environment.workspace(
            copy.folder.path,
            self.package.folder,
            self.project.root,
            copy.scratch,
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
