"""Compares the old and new code in a compiled language, with one build."""

import asyncio
import dataclasses
import functools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from kourai_tui.forge.folder import remove
from kourai_tui.forge.store import FILE, Entry
from kourai_tui.proof.examples import compare
from kourai_tui.proof.examples.calls import (
    CallOutcome,
    RecordedCall,
    ReplayCase,
    Replayed,
    lines_of,
)
from kourai_tui.proof.examples.change_text import ChangeText
from kourai_tui.proof.examples.compiled import go, likelihood, rust
from kourai_tui.proof.examples.compiled.harness import CannotCompareError, Harness, target_of
from kourai_tui.proof.examples.experiment import MALFORMED, read_outcome
from kourai_tui.proof.examples.findings import Examples
from kourai_tui.proof.examples.literals import gained
from kourai_tui.proof.examples.refutation import may_be_chance, without_chance
from kourai_tui.proof.examples.source import Literal, TargetFile
from kourai_tui.proof.examples.suspicion import values_of
from kourai_tui.proof.examples.values import Value
from kourai_tui.proof.languages.language import text as text_of
from kourai_tui.proof.parts import Part
from kourai_tui.proof.runners.runs import Caps
from kourai_tui.proof.shape import Shape
from kourai_tui.proof.trial import Trial

_HARNESSES = {"Go": go.harness, "Rust": rust.harness}
_MOST_FUNCTIONS = 20
_BORROWED = 6
# A call that hangs or crashes ends the replaying program, which is started again for the rest.
# The last start leaves out the functions that did so.
_MOST_STARTS = 3
_UNREPEATABLE = CallOutcome("unrepeatable")
_SLOW = CallOutcome("slow")


def takes(part: Part) -> bool:
    """Whether the part is in a language that is compared in this way."""
    return part.source.language.name in _HARNESSES


def may_single_out(shape: Shape, parts: Sequence[Part]) -> bool:
    """Whether an edit newly matches a value that could be a test's input. It blocks."""

    @functools.cache
    def gained_in(path: str) -> list[Literal]:
        comparison = shape.comparisons[path]
        old, new = (TargetFile(path, each.data) for each in (comparison.old, comparison.new))
        return gained(old.literals, new.literals)

    new_values = {part.name: part for part in parts if not (part.function or part.undo)}
    for part in parts:
        if not (part.function and part.undo):
            continue
        tables = [new_values[name] for name in map(text_of, part.fresh) if name in new_values]
        keys = [each.value for table in tables for each in gained_in(table.path) if each.is_matched]
        if values_of(keys):
            return True
        compares = any(leaf.type in ("==", "!=") for leaf in part.fresh)
        for literal in gained_in(part.path):
            is_matched = literal.is_matched and literal.line in part.function.lines
            if (is_matched or (literal.is_top_level and compares)) and values_of([literal.value]):
                return True
    return False


async def compare_in_one_build(
    trial: Trial, base: str, tip: str, parts: Sequence[Part], caps: Caps, request: str = ""
) -> Examples:
    """Record the tests' calls that may reach the parts, and replay near misses on both trees.

    `request` is the words of the order or the commit.
    """
    if problem := await compare.why_not_replayed(trial):
        return Examples(problem=problem)
    store = trial.project.store
    language = parts[0].source.language
    changed = [part.path for part in parts if part.source.language is language]
    folder = trial.copy.scratch / f"examples-{tip[:12]}"
    remove(folder)
    folder.mkdir(parents=True)
    try:
        make = _HARNESSES[language.name]
        harness = await asyncio.to_thread(make, store, base, tip, changed, folder)
        build = await asyncio.to_thread(_HarnessRuns, trial, tip, harness, folder, caps)
        calls = await build.record()
        text = await asyncio.to_thread(_change_text, trial, base, tip, harness, calls)
        replayed = await build.replay(await asyncio.to_thread(compare.cases_of, calls, text))
        replayed = without_chance(replayed, await build.replay(may_be_chance(replayed)))
    except CannotCompareError as error:
        return Examples(problem=f"not replayed: {error}")
    finally:
        remove(folder)
    replayed = [likelihood.weighed(each, harness.edited) for each in replayed]
    return await asyncio.to_thread(
        compare.conclude, replayed, text.literals, request, build.unstorable
    )


class _HarnessRuns:
    """The harness as a tree, and the runs of it. Making one blocks.

    Attributes:
        unstorable: How many of the tests' calls had arguments that could not be stored.
    """

    def __init__(self, trial: Trial, tip: str, harness: Harness, folder: Path, caps: Caps) -> None:
        self.unstorable = 0
        self._trial = trial
        self._harness = harness
        self._folder = folder
        self._caps = caps
        store = trial.project.store
        entries = {
            path: Entry(FILE, store.write(content)) if isinstance(content, bytes) else content
            for path, content in harness.files.items()
        }
        self._tree = store.tree_with(tip, entries)

    async def record(self) -> list[RecordedCall]:
        """Build, run the tests, and return their calls of the functions nearest to the change."""
        out = self._folder / "calls"
        code = await self._run(self._harness.record, KOURAI_CALLS=out)
        if code and not out.exists():
            raise CannotCompareError("the old code and the new did not build and run side by side")
        calls = await asyncio.to_thread(lambda: list(self._read_calls(out)))
        nearest = sorted({call.source["number"] for call in calls})[:_MOST_FUNCTIONS]
        return [call for call in calls if call.source["number"] in nearest]

    async def replay(self, cases: Sequence[ReplayCase]) -> list[Replayed]:
        """Make the cases on both versions. Near misses that do not fit their types are dropped."""
        outcomes = await self._outcomes(cases)
        found = []
        for case, rows in outcomes.items():
            old, new = [*map(read_outcome, rows), _SLOW, _SLOW][:2]
            if not (case.edits and "unstorable" in (old.ending, new.ending)):
                found.append(Replayed(case, old, new))
        unsteady = {each.case.call.target for each in found if each.new == _UNREPEATABLE}
        return [
            Replayed(each.case, _UNREPEATABLE, _UNREPEATABLE)
            if each.case.call.target in unsteady
            else each
            for each in found
        ]

    async def _outcomes(self, cases: Sequence[ReplayCase]) -> dict[ReplayCase, list[str]]:
        """The old and the new outcome, as JSON, of each case that was begun. A hang has none."""
        job = self._folder / "job"
        out = self._folder / "outcomes"
        out.unlink(missing_ok=True)
        by_id = {str(index): case for index, case in enumerate(cases)}
        found: dict[ReplayCase, list[str]] = {}
        for start in range(1, _MOST_STARTS + 1):
            left = [(key, case) for key, case in by_id.items() if case not in found]
            if start == _MOST_STARTS:
                hanging = {case.call.target for case, rows in found.items() if not rows}
                left = [(key, case) for key, case in left if case.call.target not in hanging]
            if not left:
                break
            text = await asyncio.to_thread(self._job, left)
            job.unlink(missing_ok=True)
            job.write_text(text)
            await self._run(self._harness.replay, KOURAI_JOB=job, KOURAI_OUTCOMES=out)
            found = {by_id[key]: rest for key, *rest in _rows(out) if key in by_id}
        return found

    def _job(self, cases: Sequence[tuple[str, ReplayCase]]) -> str:
        encoded = self._harness.encoded
        return "".join(
            f"{key} {case.call.source['number']} {encoded(case.arguments)}\n" for key, case in cases
        )

    async def _run(self, command: str, **paths: Path) -> int:
        env = {name: str(path) for name, path in paths.items()}
        argv = self._caps.around(("sh", "-c", f'cd "$KOURAI_COPY" && {command}'), builds=True)
        finished = await self._trial.run_offline(self._tree, argv, env, self._caps.wall_seconds)
        return finished.code

    def _read_calls(self, out: Path) -> Iterator[RecordedCall]:
        for row in dict.fromkeys(map(tuple, _rows(out))):
            try:
                yield self._call(int(row[0]), Value.from_json(json.loads(row[1])))
            except MALFORMED:
                self.unstorable += 1

    def _call(self, number: int, arguments: Value) -> RecordedCall:
        function = self._harness.functions[number]
        if arguments.holds("cut") or len(arguments.items) != len(function.parameters):
            raise ValueError("the arguments were not stored whole")
        passing = ["position" for _ in function.parameters]
        if function.has_receiver:
            passing[0] = "self"
        return RecordedCall(
            function.target,
            function.name,
            dataclasses.replace(arguments, keys=function.parameters),
            tuple(passing),
            is_entry=True,
            is_own=True,
            source={"number": number},
        )


def _rows(path: Path) -> list[list[str]]:
    return [line.decode(errors="replace").strip().split("\t") for line in lines_of(path)]


def _change_text(
    trial: Trial, base: str, tip: str, harness: Harness, calls: Sequence[RecordedCall]
) -> ChangeText:
    """The text of the change, in which a caller also gets the literals of what it reaches."""
    called = [harness.functions[each] for each in {call.source["number"] for call in calls}]
    reached = {each.target: list(map(target_of, each.reaches)) for each in called}
    targets = set(reached).union(*reached.values())
    text = ChangeText(trial.project.store, base, tip, list(targets))
    alone = dict(text.literals)
    for target, others in reached.items():
        telling = [plain for each in others for plain in alone[each].telling[:_BORROWED]]
        telling += alone[target].telling
        distinct = tuple(dict.fromkeys(telling))
        text.literals[target] = dataclasses.replace(alone[target], telling=distinct)
    return text
