"""Blind tests: written from the order and the new signatures, without sight of the new code."""

import ast
import asyncio
import copy
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from kourai_tui.agents.bench import Bench
from kourai_tui.agents.brief import Brief, prompt
from kourai_tui.core.plaintext import clip, count
from kourai_tui.events import Activity, ProofLine
from kourai_tui.forge.diff import FileDiff
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.languages.roles import is_test_file
from kourai_tui.proof.prover import Check
from kourai_tui.proof.runners.runs import TestRun, file_of, name_of
from kourai_tui.proof.shape import is_python, shape_of
from kourai_tui.proof.verdict import Judged

_JUDGE = """\
These tests in {path} were written from the order alone, without seeing the code, and they fail:

{failures}

If the code misreads the order, fix the code. If the test does, change nothing and say why. \
Do not edit that file: a disagreement that remains is shown to the user."""


async def examine(brief: Brief, bench: Bench) -> None:
    """Add the blind tests that pass to the change, and the outcome to the proof."""
    diffs = shape_of(await asyncio.to_thread(bench.forge.changes)).code
    signatures = "\n\n".join(filter(None, map(_signatures, diffs)))
    if not signatures or not bench.trial.runner.selects:
        return
    bench.emit(Activity("Dokimasia is writing blind tests"))
    path, sample = await asyncio.to_thread(_place, bench, diffs)
    parts = [
        f"# Order\n{brief.order}",
        *_criteria(brief),
        f"# Signatures\n{clip(signatures, 6000)}",
    ]
    parts += [f"# How a test file here begins\n{sample}"] * bool(sample)
    reply = await bench.caller.once(
        "dokimasia", prompt("blind"), "\n\n".join(parts), max_tokens=6000
    )
    block = re.search(r"(?s)```(?:python|py)?\n(.*?)```", reply)
    source = (block[1] if block else reply).encode(errors="replace")
    if not any(name.startswith("test") for name in pycode.functions(pycode.parse(source))):
        bench.prover.extra["blind"] = _unmeasured("the order gave nothing to test blind")
        return
    bench.prover.extra["blind"] = await _try(brief, bench, path, source)


async def _try(brief: Brief, bench: Bench, path: str, source: bytes) -> Judged:
    file = bench.workspace.root / path

    async def run() -> tuple[TestRun, list[str]]:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(source)
        after = _after(await bench.prover.check())
        return after, [test for test in after.having("failed") if file_of(test) == path]

    after, failing = await run()
    if failing and path not in failing:
        failures = "\n\n".join(f"{test}\n{clip(after.details[test], 1200)}" for test in failing)
        await bench.work(
            "dokimasia", brief, _JUDGE.format(path=bench.relative(path), failures=failures)
        )
        after, failing = await run()
    passed = [test for test in after.having("passed") if file_of(test) == path]
    rest = _without(source, set(map(name_of, failing)))
    if set(map(name_of, passed)) - set(map(name_of, failing)):
        file.write_bytes(rest)
    else:
        file.unlink()
    if path in failing or not (passed or failing):
        return _unmeasured("the blind tests could not be run, and were dropped")
    if not failing:
        return Judged(ProofLine("Blind", "ok", f"{count(len(passed), 'blind test')} passed"))
    details = tuple(f"{name_of(test)}: {_assertion(after.details[test])}" for test in failing)
    summary = (
        f"{len(failing)} of {len(passed) + len(failing)} disagree with the code; not in the diff"
    )
    doubt = f"the blind {name_of(failing[0])} disagrees with the code, for you to judge"
    return Judged(ProofLine("Blind", "warn", summary, details), (doubt,))


def _after(check: Check) -> TestRun:
    return check.evidence.after if check.evidence else TestRun("")


def _unmeasured(why: str) -> Judged:
    return Judged(ProofLine("Blind", "unmeasured", why))


def _assertion(detail: str) -> str:
    rows = [row.strip() for row in detail.splitlines()]
    first = next((i for i, row in enumerate(rows) if row.startswith("E ")), len(rows))
    said = [row.removeprefix("E ").strip() for row in rows[max(0, first - 1) : first + 1]]
    return " gave: ".join(said)[:240]


def _criteria(brief: Brief) -> Iterator[str]:
    """The spec's steps describe the code, so only what it says of behaviour is passed on."""
    for report in brief.reports:
        if report.agent == "metis":
            yield from re.findall(r"(?ims)^#+ *(?:acceptance|edge).*?(?=\s*^#+ |\Z)", report.text)


def _signatures(diff: FileDiff) -> str:
    tree = pycode.parse(diff.new) if is_python(diff.path) else None
    functions = pycode.functions(tree)
    changed = [
        name
        for name, node in functions.items()
        if not diff.touched.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1))
        and not re.search(r"(^|::)_[^_]", name)
    ]
    makers = [f"{name.rpartition('::')[0]}::__init__" for name in changed if "::" in name]
    rows = []
    for name in dict.fromkeys(n for n in (*makers, *changed) if n in functions):
        head = copy.copy(functions[name])
        head.body = [ast.Expr(ast.Constant(...))]
        owner = f"# in class {name.rpartition('::')[0]}\n" * ("::" in name)
        rows.append(owner + ast.unparse(head))
    return f"{diff.path}\n```python\n" + "\n".join(rows) + "\n```" if rows else ""


def _place(bench: Bench, diffs: Sequence[FileDiff]) -> tuple[str, str]:
    """A free path beside the module's existing tests, and the imports of one of them."""
    forge = bench.forge
    stem = PurePosixPath(
        next(d.path for d in diffs if _signatures(d)).removesuffix("/__init__.py")
    ).stem
    package = PurePosixPath(bench.trial.package.folder.relative_to(forge.checkout.path))
    tests = [
        PurePosixPath(path)
        for path in forge.store.paths(forge.ledger.base)
        if is_test_file(path) and is_python(path) and PurePosixPath(path).is_relative_to(package)
    ]
    near = min(tests, key=lambda path: (stem not in path.name, len(path.parts)), default=None)
    folder = near.parent if near else package / "tests" / "unit"
    names = (folder / f"test_{stem}_spec{n or ''}.py" for n in (0, *range(2, 1000)))
    path = next(name for name in names if not (forge.folder.path / name).exists())
    sample = forge.store.show(forge.ledger.base, str(near)).decode(errors="replace") if near else ""
    return str(path), "\n".join(re.findall(r"(?m)^(?:from|import) [^(\n]*$", sample))[:600]


def _without(source: bytes, names: set[str]) -> bytes:
    lines = source.splitlines(keepends=True)
    doomed = (
        node for node in pycode.functions(pycode.parse(source)).values() if node.name in names
    )
    for node in sorted(doomed, key=lambda node: -node.lineno):
        start = min(part.lineno for part in (node, *node.decorator_list)) - 1
        while start and not lines[start - 1].strip():
            start -= 1
        del lines[start : node.end_lineno]
    return b"".join(lines)
