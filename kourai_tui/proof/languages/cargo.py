"""Runs `cargo test`, with the features and the test programs that a run needs."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from kourai_tui.proof.languages.cargo_features import Crate
from kourai_tui.proof.languages.language import Feature
from kourai_tui.proof.languages.rust_panics import with_check_named
from kourai_tui.proof.runners.command_runner import CommandRunner
from kourai_tui.proof.runners.runs import Invocation, Plan, TestRun
from kourai_tui.sandbox.process import Finished
from kourai_tui.sandbox.workspace import Workspace

_TEST_PROGRAM = re.compile(r"src/lib\.rs|tests/([\w-]+)(?:/main)?\.rs")
_NAMES_ITS_TARGETS = re.compile(rb"(?m)^(\[\[test\]\]|\[workspace\b|autotests\b)")


@dataclass(frozen=True)
class CargoRunner(CommandRunner):
    """Runs `cargo test`. An experiment leaves out the doctests, which are slow, where it can."""

    features: tuple[Feature, ...] = ()

    def invocation(self, plan: Plan, workspace: Workspace, out: Path) -> Invocation:
        """The command, with those of the features that this version of the code has."""
        if not self.features:
            return super().invocation(plan, workspace, out)
        words = []
        for feature in self.features:
            manifest = workspace.cwd / feature.folder / "Cargo.toml"
            crate = Crate.read(manifest.read_bytes() if manifest.is_file() else b"")
            if feature.name in crate.features:
                member = "" if feature.folder == "." else f"{crate.name}/"
                words += ["--features", member + feature.name]
        command = f"{self.command.partition(' --features')[0]} {shlex.join(words)}"
        return replace(self, command=command, features=()).invocation(plan, workspace, out)

    def read(self, finished: Finished, workspace: Workspace, out: Path) -> TestRun:
        """The results, in which every check that failed says that it was one."""
        run = super().read(finished, workspace, out)
        folders = [workspace.cwd, *workspace.cwd.parents]
        folders = [each for each in folders if each.is_relative_to(workspace.root)]
        details = {
            test: with_check_named(test, said, folders) for test, said in run.details.items()
        }
        return replace(run, details=details)

    def experiment(self, plan: Plan, workspace: Workspace) -> str:
        command = self.command if plan.ends_early else self.whole_suite(plan, workspace)
        names = sorted(test.partition("::")[2].partition("[")[0] for test in plan.ids or ())
        doctests = [name for name in names if " - " in name]
        if not names:
            return command
        if not doctests:
            targets = _targets(plan.files or (), workspace.cwd)
            return f"{command} {targets} -- --exact {shlex.join(names)}"
        # A doctest's name ends with its line, so it can only be picked by its item.
        words = [name.rpartition(" - ")[2] or name.partition(" ")[0] for name in names]
        only_docs = "--doc" if doctests == names else ""
        return f"{command} {only_docs} -- {shlex.join(words)}"


def _targets(files: Iterable[str], package: Path) -> str:
    """The options that build only the test programs of these files, since each takes a link."""
    manifest = package / "Cargo.toml"
    if not manifest.is_file() or _NAMES_ITS_TARGETS.search(manifest.read_bytes()):
        return "--tests"
    options: list[str] = []
    for file in sorted(files):
        program = _TEST_PROGRAM.fullmatch(file)
        if not (program and (package / file).is_file()):
            return "--tests"
        options += ["--test", program[1]] if program[1] else ["--lib"]
    return shlex.join(options)
