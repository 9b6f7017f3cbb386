"""Plants small faults in the changed lines and counts those the tests catch."""

import ast
import asyncio
import itertools
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from kourai_tui.core.plaintext import count
from kourai_tui.events import Mark, ProofLine
from kourai_tui.forge.diff import FileDiff
from kourai_tui.forge.store import Entry
from kourai_tui.proof.evidence import Evidence
from kourai_tui.proof.languages import pycode
from kourai_tui.proof.lines import Judged, located
from kourai_tui.proof.runners.runs import Plan
from kourai_tui.proof.shape import Shape, Statement
from kourai_tui.proof.trial import Trial

MOST = 16
_PAIRS = (
    (ast.Lt, ast.LtE),
    (ast.Gt, ast.GtE),
    (ast.Eq, ast.NotEq),
    (ast.In, ast.NotIn),
    (ast.Is, ast.IsNot),
    (ast.And, ast.Or),
    (ast.Add, ast.Sub),
    (ast.Mult, ast.Div),
)
_SWAPS: dict[type, type] = {**dict(_PAIRS), **{b: a for a, b in _PAIRS}, ast.FloorDiv: ast.Mult}
# No test should be asked to notice these.
_CHATTER = re.compile(r"(print|.*\b(_?log(ger|ging)?|warnings)\.\w+)\(", re.IGNORECASE)


@dataclass(frozen=True)
class Fault:
    statement: Statement
    line: int
    what: str
    source: bytes


@dataclass(frozen=True)
class FaultReport:
    """`untried` faults fell outside the time budget; `excuse` says why none was planted."""

    caught: int = 0
    survivors: tuple[Mark, ...] = ()
    untried: int = 0
    excuse: str = ""

    def judged(self) -> Judged:
        """Survivors are shown but do not bar `proven`: a fault may change nothing at all."""
        tried = self.caught + len(self.survivors)
        if not tried:
            why = self.excuse or ("no time" if self.untried else "nothing to plant a fault in")
            return Judged(ProofLine("Faults", "unmeasured", f"not measured: {why}"))
        summary = f"the tests caught {self.caught} of {count(tried, 'planted fault')}"
        summary += f" ({self.untried} more not tried)" * bool(self.untried)
        details = tuple(map(located, self.survivors))
        line = ProofLine("Faults", "warn" if details else "ok", summary, details)
        return Judged(line, marks=self.survivors)


async def plant(trial: Trial, tip: str, shape: Shape, found: Evidence) -> FaultReport:
    if excuse := _excuse(trial, found):
        return FaultReport(excuse=excuse)
    deadline = time.monotonic() + trial.settings.proof.fault_seconds
    passing, hits = set(found.after.having("passed")), found.after.hits or {}
    covered = [s for s in shape.statements if s not in (found.uncovered or ())]
    faults = await asyncio.to_thread(lambda: list(itertools.islice(_spread(shape, covered), 200)))
    caught, survivors = 0, []
    for fault in faults[:MOST]:
        tests = frozenset(t for t in passing if hits.get(t, frozenset()) & fault.statement.places)
        tests = tests or frozenset(passing & hits.keys() or passing)  # the line runs on import
        left, hung = deadline - time.monotonic(), 5 + 5 * found.after.seconds
        if left <= 0:
            break
        tree = await asyncio.to_thread(_tree_with, trial, tip, shape, fault)
        plan = Plan.only(tests)
        run = await trial.run(tree, plan, fresh=True, timeout=min(left, hung))
        if run.problem and run.seconds >= left:
            break
        if run.problem or run.having("failed"):
            caught += 1
        else:
            note = f"no test notices {fault.what}"
            survivors.append(Mark(fault.statement.path, fault.line, note))
    return FaultReport(caught, tuple(survivors), len(faults) - caught - len(survivors))


def _excuse(trial: Trial, found: Evidence) -> str:
    if not trial.settings.proof.fault_seconds:
        return "`proof.fault_seconds` is 0"
    if trial.project.in_place:
        return "faults are never planted in your own folder"
    if found.after.hits is None or not trial.runner.selects:
        return "it needs pytest as the test command"
    if (
        found.newly_failing
        or found.flaky
        or found.after.problem
        or not found.after.having("passed")
    ):
        return "the tests must pass first"
    return ""


def _tree_with(trial: Trial, tip: str, shape: Shape, fault: Fault) -> str:
    store, path = trial.project.store, fault.statement.path
    mode = next(d.change.new.mode for d in shape.code if d.path == path and d.change.new)
    return store.tree_with(tip, {path: Entry(mode, store.write(fault.source))})


def _spread(shape: Shape, statements: list[Statement]) -> Iterator[Fault]:
    """One fault in each statement before a second in any."""
    diffs = {diff.path: diff for diff in shape.code}
    per_statement = (_faults(diffs[statement.path], statement) for statement in statements)
    for row in itertools.zip_longest(*per_statement):
        yield from filter(None, row)


def _faults(diff: FileDiff, statement: Statement) -> Iterator[Fault]:
    tree = pycode.parse(diff.new)
    if tree is None or diff.new.decode(errors="replace").encode() != diff.new:
        return
    lines = diff.new.removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True)
    for node in _within(tree, statement.lines):
        if node.lineno in diff.touched and (replacement := _faulty(node)):
            start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
            end = sum(map(len, lines[: (node.end_lineno or 1) - 1])) + (node.end_col_offset or 0)
            whole = b"".join(lines)
            text = f"({replacement})" if isinstance(node, ast.expr) else replacement
            source = whole[:start] + text.encode() + whole[end:]
            what = f"`{ast.unparse(node)[:50]}` becoming `{replacement[:50]}`"
            yield Fault(statement, node.lineno, what, source)


def _within(node: ast.AST, lines: range) -> Iterator[ast.expr | ast.stmt]:
    """The nodes on these lines, expressions before their statement; no annotation or message."""
    for name, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if not isinstance(child, ast.AST) or name in ("annotation", "returns", "pattern"):
                continue
            first, last = (
                getattr(child, "lineno", lines.start),
                getattr(child, "end_lineno", lines.stop),
            )
            if first >= lines.stop or last < lines.start or isinstance(child, ast.JoinedStr):
                continue
            if isinstance(child, ast.Expr) and _CHATTER.match(ast.unparse(child)):
                continue
            if isinstance(child, ast.expr):
                yield child
            yield from _within(child, lines)
            if isinstance(child, ast.stmt) and first in lines and last in lines:
                yield child


def _faulty(node: ast.AST) -> str:
    changed: ast.AST
    match node:
        case ast.Compare(left, [op, *ops], comparators) if type(op) in _SWAPS:
            changed = ast.Compare(left, [_SWAPS[type(op)](), *ops], comparators)
        case ast.BoolOp(op, values):
            changed = ast.BoolOp(_SWAPS[type(op)](), values)
        case ast.BinOp(left, op, right) if type(op) in _SWAPS:
            changed = ast.BinOp(left, _SWAPS[type(op)](), right)
        case ast.UnaryOp(ast.Not(), operand):
            changed = operand
        case ast.Constant(bool(value)):
            changed = ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            changed = ast.Constant(value + 1)
        case ast.Call(ast.Name("min" | "max" as name), args, keywords):
            changed = ast.Call(ast.Name("max" if name == "min" else "min"), args, keywords)
        case ast.Expr(ast.Call() | ast.Await()) | ast.Raise() | ast.AugAssign() | ast.Break():
            changed = ast.Pass()
        case ast.Return(value) if value and ast.unparse(value) not in ("None", "True", "False"):
            changed = ast.Return(ast.Constant(None))
        case _:
            return ""
    return ast.unparse(changed)
