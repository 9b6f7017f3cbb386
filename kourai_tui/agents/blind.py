"""Blind tests: written from the order and the new signatures, without sight of the new code."""

import ast
import asyncio
import copy
import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from kourai_tui.agents.brief import Brief, prompt
from kourai_tui.agents.context import OrderContext
from kourai_tui.core.plaintext import clip, count, paragraphs
from kourai_tui.events import Activity, ProofLine
from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.bar import BLIND
from kourai_tui.proof.causes import objection
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.languages.roles import is_test_file
from kourai_tui.proof.runners.runs import TestRun, file_of, name_of
from kourai_tui.proof.shape import is_python, shape_of

_JUDGE = """\
These tests in {path} were written from the order alone, without seeing the code, and they fail:

{failures}

If the code misreads the order, fix the code. If the test does, change nothing and say why. \
Do not edit that file: a disagreement that remains is shown to the user."""
# A spec's steps describe the code, so only its sections on behaviour are passed on.
_BEHAVIOUR_SECTION = re.compile(r"(?ims)^#+ *(?:acceptance|edge).*?(?=\s*^#+ |\Z)")
_PRIVATE_NAME = re.compile(r"(^|::)_[^_]")


@dataclass(frozen=True)
class _Destination:
    """A free path for the new test file, and the imports of a test file near it."""

    path: str
    sample_imports: str


@dataclass(frozen=True)
class _BlindRun:
    """How the tests of the blind file fared. A file that did not load has no tests here."""

    passed: list[str]
    failures: dict[str, str]


async def examine(brief: Brief, context: OrderContext) -> str:
    """Add the blind tests' outcome to the proof, and to the change those that it needs.

    Returns what Dokimasia said of those that failed, if she was asked.
    """
    code = shape_of(await asyncio.to_thread(context.forge.changes)).code
    signatures = {diff.path: text for diff in code if (text := _signatures(diff))}
    if not signatures or not context.trial.runner.selects:
        return ""
    if brief.order.kind == "fix" and await _is_one_witnessed_line(code, context):
        return ""
    context.emit(Activity("Dokimasia is writing blind tests"))
    destination = await asyncio.to_thread(_destination, next(iter(signatures)), context)
    source = await _write(paragraphs(*signatures.values()), destination, brief, context)
    if not any(name.startswith("test") for name in pycode.functions(pycode.parse(source))):
        context.extra_lines[BLIND] = _unmeasured("the order gave nothing to test blind")
        return ""
    path = destination.path
    run = await _run(path, source, context)
    said = ""
    if run.failures:
        failures = [f"{test}\n{clip(output, 1200)}" for test, output in run.failures.items()]
        task = _JUDGE.format(path=context.relative(path), failures=paragraphs(*failures))
        said = (await context.conversations.take_turn("dokimasia", brief, task)).text
        run = await _run(path, source, context)
    _keep_passing(path, source, run, context)
    is_needed = await _catch_what_others_miss(path, context)
    if not is_needed:
        (context.workspace.root / path).unlink(missing_ok=True)
    context.extra_lines[BLIND] = _line(run, is_needed)
    return said


async def _is_one_witnessed_line(code: Sequence[FileDiff], context: OrderContext) -> bool:
    """Whether the change is one line, which a test shows to work. Planted faults judge the rest."""
    if sum(max(diff.added, diff.removed) for diff in code) > 1:
        return False
    evidence = (await context.check()).evidence
    return bool(evidence and evidence.witnesses.tests)


async def _write(
    signatures: str, destination: _Destination, brief: Brief, context: OrderContext
) -> bytes:
    """Have a model that has seen nothing else write the test file."""
    parts = [f"# Order\n{brief.order.text}"]
    for report in brief.reports:
        if report.agent == "metis":
            parts += _BEHAVIOUR_SECTION.findall(report.text)
    parts.append(f"# Signatures\n{clip(signatures, 6000)}")
    if destination.sample_imports:
        parts.append(f"# How a test file here begins\n{destination.sample_imports}")
    request = paragraphs(*parts)
    reply = await context.caller.once("dokimasia", prompt("blind"), request, max_tokens=6000)
    block = re.search(r"(?s)```(?:python|py)?\n(.*?)```", reply)
    return (block[1] if block else reply).encode(errors="replace")


async def _run(path: str, source: bytes, context: OrderContext) -> _BlindRun:
    """Write the file afresh, so that nobody's edits to it count, and run it."""
    file = context.workspace.root / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(source)
    evidence = (await context.check()).evidence
    run = evidence.after if evidence else TestRun("")
    failed = [test for test in run.having("failed") if file_of(test) == path]
    if path in failed:
        return _BlindRun([], {})
    passed = [test for test in run.having("passed") if file_of(test) == path]
    return _BlindRun(passed, {test: run.details[test] for test in failed})


def _keep_passing(path: str, source: bytes, run: _BlindRun, context: OrderContext) -> None:
    """Leave in the file only the test functions of which every case passed."""
    file = context.workspace.root / path
    failing = set(map(name_of, run.failures))
    if set(map(name_of, run.passed)) - failing:
        file.write_bytes(_without(source, failing))
    else:
        file.unlink()


async def _catch_what_others_miss(path: str, context: OrderContext) -> bool:
    """Whether only this file's tests notice the change being undone, or one of its faults."""
    if not (context.workspace.root / path).exists():
        return False
    check = await context.check()
    if not check.evidence:
        return False

    def are_all_blind(tests: Collection[str]) -> bool:
        return bool(tests) and all(file_of(test) == path for test in tests)

    if are_all_blind(check.evidence.witnesses.tests):
        return True
    report = await context.measurements.faults(check, with_every_catcher=True)
    return any(are_all_blind(tried.caught_by) for tried in report.tried)


def _line(run: _BlindRun, are_kept: bool) -> ProofLine:
    if not run.passed and not run.failures:
        return _unmeasured("the blind tests could not be run, and were dropped")
    if not run.failures:
        summary = f"{count(len(run.passed), 'blind test')} passed"
        if not are_kept:
            summary += "; not in the diff, since the other tests catch as much"
        return ProofLine(BLIND, "ok", summary)
    total = len(run.passed) + len(run.failures)
    return ProofLine(
        BLIND,
        "warn",
        f"{len(run.failures)} of {total} disagree with the code; not in the diff",
        tuple(f"{name_of(test)}: {_assertion(output)}" for test, output in run.failures.items()),
        (objection("blind_disagrees", test=name_of(next(iter(run.failures)))),),
    )


def _unmeasured(why: str) -> ProofLine:
    return ProofLine(BLIND, "unmeasured", why)


def _assertion(output: str) -> str:
    """The failing line of a test and pytest's first word on it, in one line."""
    rows = [row.strip() for row in output.splitlines()]
    error_at = next((index for index, row in enumerate(rows) if row.startswith("E ")), len(rows))
    around = rows[max(0, error_at - 1) : error_at + 1]
    return " gave: ".join(row.removeprefix("E ").strip() for row in around)[:240]


def _signatures(diff: FileDiff) -> str:
    """The public functions that the diff touched and their classes' constructors, with no body."""
    if not is_python(diff.path):
        return ""
    functions = pycode.functions(pycode.parse(diff.new))
    changed = []
    for name, node in functions.items():
        its_lines = range(node.lineno, (node.end_lineno or 0) + 1)
        if not diff.touched.isdisjoint(its_lines) and not _PRIVATE_NAME.search(name):
            changed.append(name)
    constructors = [f"{name.rpartition('::')[0]}::__init__" for name in changed if "::" in name]
    rows = []
    for name in dict.fromkeys([*constructors, *changed]):
        if name not in functions:
            continue
        if "::" in name:
            rows.append(f"# in class {name.rpartition('::')[0]}")
        head = copy.copy(functions[name])
        head.body = [ast.Expr(ast.Constant(...))]
        rows.append(ast.unparse(head))
    return "\n".join([diff.path, "```python", *rows, "```"]) if rows else ""


def _destination(module: str, context: OrderContext) -> _Destination:
    """Where the tests of a module go: beside its existing ones, or else the topmost. It blocks."""
    project = context.project
    base = context.forge.state.base
    stem = PurePosixPath(module.removesuffix("/__init__.py")).stem
    package = PurePosixPath(context.trial.package.folder.relative_to(project.root))
    neighbour = _nearest_test_file(project.store.paths(base), package, stem)
    folder = neighbour.parent if neighbour else package / "tests" / "unit"
    path = folder / f"test_{stem}_spec.py"
    numbers = itertools.count(2)
    while (context.forge.folder.path / path).exists():
        path = folder / f"test_{stem}_spec{next(numbers)}.py"
    sample = project.store.show(base, str(neighbour)).decode(errors="replace") if neighbour else ""
    imports = re.findall(r"(?m)^(?:from|import) [^(\n]*$", sample)
    return _Destination(str(path), "\n".join(imports)[:600])


def _nearest_test_file(
    paths: Sequence[str], package: PurePosixPath, stem: str
) -> PurePosixPath | None:
    tests = [PurePosixPath(path) for path in paths if is_test_file(path) and is_python(path)]
    in_package = [path for path in tests if path.is_relative_to(package)]
    return min(in_package, key=lambda path: (stem not in path.name, len(path.parts)), default=None)


def _without(source: bytes, names: set[str]) -> bytes:
    """The source less these functions, their decorators and the blank lines above them."""
    lines = source.splitlines(keepends=True)
    functions = pycode.functions(pycode.parse(source)).values()
    unwanted = [node for node in functions if node.name in names]
    for node in sorted(unwanted, key=lambda node: -node.lineno):
        start = min(part.lineno for part in (node, *node.decorator_list)) - 1
        while start and not lines[start - 1].strip():
            start -= 1
        del lines[start : node.end_lineno]
    return b"".join(lines)
