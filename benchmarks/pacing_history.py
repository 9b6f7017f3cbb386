"""A real repository's history as the Shield would see it, for the pacing benchmark.

The files, fault sites, weaknesses, labours and gains come from the product's own code. No test is
run, so which functions are tested and which faults survive is drawn at the rates below.
"""

import itertools
import subprocess
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace
from typing import cast

from kourai_tui.proof.languages.source import ParsedFile
from kourai_tui.proof.shape import source_of
from kourai_tui.state.surveys import (
    Dismissals,
    Gain,
    History,
    ModuleRecord,
    Monster,
    Survey,
    Weakness,
)
from kourai_tui.survey import deepening, gains, labours, modules, quarry, weaknesses
from kourai_tui.survey.tracing import TracedPackage

FUNCTIONS_TESTED = 0.85
FAULTS_SURVIVING = 0.25


@dataclass(frozen=True)
class Version:
    """One version of a module, with every fault that fits and the size of their first sample."""

    source: ParsedFile
    faults: tuple[Monster, ...]
    sample_size: int
    # By the functions that no test runs. Every player and seed asks for the same ones.
    weaknesses: dict[frozenset[str], tuple[Weakness, ...]] = field(default_factory=dict)


# The modules that a commit changed, by path. None stands for one that it deleted.
Change = dict[str, Version | None]


def _git(repository: Path, *arguments: str) -> bytes:
    return subprocess.run(
        ["git", "-C", repository, *arguments], check=True, capture_output=True
    ).stdout


def _paths(repository: Path, *arguments: str) -> list[str]:
    names = _git(repository, *arguments).decode(errors="replace").split("\0")
    return [name for name in names if name and modules.is_module(name)]


def read_history(repository: Path, most: int, at_a_time: int = 1) -> list[Change]:
    """The modules as they once stood, and then what the latest commits did to them, in order.

    Only commits that changed a module count. Several taken `at_a_time` are quicker to read.
    """
    commits = _git(repository, "rev-list", "--first-parent", "HEAD").decode().split()
    points = commits[:1]
    for commit, parent in itertools.pairwise(commits):
        if len(points) <= most and _changed(repository, parent, commit):
            points.append(parent)
    points = points[::at_a_time][::-1]
    at_first = _paths(repository, "ls-tree", "-r", "-z", "--name-only", points[0])
    size = len(at_first)
    changes = [{path: _version(repository, points[0], path, size) for path in at_first}]
    for old, new in itertools.pairwise(points):
        paths = _changed(repository, old, new)
        changes.append({path: _version(repository, new, path, size) for path in paths})
    return changes


def _changed(repository: Path, old: str, new: str) -> list[str]:
    return _paths(repository, "diff", "-z", "--name-only", "--no-renames", old, new)


def _version(repository: Path, commit: str, path: str, project_size: int) -> Version | None:
    try:
        source = source_of(path, _git(repository, "show", f"{commit}:{path}"))
    except subprocess.CalledProcessError:
        return None
    if source is None:
        return None
    traced = SimpleNamespace(run=set(modules.statements_of(source)), tests_at={})
    faults = quarry.in_turn(source, cast(TracedPackage, traced))
    size = quarry.sample_size(source, len(traced.run), project_size)
    return Version(source, tuple(fault.monster for fault in faults), size)


def _drawn(name: str, rate: float) -> bool:
    """A draw that comes out the same for the same name."""
    return zlib.crc32(name.encode()) % 1000 < rate * 1000


@dataclass
class SimulatedProject:
    """A project's Shield, as commits arrive and the player works on it."""

    versions: dict[str, Version] = field(default_factory=dict)
    records: dict[str, ModuleRecord] = field(default_factory=dict)
    histories: dict[str, History] = field(default_factory=dict)
    gains: dict[str, Gain] = field(default_factory=dict)
    labours: tuple[Weakness, ...] = ()
    # The ids of the monsters that were slain, and of the labours that were done.
    done: set[str] = field(default_factory=set)
    dismissed: set[str] = field(default_factory=set)

    @property
    def monsters(self) -> list[Monster]:
        """Those to hunt, in the code that changes most often first."""
        busiest_first = sorted(self.records, key=lambda path: -self.histories[path].changes)
        found = (monster for path in busiest_first for monster in self.records[path].monsters)
        return [monster for monster in found if monster.id not in self.dismissed]

    def commit(self, change: Change) -> None:
        """Take in a commit, and measure what it changed."""
        for path, version in change.items():
            history = self.histories.get(path, History(path))
            self.histories[path] = replace(history, changes=history.changes + 1)
            if version:
                self.versions[path] = version
                self._measure(path)
            else:
                self.records.pop(path, None)
        self._offer()

    def slay(self, monster: Monster) -> None:
        """Add the test that catches a monster."""
        self.done.add(monster.id)
        self._measure(monster.path)
        self._offer()

    def dismiss(self, monster: Monster) -> None:
        """Declare that a monster changes nothing."""
        self.dismissed.add(monster.id)
        self._measure(monster.path)
        self._offer()

    def look_deeper(self) -> None:
        """Try further faults, as `r` does in a Hunt that has no monster left."""
        survey = deepening.deepened(self._survey(), self.dismissed)
        self.histories = {each.path: each for each in survey.histories}
        for record in survey.modules:
            if not record.is_hunted:
                self._measure(record.path)
        self._offer()

    def finish(self, labour: Weakness) -> None:
        """Do a labour."""
        self.done.add(labour.id)
        if labour.kind == "faults":
            self.done.update(each.id for each in self.monsters if each.function == labour.subject)
        self.gains.setdefault(labour.id, gains.completed(labour))
        self._measure(labour.path)
        self._offer()

    def _is_tested(self, path: str, function: str) -> bool:
        name = f"untested:{path}::{function}"
        return name in self.done or _drawn(name, FUNCTIONS_TESTED)

    def _measure(self, path: str) -> None:
        version = self.versions[path]
        statements = modules.statements_of(version.source)
        names = (function.name for function in version.source.functions)
        untested = frozenset(name for name in names if not self._is_tested(path, name))
        run = [each for each in statements if each.function and each.function.name not in untested]
        history = self.histories[path]
        size = version.sample_size + history.extra_faults
        tried = [each for each in version.faults[:size] if each.function not in untested]
        standing = [each for each in tried if each.id not in self.done]
        monsters = [each for each in standing if _drawn(each.id, FAULTS_SURVIVING)]
        caught = [each for each in tried if not any(each is other for other in monsters)]
        if untested not in version.weaknesses:
            version.weaknesses[untested] = weaknesses.in_module(version.source, set(run), ())
        found = version.weaknesses[untested]
        record = ModuleRecord(
            path,
            blob="",
            code_key="",
            functions=(),
            statements=len(statements),
            statements_run=len(run),
            is_traced=True,
            weaknesses=tuple(each for each in found if each.id not in self.done),
            is_hunted=True,
            monsters=tuple(monsters),
            caught=tuple(each.id for each in caught),
            unsampled=sum(1 for each in version.faults[size:] if each.function not in untested),
        )
        old = self.records.get(path)
        for gain in gains.in_module(old, record, history, caught, (), self.dismissed):
            self.gains.setdefault(gain.id, gain)
        self.histories[path] = gains.remembered(history, record, self.dismissed)
        self.records[path] = record

    def _survey(self) -> Survey:
        return Survey(
            modules=tuple(self.records.values()),
            histories=tuple(self.histories.values()),
            labours=self.labours,
            gains=tuple(self.gains.values()),
        )

    def _offer(self) -> None:
        self.labours = labours.offered(self._survey(), Dismissals(monsters=tuple(self.dismissed)))
