"""Brings a survey up to date with one tree, measuring only what changed."""

import asyncio
import os
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from kourai_tui.forge import git
from kourai_tui.proof.languages import roles
from kourai_tui.proof.languages.source import ParsedFile
from kourai_tui.proof.linters.findings import Finding
from kourai_tui.proof.measurements import Measurements
from kourai_tui.proof.runners.runs import file_of, name_of
from kourai_tui.proof.trial import Trial
from kourai_tui.proof.typecheck.check import introduced_type_errors
from kourai_tui.state import paths
from kourai_tui.state.board import Board
from kourai_tui.state.surveys import (
    Dismissals,
    Gain,
    History,
    ModuleRecord,
    Monster,
    Survey,
    Weakness,
)
from kourai_tui.survey import gains, labours, quarry, weaknesses
from kourai_tui.survey.catchers import CatcherKeys
from kourai_tui.survey.modules import SurveyedTree, code_key, statements_of
from kourai_tui.survey.search import FaultSearch
from kourai_tui.survey.shield import is_current
from kourai_tui.survey.tracing import TracedPackage, trace_package

_LATEST_COMMITS = 500
# Every module gets this many faults before any gets more, so that the whole Shield fills in soon.
_FIRST_LOOK = 12
# Hears what is being done, and whether that is worth showing at once.
Tell = Callable[[str, bool], Awaitable[None]]


class Measuring:
    """One pass over a tree. `survey` is sound at any moment, so a pass may be cut short."""

    def __init__(
        self,
        measurements: Measurements,
        files: SurveyedTree,
        earlier: Survey,
        dismissals: Dismissals,
        tell: Tell,
    ) -> None:
        self._measurements = measurements
        self._project = measurements.trial.project
        self._files = files
        self._dismissals = dismissals
        self._tell = tell
        self._is_first_monster = True
        self._searches: dict[str, FaultSearch] = {}
        self._keys: dict[Trial, CatcherKeys] = {}
        self._earlier = {each.path: each for each in earlier.modules}
        self._records = {p: each for p, each in self._earlier.items() if p in files.modules}
        self._histories = {each.path: each for each in earlier.histories}
        self._rest = replace(earlier, tree="")
        if earlier.tree or earlier.labours:
            self._rest = replace(self._rest, labours=labours.offered(earlier, dismissals))

    @property
    def survey(self) -> Survey:
        """All that is known so far."""
        modules = tuple(self._records.values())
        return replace(self._rest, modules=modules, histories=tuple(self._histories.values()))

    async def run(self, first: str = "") -> None:
        """Trace and lint what changed. Then plant faults: in `first`, and the busiest modules."""
        files = self._files
        await self._count_changes()
        tests_key = files.key(files.tests)
        sources = await asyncio.to_thread(files.read, self._to_trace(tests_key))
        findings = await self._findings(sources)
        traced = await self._trace(sources)
        for path, source in sources.items():
            found = findings.get(path, ())
            self._records[path] = await asyncio.to_thread(self._record, source, traced[path], found)
            old = self._earlier.get(path)
            self._gain(gains.before_faults(old, self._records[path], self._rest.labours))
        for path in files.modules.keys() - self._records.keys():  # too large, or not text
            self._records[path] = ModuleRecord(path, files.modules[path].sha, "", (), 0)
        self._rest = replace(self._rest, tests_key=tests_key)
        await self._find_loose_weaknesses([each for each in traced.values() if each])

        unhunted = [path for path in sources if not self._records[path].is_hunted]
        unhunted = [path for path in unhunted if self._records[path].is_traced]
        unhunted.sort(key=lambda path: (path != first, -self._history(path).changes))
        for path in unhunted:  # what still stands is back on show before anything is run
            if self._records[path].outcome_keys:
                await self._hunt(sources[path], traced[path], "", most=0)
        for doing, most in (("Planting faults in", _FIRST_LOOK), ("Looking deeper into", None)):
            unhunted = [path for path in unhunted if not self._records[path].is_hunted]
            for number, path in enumerate(unhunted, 1):
                where = f"{doing} {path} ({number} of {len(unhunted)})"
                await self._tell(where, number == 1)
                await self._hunt(sources[path], traced[path], where, most)
        offered = labours.offered(self.survey, self._dismissals)
        self._rest = replace(self._rest, tree=files.tree, labours=offered)

    def _history(self, path: str) -> History:
        return self._histories.get(path) or History(path)

    def _gain(self, found: Iterable[Gain]) -> None:
        known = {gain.id for gain in self._rest.gains}
        new = [gain for gain in found if gain.id not in known]
        self._rest = replace(self._rest, gains=(*self._rest.gains, *new))

    async def _count_changes(self) -> None:
        options = ("-z", "--format=", "--name-only", "--no-show-signature", f"-{_LATEST_COMMITS}")
        log = await asyncio.to_thread(self._project.checkout.ask, "log", *options)
        changes = Counter(path.strip("\n") for path in git.split(log))
        for path in self._files.modules:
            self._histories[path] = replace(self._history(path), changes=changes[path])

    def _to_trace(self, tests_key: str) -> list[str]:
        """The modules that changed or were left unfinished. A changed test may reach any."""
        files = self._files
        if tests_key != self._rest.tests_key:
            return list(files.modules)
        settled = {
            path
            for path, record in self._records.items()
            if is_current(record, files) and (record.is_hunted or not record.statements)
        }
        return [path for path in files.modules if path not in settled]

    async def _findings(self, sources: Collection[str]) -> dict[str, list[Finding]]:
        """The lint and type findings of these modules: what adding them anew would introduce."""
        if not sources:
            return {}
        await self._tell("Checking lint and types", False)
        tree = self._files.tree
        without = await asyncio.to_thread(self._files.store.tree_with, tree, dict.fromkeys(sources))
        measurements = self._measurements
        lint = await (await measurements.linter_of_all(tree)).introduced(without, tree)
        types = await introduced_type_errors(measurements.trial, without, tree, measurements.emit)
        by_path = defaultdict(list)
        for finding in (*lint.findings, *types.findings):
            by_path[finding.path].append(finding)
        return by_path

    async def _trace(self, sources: Mapping[str, ParsedFile]) -> dict[str, TracedPackage | None]:
        """For each module, the run of its package's tests; None if that has no suite."""
        trials = await asyncio.to_thread(self._measurements.all_tested, self._files.tree)
        owners = {path: _owner(path, trials) for path in sources}
        runs = {}
        for trial in trials:
            own = {path: source for path, source in sources.items() if owners[path] is trial}
            if own:
                await self._tell("Running the tests, to see which lines they run", False)
                runs[trial] = await trace_package(trial, self._files, own)
        if runs:
            problem = next((each.problem for each in runs.values() if each.problem), "")
            has_tests = any(each.experiments.after.outcomes for each in runs.values())
            failing = tuple(test for each in runs.values() for test in each.failing)
            self._rest = replace(self._rest, problem=problem, has_tests=has_tests, failing=failing)
        return {path: runs[owner] if owner else None for path, owner in owners.items()}

    def _record(
        self, source: ParsedFile, traced: TracedPackage | None, findings: Sequence[Finding]
    ) -> ModuleRecord:
        """The module's new record. While its code is the same, it keeps its faults' outcomes."""
        path = source.path
        is_traced = not traced or path not in traced.unknown
        run = traced.run if traced else frozenset()
        test_files = tuple(sorted(traced.test_files.get(path, ()))) if traced else ()
        statements = statements_of(source)
        record = ModuleRecord(
            path,
            self._files.modules[path].sha,
            code_key(source),
            functions=tuple(function.name for function in source.functions),
            statements=len(statements),
            statements_run=len(run.intersection(statements)),
            is_traced=is_traced,
            test_files=test_files,
            tests_key=self._files.key(test_files),
            findings=tuple(map(str, findings)),
            suppressions=weaknesses.suppressions_in(source),
        )
        weak = weaknesses.in_module(source, run if is_traced else None, findings)
        record = replace(record, weaknesses=tuple(gains.marked(each, record) for each in weak))
        old = self._earlier.get(path)
        if not old or old.code_key != record.code_key:
            return record
        # Where the runner does not tell which tests reach a module, any of them may.
        is_reach_known = not traced or bool(traced.tests_at)
        if old.is_hunted and is_reach_known and _basis(old) == _basis(record):
            return replace(old, findings=record.findings, weaknesses=record.weaknesses)
        return replace(record, catchers=old.catchers, outcome_keys=old.outcome_keys)

    async def _hunt(
        self, source: ParsedFile, traced: TracedPackage | None, doing: str, most: int | None
    ) -> None:
        """Try the module's faults, or so many of them. After the last, see what it has gained."""
        path = source.path
        if not traced:
            self._finish(replace(self._records[path], is_hunted=True), caught=())
            return
        if path not in self._searches:
            self._searches[path] = await asyncio.to_thread(self._search, source, traced)
        search = self._searches[path]
        for fault in search.waiting[:most]:
            await self._tell(f"{doing}: {search.progress}", False)
            is_caught = await search.try_next()
            self._records[path] = replace(search.record, is_hunted=False)
            if is_caught is False:
                self._histories[path] = gains.sighted(self._history(path), search.record)
                await self._tell(f"A fault survives in {path}", self._is_first_monster)
                self._is_first_monster = False
            elif is_caught and fault.monster.id in self._history(path).survivors:
                self._gain([gains.slaying(fault.monster)])
                await self._tell(f"A monster has fallen in {path}", True)
        self._records[path] = search.record
        if not search.waiting:
            self._finish(search.record, self._searches.pop(path).caught)

    def _search(self, source: ParsedFile, traced: TracedPackage) -> FaultSearch:
        """The module's faults, with the old survivors first so that a hunt can soon go on."""
        modules = sum(1 for each in self._records.values() if each.statements)
        record = self._records[source.path]
        history = self._history(source.path)
        size = quarry.sample_size(source, record.statements_run, modules) + history.extra_faults
        faults = quarry.in_turn(source, traced)
        record = replace(record, unsampled=len(faults[size:]))
        trial = traced.experiments.trial
        if trial not in self._keys:
            self._keys[trial] = CatcherKeys(self._files, traced.experiments.after)
        return FaultSearch(record, faults[:size], traced, self._keys[trial], history.survivors)

    def _finish(self, record: ModuleRecord, caught: Sequence[Monster]) -> None:
        """Keep a module's whole measurement, and what it has gained."""
        path = record.path
        history = self._history(path)
        dismissed = self._dismissals.monsters
        old = self._earlier.get(path)
        self._records[path] = record
        self._gain(gains.in_module(old, record, history, caught, self._rest.labours, dismissed))
        self._histories[path] = gains.remembered(history, record, dismissed)

    async def _find_loose_weaknesses(self, traced: Sequence[TracedPackage]) -> None:
        """Find the flaky tests, the old docs and the open issues, and see which were mended."""
        files = self._files
        found = await asyncio.to_thread(weaknesses.in_docs, self._project, files)
        board = Board(paths.project_dir(self._project.root))
        for issue in await asyncio.to_thread(board.issues) if board.path.exists() else ():
            found.append(Weakness("issue", "", issue.id, issue.title, issue.as_order()))
        flaky = {test for each in traced for test in each.flaky}
        for test in sorted(flaky):
            detail = "it failed, and passed when run again"
            found.append(Weakness("flaky", file_of(test), 1, name_of(test), detail))

        standing = {each.id for each in found}
        ran = {name_of(test) for each in traced for test in each.experiments.after.having("passed")}
        for old in self._rest.loose:
            if old.id in standing:
                continue
            is_edited = files.key([old.path]) != old.file_key
            if old.kind == "flaky" and not is_edited:  # passing once does not show it steady
                found.append(old)
            elif old.id in {each.id for each in self._rest.labours}:
                is_steady = old.kind == "flaky" and old.subject in ran
                if is_steady or (old.kind == "old_doc" and old.path in files.entries):
                    self._gain([gains.completed(old)])
        loose = tuple(replace(each, file_key=files.key([each.path])) for each in found)
        self._rest = replace(self._rest, loose=loose)


def _basis(record: ModuleRecord) -> tuple[str, str, int]:
    """What the outcome of a module's faults depends on."""
    return record.blob, record.tests_key, record.statements_run


def _owner(path: str, trials: Sequence[Trial]) -> Trial | None:
    """The innermost package around the module whose tests are in its language."""
    around = [
        trial
        for trial in trials
        if trial.settings.test_command
        or (
            trial.package.language == roles.ecosystem(path)
            and path.startswith(os.path.join(trial.tested_folder, ""))
        )
    ]
    return max(around, key=lambda trial: len(trial.tested_folder), default=None)
