"""Runs the tests to record their calls, and the replaying program on either version."""

import asyncio
import functools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from kourai_tui.forge.store import Entry
from kourai_tui.proof.examples.calls import (
    CallOutcome,
    RecordedCall,
    ReplayCase,
    Replayed,
    Target,
    lines_of,
)
from kourai_tui.proof.examples.source import TargetFile
from kourai_tui.proof.examples.values import Value
from kourai_tui.proof.runners.runs import Plan
from kourai_tui.proof.trial import Trial

_REPLAY_SECONDS = 120
_KNOWN_ENDING = re.compile(r'\{"ending": ?"(returned|raised)"')
_ABSENT = '{"ending": "absent"}'
_UNREPEATABLE = CallOutcome("unrepeatable")
MALFORMED = (ValueError, LookupError, TypeError, RecursionError)


class Recorder(Protocol):
    """What the experiment needs to know of a language. Each is a module of this package."""

    SUFFIXES: tuple[str, ...]

    def recording(self, source: TargetFile, targets: Mapping[int, Target], out: Path) -> bytes:
        """The file, changed so that each call of a target appends a row of JSON to `out`."""

    def replayable(self, source: TargetFile) -> bytes:
        """The file, changed so that the replaying program can find its functions."""

    def command(self, python: Path) -> list[str]:
        """The replaying program, which is also given the paths of its job and its results."""


class Experiment:
    """The recording and the replays for the targets of one language.

    Attributes:
        unstorable: How many of the tests' calls had arguments that could not be stored.
    """

    def __init__(
        self,
        trial: Trial,
        recorder: Recorder,
        sources: Mapping[str, Mapping[str, TargetFile]],
        folder: Path,
    ) -> None:
        """`sources` has the targets' files by tree. `folder` is one that tests may write to."""
        self.unstorable = 0
        self._trial = trial
        self._recorder = recorder
        self._sources = sources
        self._folder = folder

    async def record(self, tip: str, targets: Sequence[Target], tests: Plan) -> list[RecordedCall]:
        """Run the tests on the new code, and return the distinct calls that they made."""
        out = self._folder / "calls.jsonl"
        files = {}
        for path, source in self._sources[tip].items():
            numbered = {number: each for number, each in enumerate(targets) if each.path == path}
            files[path] = self._recorder.recording(source, numbered, out)
        tree = await asyncio.to_thread(self._tree_with, tip, files)
        if tree == tip:
            return []
        await self._trial.run(tree, tests, fresh=True)
        return await asyncio.to_thread(self.read_calls, lines_of(out), targets)

    def read_calls(self, rows: Iterable[bytes], targets: Sequence[Target]) -> list[RecordedCall]:
        """The distinct calls in the rows that the recorder wrote for these targets. It blocks."""
        calls: dict[tuple[Target, str, Value], RecordedCall] = {}
        for line in dict.fromkeys(rows):
            try:
                row = json.loads(line)
                row["target"] = targets[row["target"]]
                row["arguments"] = Value.from_json(row["arguments"])
                row["passing"] = tuple(row["passing"])
                call = RecordedCall(**row)
                calls.setdefault((call.target, call.name, call.arguments), call)
            except MALFORMED:
                self.unstorable += 1
        return list(calls.values())

    async def replay(
        self, base: str, tip: str, cases: Sequence[ReplayCase], hash_seed: int = 1
    ) -> list[Replayed]:
        """Make the cases on both versions. Those that the limits left no room for are dropped.

        The tests' own calls are made twice on the new code. Any case that then ends in two ways, or
        in another than on the old code, is made twice there.
        """
        new = await self._rows(tip, cases, {}, hash_seed)
        with_past = [case for case in new if not (case.call.target.is_new and case.call.is_own)]
        with_past = [case for case in with_past if _KNOWN_ENDING.match(new[case][0])]
        expected = {case: new[case][0] if _is_steady(new[case]) else _ABSENT for case in with_past}
        old = await self._rows(base, with_past, expected, hash_seed)
        old |= {case: [_ABSENT] for case in new if case not in expected}
        return await asyncio.to_thread(_paired, old, new)

    async def _rows(
        self,
        tree: str,
        cases: Sequence[ReplayCase],
        expected: Mapping[ReplayCase, str],
        hash_seed: int,
    ) -> dict[ReplayCase, list[str]]:
        """How each case ended on one tree, as JSON, each time that it was made."""
        if not cases:
            return {}
        job = self._folder / "job.json"
        out = self._folder / "outcomes.txt"
        for path in (job, out):
            path.unlink(missing_ok=True)
        job.write_text(_job_as_json(cases, expected))
        replayable = await asyncio.to_thread(self._replayable_tree, tree)
        python = await asyncio.to_thread(self._trial.python_for, tree)
        argv = [*self._recorder.command(python), str(job), str(out)]
        env = {"PYTHONHASHSEED": str(hash_seed), "PYTHONWARNINGS": "ignore"}
        await self._trial.run_offline(replayable, argv, env, _REPLAY_SECONDS)
        rows = defaultdict(list)
        for line in lines_of(out):
            number, _, row = line.decode(errors="replace").strip().partition(" ")
            rows[number].append(row)
        return {case: rows[str(index)] for index, case in enumerate(cases) if str(index) in rows}

    def _replayable_tree(self, tree: str) -> str:
        sources = self._sources[tree]
        files = {path: self._recorder.replayable(source) for path, source in sources.items()}
        return self._tree_with(tree, files)

    def _tree_with(self, tree: str, files: Mapping[str, bytes]) -> str:
        store = self._trial.project.store
        edited = {path: text for path, text in files.items() if text != store.show(tree, path)}
        if not edited:
            return tree
        modes = {path: entry.mode for path, entry in store.entries(tree, tuple(edited)).items()}
        entries = {path: Entry(modes[path], store.write(text)) for path, text in edited.items()}
        return store.tree_with(tree, entries)


def _job_as_json(cases: Sequence[ReplayCase], expected: Mapping[ReplayCase, str]) -> str:
    """The job of a replaying program. It writes a line for each case: its id and its outcome.

    It makes a case again if that `is_repeated`, or if its outcome is not the `expected` one.
    """
    numbers: dict[RecordedCall, int] = {}
    rows = [
        {
            "id": index,
            "call": numbers.setdefault(case.call, len(numbers)),
            "edits": [edit.as_json() for edit in case.edits],
            "is_second": case.is_second,
            "is_repeated": not expected and not case.edits,
            "expected": expected.get(case),
        }
        for index, case in enumerate(cases)
    ]
    calls = [
        {
            "name": call.name,
            "keys": call.arguments.keys,
            "passing": call.passing,
            "source": call.source,
        }
        for call in numbers
    ]
    return json.dumps({"calls": calls, "cases": rows})


def _paired(
    old: Mapping[ReplayCase, list[str]], new: Mapping[ReplayCase, list[str]]
) -> list[Replayed]:
    """The outcomes side by side. Near misses of an unrepeatable call are taken for unrepeatable."""
    read = functools.cache(read_outcome)
    unrepeatable = {case.call for case, rows in new.items() if not _is_steady(rows)}
    paired = []
    for case in new:
        if case not in old:
            continue
        if _has_come_to_remember(old[case], new[case]):
            paired.append(Replayed(case, read(old[case][1]), read(new[case][1]), is_repeat=True))
        elif case.call in unrepeatable or not _is_steady(old[case]):
            paired.append(Replayed(case, _UNREPEATABLE, _UNREPEATABLE))
        else:
            paired.append(Replayed(case, read(old[case][0]), read(new[case][0])))
    return paired


def _is_steady(rows: list[str]) -> bool:
    return len(set(rows)) == 1


def _has_come_to_remember(old: list[str], new: list[str]) -> bool:
    """Whether a call ends as it always did the first time, and only the new code then differs."""
    return old == [new[0], new[0]] and not _is_steady(new)


def read_outcome(row: str) -> CallOutcome:
    """An outcome, from the JSON that a replaying program wrote."""
    try:
        return CallOutcome.from_json(json.loads(row))
    except MALFORMED:  # the last line of a program that was killed
        return CallOutcome("slow")
