"""Builds many faults into one program, where each would otherwise cost a build of its own.

A function gets a copy of its body for each fault, and runs the one that `$KOURAI_FAULT` names.
"""

import asyncio
import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from kourai_tui.proof.experiments import Experiments
from kourai_tui.proof.faults.kinds import Fault
from kourai_tui.proof.languages.language import insertion, spliced, text
from kourai_tui.proof.languages.source import Function, parse
from kourai_tui.proof.runners.runs import Plan, TestRun

# A compiler reports one kind of error at a time, so a build may be refused more than once.
_MOST_REFUSALS = 3


@dataclass(frozen=True)
class _Switch:
    """A fault's place in the program. `code` runs the function's faulty body."""

    number: int
    function: Function
    code: str


class Switchboard:
    """Runs tests against the faults of a change. Making one blocks.

    A fault that was not `expected`, or lies outside a function, is planted by itself. So is one in
    a macro that runs in the compiler, since no variable makes that run again.
    """

    def __init__(self, experiments: Experiments, expected: Iterable[Fault]) -> None:
        self._experiments = experiments
        self._switches: dict[Fault, _Switch] = {}
        self._refused: dict[Fault, TestRun] = {}
        self._refusals = 0
        # The user's own command may answer from a cache, or may not pass the variable on.
        if not experiments.trial.settings.test_command:
            for number, fault in enumerate(dict.fromkeys(expected), start=1):
                if switch := self._switch_for(fault, number):
                    self._switches[fault] = switch

    async def run(self, fault: Fault, plan: Plan) -> TestRun:
        """Run the plan on the new code with the fault in it."""
        experiments = self._experiments
        while switch := self._switches.get(fault):
            files = await asyncio.to_thread(self._files)
            run = await experiments.run_with(files, replace(plan, fault=switch.number))
            if not experiments.did_not_build(run):
                return run
            self._drop_those_refused(run, files)
        if fault in self._refused:
            return self._refused[fault]
        run = await experiments.run_with({fault.path: fault.data}, plan)
        plugin = await asyncio.to_thread(self._compiler_plugin, fault.path)
        if plugin and experiments.did_not_build(run) and f"`{plugin}`" not in run.errors:
            return TestRun(run.command, problem="the faulty macro keeps its users from compiling")
        return run

    def _compiler_plugin(self, path: str) -> str:
        """The name of the file's package, if it runs while the tests are built. It blocks."""
        variants = self._experiments.variants
        language = self._experiments.shape.comparisons[path].new.language
        return language.compiler_plugin(path, functools.partial(variants.store.show, variants.tip))

    def _switch_for(self, fault: Fault, number: int) -> _Switch | None:
        sound = self._experiments.shape.comparisons[fault.path].new
        if not sound.language.is_compiled or self._compiler_plugin(fault.path):
            return None
        faulty = parse(sound.language, fault.path, fault.data)
        for function, twin in zip(sound.functions, faulty.functions, strict=False):
            if function.data != twin.data:
                if function.signature != twin.signature or not function.traceable:
                    return None
                code = sound.language.switched(function, number, text(twin.body))
                return _Switch(number, function, code)
        return None

    def _files(self) -> dict[str, bytes]:
        """The new files, with all the switches in them."""
        by_path = defaultdict(list)
        for fault, switch in self._switches.items():
            by_path[fault.path].append(switch)
        files = {}
        for path, switches in by_path.items():
            source = switches[0].function.source
            functions = list(dict.fromkeys(each.function for each in switches))
            splices = source.language.reading_the_switch(source, functions)
            for each in switches:
                splices.append(insertion(each.function.body.start_byte + 1, f"\n{each.code}\n"))
            files[path] = spliced(source.data, splices)
        return files

    def _drop_those_refused(self, run: TestRun, files: dict[str, bytes]) -> None:
        """Take out the faults that the compiler points at, or all if it points at none."""
        said = "\n".join((run.output, *run.details.values()))
        refused = [
            fault
            for fault, switch in self._switches.items()
            if _points_at(said, fault.path, _lines_of(switch.code, files[fault.path]))
        ]
        for fault in refused:
            del self._switches[fault]
            if fault.kind != "undo":  # by itself, old code gets back the names that it needs
                self._refused[fault] = run
        self._refusals += 1
        if not refused or self._refusals > _MOST_REFUSALS:
            self._switches.clear()


def _lines_of(code: str, file: bytes) -> range:
    first = file.count(b"\n", 0, file.index(code.encode())) + 1
    return range(first, first + code.count("\n") + 1)


def _points_at(said: str, path: str, lines: range) -> bool:
    places = re.findall(rf"\b{re.escape(os.path.basename(path))}:(\d+):\d", said)
    return any(int(line) in lines for line in places)
